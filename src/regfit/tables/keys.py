"""The columns on which two tables are matched, and which rows agree in them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import UsageError, quoted
from regfit.formula.scanner import split_outside_brackets
from regfit.numerics.grouping import distinct
from regfit.read.cells.columns import Column, Columns
from regfit.read.cells.fields import Levels
from regfit.read.cells.values import fold, number_level, to_level
from regfit.read.table import Request
lazy from regfit.read.cells.calendar import date_text

_WELL = r"([A-Za-z]|[Aa][A-Fa-f])0?([1-9]|[1-4][0-9])"
_TIME_MEASURES = {"date": "clock", "duration": "seconds"}


class Key(NamedTuple):
    main: Column
    joined: Column
    # The functions that read the two as numbers. Without them, they are matched as levels.
    measures: tuple[str, str] | None = None

    @staticmethod
    def of(main: Column, joined: Column) -> Key:
        """Dates are matched as dates, however they are written."""
        measure = _TIME_MEASURES.get(main.kind) if main.kind == joined.kind else None
        return Key(main, joined, (measure, measure) if measure else None)

    @property
    def name(self) -> str:
        is_shared = fold(self.main.name) == fold(self.joined.name)
        return self.main.name if is_shared else f"{self.main.name}={self.joined.name}"


def keys_of(main: Columns, joined: Columns, named: str | None) -> list[Key]:
    """Those that --on names, or else the columns that both have."""
    if named is None:
        names = {fold(column.name) for column in main if column.is_named}
        shared = (column for column in joined if column.is_named and fold(column.name) in names)
        return [Key.of(main.find(column.name), joined.find(column.name)) for column in shared]
    keys = []
    for pair in [named] if named in main else split_outside_brackets(named, ","):
        names_of_pair = [pair] if pair in main else split_outside_brackets(pair, "=")
        if len(names_of_pair) > 2 or not all(names_of_pair):
            raise UsageError(
                f"--on {quoted(named)} must be columns, as in site,year, or pairs, as in pot=id."
            )
        keys.append(Key.of(main.find(names_of_pair[0].strip("`")), joined.find(names_of_pair[-1].strip("`"))))
    return keys


def _plain_well(name: str) -> str:
    return f"{match[1].upper()}{match[2]}" if (match := re.fullmatch(_WELL, name)) else name


class _Wells(Levels):
    def code(self, name: str) -> int:
        return super().code(_plain_well(name))


def _levels_of(key: Key) -> Levels:
    """A01 is the well A1, unless a table has both, which are then other names."""
    samples = [set(map(to_level, filter(None, column.sample))) for column in (key.main, key.joined)]
    if any(re.fullmatch(_WELL, name) for name in samples[1]) and all(
        len(set(map(_plain_well, names))) == len(names) for names in samples
    ):
        return _Wells(key.joined.key, is_numeric=False)
    return Levels(key.joined.key, is_numeric=bool({key.main.kind, key.joined.kind} & {"number", "mixed"}))


class Matching:
    """Numbers the joined table's combinations of keys, and finds them again in the main table's rows."""

    def __init__(self, keys: Sequence[Key]) -> None:
        self._measured = [(key, key.measures) for key in keys if key.measures]
        self._labels = [(key, _levels_of(key)) for key in keys if not key.measures]
        self.of_joined = Request(
            [(key.joined.key, measures[1]) for key, measures in self._measured],
            [levels for _, levels in self._labels],
        )
        self.of_main = Request(
            [(key.main.key, measures[0]) for key, measures in self._measured],
            [levels.under(key.main.key) for key, levels in self._labels],
        )
        self._values: list[Array] = []  # of each key that is a number
        self._sizes: list[int] = []  # of each key that is a label
        self._combinations: list[Array] = []  # of the first two keys, the first three, and so on

    def learn(self, numbers: Array, codes: Array) -> Array:
        """The combination of each of the joined rows; -1 where a key is blank."""
        self._values = [distinct(values[~np.isnan(values)]) for values in numbers]
        self._sizes = [len(levels.names) for _, levels in self._labels]
        return self.find(numbers, codes, is_learning=True)

    def find(self, numbers: Array, codes: Array, is_learning: bool = False) -> Array:
        """-1 for a combination that the joined table lacks."""
        places = [
            (_among(known, values), len(known)) for known, values in zip(self._values, numbers, strict=True)
        ]
        places += [
            (np.where(each < size, each, -1), size) for size, each in zip(self._sizes, codes, strict=True)
        ]
        found = places[0][0]
        for i, (place, size) in enumerate(places[1:]):
            combined = np.where((found < 0) | (place < 0), -1, found.astype(np.int64) * size + place)
            if is_learning:
                self._combinations.append(distinct(combined[combined >= 0]))
            found = _among(self._combinations[i], combined)
        return found

    def words(self, numbers: Array, codes: Array) -> str:
        """For one row's keys."""
        names = [
            levels.names[code] if code >= 0 else "(blank)"
            for (_, levels), code in zip(self._labels, codes.tolist(), strict=True)
        ]
        for (_, measures), value in zip(self._measured, numbers.tolist(), strict=True):
            as_text = date_text if measures[0] == "clock" else number_level
            names.append("(blank)" if np.isnan(value) else as_text(value))
        return " ".join(names)


def _among(known: Array, values: Array) -> Array:
    """Each value's place in a sorted array; -1 if it has none."""
    if not len(known):
        return np.full(len(values), -1)
    places = np.searchsorted(known, values).clip(max=len(known) - 1)
    return np.where(known[places] == values, places, -1)
