"""The rows of several small groups as one sample, in which every sum has an entry for each group."""

from collections.abc import Callable, Iterator

import numpy as np

from regfit.arrays import Array
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.sample.grouping import Stack
from regfit.sample.replay import Replay
from regfit.sample.sample import Sample


class Together(Sample):
    def __init__(self, whole: Sample, stack: Stack) -> None:
        super().__init__(whole.formula, Replay(stack.rows.schema, [stack.rows], part_of=whole.rows))
        self._whole, self.stack, self.groups = whole, stack, stack.groups.shape

    def under(self, formula: Formula) -> Together:
        return Together(self._whole.under(formula), self.stack)

    def only(self, which: Array) -> Together:
        groups, rows, is_real = self.stack
        return Together(
            self._whole, Stack(groups[which], rows.take(which.repeat(is_real.shape[1])), is_real[which])
        )

    def alone(self, place: int) -> Sample:
        _, rows, is_real = self.stack
        members = place * is_real.shape[1] + np.flatnonzero(is_real[place])
        return Sample(self.formula, Replay(rows.schema, [rows.take(members)], part_of=self._whole.rows))

    def map[T](self, work: Callable[[Rows], T], width: int) -> Iterator[T]:
        yield work(self.stack.rows)

    def summed(self, weights: Array, values: Array) -> Array:
        is_real = self.stack.is_real
        return np.asarray(np.vecdot(weights.reshape(is_real.shape) * is_real, values.reshape(is_real.shape)))

    def by_row(self, of_fit: Array | float) -> Array:
        return np.broadcast_to(of_fit, self.groups).repeat(self.stack.is_real.shape[1])

    def cells_apart(self, cells: Array, count: int) -> Array:
        is_real = self.stack.is_real
        numbers = cells.reshape(is_real.shape) + count * np.arange(len(is_real))[:, None]
        return np.where(is_real.ravel() & (cells >= 0), numbers.ravel(), -1)
