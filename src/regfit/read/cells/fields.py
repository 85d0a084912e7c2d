"""A column's cells as numbers or levels. A column has one type and one style."""

import math
import re
import threading
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import NamedTuple, Protocol

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.read.cells import values as rules
from regfit.read.cells.columns import Column
from regfit.read.cells.values import MissingMarks


def _has_mark(text: str) -> bool:
    return "." in text or "," in text or "．" in text or "，" in text


class Texts(NamedTuple):
    """A column as text. With `codes`, each row points at one of the distinct `values`."""

    values: Sequence[str]
    codes: Array | None = None

    def spread(self, converted: Array) -> Array:
        return converted if self.codes is None else converted.take(self.codes)

    def at(self, row: int) -> str:
        return self.values[row if self.codes is None else self.codes[row]]

    def rows_with(self, texts: Collection[str]) -> Array:
        return self.spread(np.array([text in texts for text in self.values], bool))

    def filled_down(self, above: str) -> tuple[Texts, str]:
        """With each empty cell given the value above it, and the last value."""
        values = [*self.values, above]
        codes = np.append(len(self.values), self.spread(np.arange(len(self.values))))
        is_filled = np.array([bool(text.strip(rules.PADDING)) for text in values])[codes]
        codes = codes[np.maximum.accumulate(np.where(is_filled, np.arange(len(codes)), 0))]
        return Texts(values, codes[1:]), values[codes[-1]]


Cells = Texts | Array  # an array holds numbers that were read already, NaN where missing


class Fault(NamedTuple):
    """Why a cell cannot be read, in words that follow its text."""

    why: str
    is_stray: bool = False  # an odd one in a good column, which may well mean "missing"


class Faults(dict[str, Fault]):
    """By the cell's text. Such cells are read as missing, until it is known whether their rows matter."""


class Ambiguous(Exception):
    """A cell that could be read in two ways, in a column that offers no proof of either."""

    def __init__(self, text: str, why: str) -> None:
        self.text, self.why = text, why


class Unsettled(Exception):
    """These rows depend on those before them, or would decide a column's style. They must wait their turn."""


class _NumericStyle:
    """A column's decimal mark, decided once, whether its numbers are amounts or levels."""

    def __init__(self, column: Column, marks: MissingMarks, presumed: str | None) -> None:
        """`presumed` is the mark that needs no proof. Beside decimal commas, 1.234 may be a thousand."""
        self.column, self.point = column, column.point
        self._marks, self._presumed = marks, presumed

    @property
    def likely_point(self) -> str | None:
        return self.point or self._presumed

    def _settle(self, texts: Sequence[str], may_settle: bool) -> None:
        if self.point or not _has_mark("".join(texts)):
            return
        marked = [text for text in texts if _has_mark(text) and rules.is_number(text)]
        if not marked:
            return
        if not may_settle:
            raise Unsettled
        point = rules.proven_point(marked)
        for text in marked if point is None else ():
            if any(mark in rules.narrow(text) for mark in ",." if mark != self._presumed):
                raise Ambiguous(
                    text, "could have a decimal mark or a thousands separator. Add --decimal , or --decimal ."
                )
        self.point = point or self._presumed or "."


class NumberField(_NumericStyle):
    def convert(self, column: Cells, may_settle: bool, faults: Faults) -> Array:
        if isinstance(column, Texts):
            self._settle(column.values, may_settle)
            values = column.spread(self._numbers(column.values, self.point or ".", faults))
        else:
            values = column
        if self._marks.extra:
            values = np.where(np.isin(values, self._marks.values(self.likely_point or ".")), np.nan, values)
        return values

    def _numbers(self, texts: Sequence[str], point: str, faults: Faults) -> Array:
        joined = "\n".join(texts)
        if re.fullmatch(rf"[-+\deE{point}\n]*", joined, re.ASCII) and joined.count("\n") < len(texts):
            try:  # on these characters, float() and the cell rules agree
                values = np.array(joined.replace(point, ".").split("\n"), float)
                if np.isfinite(values).all():
                    return values
            except ValueError:
                pass
        return np.array([self._number(text, point, faults) for text in texts], float)

    def _number(self, text: str, point: str, faults: Faults) -> float:
        if (value := rules.to_number(text, point)) is not None:
            return value
        if text not in faults and not self._marks.in_numbers(text):
            faults[text] = self._fault(text, point)
        return math.nan

    def _fault(self, text: str, point: str) -> Fault:
        name, kind = self.column.name, self.column.kind
        if rules.to_number(text, "," if point == "." else ".") is not None:
            return Fault(
                f"does not fit this column's decimal mark, '{point}'. Mend the cell, or use --decimal."
            )
        if kind == "date":
            return Fault(
                f"is a date. Use doy({name}), days({name}), year({name}), month({name}) or factor({name})."
            )
        if kind == "duration":
            return Fault(f"is a duration. Use {duration_terms(name)}, or factor({name}).")
        if (
            re.fullmatch(r"[-+$€£¥]?[\d.,]*\d ?[^\d\s]{1,8}|[$€£¥][\d.,]+", rules.narrow(text))
            and kind == "number"
        ):
            return Fault("has a unit or a mark beside its number. Mend the cell, or leave its row out.")
        if kind in ("text", "mixed"):
            is_mark = sum(cell == text for cell in self.column.sample) > 1 and kind == "mixed"
            amounts = f" For the numbers in its labels, write number({name})." * bool(re.search(r"\d", text))
            return Fault(
                f"is not a number. If the column holds categories, write factor({name}).{amounts}", is_mark
            )
        return Fault("is not a number.", is_stray=True)


def duration_terms(name: str) -> str:
    return f"hours({name}), minutes({name}), seconds({name}) or days({name})"


class Levels:
    """The levels met so far in a column, across blocks and files. A row's code points into `names`."""

    def __init__(
        self, key: str, is_numeric: bool, refuses_numbers: bool = False, as_written: bool = False
    ) -> None:
        """In a numeric column, 0.5 and 0.50 are one level, unless they are identifiers, kept `as_written`.

        A factor made unasked refuses numbers.
        """
        self.key, self.is_numeric, self.refuses_numbers = key, is_numeric, refuses_numbers
        self.as_written = as_written
        self.spellings: dict[str, set[str]] = {}  # of each number that is a level
        self.declared: list[str] = []  # the order of a categorical's levels
        self.names: list[str] = []
        self._codes: dict[str, int] = {}
        self._lock = threading.Lock()
        self._asked: list[tuple[Sequence[str], Array]] = []

    def code(self, name: str) -> int:
        with self._lock:
            if name not in self._codes:
                self._codes[name] = len(self.names)
                self.names.append(name)
            return self._codes[name]

    def under(self, key: str) -> Levels:
        """The same levels, for a table that knows their column by another key."""
        return self if key == self.key else _Alias(key, self)

    def positions_among(self, names: Sequence[str]) -> Array:
        """For each code, and last for a missing one; -1 if it is none of them.
        Block after block asks the same."""
        count = len(self.names)
        for known, positions in self._asked:
            if known is names and len(positions) > count:
                return positions
        positions = np.full(count + 1, -1)
        codes = np.array([min(self._codes.get(name, count), count) for name in names], int)
        positions[codes] = np.arange(len(names))
        positions[count] = -1
        self._asked = [(names, positions), *self._asked[:2]]
        return positions


class _Alias(Levels):
    def __init__(self, key: str, levels: Levels) -> None:
        super().__init__(key, levels.is_numeric, levels.refuses_numbers, levels.as_written)
        self._levels = levels

    def code(self, name: str) -> int:
        return self._levels.code(name)


class LevelField(_NumericStyle):
    MISSING, _NEW = -1, -2

    def __init__(self, column: Column, marks: MissingMarks, levels: Levels, presumed: str | None) -> None:
        super().__init__(column, marks, presumed)
        self._levels = levels
        self._codes: dict[str, int] = {}
        levels.declared = levels.declared or column.levels or []

    def convert(self, column: Cells, may_settle: bool, faults: Faults) -> Array:
        assert isinstance(column, Texts)
        if self._levels.is_numeric and not self._levels.as_written:
            self._settle(column.values, may_settle)
        texts = column.values
        codes = np.fromiter(map(self._codes.get, texts, repeat(self._NEW)), np.int32, len(texts))
        new = np.flatnonzero(codes == self._NEW)
        unseen = [texts[i] for i in new.tolist()]
        if self._are_counting_numbers(unseen):
            codes[new] = self._codes_of_counting_numbers(unseen)
        else:
            codes[new] = [self._code(text, faults) for text in unseen]
        return column.spread(codes)

    def _are_counting_numbers(self, texts: list[str]) -> bool:
        """Such as thousands of plates' numbers. No rule of `_code` would change them."""
        if self._levels.refuses_numbers or self._marks.extra or len(texts) < limits.MANY_LEVELS:
            return False
        return bool(re.fullmatch(r"(?:(?:0|[1-9][0-9]*+)\0)*+", "\0".join([*texts, ""])))

    def _codes_of_counting_numbers(self, texts: list[str]) -> list[int]:
        if self._levels.is_numeric and not self._levels.as_written:
            for text in texts:
                self._levels.spellings.setdefault(text, set()).add(text)
        codes = list(map(self._levels.code, texts))
        self._codes.update(zip(texts, codes, strict=True))
        return codes

    def _code(self, text: str, faults: Faults) -> int:
        if text in self._codes:  # met earlier in this block, or just now on another thread
            return self._codes[text]
        name, column = rules.to_level(text), self.column
        if self._marks.in_levels(name) or (self._levels.is_numeric and self._marks.in_numbers(name)):
            self._codes[text] = self.MISSING
        elif "\ufffd" in name:
            faults[text] = Fault(
                "has bytes that the file's encoding lacks. Name the right one with --encoding."
            )
        elif self._levels.refuses_numbers and column.levels is None and rules.is_number(name):
            faults[text] = Fault(
                f"is a number in a column of text. Write factor({column.name}) if it holds categories."
            )
        else:
            if self._levels.is_numeric and not self._levels.as_written:
                name = self._as_number(name)
            self._codes[text] = self._levels.code(name)
        return self._codes.get(text, self.MISSING)

    def _as_number(self, spelling: str) -> str:
        if spelling.isascii() and spelling.isdigit():  # identifiers such as 007 stay as they are
            number, name = spelling.lstrip("0") or "0", spelling
        else:
            value = rules.to_number(spelling, self.point or ".")
            name = number = spelling if value is None else rules.number_level(value)
        self._levels.spellings.setdefault(number, set()).add(spelling)
        return name


class Field(Protocol):
    column: Column

    def convert(self, column: Cells, may_settle: bool, faults: Faults) -> Array: ...
