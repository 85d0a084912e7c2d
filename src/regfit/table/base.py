"""What every table offers: columns, and one scan of its rows in typed blocks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from regfit.errors import DataError, Notice, quoted
from regfit.runtime.threads import ordered_map
from regfit.table.columns import Columns
from regfit.table.fields import BadCell, Cells, Field, LevelField, Levels, Texts, Unsettled
from regfit.table.syntax import Array

T = TypeVar("T")
Piece = TypeVar("Piece")


class ColumnMapping(Protocol):
    def __getitem__(self, name: Any, /) -> Any: ...


class Request(NamedTuple):
    numbers: Sequence[tuple[str, str]]  # a column's key, and "column", "doy" or "days"
    labels: Sequence[Levels]
    keep_incomplete: bool = False  # last rows without numbers are data, not footnotes


class Block(NamedTuple):
    numbers: Array  # a row for each requested column; NaN where missing
    codes: Array  # a row for each requested label; -1 where missing
    lines: Array  # `Table.place` puts these into words
    cells: Callable[[], Sequence[Sequence[str]]]  # every cell as it was written, row by row
    as_csv: bytes | None = None  # the same as UTF-8 CSV, a line a row, where that costs nothing


class Table(Protocol):
    columns: Columns
    header: list[str]
    notices: list[Notice]

    def scan(self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        """`work` runs on any thread; its results come in the order of the rows."""

    def place(self, line: int) -> str: ...

    def locate(self, line: int) -> tuple[str | None, int]:
        """The file, if there are several, and the line within it."""


def read_blocks(read: Callable[[Piece, bool], T], pieces: Iterable[Piece]) -> Iterator[T]:
    """`read(piece, may_settle)` on all cores. A piece that would settle a style is read again in its turn."""

    def attempt(piece: Piece) -> Callable[[], T]:
        try:
            result = read(piece, False)
        except Unsettled:
            return lambda: read(piece, True)
        return lambda: result

    return (finish() for finish in ordered_map(attempt, pieces))


def convert(
    fields: Sequence[Field],
    columns: Sequence[Cells],
    lines: Array,
    place: Callable[[int], str],
    may_settle: bool,
) -> tuple[Array, Array]:
    """A block's numbers and codes, or an error about its first bad cell. Numbers' fields come first."""
    labels = sum(isinstance(field, LevelField) for field in fields)
    numbers = np.empty((len(fields) - labels, len(lines)))
    codes = np.empty((labels, len(lines)), np.int32)
    faults = []
    for field, column, target in zip(fields, columns, (*numbers, *codes), strict=True):
        try:
            target[:] = field.convert(column, may_settle)
        except BadCell as bad:
            assert isinstance(column, Texts)
            faults.append(
                (int(lines[column.first_row(bad.text)]), field.column.position, field.column.name, bad.why)
            )
    if faults:
        line, _, name, why = min(faults)
        raise DataError(f"{place(line)}, column {quoted(name)}: {why}")
    return numbers, codes
