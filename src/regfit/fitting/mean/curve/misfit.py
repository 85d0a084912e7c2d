"""Whether a curve misses the data: an F test of smooth waves added to the linearised curve.

It needs no replicates. With replicates at only a few settings, it is the lack-of-fit test.
"""

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.fitting.mean.curve.function import Function
from regfit.fitting.mean.curve.problem import Points, State, jacobian_and_residuals
from regfit.numerics.distributions import f_tail

_MORE_WAVES = 2  # than the curve has parameters
_NEW_SHARE = 1e-9  # of a column's sum of squares: with less of its own, it only repeats the others


def misfit_p_values(function: Function, points: Points, state: State, counts: Array) -> Array:
    """For each group; NaN where it is plainly large. `counts` are their numbers of rows."""
    columns = jacobian_and_residuals(function, points, state.parameters)
    x = next(iter(points.inputs.values()))
    if len(points.inputs) > 1:  # then along the curve's own height
        weights = 1.0 if points.roots is None else np.where(points.roots > 0, points.roots, np.inf)
        x = points.y - columns[-1] / weights
    roots = np.ones((len(x), 1)) if points.roots is None else points.roots
    explained, left, df, rank = np.zeros((4, len(counts)))
    for level in range(max(len(function.levels), 1)):
        rows = slice(None) if points.levels is None else np.flatnonzero(points.levels == level)
        waves = _waves(x[rows], len(columns) - 1 + _MORE_WAVES) * roots[rows]
        sums, is_new = _sequential_squares(columns[:-1, rows], waves, columns[-1, rows])
        is_wave = slice(len(columns) - 1, -1)
        explained += sums[is_wave].sum(axis=0)
        left += sums[-1]
        df += is_new[is_wave].sum(axis=0)
        rank += is_new[:-1].sum(axis=0)
    statistics = explained / df / (left / (counts - rank))
    # Most fits are far from any alarm, and a perfect one leaves only rounding.
    is_suspect = (statistics > 1.5) & (state.rss > 1e-20 * ((points.y * roots) ** 2).sum(axis=0))
    return f_tail(np.where(is_suspect, statistics, np.nan), df, counts - rank)


def rejected_share(function: Function, points: Points, state: State, n: float) -> tuple[str, float] | None:
    """The shared parameter that the levels most clearly differ in, and the p-value of the F test that frees
    all the shared ones in the linearised curve."""
    symbols = [symbol for symbol in function.slots if symbol in function.shared]
    if points.levels is None or not symbols or function.size > limits.CHECKED_COLUMNS:
        return None
    columns = jacobian_and_residuals(function, points, state.parameters)
    by_level = columns[:, None] * (points.levels == np.arange(len(function.levels))[:, None])[..., None]
    order, residuals = list(function.slots), columns[-1]
    slopes = {symbol: by_level[order.index(symbol)] for symbol in order}
    fitted = np.concatenate(
        [each.sum(axis=0)[None] if symbol in symbols else each for symbol, each in slopes.items()]
    )

    def freeing(some: list[str]) -> float:
        sums, is_new = _sequential_squares(
            fitted, np.concatenate([slopes[each][1:] for each in some]), residuals
        )
        df, residual_df = is_new[len(fitted) :].sum(), n - is_new.sum()
        return float(
            np.nan_to_num(
                f_tail(sums[len(fitted) : -1].sum() / df / (sums[-1, 0] / residual_df), df, residual_df),
                nan=1.0,
            )
        )

    if not (p_value := freeing(symbols)) < limits.UNASKED_ALARM or state.rss[0] < 1e-20 * (points.y**2).sum():
        return None
    return min(symbols, key=lambda symbol: freeing([symbol])), p_value


def _waves(x: Array, count: int) -> Array:
    """(count, rows, groups) cosines in the rank of x among its distinct values."""
    order = x.argsort(axis=0)
    ranks = np.empty(x.shape)
    is_next = np.diff(np.take_along_axis(x, order, axis=0), axis=0, prepend=-np.inf) > 0
    np.put_along_axis(ranks, order, is_next.cumsum(axis=0), axis=0)
    return np.asarray(np.cos(np.arange(count)[:, None, None] * (np.pi * (ranks - 0.5) / ranks.max(axis=0))))


def _sequential_squares(jacobian: Array, waves: Array, residuals: Array) -> tuple[Array, Array]:
    """What each column explains after those before it, and last the rest; and which columns are new."""
    waves = np.broadcast_to(waves, (len(waves), *residuals.shape))
    columns = np.concatenate([jacobian, waves, residuals[None]]).transpose(2, 0, 1)
    lengths = np.sqrt(np.einsum("gkn,gkn->gk", columns, columns))
    lengths[:, -1] = 1.0
    columns = columns / np.where(lengths > 0, lengths, 1.0)[..., None]
    gram = np.ascontiguousarray((columns @ columns.mT).transpose(1, 2, 0))
    sums, is_new = np.zeros(gram.shape[1:]), np.zeros(gram.shape[1:], bool)
    for j in range(len(gram) - 1):  # Gaussian elimination
        is_new[j] = gram[j, j] > _NEW_SHARE
        row = gram[j, j + 1 :] / np.sqrt(np.where(is_new[j], gram[j, j], np.inf))
        gram[j + 1 :, j + 1 :] -= row[:, None] * row
        sums[j] = row[-1] ** 2
    sums[-1] = gram[-1, -1]
    return sums, is_new
