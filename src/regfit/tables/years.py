"""The year of a row, and dates such as 328 or 3/28 that are written without it."""

from collections.abc import Callable, Iterator

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice, quoted
from regfit.read.cells import calendar
from regfit.read.cells.columns import Column, Columns
from regfit.read.cells.dates import SECONDS_IN, calendar_part
from regfit.read.cells.time_field import YEARLESS
from regfit.read.table import Block, Request
from regfit.tables.view import TableView


def column_of(part: str, columns: Columns) -> Column | None:
    """The one that is named after that part of a date, and holds numbers."""
    named = [each for each in columns if calendar_part(each.name) == part and each.kind == "number"]
    # Of 年 and 年度, the second is the fiscal year.
    return min(named, key=lambda column: column.name.endswith("度"), default=None)


class DatedTable(TableView):
    """Dates that lack a year get their row's, so that a leap year's March is a day later."""

    def scan[T](self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        yearless = [
            i
            for i, (key, measure) in enumerate(request.numbers)
            if measure.partition(" ")[0] not in ("column", "quantity")
            and self.columns.find(key).kind not in ("date", "duration")
        ]
        year = column_of("year", self.columns)
        if yearless and year is None:
            message = (
                "The dates have no year, so a leap year's are counted as any other's. "
                "If the rows have years, name their column year."
            )
            self.notices.append(Notice("no_year", message))
        if not yearless or year is None:
            return self._table.scan(request, work)

        def dated(numbers: Array, lines: Array | None = None) -> Array:
            """With `lines`, a date that its year lacks is an error."""
            numbers, years = numbers[:-1].copy(), numbers[-1]
            for i in yearless:
                key, measure = request.numbers[i]
                days = _in_years(numbers[i], years, measure.partition(" ")[2])
                if lines is not None and (is_lost := np.isnan(days) & ~np.isnan(numbers[i] + years)).any():
                    raise DataError(
                        f"{self.place(int(lines[is_lost.argmax()]))}: {quoted(key)} has a date that the year "
                        f"{years[is_lost.argmax()]:g} lacks."
                    )
                numbers[i] = calendar.measure(days * SECONDS_IN["days"], measure)
            return numbers

        def keeps(numbers: Array, codes: Array) -> Array:
            assert request.keeps is not None
            return request.keeps(dated(numbers), codes)

        def take(block: Block) -> T:
            if request.keeps:  # a bad date in a row that is left out is no error
                kept = keeps(block.numbers, block.codes)
                dated(block.numbers[:, kept], block.lines[kept])
            return work(block._replace(numbers=dated(block.numbers, None if request.keeps else block.lines)))

        readings = [(key, "clock" if i in yearless else how) for i, (key, how) in enumerate(request.numbers)]
        with_years = request._replace(
            numbers=[*readings, (year.key, "column")], keeps=request.keeps and keeps
        )
        return self._table.scan(with_years, take)


def _in_years(days: Array, years: Array, season_start: str) -> Array:
    """A season's dates before New Year lie in the year before the row's."""
    placeholder, month, day = calendar.year_month_day(days)
    moved = calendar.checked_day_number(years - calendar.is_from(season_start, month, day), month, day)
    return np.where(np.isin(placeholder, YEARLESS), moved + days % 1, days)
