"""The compared cells' variances, in groups that were fitted together.

Where the model is just those cells' means, REML gives each its own sample variance, and Satterthwaite's df
are Welch's (1947). So these groups need no search.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.parts import Family
from regfit.fitting.together import Scatters, Solutions
from regfit.formula.roles import role_or
from regfit.inference.covariance import Covariance
from regfit.inference.level_variances import TIED, LevelVariances
from regfit.sample.cells import Cells


class _Welch(Covariance):
    has_separate_df = is_unpooled = True

    def __init__(self, by_cell: Array, cell_df: Array) -> None:
        """`by_cell` is (groups, coordinates, cells): each cell's share in the coordinates' errors."""
        super().__init__(None, cell_df.sum(axis=-1))
        self._by_cell, self._cell_df = by_cell, cell_df

    def spread(self, contrasts: Array) -> Array:
        return np.asarray(contrasts @ self._by_cell)

    def df(self, contrasts: Array) -> Array:
        variances = self.spread(contrasts) ** 2
        return np.asarray(variances.sum(axis=-1) ** 2 / (variances**2 / self._cell_df[:, None]).sum(axis=-1))


class CellsTogether(NamedTuple):
    solutions: Solutions[Family]
    variances: LevelVariances  # (groups, cells)
    directions: Array  # (groups, coordinates, cells): of each cell's mean, which has length 1 if it is free

    @property
    def are_usual(self) -> Array:
        """The groups that have every cell, with some scatter in each."""
        found = self.variances
        return np.asarray(
            (found.is_known & (found.squares > TIED * self.solutions.factor.rss[:, None])).all(axis=1)
        )

    def of_group(self, place: int) -> LevelVariances:
        return LevelVariances._make(field[place] for field in self.variances)

    def unpooled(self, which: Array) -> Iterator[Scatters]:
        _, rank, cells = self.directions.shape
        which = which & (rank == cells) & np.isclose((self.directions**2).sum(axis=(1, 2)), cells, rtol=1e-10)
        if which.any():
            by_cell = self.directions[which] * np.sqrt(self.variances.variances[which])[:, None]
            yield Scatters(
                self.solutions.only(which), "", _Welch(by_cell, self.variances.df[which].round()), None
            )


def cells_together(solutions: Solutions[Family], keys: Sequence[str]) -> CellsTogether:
    sample, columns, design = solutions.sample, solutions.columns, solutions.moments.design
    assert sample is not None and columns is not None
    (groups, rows, is_real), cells = sample.stack, Cells(sample.rows, keys)
    numbers, size = sample.cells_apart(cells.of(rows), cells.count) + 1, len(groups) * cells.count

    def by_cell(values: Array) -> Array:
        copies = role_or(rows, sample.formula, "frequency", 1.0)
        return np.bincount(numbers, copies * values.ravel(), size + 1)[1:].reshape(len(groups), cells.count)

    weights = role_or(rows, sample.formula, "weights", 1.0).reshape(is_real.shape)
    coordinates = solutions.factor.root.hi.mT @ columns[:, design.fitted]
    residuals = columns[:, -1] - np.einsum("gp,gpn->gn", solutions.slopes.hi, columns[:, design.fitted])
    leverages = weights * (coordinates**2).sum(axis=1)
    n, df, squares = map(by_cell, (np.ones(rows.size), 1 - leverages, weights * residuals**2))
    sums = np.stack([by_cell(weights * coordinate) for coordinate in coordinates.swapaxes(0, 1)], axis=1)
    return CellsTogether(
        solutions, LevelVariances(n, df, squares, 0 * n), sums / np.sqrt(by_cell(weights))[:, None]
    )
