"""A column's cells as days. Day and month have one order in a whole column."""

import math
import re
from datetime import datetime

import numpy as np

from regfit.table import dates
from regfit.table.cells import MissingMarks, narrow
from regfit.table.columns import Column
from regfit.table.fields import BadCell, Cells, Texts, Unsettled
from regfit.table.syntax import Array

REMEMBERED = 100_000  # days repeat from block to block, but times do not


class DateField:
    def __init__(self, column: Column, marks: MissingMarks, measure: str, pattern: str | None) -> None:
        self.column, self._marks, self._pattern = column, marks, pattern
        self._measure = dates.day_of_year if measure == "doy" else dates.days_since_1970
        self._order: str | None = None
        self._known: dict[str, float] = {}

    def convert(self, column: Cells, may_settle: bool) -> Array:
        assert isinstance(column, Texts)
        known = self._known if len(self._known) < REMEMBERED else {}
        new = [
            text
            for text in dict.fromkeys(column.values)
            if text not in known and not self._marks.in_numbers(text)
        ]
        if not (self._pattern or self._order):
            self._settle(new, may_settle)
        known.update({text: self._measure(self._date(text)) for text in new})
        return column.spread(np.array([known.get(text, math.nan) for text in column.values], float))

    def _settle(self, texts: list[str], may_settle: bool) -> None:
        if (text := next(filter(dates.depends_on_order, texts), None)) is None:
            return
        if not may_settle:
            raise Unsettled
        self._order = dates.proven_order(texts)
        if self._order is None:
            choices = f"{dates.DAY_FIRST} or {dates.MONTH_FIRST}".replace(
                "/", re.findall("[-/.]", narrow(text))[0]
            )
            raise BadCell(text, f"could have the day or the month first. Add --date-format {choices}.")

    def _date(self, text: str) -> datetime:
        if self._pattern:
            try:
                return datetime.strptime(narrow(text), self._pattern)
            except (ValueError, re.error):
                raise BadCell(text, f"does not match --date-format {self._pattern}.") from None
        if moment := dates.to_date(text, self._order or dates.DAY_FIRST):
            return moment
        if narrow(text).isdigit() and len(narrow(text)) == 5:
            raise BadCell(
                text, "is not a date. If it is a spreadsheet's day number, save the column as dates."
            )
        raise BadCell(
            text, "is not a date. Give its pattern with --date-format, or add --na if it means missing."
        )
