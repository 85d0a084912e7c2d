"""A column's cells as numbers or levels. A column has one type and one style."""

import math
import re
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from regfit.errors import quoted
from regfit.table import cells
from regfit.table.cells import MissingMarks
from regfit.table.columns import Column
from regfit.table.syntax import Array

_ANY_MARK = re.compile("[.,．，]")


class Texts(NamedTuple):
    """A column as text. With `codes`, each row points at one of the distinct `values`."""

    values: Sequence[str]
    codes: Array | None = None

    def spread(self, converted: Array) -> Array:
        return converted if self.codes is None else converted.take(self.codes)

    def first_row(self, text: str) -> int:
        position = self.values.index(text)
        return position if self.codes is None else int(np.argmax(self.codes == position))


Cells = Texts | Array  # an array holds numbers that were read already, NaN where missing


class BadCell(Exception):
    def __init__(self, text: str, why: str) -> None:
        self.text, self.why = text, f"{quoted(text)} {why}"


class Unsettled(Exception):
    """These cells would decide the column's style. Only the earliest block may do that."""


class _NumericStyle:
    """A column's decimal mark, decided once, whether its numbers are amounts or levels."""

    def __init__(
        self, column: Column, marks: MissingMarks, point: str | None, commas_nearby: bool = False
    ) -> None:
        """`commas_nearby`: other columns have decimal commas, so 1.234 may well be a thousand."""
        self.column, self.point = column, point
        self._marks, self._doubtful = marks, ",." if commas_nearby else ","

    def _settle(self, texts: Sequence[str], may_settle: bool) -> None:
        if self.point or not _ANY_MARK.search("".join(texts)):
            return
        marked = [text for text in texts if _ANY_MARK.search(text) and cells.is_number(text)]
        if not marked:
            return
        if not may_settle:
            raise Unsettled
        point = cells.proven_point(marked)
        for text in marked if point is None else ():
            if any(mark in cells.narrow(text) for mark in self._doubtful):
                raise BadCell(
                    text, "could have a decimal mark or a thousands separator. Add --decimal , or --decimal ."
                )
        self.point = point or "."


class NumberField(_NumericStyle):
    def convert(self, column: Cells, may_settle: bool) -> Array:
        if isinstance(column, Texts):
            self._settle(column.values, may_settle)
            values = column.spread(self._numbers(column.values, self.point or "."))
        else:
            values = column
            if self.point is None and (values > np.floor(values)).any():
                raise Unsettled
        if self._marks.values:
            values = np.where(np.isin(values, self._marks.values), np.nan, values)
        return values

    def _numbers(self, texts: Sequence[str], point: str) -> Array:
        joined = "\n".join(texts)
        if re.fullmatch(rf"[-+\deE{point}\n]*", joined, re.ASCII) and joined.count("\n") < len(texts):
            try:  # on these characters, float() and the cell rules agree
                values = np.array(joined.replace(point, ".").split("\n"), float)
                if np.isfinite(values).all():
                    return values
            except ValueError:
                pass
        return np.array([self.number(text, point) for text in texts], float)

    def number(self, text: str, point: str) -> float:
        if (value := cells.to_number(text, point)) is not None:
            return value
        if self._marks.in_numbers(text):
            return math.nan
        if cells.to_number(text, ",."[point == ","]) is not None:
            raise BadCell(
                text, f"does not fit this column's decimal mark, '{point}'. Mend the cell, or use --decimal."
            )
        if self.column.kind == "date":
            raise BadCell(
                text,
                f"is a date. Use doy({self.column.name}), "
                f"days({self.column.name}) or factor({self.column.name}).",
            )
        raise BadCell(
            text,
            f"is not a number. If it means missing, add --na {quoted(text.strip())}; "
            f"if the column holds categories, write factor({self.column.name}).",
        )


class Levels:
    """The levels met so far in a column, across blocks and files. A row's code points into `names`."""

    def __init__(self, key: str, is_numeric: bool, refuses_numbers: bool = False) -> None:
        """In a numeric column, 0.5 and 0.50 are one level. A factor made unasked refuses numbers."""
        self.key, self.is_numeric, self.refuses_numbers = key, is_numeric, refuses_numbers
        self.names: list[str] = []
        self._codes: dict[str, int] = {}
        self._lock = threading.Lock()

    def code(self, name: str) -> int:
        with self._lock:
            if name not in self._codes:
                self._codes[name] = len(self.names)
                self.names.append(name)
            return self._codes[name]

    def code_if_seen(self, name: str) -> int | None:
        return self._codes.get(name)


class _Memo(dict[str, int]):
    def __init__(self, compute: Callable[[str], int]) -> None:
        self._compute = compute

    def __missing__(self, text: str) -> int:
        self[text] = code = self._compute(text)
        return code


class LevelField(_NumericStyle):
    MISSING = -1

    def __init__(
        self,
        column: Column,
        marks: MissingMarks,
        levels: Levels,
        point: str | None,
        commas_nearby: bool = False,
    ) -> None:
        super().__init__(column, marks, point, commas_nearby)
        self._levels = levels
        self._codes = _Memo(self._code)

    def convert(self, column: Cells, may_settle: bool) -> Array:
        assert isinstance(column, Texts)
        if self._levels.is_numeric:
            self._settle(column.values, may_settle)
        return column.spread(
            np.fromiter(map(self._codes.__getitem__, column.values), np.int32, len(column.values))
        )

    def _code(self, text: str) -> int:
        name = cells.to_level(text)
        if "\ufffd" in name:
            raise BadCell(
                text, "has bytes that the file's encoding lacks. Name the right one with --encoding."
            )
        if self._marks.in_levels(name) or (self._levels.is_numeric and self._marks.in_numbers(name)):
            return self.MISSING
        if self._levels.refuses_numbers and cells.is_number(name):
            raise BadCell(
                text,
                f"is a number in a column of text. Write factor({self.column.name}) if it holds categories, "
                "or mark the text as missing with --na.",
            )
        if self._levels.is_numeric and not name.isdigit():  # identifiers such as 007 stay as they are
            value = cells.to_number(name, self.point or ".")
            name = name if value is None else cells.number_level(value)
        return self._levels.code(name)


class Field(Protocol):
    column: Column

    def convert(self, column: Cells, may_settle: bool) -> Array: ...
