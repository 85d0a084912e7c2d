"""A wide table seen as a long one: some columns become one, and their headings another."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, UsageError, quoted
from regfit.read.cells.columns import Column, Traits, kind_of
from regfit.read.cells.fields import Ambiguous, Fault, Faults, Levels, Texts
from regfit.read.cells.values import MissingMarks, number_level, to_level, to_number
from regfit.read.table import Block, Request, Table, number_field
from regfit.settings import Reading
from regfit.tables.view import TableView


class StackedTable(TableView):
    """Each line gives a row for each heading in turn, so no answer depends on where blocks end."""

    def __init__(
        self,
        table: Table,
        members: Sequence[Column],
        headings: Mapping[str, Sequence[str]],
        value_name: str,
        settings: Reading,
        are_groups: bool = False,
    ) -> None:
        """`headings` has, under the name of each new column, each member's heading.

        With no `members`, lines are only repeated. Headings that `are_groups` are no candidate for a term.
        """
        super().__init__(table)
        self._members, self._value, self._settings = members, value_name, settings
        self._headings = {name: list(map(to_level, row)) for name, row in headings.items()}
        self._count = len(next(iter(headings.values())))
        self._numbers: dict[str, list[float]] = {}  # of the rows of headings that are all numbers
        added: dict[str, Traits] = {}
        for name, row in self._headings.items():
            numbers = [number for heading in row if (number := to_number(heading, ".")) is not None]
            if len(numbers) == len(row) and not are_groups:
                self._numbers[name] = numbers
            added[name] = Traits("number" if name in self._numbers else "text", [*row, *row])
        if members:
            added[value_name] = Traits(
                members[0].kind if members[0].kind in ("date", "duration") else "number"
            )
        self.columns = table.columns.replacing(members, added)
        if are_groups:
            self.columns = self.columns.replacing(list(map(self.columns.find, headings)), {})
        gone = {column.position for column in members}
        self._others = [i for i in range(len(table.header)) if i not in gone]
        self.header = [*(table.header[i] for i in self._others), *added]

    def scan[T](self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        wide_numbers: list[tuple[str, str]] = []
        for key, measure in request.numbers:
            if key == self._value:
                wide_numbers += [(column.key, measure) for column in self._members]
            elif key not in self._headings:
                wide_numbers.append((key, measure))
        heading_values = {each: self._read(*each) for each in request.numbers if each[0] in self._headings}
        if self._members and any(levels.key == self._value for levels in request.labels):
            raise UsageError("stacked columns must be numbers, not levels.")
        heading_codes = {
            levels.key: self._coded(levels) for levels in request.labels if levels.key in self._headings
        }

        def lengthened(numbers: Array, codes: Array) -> tuple[Array, Array]:
            size, done = numbers.shape[1], 0
            long_numbers = np.empty((len(request.numbers), size, self._count))
            for target, (key, measure) in zip(long_numbers, request.numbers, strict=True):
                if key in self._headings:
                    target[:] = heading_values[key, measure]
                else:
                    taken = self._count if key == self._value else 1
                    target[:], done = numbers[done : done + taken].T, done + taken
            long_codes, wide_codes = np.empty((len(request.labels), size, self._count), np.int32), iter(codes)
            for target, levels in zip(long_codes, request.labels, strict=True):
                is_heading = levels.key in heading_codes
                target[:] = heading_codes[levels.key] if is_heading else next(wide_codes)[:, None]
            length = size * self._count
            return long_numbers.reshape(len(long_numbers), length), long_codes.reshape(
                len(long_codes), length
            )

        def keeps(numbers: Array, codes: Array) -> Array:
            assert request.keeps is not None
            return np.asarray(request.keeps(*lengthened(numbers, codes)).reshape(-1, self._count).any(axis=1))

        def take(block: Block) -> T:
            lines = block.lines.repeat(self._count)
            return work(Block(*lengthened(block.numbers, block.codes), lines, lambda: self._cells(block)))

        labels = [levels for levels in request.labels if levels.key not in heading_codes]
        wide = Request(wide_numbers, labels, request.keep_incomplete, request.keeps and keeps)
        return self._table.scan(wide, take)

    def _read(self, key: str, measure: str) -> Array:
        """Each member's heading as a number."""
        if measure == "column" and key in self._numbers:
            return np.array(self._numbers[key])
        column, faults = self.columns.find(key), Faults()
        field = number_field(
            column._replace(kind=kind_of(column.sample, MissingMarks())), measure, self._settings
        )
        try:
            values = field.convert(Texts(self._headings[key]), True, faults)
        except Ambiguous as doubt:
            faults[doubt.text] = Fault(doubt.why)
        for heading, fault in faults.items():
            raise DataError(f"{self.columns.source}: the heading {quoted(heading)} {fault.why}")
        return values

    def _coded(self, levels: Levels) -> Array:
        """Each member's heading as one of these levels. Text keeps the sheet's order."""
        if levels.key in self._numbers and not levels.as_written:
            names = list(map(number_level, self._numbers[levels.key]))
        else:
            names = self._headings[levels.key]
            levels.declared = list(dict.fromkeys(names))
        return np.array(list(map(levels.code, names)), np.int32)

    def _cells(self, block: Block) -> list[list[str]]:
        return [
            [
                *(row[position] for position in self._others),
                *headings,
                *(row[member.position] for member in self._members[i : i + 1]),
            ]
            for row in block.cells()
            for i, headings in enumerate(zip(*self._headings.values(), strict=True))
        ]
