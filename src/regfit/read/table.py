"""What every table offers: columns, and one scan of its rows in typed blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice, quoted
from regfit.read.cells.columns import Column, Columns
from regfit.read.cells.fields import (
    Ambiguous,
    Cells,
    Fault,
    Faults,
    Field,
    LevelField,
    Levels,
    NumberField,
    Texts,
    Unsettled,
)
from regfit.read.cells.values import MissingMarks
from regfit.settings import Reading
lazy from regfit.read.cells.quantities import QuantityField
lazy from regfit.read.cells.time_field import TimeField


class ColumnMapping(Protocol):
    def __getitem__(self, name: Any, /) -> Any: ...


class Request(NamedTuple):
    numbers: Sequence[tuple[str, str]]  # a column's key, and "column" or the function that reads it
    labels: Sequence[Levels]
    keep_incomplete: bool = False  # last rows without numbers are data, not footnotes
    keeps: Callable[[Array, Array], Array] | None = None  # from numbers and codes: the rows that matter
    tested: frozenset[str] = frozenset()  # the keys of the labels that decide that


class Block(NamedTuple):
    numbers: Array  # a row for each requested column; NaN where missing
    codes: Array  # a row for each requested label; -1 where missing
    lines: Array  # `Table.place` puts these into words
    cells: Callable[[], Sequence[Sequence[str]]]  # every cell as it was written, row by row
    as_csv: bytes | None = None  # the same as UTF-8 CSV, a line a row, where that costs nothing

    def take(self, rows: Array) -> Block:
        """`rows` are positions, in order."""
        if len(rows) == len(self.lines):
            return self

        def cells() -> list[Sequence[str]]:
            return list(map(self.cells().__getitem__, rows.tolist()))

        lines, text = (self.as_csv or b"").splitlines(), None
        if len(lines) == len(self.lines):
            text = b"\n".join([*map(lines.__getitem__, rows.tolist()), b""])
        return Block(self.numbers[:, rows], self.codes[:, rows], self.lines[rows], cells, text)


class Table(Protocol):
    columns: Columns
    header: list[str]
    notices: list[Notice]
    computed: Sequence[int]  # the places in the header of numbers that no file holds

    def scan[T](self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        """`work` runs on any thread; its results come in the order of the rows."""

    def place(self, line: int) -> str: ...

    def locate(self, line: int) -> tuple[str | None, int]:
        """The file, if there are several, and the line within it."""


_marks = lru_cache(4)(MissingMarks)  # not once for each of many columns


def number_field(column: Column, measure: str, settings: Reading, presumed: str | None = ".") -> Field:
    marks = _marks(settings.na)
    if measure == "column":
        return NumberField(column, marks, presumed)
    if measure.startswith("quantity "):
        return QuantityField(column, marks, measure.partition(" ")[2], settings.decimal)
    needs_no_pattern = settings.is_borrowed and column.day_order
    return TimeField(column, marks, measure, None if needs_no_pattern else settings.date_format)


class BadCell(NamedTuple):
    line: int
    column: Column
    text: str
    fault: Fault


class Converter:
    """Turns the cells of the requested columns into a block's numbers and codes."""

    def __init__(
        self,
        columns: Columns,
        request: Request,
        settings: Reading,
        explain: Callable[[BadCell], Exception],
    ) -> None:
        marks = _marks(() if settings.is_borrowed else settings.na)  # of levels
        points = {column.point for column in columns}
        presumed = "." if "," not in points else None if "." in points else ","

        def find(key: str) -> Column:
            """Whole numbers leave the mark open, so that a late 1.234 is doubted as an early one is."""
            column = columns.find(key)
            is_open = column.point == "," and settings.decimal is None and "," not in "".join(column.sample)
            return column._replace(point=None) if is_open else column

        self.fields = [
            number_field(find(key), measure, settings, presumed) for key, measure in request.numbers
        ]
        self.fields += [LevelField(find(each.key), marks, each, presumed) for each in request.labels]
        self._request = request
        self._explain = explain
        self.number_count = len(request.numbers)
        self._filled = {columns.find(name).position for name in settings.fill}
        self._above: dict[int, str] = {}  # by column: the last value, for --fill

    def is_filled(self, field: Field) -> bool:
        return field.column.position in self._filled

    def convert(
        self,
        columns: Mapping[int, Cells],
        lines: Array,
        may_settle: bool,
        is_trial: bool = False,
        numbers: Array | None = None,
    ) -> tuple[Array, Array]:
        """`columns` are by field. Any that they lack stand ready in `numbers`.

        A bad cell is an error only in a row that matters. A trial raises none, and leaves no trace.
        """
        if self._filled and not may_settle:
            raise Unsettled  # a value is carried down from the block before
        numbers = np.empty((self.number_count, len(lines))) if numbers is None else numbers
        codes = np.empty((len(self._request.labels), len(lines)), np.int32)
        above, faulty = dict(self._above), []
        for i, column in columns.items():
            field, target = self.fields[i], numbers[i] if i < len(numbers) else codes[i - len(numbers)]
            position, faults = field.column.position, Faults()
            if self.is_filled(field) and isinstance(column, Texts):
                column, above[position] = column.filled_down(self._above.get(position, ""))
            try:
                target[:] = field.convert(column, may_settle, faults)
            except Ambiguous as doubt:
                assert isinstance(column, Texts)
                line = int(lines[column.rows_with({doubt.text}).argmax()])
                raise self._explain(BadCell(line, field.column, doubt.text, Fault(doubt.why))) from None
            if faults and isinstance(column, Texts):
                faulty.append((field, column, faults))
        if is_trial:
            return numbers, codes
        self._refuse(faulty, self.keeps(numbers, codes) if faulty else lines, lines)
        self._above = above
        return numbers, codes

    def keeps(self, numbers: Array, codes: Array) -> Array:
        keeps = self._request.keeps
        return keeps(numbers, codes) if keeps else np.ones(numbers.shape[1], bool)

    def _refuse(self, faulty: list[tuple[Field, Texts, Faults]], matters: Array, lines: Array) -> None:
        found = []
        for field, column, faults in faulty:
            for row in np.flatnonzero(column.rows_with(faults) & matters)[:1].tolist():
                found.append(BadCell(int(lines[row]), field.column, column.at(row), faults[column.at(row)]))
        if found:
            raise self._explain(min(found, key=lambda bad: (bad.line, bad.column.position)))


def bad_cell_error(place: str, bad: BadCell, advice: str | None = None) -> DataError:
    """By default, a stray cell gets the advice to mark it as missing."""
    if advice is None and bad.fault.is_stray:
        advice = f"If it means missing, add --na {quoted(bad.text.strip())}."
    message = f"{place}, column {quoted(bad.column.name)}: {quoted(bad.text)} {bad.fault.why} {advice or ''}"
    return DataError(message.strip())
