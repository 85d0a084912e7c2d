"""Rows with results beside their cells, which come a block at a time so that memory stays flat."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from regfit.errors import DataError
from regfit.read.table import Block, Table
from regfit.results.table import ResultTable

FLAGS = ("extrapolated",)  # held as 0, 1 or NaN


class RowBlock(NamedTuple):
    block: Block
    results: dict[str, Any]  # arrays with NaN for an empty cell, or lists of text

    def listed(self, name: str) -> list[Any]:
        """With None for an empty cell."""
        if isinstance(values := self.results[name], list):
            return [text or None for text in values]
        if name in FLAGS:
            return [bool(value) if math.isfinite(value) else None for value in values.tolist()]
        return ResultTable({name: values}).lists[name]


class RowStream:
    key = "rows"  # in JSON
    table: Table  # that they come from
    header: list[str]  # of the cells
    names: list[str]  # of the results
    computed: Sequence[int] = ()  # the places of the cells that were worked out, and not typed
    has_only_numbers = False  # every cell was read as a number

    def scan[T](self, finish: Callable[[RowBlock], T]) -> Iterator[T]:
        """`finish` runs on any thread; its results come in the order of the rows."""
        raise NotImplementedError

    @property
    def headings(self) -> list[str]:
        """The results keep their names, so an input column of the same name yields."""
        return [*(f"{name}_input" if name in self.names else name for name in self.header), *self.names]

    @property
    def keys(self) -> list[str]:
        counts = Counter(names := self.headings)
        return [name if name and counts[name] == 1 else f"{name}@{i}" for i, name in enumerate(names, 1)]

    def cells(self, part: RowBlock) -> Sequence[Sequence[str]]:
        rows, size = part.block.cells(), len(self.header)
        if "\ufffd" in "".join(map("".join, rows)):
            line = part.block.lines[next(i for i, row in enumerate(rows) if "\ufffd" in "".join(row))]
            raise DataError(
                f"{self.table.place(line)} has bytes that the file's encoding lacks. "
                "Name the right one with --encoding."
            )
        return rows if len(rows[0]) == size else [row[:size] for row in rows]

    def cell_columns(self, part: RowBlock) -> list[Sequence[str]]:
        text, size = part.block.as_csv, len(self.header)
        if text and text.isascii() and b'"' not in text:
            cells = ",".join(text.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")).split(",")
            if len(cells) == size * len(part.block.lines):
                return [cells[i::size] for i in range(size)]
        return list(zip(*self.cells(part), strict=True))

    def columns(self, part: RowBlock) -> list[Sequence[Any]]:
        return [*self.cell_columns(part), *map(part.listed, part.results)]

    @np.errstate(all="ignore")
    def whole(self) -> ResultTable:
        parts = list(self.scan(self.columns))
        return ResultTable(
            {key: [cell for part in parts for cell in part[i]] for i, key in enumerate(self.keys)}
        )
