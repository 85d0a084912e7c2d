"""The main table with a column for each window, named as it was written.

The daily table is summed up into a yearly one, which is then joined like any other.
"""

import re
from collections.abc import Sequence

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice, UsageError, counted, listing, quoted
from regfit.formula.expressions import Expr
from regfit.formula.parser import parse_value
from regfit.formula.rows import Label, Rows, Schema
from regfit.formula.scanner import plain_signs
from regfit.formula.terms import Numeric
from regfit.read.cells import calendar
from regfit.read.cells.columns import Column, Columns, Traits
from regfit.read.cells.dates import calendar_part
from regfit.read.cells.fields import Levels
from regfit.read.sources.memory import MemoryTable
from regfit.read.table import Table
from regfit.settings import Reading
from regfit.tables.joined import JoinedTable, Losses, named, whole
from regfit.tables.keys import Key, keys_of
from regfit.tables.windows.days import Daily, Series, Span, stamps_of
from regfit.tables.windows.terms import Window, with_years
from regfit.tables.years import column_of

_AUTUMN = (7, 1)  # a running sum that starts later may well belong to the next year's spring


class WindowedTable(JoinedTable):
    def __init__(
        self, table: Table, daily: Table, windows: Sequence[Window], on: str | None, texts: Sequence[str]
    ) -> None:
        """`texts` are all of the call's terms."""
        parts = {
            window.daily: parse_value(
                window.daily if window.daily in daily.columns else f"I({window.daily})", daily.columns
            )
            for window in windows
        }
        read = {leaf.args[0] for part in parts.values() for leaf in part.base.leaves()}
        keys = keys_of(table.columns, _with_year_and_date(daily.columns) if on else daily.columns, on)
        keys = [key for key in keys if on or key.joined.key not in read]
        sites = [key for key in keys if not _is_calendar(key.joined)]
        of_time = [key for key in keys if on and _is_calendar(key.joined)]
        year, measure = _year_of_rows(table.columns, [key.main for key in of_time], texts)
        days = _Days(
            daily, [key.joined for key in sites], [key.joined for key in of_time], list(parts.values())
        )
        series = Series.served_by(days.sites, days.days, windows)
        quantities = {text: Daily(days.stamps, days.values(part), series) for text, part in parts.items()}
        self.spans: dict[str, Span] = {}  # by the key of a column, which holds each row's series in it
        self._windows = windows
        self._daily = daily
        values = {}
        names = {}
        for window in windows:
            key, quantity = window.text, quantities[window.daily]
            if window.function == "windows":
                self.spans[key], values[key] = quantity.span(window)
            elif window.function == "reach":
                window = _in_its_year(window, quantity, table.notices)
                values[window.text], names[window.text] = quantity.reached(window), key
            else:
                values[key] = quantity.summed(window)
        labels = {key.joined.name: days.site_names(i, series.sites) for i, key in enumerate(sites)}
        yearly = MemoryTable({**labels, year.name: series.years, **values}, Reading(), daily.columns.source)
        yearly.notices = daily.notices
        keys = [Key(key.main, yearly.columns.find(key.joined.name)) for key in sites]
        super().__init__(
            table, yearly, [*keys, Key(year, yearly.columns.find(year.name), (measure, "column"))]
        )
        self.computed = range(len(table.header), len(self.header))
        for key, name in names.items():
            self.columns.also_named(key, name)

    def _is_lost(self, matches: Array, added: Array) -> Array:
        return np.asarray(np.isnan(added).any(axis=0) | (matches < 0))

    def _notices(self, losses: Losses) -> list[Notice]:
        *sites, year = self._keys
        of_rows = f"the year of {year.main.name}" if year.main.kind == "date" else year.main.name
        keys = listing([*(key.name for key in sites), of_rows])
        joined = f"Joined the days of {self._daily.columns.source} on {keys}."
        if not losses.size:
            return [Notice("joined", joined)]
        unreached = ", or a sum is never reached," * any(
            window.function == "reach" for window in self._windows
        )
        advice = f" To match on the year alone, add --on {quoted(year.main.name + '=year')}."
        advice *= bool(sites) and losses.size == losses.wanted
        message = (
            f"A window lacks some days{unreached} for {counted(losses.size, 'row')}, which "
            f"count{'s' * (losses.size == 1)} as missing: {named(losses.keys)}. {joined}{advice}"
        )
        return [Notice("unmatched", message)]


def _with_year_and_date(columns: Columns) -> Columns:
    """So that --on can name the days as year or date, whichever columns hold them."""
    return columns.replacing([], {name: Traits("number") for name in ("year", "date") if name not in columns})


def _is_calendar(column: Column) -> bool:
    return column.kind == "date" or calendar_part(column.name) is not None


def _year_of_rows(columns: Columns, chosen: Sequence[Column], texts: Sequence[str]) -> tuple[Column, str]:
    """Its column, and the function that reads it. Beside doy(date,10-01), it is the season's year."""
    year = column_of("year", columns)
    dates = [column for column in columns if column.kind == "date"]
    found = chosen[:1] or ([year] if year else dates)
    if len(found) > 1:
        raise UsageError(
            f"a window needs each row's year, and {columns.source} has several dates. "
            f"Choose one, as in --on {quoted(found[0].name + '=date')}."
        )
    if not found:
        raise DataError(
            f"a window needs each row's year, and {columns.source} has no date and no column named year. "
            "If another column holds it, add --on COLUMN=year."
        )
    if found[0].kind != "date":
        return found[0], "column"
    seasons = (
        each for text in texts for each in re.finditer(r"doy\(([^,]+),\s*(\d+)[-/](\d+)", plain_signs(text))
    )
    for season in (season for season in seasons if found[0] in columns.matches(season[1].strip(" `"))):
        return found[0], f"year {int(season[2]):02}-{int(season[3]):02}"
    return found[0], "year"


def _in_its_year(window: Window, quantity: Daily, notices: list[Notice]) -> Window:
    """A reach() that mostly ends after New Year starts in the year before, as any other window does."""
    if window.years is not None or window.first < _AUTUMN:
        return window
    days = quantity.reached(window)
    years = -int(np.count_nonzero(days > 365) > np.count_nonzero(days <= 365))
    start = ("the row's own year", "the year before the row's")
    message = (
        f"{window.text} starts in {start[-years]}, as it mostly ends {'after' if years else 'before'} New "
        f"Year. For {start[1 + years]}, write {with_years(window.text, -1 - years)}."
    )
    notices.append(Notice("reach_year", message))
    return window._replace(text=with_years(window.text, years), years=years)


def _date_readings(columns: Columns, chosen: Sequence[Column]) -> list[tuple[str, str]]:
    """A date; or a year with a month and a day, or with a day of the year."""
    dates = [column for column in chosen if column.kind == "date"] or [
        each for each in columns if each.kind == "date"
    ]
    if len(dates) > 1:
        raise UsageError(f"{columns.source} has several dates. Choose one, as in --on year={dates[0].name}.")
    for names in () if dates else (("year", "month", "day"), ("year", "doy")):
        if len(parts := list(filter(None, (column_of(name, columns) for name in names)))) == len(names):
            return [(column.key, "column") for column in parts]
    if not (dates := dates or [column for column in columns if calendar_part(column.name) == "date"]):
        raise DataError(
            f"a window needs days, and {columns.source} has no date and no columns named year, month and "
            f"day. Its columns: {listing(column.name for column in columns)}."
        )
    return [(dates[0].key, "clock")]


class _Days:
    """The daily table's rows, by site and then by day."""

    def __init__(
        self, table: Table, sites: Sequence[Column], of_time: Sequence[Column], parts: list[Numeric]
    ) -> None:
        readings = _date_readings(table.columns, of_time)
        dates = [Numeric(key, Expr(measure, (key,))) for key, measure in readings]
        self._sites = [Levels(column.key, column.kind == "number") for column in sites]
        label = Label.of(column.key for column in sites)
        schema = Schema(table, [*dates, *parts], self._sites, [label] * bool(sites))
        block = whole(table, schema.request())
        rows = schema.leaf_rows(block.numbers, block.codes, block.lines)
        days, codes = _days_of(rows, dates), rows.codes_of(label) if sites else np.zeros(rows.size, int)
        known = np.flatnonzero(~np.isnan(days) & (codes >= 0))
        if not len(known):
            raise DataError(f"{table.columns.source} has no row with a date.")
        stamps = stamps_of(codes[known], days[known])
        order = stamps.argsort(kind="stable")
        self._rows, self.stamps = rows.take(known[order]), stamps[order]
        self.sites, self.days = codes[known[order]], days[known[order]]
        for i in np.flatnonzero(np.diff(self.stamps) == 0)[:1].tolist():
            first, second = (table.place(int(line)) for line in self._rows.lines[i : i + 2])
            raise DataError(
                f"{calendar.date_text(self.days[i])} is there twice: {first}, and {second}. A window "
                "takes one row for each day. If the days are of several sites, both tables need that "
                "column, or --on names it."
            )

    def values(self, part: Numeric) -> Array:
        return np.asarray(np.broadcast_to(part.base.evaluate(self._rows.of), self._rows.size), float)

    def site_names(self, which: int, sites: Array) -> list[str]:
        """Each of those sites' level in one of their columns."""
        codes = self._rows.codes_of(self._sites[which].key)[np.searchsorted(self.sites, sites)]
        return [self._sites[which].names[code] for code in codes.tolist()]


def _days_of(rows: Rows, dates: Sequence[Numeric]) -> Array:
    year, *within = parts = [rows.of(part.base) for part in dates]
    if not within:
        return np.floor(parts[0])
    if len(within) == 2:
        days = calendar.checked_day_number(*parts)
    else:
        days = calendar.checked_day_number(year, *np.ones((2, rows.size))) + within[0] - 1
        days[(calendar.year_month_day(days)[0] != year) | (days % 1 != 0)] = np.nan
    # Some tables give every month 31 rows, and leave the spare ones empty.
    has_values = ~np.isnan(rows.values[len(dates) :]).all(axis=0)
    rows.refuse(np.isnan(days) & ~np.isnan(sum(parts)) & has_values, "there is no such date.")
    return days
