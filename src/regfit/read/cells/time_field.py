"""A column of dates or durations as numbers. Day and month have one order in a whole column."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from regfit.arrays import Array
from regfit.read.cells import calendar, dates
from regfit.read.cells.columns import Column
from regfit.read.cells.fields import Ambiguous, Cells, Fault, Faults, Texts, Unsettled, duration_terms
from regfit.read.cells.values import MissingMarks, narrow

REMEMBERED = 100_000  # days repeat from block to block, but times do not
YEARLESS = (1900, 1904)  # the year of a date that has none: the second is for 29 February
_YEAR_FIRST = "%Y/%m/%d"
_FEW_DATES = 100  # so few are read one by one as soon as a pattern is compiled


class TimeField:
    def __init__(self, column: Column, marks: MissingMarks, measure: str, pattern: str | None) -> None:
        """`measure` is the function that reads the column, such as doy or hours."""
        self.column = column
        self._marks = marks
        self._measure = measure
        self._pattern = pattern
        self._order, self._is_length = column.day_order, column.kind == "duration" and not pattern
        self._has_date_mark = any(map(dates.is_date, marks.extra))  # as in --na 1900-01-01
        self._known: dict[str, float] = {}

    def convert(self, column: Cells, may_settle: bool, faults: Faults) -> Array:
        assert isinstance(column, Texts)
        seconds = self._plain_dates(column.values) if len(column.values) > _FEW_DATES else None
        if seconds is None:
            seconds = self._one_by_one(column.values, may_settle, faults)
        return column.spread(calendar.measure(seconds, self._measure))

    def _plain_dates(self, texts: Sequence[str]) -> Array | None:
        """All at once, if each is three numbers in a known order. A frame's column ends in a blank."""
        joined, mark = "\n".join(texts).removesuffix("\n") + "\n", re.search("[-/.]", texts[0])
        if self._is_length or not mark:
            return None
        order = _YEAR_FIRST if mark.start() == 4 else self._order
        if self._pattern and (mark.start() != 4 or self._pattern.startswith("%Y")):
            order = self._pattern.replace(mark[0], "/")
        if order not in (_YEAR_FIRST, dates.DAY_FIRST, dates.MONTH_FIRST):
            return None
        form = re.sub("%[dm]", "[0-9][0-9]?+", order.replace("%Y", "[0-9]{4}").replace("/", f"[{mark[0]}]"))
        if not re.fullmatch(f"(?:{form}\n)++", joined) or joined.count("\n") != len(texts) - (not texts[-1]):
            return None
        parts = np.fromstring(joined.replace(mark[0], " "), np.int64, sep=" ").reshape(-1, 3).T
        days = calendar.checked_day_number(*(parts[order.index(part) // 3] for part in "Ymd"))
        if np.isnan(days).any() or any(map(self._marks.in_numbers, texts if self._has_date_mark else ())):
            return None
        return np.append(days * dates.SECONDS_IN["days"], [np.nan] * (not texts[-1]))

    def _one_by_one(self, texts: Sequence[str], may_settle: bool, faults: Faults) -> Array:
        known = self._known if len(self._known) < REMEMBERED else {}
        new = [
            text for text in dict.fromkeys(texts) if text not in known and not self._marks.in_numbers(text)
        ]
        if not (self._pattern or self._order):
            self._settle(new, may_settle)
        for text in new:
            if isinstance(value := self._seconds(text), Fault):
                faults[text] = value
            else:
                known[text] = value
        return np.array([known.get(text, math.nan) for text in texts], float)

    def _settle(self, texts: list[str], may_settle: bool) -> None:
        if (text := next(filter(dates.depends_on_order, texts), None)) is None:
            return
        if not may_settle:
            raise Unsettled
        self._order = dates.proven_order(texts)
        if self._order is None:
            mark = re.findall("[-/.]", narrow(text))[0]
            clock = ("", " %H:%M", " %H:%M:%S")[min(text.count(":"), 2)]
            first, second = (
                repr(order + clock) if clock else order for order in (dates.DAY_FIRST, dates.MONTH_FIRST)
            )
            choices = f"{first} or {second}".replace("/", mark)
            raise Ambiguous(text, f"could have the day or the month first. Add --date-format {choices}.")

    def _seconds(self, text: str) -> float | Fault:
        """Since 1970, or of a duration. All but a length of time go by a date's own clock."""
        if self._is_length and (seconds := dates.to_seconds(text, None)) is not None:
            return self._length(text, seconds)
        moment = self._date(text)
        if moment is None and dates.is_duration(text):
            return self._length(text, dates.to_seconds(text, self._pattern))
        if moment is None:
            return self._fault(text)
        if self._pattern and not re.search("%[dmyYjbBcx]", self._pattern):
            return self._length(text, (moment - datetime(1900, 1, 1, tzinfo=moment.tzinfo)).total_seconds())
        if self._is_length:
            return Fault("is a date in a column of durations. In a spreadsheet, format them as [h]:mm.")
        return dates.since_1970(moment, by_its_own_clock=self._measure not in dates.SECONDS_IN)

    def _length(self, text: str, seconds: float | None) -> float | Fault:
        if self._measure not in dates.SECONDS_IN:
            return Fault(f"is a duration, which has no date. Use {duration_terms(self.column.name)}.")
        if seconds is None:
            return Fault(
                "could be minutes and seconds, or hours and minutes. Add --date-format %M:%S or %H:%M."
            )
        return seconds

    def _date(self, text: str) -> datetime | None:
        if self._pattern:
            with suppress(ValueError, re.error):
                return _by_pattern(narrow(text), self._pattern)
            if dates.depends_on_order(text):
                return None
        return dates.to_date(text, self._order or dates.DAY_FIRST)

    def _fault(self, text: str) -> Fault:
        is_stray = self.column.kind in ("date", "duration") and not any(map(str.isdigit, text))
        if self._pattern:
            return Fault(f"does not match --date-format {self._pattern}.", is_stray)
        if narrow(text).isdigit() and len(narrow(text)) == 5:
            return Fault("is not a date. If it is a spreadsheet's day number, save the column as dates.")
        advice = "" if is_stray else " If the column holds them, give their pattern with --date-format."
        return Fault(f"is not a date or a duration.{advice}", is_stray)


def _by_pattern(text: str, pattern: str) -> datetime:
    if not dates.lacks_year(pattern):
        return datetime.strptime(text, pattern)
    if pattern in ("%m%d", "%d%m"):  # a spreadsheet drops the first zero, and 111 is not 1 November
        text = text.removesuffix(".0").zfill(4)
    moment = datetime.strptime(f"{YEARLESS[1]} {text}", f"%Y {pattern}")
    return moment if (moment.month, moment.day) == (2, 29) else moment.replace(year=YEARLESS[0])
