"""The best fit to one group's rows. With a factor, the joint search starts from the levels' own fits."""

from collections.abc import Mapping

import numpy as np

from regfit.formula.expressions import Expr
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.kinds.curve.function import Function
from regfit.kinds.curve.points import points_of
from regfit.kinds.curve.problem import Points, Problem, State
from regfit.kinds.curve.search import narrowed, search
from regfit.numerics.double import Array

_VARIED = 8  # levels that each give the joint search a start of their own


class Minima:
    def __init__(self, rows: Rows, formula: Formula, hints: Mapping[str, float]) -> None:
        self._rows, self._formula, self._hints = rows, formula, hints
        self._apart: dict[Expr, tuple[Array, Array]] = {}  # the same whatever is shared

    def of(self, function: Function) -> State:
        points = points_of(self._rows, self._formula, function)
        if not function.levels:
            return search(function, points, self._hints)
        if (expr := function.curve.expr) not in self._apart:
            self._apart[expr] = self._fit_apart(function, points)
        starts = _joint_starts(function, *self._apart[expr])
        return narrowed(Problem(function, points), starts, np.zeros(starts.shape[1], int))

    def _fit_apart(self, function: Function, points: Points) -> tuple[Array, Array]:
        """The nonlinear parameters of one curve for all, and a row of them for each level."""
        single = Function(function.curve)

        def found(some: Points) -> Array:
            return search(single, some, self._hints).parameters[single.linear_size :, 0]

        pooled = found(points._replace(levels=None))
        parts = (points.rows(np.flatnonzero(points.levels == i)) for i in range(len(function.levels)))
        own = np.array([found(part) if len(part.y) > 1 else pooled for part in parts])
        return pooled, np.where(np.isfinite(own), own, pooled)


def _joint_starts(function: Function, pooled: Array, own: Array) -> Array:
    """A shared parameter takes the values of several levels in turn."""
    # A level that cannot fix its own curve may have run far off, so each also starts from the common one.
    each = np.arange(len(own))[:, None]
    bases = [own * 0 + pooled, *(np.where(each == i, pooled, own) for i in range(min(len(own), _VARIED)))]
    commons = [pooled, np.median(own, axis=0), *own[:_VARIED]]
    is_shared = function.is_shared[len(function.linear) :]
    starts = [np.where(is_shared, common, own) for common in (commons if is_shared.any() else [pooled])]
    starts += [np.where(is_shared, pooled, base) for base in bases]
    return function.gathered(np.array(starts).T, len(function.linear))
