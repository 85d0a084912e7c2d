"""A table with only the rows that pass --where, for callers that keep every cell."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from regfit.arrays import Array
from regfit.formula.conditions import Condition, needs_of, passing
from regfit.formula.rows import Rows, Schema
from regfit.read.cells.fields import Levels
from regfit.read.table import Block, Request, Table
from regfit.tables.view import TableView


class FilteredTable(TableView):
    def __init__(self, table: Table, conditions: Sequence[Condition]) -> None:
        super().__init__(table)
        self._conditions = conditions

    def scan[T](self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        parts, keys = needs_of(self._conditions)
        schema = Schema(None, parts, [Levels(key, self.columns.find(key).kind == "number") for key in keys])
        condition_request = schema.request()
        numbers = len(request.numbers)
        labels = len(request.labels)

        def keeps(values: Array, codes: Array) -> Array:
            rows = Rows(schema, values[numbers:], codes[labels:], np.zeros(values.shape[1], int))
            return np.asarray(passing(self._conditions, rows) & ~np.isnan(rows.values).any(axis=0))

        def take(block: Block) -> list[T]:
            block = block.take(np.flatnonzero(keeps(block.numbers, block.codes)))
            block = block._replace(numbers=block.numbers[:numbers], codes=block.codes[:labels])
            return [work(block)] if len(block.lines) else []

        both = Request(
            [*request.numbers, *condition_request.numbers],
            [*request.labels, *condition_request.labels],
            True,
            keeps,
            frozenset(keys),
        )
        return (result for results in self._table.scan(both, take) for result in results)
