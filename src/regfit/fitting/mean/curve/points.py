"""Rows as the arrays that curves are fitted to, and what is summed of them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.mean.curve.function import Function
from regfit.fitting.mean.curve.problem import Points, State, parts_at
from regfit.formula.request import Formula
from regfit.formula.roles import response, role, role_or
from regfit.formula.rows import Rows
from regfit.numerics.distributions import f_tail

FLAT_ALARM = 0.02  # a curve no better than a level line at this level has nothing to locate


# The response that a curve is fitted to, and the weight of each copy of a row
Observe = Callable[[Rows], tuple[Array, Array | None]]


class Survey(NamedTuple):
    """Of each group's rows."""

    n: Array
    weight: Array
    log_weights: Array
    total_squares: Array
    ranges: Array  # (groups, 2, leaves)
    tested: Array  # (groups, levels, 2): the least and greatest x, not counting a dose of zero
    is_flat: Array  # (groups, levels): a level line fits about as well
    misfit: Array | None = None  # the p-value of the test that the curve misses the data


def as_measured(formula: Formula) -> Observe:
    return lambda rows: (response(rows, formula), role(rows, formula, "weights"))


def _by_group(values: Array, is_real: Array | None) -> Array:
    return values[:, None] if is_real is None else np.ascontiguousarray(values.reshape(is_real.shape).T)


def points_of(
    rows: Rows, formula: Formula, function: Function, observe: Observe, is_real: Array | None = None
) -> Points:
    """Of one group, or of a stack of groups with their padding marked by `is_real`."""

    def shared(values: Array) -> Array:
        return values[:, :1] if (values == values[:, :1]).all() else values

    inputs = {part.base: shared(_by_group(rows.of(part.base), is_real)) for part in function.curve.inputs}
    y, weights = observe(rows)
    if (frequency := role(rows, formula, "frequency")) is not None:
        weights = frequency if weights is None else weights * frequency
    if is_real is not None and not is_real.all():
        weights = is_real.ravel() * (1.0 if weights is None else weights)
    roots = None if weights is None else shared(_by_group(np.sqrt(weights), is_real))
    levels = next((rows.level_index(key, function.levels) for key in formula.factors), None)
    return Points(inputs, _by_group(y, is_real), roots, levels)


def in_order(rows: Rows, formula: Formula, observe: Observe, is_real: Array | None = None) -> Rows:
    """Sorted within each group, so that neither a search nor a tie depends on the file's order."""
    keys = [observe(rows)[0], *(rows.of(part.base) for part in reversed(formula.predictors))]
    if is_real is None:
        return rows.take(np.lexsort(keys))
    order = np.where(is_real, keys[-1].reshape(is_real.shape), np.inf).argsort(axis=1, kind="stable")
    return rows.take((order + is_real.shape[1] * np.arange(len(order))[:, None]).ravel())


def _each_level(levels: Array | None, count: int, combine: np.ufunc, values: Array) -> Array:
    """(levels, groups), of (n, groups) values."""
    if levels is None:
        return np.asarray(combine.reduce(values)[None])
    found = np.full(count, 0.0 if combine is np.add else np.nan)
    combine.at(found, levels, values[:, 0])
    return found[:, None]


def survey(
    blocks: Iterable[Rows],
    formula: Formula,
    function: Function,
    observe: Observe,
    state: State,
    is_real: Array | None = None,
) -> Survey:
    count, named = max(len(function.levels), 1), function.curve.named
    sums = np.zeros((5, count, len(state.rss)))
    logs = 0.0
    ranges = []
    tested = []
    middle = None
    for rows in blocks:
        points = points_of(rows, formula, function, observe, is_real)
        levels = np.zeros(len(points.y), int) if points.levels is None else points.levels
        parts = parts_at(function, points, state.parameters[function.linear_size :], with_slopes=False)
        residuals = points.y - parts.get("", (0.0,))[0]
        for symbol in function.linear:
            residuals = residuals - state.parameters[function.slots[symbol][levels]] * parts[symbol][0]
        middle = points.y[0] if middle is None else middle
        y = points.y - middle
        weights = np.ones(points.y.shape) * (1.0 if points.roots is None else points.roots**2)
        copies = _by_group(role_or(rows, formula, "frequency", 1.0), is_real) * (weights > 0)
        each_level = partial(_each_level, points.levels, count)
        sums += [
            each_level(np.add, per_row)
            for per_row in (copies, weights, weights * y, weights * y * y, weights * residuals**2)
        ]
        logs = logs + (copies * np.log(_by_group(role_or(rows, formula, "weights", 1.0), is_real))).sum(
            axis=0
        )
        leaves = np.array([_by_group(rows.of(leaf), is_real) for leaf in formula.leaves])
        ranges += [leaves.min(axis=1).T, leaves.max(axis=1).T]
        x = next(iter(points.inputs.values())) * np.ones(len(state.rss))
        x = np.where(x > 0, x, np.nan) if named and named.needs_doses else x
        tested += [each_level(np.fmin, x).T, each_level(np.fmax, x).T]
    n, weight, first, second, _ = sums.sum(axis=1)
    is_flat = np.zeros((len(n), count), bool)
    if named:
        flat = sums[3] - sums[2] ** 2 / sums[1]
        df = n - function.size
        gained = max(len(function.curve.symbols) - 1, 1)
        statistic = np.maximum(flat - sums[4], 0.0) / gained / (state.rss / df)
        is_weak = (sums[4] >= 0.2 * flat) & (statistic < 60)  # few rows alone do not make a close fit flat
        is_flat[is_weak.T] = (
            f_tail(statistic.T[is_weak.T], gained, (df * np.ones((count, 1))).T[is_weak.T]) > FLAT_ALARM
        )
    extent = np.stack([np.min(ranges, axis=0), np.max(ranges, axis=0)], axis=1)
    span = np.stack([np.fmin.reduce(tested), np.fmax.reduce(tested)], axis=-1)
    return Survey(n, weight, logs * np.ones(len(n)), second - first**2 / weight, extent, span, is_flat)
