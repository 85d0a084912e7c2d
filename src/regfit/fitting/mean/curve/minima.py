"""The best fit to one group's rows. With a factor, the joint search starts from the levels' own fits."""

from collections.abc import Mapping

import numpy as np

from regfit.arrays import Array
from regfit.fitting.mean.curve.descent import CLOSE, ROUGH
from regfit.fitting.mean.curve.function import Function
from regfit.fitting.mean.curve.points import Observe, in_order, points_of
from regfit.fitting.mean.curve.problem import Points, Problem, State
from regfit.fitting.mean.curve.search import narrowed, search, search_each
from regfit.formula.expressions import Expr
from regfit.formula.request import Formula
from regfit.formula.rows import Rows

_VARIED = 8  # levels that each give the joint search a start of their own
_MOST_ROUNDS = 5
_GAIN = 1e-7  # of the RSS: less is no better minimum


class Minima:
    def __init__(self, rows: Rows, formula: Formula, observe: Observe, hints: Mapping[str, float]) -> None:
        self._rows = in_order(rows, formula, observe)
        self._formula = formula
        self._observe = observe
        self._hints = hints
        self._apart: dict[tuple[Expr, bool], tuple[Array, Array]] = {}  # the same whatever is shared

    def points(self, function: Function) -> Points:
        return points_of(self._rows, self._formula, function, self._observe)

    def of(self, function: Function) -> State:
        points = self.points(function)
        # A hint only adds places to start from, so it cannot make the fit worse.
        found = [
            self._minimum(function, points, hints) for hints in ({}, self._hints)[: 1 + bool(self._hints)]
        ]
        return found[-1] if not found[-1].rss[0] > found[0].rss[0] * (1 + _GAIN) else found[0]

    def _minimum(self, function: Function, points: Points, hints: Mapping[str, float]) -> State:
        if not function.levels:
            return search(function, points, hints)
        if (key := (function.curve.expr, bool(hints))) not in self._apart:
            self._apart[key] = _fit_apart(function, points, hints)
        (pooled, apart), problem = self._apart[key], Problem(function, points)
        first = len(function.linear)
        starts = _joint_starts(function, pooled[first:], apart[:, first:])
        if function.shared:  # a level's own fit may have run off, where the shared plateaus would hold it
            symbols = Function(function.curve).symbol_of
            for typical in (pooled, np.median(apart, axis=0)):
                common = function.gathered(
                    np.array([[[typical[symbols.index(symbol)]]] for symbol in function.slots])
                )
                starts = np.hstack([starts, _each_level_searched(function, points, common)])
        state = narrowed(problem, starts, np.zeros(starts.shape[1], int))
        for _ in range(_MOST_ROUNDS if function.shared else 0):
            start = _each_level_searched(function, points, state.parameters)
            if not problem.at(start, np.zeros(1, int)).rss[0] < state.rss[0] * (1 - _GAIN):
                break
            state = narrowed(problem, start, np.zeros(1, int))
        return state


def _searched_by_level(
    function: Function, single: Function, points: Points, hints: Mapping[str, float], tolerance: float
) -> dict[int, Array]:
    """The parameters of `single` in each level that has more than one row."""
    members = {level: np.flatnonzero(points.levels == level) for level in range(len(function.levels))}
    parts = {level: points.rows(rows) for level, rows in members.items() if len(rows) > 1}
    states = search_each(single, list(parts.values()), hints, tolerance)
    return {level: state.parameters[:, 0] for level, state in zip(parts, states, strict=True)}


def _fit_apart(function: Function, points: Points, hints: Mapping[str, float]) -> tuple[Array, Array]:
    """The parameters of one curve for all, and a row of them for each level."""
    single = Function(function.curve)
    pooled = search(single, points._replace(levels=None), hints, CLOSE).parameters[:, 0]
    found = _searched_by_level(function, single, points, hints, CLOSE)
    apart = np.array([found.get(level, pooled) for level in range(len(function.levels))])
    return pooled, np.where(np.isfinite(apart), apart, pooled)


def _each_level_searched(function: Function, points: Points, parameters: Array) -> Array:
    """A start in which each level is at its global best, given the shared parameters as they stand."""
    start, natural = parameters.copy(), function.natural(parameters)[:, 0]
    shared = {symbol: float(natural[function.slots[symbol][0]]) for symbol in function.shared}
    single = Function(function.curve.holding(shared))
    found = _searched_by_level(function, single, points, {}, ROUGH) if single.nonlinear else {}
    for level, best in found.items():
        if np.isfinite(best).all():
            start[[function.slots[symbol][level] for symbol in single.symbol_of], 0] = best
    return start[function.linear_size :]


def _joint_starts(function: Function, pooled: Array, separate: Array) -> Array:
    """A shared parameter takes the values of several levels in turn."""
    # A level that cannot fix its own curve may have run far off, so each also starts from the common one.
    each = np.arange(len(separate))[:, None]
    bases = [
        separate * 0 + pooled,
        *(np.where(each == i, pooled, separate) for i in range(min(len(separate), _VARIED))),
    ]
    commons = [pooled, np.median(separate, axis=0), *separate[:_VARIED]]
    is_shared = function.is_shared[len(function.linear) :]
    starts = [np.where(is_shared, common, separate) for common in (commons if is_shared.any() else [pooled])]
    starts += [np.where(is_shared, pooled, base) for base in bases]
    return function.gathered(np.array(starts).T, len(function.linear))
