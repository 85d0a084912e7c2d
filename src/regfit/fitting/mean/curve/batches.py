"""Fit one curve to each of many small groups at once, as stacks of arrays."""

from collections.abc import Iterator

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import Notice
from regfit.fitting.mean.curve.descent import CLOSE
from regfit.fitting.mean.curve.doubts import doubts_of, inverse_root, is_bounded
from regfit.fitting.mean.curve.function import Function
from regfit.fitting.mean.curve.misfit import misfit_p_values
from regfit.fitting.mean.curve.points import as_measured, in_order, points_of, survey
from regfit.fitting.mean.curve.problem import Problem
from regfit.fitting.mean.curve.report import Curves
from regfit.fitting.mean.curve.search import grid_starts, group_starts, narrowed
from regfit.inference.covariance import Covariance
from regfit.inference.fitted import Fitted, with_every_statistic
from regfit.model.predictor import Model
from regfit.model.scale import Scale
from regfit.results.fit import Fit, Story
from regfit.results.grouped import Batch
from regfit.runtime.threads import ordered_map
from regfit.sample.grouping import Wave
from regfit.sample.sample import Sample


class _Fits:
    def __init__(self, sample: Sample, curves: Curves, level: float) -> None:
        self._sample, self._curves, self._level = sample, curves, level
        self.size = curves.size
        self.tables = curves.tables | {"statistics": with_every_statistic(curves.tables["statistics"])}

    def notices(self) -> Iterator[tuple[int, Notice]]:
        return ((place, notice) for place in self._curves.noticed for notice in self._curves.notices(place))

    def fit(self, place: int) -> Fit:
        statistics, formula = self._curves.tables["statistics"][place], self._sample.formula
        described = self._curves.described(place, Covariance(statistics.sigma, statistics.df_residual), {})
        account = described.least_squares()
        return Fitted(
            self._sample,
            Model(described.kind, formula, Scale(formula), self._level, {"": described.predictor}),
            statistics.df_residual + len(described.coefficients),
            {**account.method, "level": self._level, "test": "t", "scatter": "equal", **described.method},
            described.coefficients,
            account.statistics,
            Story(
                account.title,
                described.equation,
                account.phrases,
                account.brief,
                described.details,
                half_doses=described.half_doses,
                starts_at_origin=described.starts_at_origin,
            ),
            described.notices,
            described.tables,
        ).result()


def solve_together(
    sample: Sample, wave: Wave, function: Function, level: float
) -> Iterator[tuple[Array, Batch]]:
    """The groups that need no error."""
    formula = sample.formula
    curve = function.curve
    observe = as_measured(sample.formula)
    has_negative_doses = (
        curve.named and curve.named.needs_doses and (wave.rows.of(curve.inputs[0].base) < 0).any()
    )
    if not function.nonlinear or has_negative_doses:
        return

    def solve(groups: Array) -> list[tuple[Array, Batch]]:
        _, rows, is_real = wave.stack(groups)
        rows = in_order(rows, formula, observe, is_real)
        points = points_of(rows, formula, function, observe, is_real)
        problem, ranges = Problem(function, pooled := points.pooled()), None
        if curve.named:
            starts, owners, ranges = grid_starts(function, pooled)
        else:
            starts, owners = group_starts(function, points)
        state = narrowed(problem, starts, owners, CLOSE)
        x = next(iter(points.inputs.values()))
        is_good = np.isfinite(state.rss) & (np.ptp(points.y, axis=0) > 0) & is_bounded(function, state)
        is_good &= ((np.diff(x, axis=0) > 0).sum(axis=0) + 1 >= function.size) | (len(points.inputs) > 1)
        if not curve.named:
            is_good &= ~inverse_root(function, state)[1].any(axis=1)
        if not is_good.all():  # the others get their errors one by one
            return solve(groups[is_good]) if is_good.sum() > 1 else []
        found = survey([rows], formula, function, observe, state, is_real)
        misfit = misfit_p_values(function, points, state, found.n)
        found = found._replace(misfit=np.where(is_real.sum(axis=1) <= limits.FEW_ROWS, misfit, np.nan))
        doubts, df = doubts_of(problem, state, found, ranges, level, True), found.n - function.size
        curves = Curves(
            formula, function, state, found, doubts, Covariance(np.sqrt(state.rss / df), df), level
        )
        return [(groups, _Fits(sample, curves, level))]

    width = limits.CURVE_WIDTH * (1 if curve.named else 3)  # a formula has more starts for each group
    for solved in ordered_map(solve, wave.like_sized(width, function.size)):
        yield from solved
