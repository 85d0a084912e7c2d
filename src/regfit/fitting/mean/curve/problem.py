"""Least squares for a batch of trials at once, with the linear parameters projected out (Golub and Pereyra).

The batch is the last axis of every array: it may hold many starts for one curve, many groups, or both.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.mean.curve.function import Function
from regfit.formula.derivatives import Dual, differentiate
from regfit.formula.expressions import Expr, parameter
from regfit.numerics import joint
from regfit.numerics.stacked import triangle
from regfit.runtime.threads import ordered_map

_LARGEST_LOG = 250.0  # a positive parameter that runs off stops here, before anything overflows


class Points(NamedTuple):
    """Arrays are (n, groups), or (n, 1) where all groups agree."""

    inputs: dict[Expr, Array]
    y: Array
    roots: Array | None  # of the weights
    levels: Array | None  # (n,): each row's level of the factor
    pure_error: Array | None = None  # (1, groups): the sum of squares within replicates that were pooled

    def of(self, groups: Array | slice) -> Points:
        def take(values: Array) -> Array:
            return values if values.shape[1] == 1 else values[:, groups]

        pure_error = None if self.pure_error is None else take(self.pure_error)
        return self._map(take, self.levels)._replace(pure_error=pure_error)

    def pooled(self) -> Points:
        """With each run of replicates as its mean, which leaves every curve's sum of squares as it was."""
        is_next = np.logical_or.reduce([(x[1:] != x[:-1]).any(axis=1) for x in self.inputs.values()])
        if is_next.all():
            return self
        runs = np.append(0, is_next.cumsum())
        starts = np.append(0, np.flatnonzero(is_next) + 1)
        weights = np.ones((len(runs), 1)) if self.roots is None else self.roots**2
        totals = np.add.reduceat(weights, starts)
        means = np.add.reduceat(weights * self.y, starts) / np.where(totals > 0, totals, 1.0)
        pure_error = (weights * (self.y - means[runs]) ** 2).sum(axis=0, keepdims=True)
        inputs = {expr: x[starts] for expr, x in self.inputs.items()}
        return Points(inputs, means, np.sqrt(totals), None, pure_error)

    def rows(self, which: Array) -> Points:
        return self._map(lambda values: values[which], None)

    def _map(self, take: Callable[[Array], Array], levels: Array | None) -> Points:
        inputs = {expr: take(values) for expr, values in self.inputs.items()}
        return Points(inputs, take(self.y), None if self.roots is None else take(self.roots), levels)


def side_by_side(parts: Sequence[Points]) -> Points:
    """As groups. Several must have as many rows each, no factor and no pooled replicates."""
    if len(parts) == 1:
        return parts[0]
    inputs = {expr: np.hstack([part.inputs[expr] for part in parts]) for expr in parts[0].inputs}
    roots = None if parts[0].roots is None else np.hstack([part.roots for part in parts])
    return Points(inputs, np.hstack([part.y for part in parts]), roots, None)


class State(NamedTuple):
    parameters: Array  # (p, batch)
    r: Array  # `joint.triangles` of the Jacobian, with a column for each symbol, and the residuals
    rss: Array  # infinite where the curve is undefined

    def take(self, which: Array) -> State:
        return State(*(field[..., which] for field in self))


def parts_at(
    function: Function, points: Points, nonlinear: Array, with_slopes: bool = True
) -> dict[str, Dual]:
    """The value of each of the function's parts, given the (q, ...) parameters that are not linear."""
    known: dict[Expr, Dual] = {expr: (values, {}) for expr, values in points.inputs.items()}
    for symbol in function.nonlinear:
        slots = function.slots[symbol] - function.linear_size
        value = nonlinear[slots[0] if points.levels is None else slots[points.levels]]
        slope: Any = 1.0
        if symbol in function.curve.positive:
            value = slope = np.exp(value)
        known[parameter(symbol)] = value, {symbol: slope} if with_slopes else {}
    return {name: differentiate(part, known) for name, part in function.parts.items()}


class Problem:
    def __init__(self, function: Function, blocks: Callable[[], Iterable[Points]] | Points) -> None:
        """Rows too many for one block are given as a function that yields them in blocks."""
        self.function, self._blocks = function, blocks

    def at(self, nonlinear: Array, groups: Array) -> State:
        """With the best linear parameters for these (q, batch) others. `groups` says whose each trial is."""
        function, blocks = self.function, self._blocks
        is_log = function.is_log[function.linear_size :, None]
        nonlinear = np.where(is_log, nonlinear.clip(-_LARGEST_LOG, _LARGEST_LOG), nonlinear)
        count, size = function.numbers.shape[1], nonlinear.shape[1]

        def triangles(linear: Array | None, points: Points, parts: dict[str, Dual] | None = None) -> Array:
            parts = parts or parts_at(function, points, nonlinear)
            return joint.by_level(self.columns(points, parts, size, linear), points.levels, count)

        def in_blocks(linear: Array | None) -> Array:
            assert callable(blocks)
            return reduce(joint.with_rows, ordered_map(partial(triangles, linear), blocks()))

        reduced: Callable[[Array | None], Array] = in_blocks
        if isinstance(blocks, Points):  # both passes can then share the parts
            points = blocks.of(groups)
            reduced = partial(triangles, points=points, parts=parts_at(function, points, nonlinear))
        linear = function.gathered(joint.solution(reduced(None), function.is_shared[: len(function.linear)]))
        r = reduced(linear)
        if isinstance(blocks, Points) and points.pure_error is not None:
            r[-1, -1] = np.sqrt(r[-1, -1] ** 2 + points.pure_error)
        rss = np.einsum("klb,klb->b", r[:, -1], r[:, -1])
        return State(
            np.vstack([linear, nonlinear]), r, np.where(np.isfinite(r).all(axis=(0, 1, 2)), rss, np.inf)
        )

    def columns(self, points: Points, parts: dict[str, Dual], size: int, linear: Array | None) -> Array:
        """The linear columns and the response; or, given `linear`, the Jacobian and the residuals."""
        function, levels = self.function, points.levels
        symbols = function.linear if linear is None else function.slots
        columns = np.empty((len(symbols) + 1, len(points.y), size))
        rest, slopes = parts.get("", (0.0, {}))
        columns[-1] = points.y - rest
        by_symbol = {symbol: parts[symbol][0] for symbol in function.linear} | (
            {} if linear is None else slopes
        )
        for symbol in function.linear if linear is not None else ():
            assert linear is not None
            slots, (value, symbol_slopes) = function.slots[symbol], parts[symbol]
            weight = linear[slots[0] if levels is None else slots[levels]]
            columns[-1] -= weight * value
            for name, slope in symbol_slopes.items():
                by_symbol[name] = by_symbol[name] + weight * slope if name in by_symbol else weight * slope
        for i, symbol in enumerate(symbols):
            columns[i] = by_symbol.get(symbol, 0.0)
        # Where the curve has levelled off, as at a dose of zero, its slope comes out as 0 × ∞.
        steep = columns[len(function.linear) : -1]
        steep[~np.isfinite(steep)] = 0.0
        if points.roots is not None:
            columns *= points.roots
        return columns


def jacobian_and_residuals(function: Function, points: Points, parameters: Array) -> Array:
    """(symbols + 1, rows, groups), weighted."""
    parts = parts_at(function, points, parameters[function.linear_size :])
    problem = Problem(function, points)
    return problem.columns(points, parts, parameters.shape[1], parameters[: function.linear_size])


def screen(function: Function, points: Points, trials: Array) -> Array:
    """The (count, groups) RSS of (q, count, groups or 1) trials, with no work repeated for like groups."""
    parts = parts_at(function, points._map(lambda values: values[:, None], None), trials, with_slopes=False)
    roots = np.ones((1, 1)) if points.roots is None else points.roots
    y, names = points.y * roots, [*function.linear, *([""] if "" in parts else [])]
    shape = np.broadcast_shapes(
        (len(y), *trials.shape[1:]), roots[:, None].shape, *(np.shape(part[0]) for part in parts.values())
    )
    columns = np.empty((len(names), *shape))
    for column, name in zip(columns, names, strict=True):
        column[:] = parts[name][0] * roots[:, None]
    size = len(function.linear)
    r = triangle(columns.reshape(len(names), len(y), -1)).reshape(len(names), len(names), *shape[1:])
    # The columns are now orthonormal.
    along = np.einsum("kncg,ng->kcg", columns, y) if shape[-1] > 1 else columns[..., 0].mT @ y
    rss = np.einsum("ng,ng->g", y, y) - np.einsum("kcg,kcg->cg", along[:size], along[:size])
    if "" in parts:
        rss += r[-1, -1] * (r[-1, -1] - 2 * along[-1])
        along = along[:size] - r[:size, -1]
    if points.pure_error is not None:
        rss += points.pure_error
    rss = np.where(np.isfinite(rss), rss, np.inf)
    if function.curve.named and function.curve.named.ordered:
        rss[~_is_in_order(function, function.curve.named.ordered, r, along)] = np.inf
    return rss


def _is_in_order(function: Function, pair: Sequence[str], r: Array, along: Array) -> Array:
    values: dict[str, Any] = dict(function.curve.fixed)
    for i, symbol in reversed(list(enumerate(function.linear))):
        later = sum(r[i, j] * values[other] for j, other in enumerate(function.linear) if j > i)
        values[symbol] = (along[i] - later) / r[i, i]
    return np.broadcast_to(values[pair[0]] <= values[pair[1]], along.shape[1:])
