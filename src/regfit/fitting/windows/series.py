"""The rows of one year at one site share their weather, so a search counts them once.

Taken singly, whatever else they share, such as the observer, would pass for evidence of a window.
"""

from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.expressions import Expr
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.residuals import Solved
from regfit.sample.replay import Replay

_LEAST_WITHIN = 0.01  # of a column's sum of squares, for its slope to be taken from within the series


class SeriesMeans(NamedTuple):
    response: Array  # less what the kept terms explain within series
    columns: Array  # (series, k): the kept terms that vary only between them
    weights: Array
    places: Array  # (spans, series): each one's place in each span

    def take(self, which: Array) -> SeriesMeans:
        return SeriesMeans(
            self.response[which], self.columns[which], self.weights[which], self.places[:, which]
        )


def series_means(replay: Replay, kept: Solved, leaves: list[Expr], count: int) -> SeriesMeans:
    """`kept` is the fit of the kept terms. Each leaf holds a row's place in a span, and the first has
    `count`.

    For counts and proportions the response is the working residual, which makes each score a score test.
    """
    root = kept.root[:, kept.live]

    def sums(rows: Rows) -> Array:
        residuals, copies = kept.residuals(rows), role_or(rows, kept.formula, "frequency", 1.0)
        weights, series = residuals.weights * copies, rows.of(leaves[0]).astype(int)
        weighted = (
            np.vstack([residuals.values, residuals.matrix.times(root), *map(rows.of, leaves)]) * weights
        )
        return np.array([np.bincount(series, values, count) for values in (copies, weights, *weighted)])

    totals = sum(replay.map(sums, kept.width + len(leaves) + 2), np.zeros((1, count)))
    sizes, weights, *_ = totals = totals[:, totals[0] > 0]
    means = totals[2:] / weights
    response = means[0]
    columns = means[1 : -len(leaves)]
    places = np.rint(means[-len(leaves) :]).astype(int)
    # The columns are orthonormal over the rows, and the residuals are orthogonal to them.
    shares, axes = np.linalg.eigh(np.eye(len(columns)) - (columns * weights) @ columns.T)
    is_within = shares > _LEAST_WITHIN
    within, between = axes[:, is_within].T @ columns, axes[:, ~is_within].T @ columns
    slopes = -(within @ (weights * response)) / shares[is_within]
    return SeriesMeans(response - slopes @ within, between.T, weights / sizes, places)
