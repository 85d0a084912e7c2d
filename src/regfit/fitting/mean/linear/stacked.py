"""A sum of terms in each of a batch's groups, as the core's loop sees it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.parts import Linearise, Problem, Tangent, Varying
from regfit.formula.design import Design
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.numerics.cholesky import Cholesky, diagonal, exact_factor, plain_factor
from regfit.numerics.double import DD
from regfit.sample.moments import LARGEST, SMALLEST, Moments
from regfit.sample.stack_moments import by_group, extent_of_stack, origin_of
from regfit.sample.together import Together

_VANISHED = 1e-12  # of a group's largest working weight


class Steps(NamedTuple):
    factor: Cholesky
    moments: Moments
    deviance: Array
    is_sound: Array


class StackedMean:
    is_linear = True

    def __init__(self, sample: Together, design: Design) -> None:
        (_, self._rows, self._is_real), self._formula, self._design = sample.stack, sample.formula, design
        self._matrix = design.matrix(self._rows)
        columns = by_group(self._matrix.expanded(), self._is_real)
        self._origin = origin_of(columns, design)
        self._columns = np.ascontiguousarray(columns - self._origin[..., None])  # the last is for residuals
        self._copies = role_or(self._rows, self._formula, "frequency", 1.0) * self._is_real.ravel()
        self._extent = extent_of_stack(self._rows, self._is_real, self._formula)

    def first_guess(self, linearise: Linearise) -> Array:
        return self._solve(*linearise(self._rows, None)).factor.slopes.hi

    def at(
        self, rows: Rows, parameters: Array, varying: Sequence[Varying] = (), deviations: Array | None = None
    ) -> Tangent:
        values = np.einsum("gp,gpn->gn", parameters, self._columns[:, self._design.fitted])
        return Tangent(values.ravel(), self._matrix, None)

    def limited(self, step: Array) -> Array:
        return step

    def solve(self, problem: Problem) -> Steps:
        working, deviance = problem(self._rows)
        return self._solve(working.values, working.weights, np.asarray(deviance))

    def _solve(self, residuals: Array, weights: Array, deviance: Array) -> Steps:
        columns, shape = self._columns, self._is_real.shape
        columns[:, -1] = residuals.reshape(shape)
        weighted = columns * (weights * self._copies).reshape(shape)[:, None]
        moments = Moments(self._formula, self._design, self._extent, DD(weighted @ columns.mT), self._origin)
        factor, is_sound = factorise_each(moments, exact=False)
        # Rows that are fitted all but perfectly have no weight left, and may hide a separation.
        weights = weights.reshape(shape)
        is_sound &= weights.min(axis=1) > _VANISHED * weights.max(axis=1)
        return Steps(factor, moments, deviance, is_sound)


def factorise_each(moments: Moments, exact: bool) -> tuple[Cholesky, Array]:
    """The factors, and which groups need no notice, no error and no more digits."""
    gram, magnitudes = moments.problem()
    in_range = ((diagonal(gram.hi) > SMALLEST) & (magnitudes < LARGEST)).all(axis=-1)
    if exact:
        factor = exact_factor(gram, magnitudes, moments.design.intercept)
        return factor, in_range & ~factor.aliased.any(axis=-1) & (factor.rss > 0)
    factor, is_safe = plain_factor(gram.hi, magnitudes)
    return factor, in_range & is_safe
