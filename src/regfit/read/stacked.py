"""A wide table seen as a long one: some columns become one, and their headings another."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from regfit.errors import UsageError, quoted
from regfit.read.base import Block, Request, Table
from regfit.read.cells import number_level, to_level, to_number
from regfit.read.columns import Column, Kind
from regfit.read.syntax import Array

T = TypeVar("T")


class StackedTable:
    """Each line gives a row for each member in turn, so no answer depends on where blocks end."""

    def __init__(
        self, table: Table, members: Sequence[tuple[Column, str]], name: str, as_text: bool = False
    ) -> None:
        """`members` are the columns, each with its heading. `name` is for the headings.
        `as_text` is for headings that only name groups, and are no candidate for a term."""
        self._table, self._members = table, [column for column, _ in members]
        self.notices = table.notices
        self.headings = [to_level(heading) for _, heading in members]
        self._numbers = [None if as_text else to_number(heading, ".") for heading in self.headings]
        if name in table.columns or not name.strip():
            raise UsageError(f"--stack names a new column, so it cannot be {quoted(name)}.")
        self.name, self.value = name, table.columns.unused_name("value" if name != "value" else "reading")
        kind: Kind = "text" if None in self._numbers else "number"
        self.columns = table.columns.replacing(
            self._members, {name: kind, self.value: "number"}, self.headings
        )
        if as_text:
            self.columns = self.columns.replacing([self.columns.find(name)], {}, ())
        gone = {column.position for column in self._members}
        self._others = [i for i in range(len(table.header)) if i not in gone]
        self.header = [*(table.header[i] for i in self._others), name, self.value]

    def place(self, line: int) -> str:
        return self._table.place(line)

    def locate(self, line: int) -> tuple[str | None, int]:
        return self._table.locate(line)

    def scan(self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        count, added = len(self._members), (self.name, self.value)
        numbers = [each for each in request.numbers if each[0] not in added]
        labels = [each for each in request.labels if each.key not in added]
        for key, measure in (each for each in request.numbers if each[0] in added):
            if measure != "column" or (key == self.name and None in self._numbers):
                raise UsageError(
                    f"{quoted(key)} is made by stacking columns, and cannot be read in this way."
                )
        if any(each.key == self.value for each in request.labels):
            raise UsageError("stacked columns must be numbers, not levels.")
        codes_of = {
            each.key: np.array([each.code(name) for name in self._levels(each.is_numeric)], np.int32)
            for each in request.labels
            if each.key == self.name
        }
        for each in (each for each in request.labels if each.key == self.name and None in self._numbers):
            each.declared = list(dict.fromkeys(self.headings))

        def lengthened(values: Array, codes: Array) -> tuple[Array, Array]:
            size, own = values.shape[1], iter(values)
            long = np.empty((len(request.numbers), size, count))
            for target, (key, _) in zip(long, request.numbers, strict=True):
                if key in added:
                    target[:] = values[len(numbers) :].T if key == self.value else self._numbers
                else:
                    target[:] = next(own)[:, None]
            coded, own = np.empty((len(request.labels), size, count), np.int32), iter(codes)
            for target, each in zip(coded, request.labels, strict=True):
                target[:] = codes_of[each.key] if each.key in codes_of else next(own)[:, None]
            return long.reshape(len(long), size * count), coded.reshape(len(coded), size * count)

        def keeps(values: Array, codes: Array) -> Array:
            assert request.keeps is not None
            return np.asarray(request.keeps(*lengthened(values, codes)).reshape(-1, count).any(axis=1))

        def take(block: Block) -> T:
            lines = block.lines.repeat(count)
            return work(Block(*lengthened(block.numbers, block.codes), lines, lambda: self._cells(block)))

        wide = [*numbers, *((column.key, "column") for column in self._members)]
        return self._table.scan(Request(wide, labels, request.keep_incomplete, request.keeps and keeps), take)

    def _levels(self, is_numeric: bool) -> list[str]:
        return (
            [number_level(value or 0.0) for value in self._numbers]
            if is_numeric and None not in self._numbers
            else self.headings
        )

    def _cells(self, block: Block) -> list[list[str]]:
        members = list(zip(self._members, self.headings, strict=True))
        return [
            [*(row[i] for i in self._others), heading, row[column.position]]
            for row in block.cells()
            for column, heading in members
        ]
