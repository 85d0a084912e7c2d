"""Which of many slopes differ most between a random factor's levels, without a fit for each."""

from collections.abc import Sequence

import numpy as np

from regfit.arrays import Array
from regfit.fitting.parts import Mean, Optimum, Varying
from regfit.fitting.scatter.random.groups import cells_of
from regfit.formula.rows import Label, Rows


def variance_scores(mean: Mean, optimum: Optimum, label: Label, slopes: Sequence[Varying]) -> Array:
    """The score statistic for each slope's variance at zero (Lin, 1997), up to a common factor.

    It sets the scatter of the residuals' slopes within the levels against what noise alone would give.
    """
    replay, solved = mean.sample.rows, optimum.spread.solved
    cells = cells_of(replay, label)

    def columns_of(rows: Rows) -> Array:
        columns = mean.at(rows, optimum.solution.parameters.hi, slopes).varying
        assert columns is not None
        return columns

    origin = columns_of(next(replay.stored()).take(slice(1)))  # near which the sums keep their digits
    sum_w = np.zeros(cells.count)
    sum_r = np.zeros(cells.count)
    rss = 0.0
    sum_x, sum_xx, sum_xr = np.zeros((3, len(slopes), cells.count))
    for rows in replay.stored():
        levels, residuals = cells.of(rows), solved.residuals(rows)
        w, r = residuals.weights, residuals.values
        sum_w += np.bincount(levels, w, cells.count)
        sum_r += np.bincount(levels, w * r, cells.count)
        rss += float(w @ r**2)
        for i, x in enumerate(columns_of(rows) - origin):
            for sums, partner in ((sum_x, 1.0), (sum_xx, x), (sum_xr, r)):
                sums[i] += np.bincount(levels, w * x * partner, cells.count)
    products, squares = sum_xr - sum_x * sum_r / sum_w, sum_xx - sum_x**2 / sum_w
    excess = (products**2 - rss / solved.n * squares).sum(axis=1)
    return np.asarray(excess / np.linalg.norm(squares, axis=1))
