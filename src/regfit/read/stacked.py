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
    """Each line gives a row for each heading in turn, so no answer depends on where blocks end."""

    def __init__(
        self,
        table: Table,
        members: Sequence[Column],
        headings: Sequence[str],
        names: tuple[str, str],
        are_groups: bool = False,
    ) -> None:
        """`names` are those of the new columns, for the headings and for the values.

        With no `members`, lines are only repeated. Headings that `are_groups` are no candidate for a term.
        """
        self._table, self._members, self.notices = table, members, table.notices
        self._headings = list(map(to_level, headings))
        self._numbers = [None if are_groups else to_number(heading, ".") for heading in self._headings]
        self._name, self._value = names
        added: dict[str, Kind] = {self._name: "text" if None in self._numbers else "number"}
        if members:
            added[self._value] = members[0].kind if members[0].kind in ("date", "duration") else "number"
        self.columns = table.columns.replacing(members, added, self._headings)
        if are_groups:
            self.columns = self.columns.replacing([self.columns.find(self._name)], {}, ())
        gone, self._added = {column.position for column in members}, list(added)
        self._others = [i for i in range(len(table.header)) if i not in gone]
        self.header = [*(table.header[i] for i in self._others), *added]

    def place(self, line: int) -> str:
        return self._table.place(line)

    def locate(self, line: int) -> tuple[str | None, int]:
        return self._table.locate(line)

    def scan(self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        count = len(self._headings)
        wanted: list[tuple[str, str]] = []
        for key, measure in request.numbers:
            if key == self._name and (measure != "column" or None in self._numbers):
                raise UsageError(f"{quoted(key)} holds headings, and cannot be read in this way.")
            if key not in self._added:
                wanted.append((key, measure))
            elif key == self._value:
                wanted += [(column.key, measure) for column in self._members]
        levels = (
            self._headings if None in self._numbers else [number_level(own or 0.0) for own in self._numbers]
        )
        heading_codes = np.zeros(0, np.int32)
        for each in (each for each in request.labels if each.key in self._added):
            if each.key == self._value:
                raise UsageError("stacked columns must be numbers, not levels.")
            heading_codes = np.array([each.code(name) for name in levels], np.int32)
            each.declared = list(dict.fromkeys(levels)) if None in self._numbers else []

        def lengthened(values: Array, codes: Array) -> tuple[Array, Array]:
            size, done = values.shape[1], 0
            long = np.empty((len(request.numbers), size, count))
            for target, (key, _) in zip(long, request.numbers, strict=True):
                taken = 1 if key not in self._added else count * (key == self._value)
                target[:], done = values[done : done + taken].T if taken else self._numbers, done + taken
            coded, own = np.empty((len(request.labels), size, count), np.int32), iter(codes)
            for target, each in zip(coded, request.labels, strict=True):
                target[:] = heading_codes if each.key == self._name else next(own)[:, None]
            return long.reshape(len(long), size * count), coded.reshape(len(coded), size * count)

        def keeps(values: Array, codes: Array) -> Array:
            assert request.keeps is not None
            return np.asarray(request.keeps(*lengthened(values, codes)).reshape(-1, count).any(axis=1))

        def take(block: Block) -> T:
            lines = block.lines.repeat(count)
            return work(Block(*lengthened(block.numbers, block.codes), lines, lambda: self._cells(block)))

        labels = [each for each in request.labels if each.key != self._name]
        return self._table.scan(
            Request(wanted, labels, request.keep_incomplete, request.keeps and keeps), take
        )

    def _cells(self, block: Block) -> list[list[str]]:
        return [
            [
                *(row[i] for i in self._others),
                heading,
                *(row[own.position] for own in self._members[j : j + 1]),
            ]
            for row in block.cells()
            for j, heading in enumerate(self._headings)
        ]
