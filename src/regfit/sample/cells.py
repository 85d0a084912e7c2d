"""The combinations of some labels that occur in the rows, such as each treatment on each plate."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from regfit.arrays import Array
from regfit.formula.rows import Rows, ranking
from regfit.sample.replay import Replay


class Cells:
    """They are numbered from 0. With no labels, all rows are one cell."""

    def __init__(self, replay: Replay, keys: Sequence[str]) -> None:
        self._replay, self.keys = replay, tuple(keys)
        self._code_counts = [len(replay.counts(key)) for key in keys]
        if len(keys) == 1:
            counts = replay.counts(keys[0])
            self._codes, self._number_of_code = np.flatnonzero(counts), (counts > 0).cumsum() - 1
            self.sizes = counts[self._codes]
        else:
            found = [np.unique(self._combined(rows), return_counts=True) for rows in replay.stored()]
            codes, counts = (np.concatenate(parts) for parts in zip(*found, strict=True))
            self._codes, numbers = np.unique(codes, return_inverse=True)
            self.sizes = np.bincount(numbers, counts).astype(int)
        self.count = len(self._codes)

    def _combined(self, rows: Rows) -> Array:
        combined = np.zeros(rows.size, np.int64)
        for key, count in zip(self.keys, self._code_counts, strict=True):
            combined = combined * count + rows.codes_of(key)
        return combined

    def of(self, rows: Rows) -> Array:
        if len(self.keys) == 1:
            return np.asarray(self._number_of_code.take(rows.codes_of(self.keys[0])))
        return np.searchsorted(self._codes, self._combined(rows))

    @cached_property
    def members(self) -> list[tuple[str, ...]]:
        """Each cell's level of each label."""
        codes, labels = np.unravel_index(self._codes, self._code_counts), self._replay.schema.labels
        names = [
            [labels[key].names[code] for code in each] for key, each in zip(self.keys, codes, strict=True)
        ]
        return list(zip(*names, strict=True))

    def in_order(self) -> list[int]:
        """The cells, by each label's order of levels in turn."""
        rank = ranking(map(self._replay.level_names, self.keys))
        return sorted(range(self.count), key=lambda i: rank(self.members[i]))
