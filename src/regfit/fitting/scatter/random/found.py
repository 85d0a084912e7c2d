"""What follows from the random effects' variances: the estimates' errors, residuals and likelihood."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.parts import Setting, Spread
from regfit.fitting.scatter.patterns import Pattern
from regfit.fitting.scatter.random.crossing import Integrated, marginal_of
from regfit.fitting.scatter.random.marginal import flat
from regfit.fitting.scatter.random.modes import ConditionalVariances, Modes, RandomColumns, along
from regfit.fitting.scatter.random.report import mixed_account
from regfit.fitting.scatter.reml import Point, minimise
from regfit.fitting.scatter.satterthwaite import Satterthwaite
from regfit.fitting.scatter.table import with_scatter_table
from regfit.formula.rows import Rows
from regfit.inference.fitted import Likelihood
from regfit.inference.residuals import Residuals, Solved
from regfit.model.new_readings import Between
from regfit.numerics.stride import Stride
from regfit.results.fit import Account

_SURVEYED_ROWS = 20_000


class Request(NamedTuple):
    allowance: str  # for any pattern of noise
    is_textbook: bool


class Found(Spread):
    def __init__(
        self,
        request: Request,
        setting: Setting,
        solved: Solved,
        columns: RandomColumns,
        point: Point[Any],
        marginal: Integrated,
        pattern: Pattern | None,
        stride: Stride,
    ) -> None:
        """`marginal` is the point's. A `pattern` of noise has the last of its charts."""
        self._request = request
        self._setting = setting
        self._solved = solved
        self.pattern = pattern
        self.columns, self.point, self._marginal = columns, point, marginal
        self.covariances, self.stride = marginal.covariances, stride
        self._is_normal = setting.weight_slopes is None
        self._is_textbook = request.is_textbook and setting.is_exact
        self.gls, self.change = point.gls(solved.live), point.descent
        self.tests_rivals_by_wald = not self._is_textbook
        self.conditional_variances = ConditionalVariances(marginal, point.variance)
        if not setting.is_exact:
            self.effects = Modes(
                columns, [each @ self._residual for each in self._following], self.conditional_variances
            )

    @cached_property
    def _residual(self) -> Array:
        """In the point's basis, without any adjustment."""
        rank, width = self.point.objective.rank, len(self.point.basis)
        return np.array([0.0] * rank + [1.0, -1.0])[:width]

    @cached_property
    def _scores(self) -> list[Array]:
        return [flat(scores) @ self.point.basis for scores in self._marginal.scores]

    @cached_property
    def _following(self) -> list[Array]:
        """How each level's effects follow from the fixed effects and from the residual."""
        pairs = zip(self.covariances, self._scores, strict=True)
        return [covariance.matrix @ scores for covariance, scores in pairs]

    @cached_property
    def _for_errors(self) -> Point[Any]:
        """Maximum likelihood takes the variances too small where groups are few. So the errors come from
        REML on the last working rows."""
        point = self.point
        if point.objective.is_restricted or not self._setting.is_restricted:
            return point
        return minimise(
            partial(marginal_of, self._marginal.sums),
            point.charts,
            point.objective._replace(is_restricted=True),
        )

    def settled(self) -> Found:
        self.gls = self._for_errors.gls(self._solved.live)._replace(shift=self.point.shift)
        return self

    @cached_property
    def covariance(self) -> Satterthwaite:
        point, live = self._for_errors, self._solved.live
        slopes = point.slopes.covariance_slopes
        if not self._is_textbook:
            return Satterthwaite(
                point.variance, point.df, slopes, point.information, live, (1.0, max(point.df, 1.0))
            )
        free = np.flatnonzero(~np.concatenate([chart.is_at_edge for chart in point.charts]))
        information = point.slopes.hessian[np.ix_([*free, -1], [*free, -1])]
        return Satterthwaite(point.variance, point.df, slopes[free], information, live)

    @cached_property
    def solved(self) -> Solved:
        """Residuals about each row's own levels, and the leverages of those."""
        solved = self._solved
        point = self.point
        columns = self.columns
        rank = self.point.objective.rank

        def residuals(rows: Rows) -> Residuals:
            ordinary, levels = solved.residuals(rows), columns.factors.levels(rows)
            fixed, random = ordinary.matrix.times(solved.root[:, solved.live]).T, columns.of(ordinary.varying)
            of_levels = sum(map(along, random, self._following, levels, strict=True), np.zeros(1))
            typical = fixed @ point.shift
            change, spread = typical + of_levels @ self._residual, fixed @ point.root - of_levels[:, :rank]
            variances = (
                np.vecdot(spread, spread) + self.conditional_variances.at(random, levels) / point.variance
            )
            weights = ordinary.weights
            if self.pattern:
                weights = weights / self.pattern.variances(
                    point.charts[-1].values, rows, ordinary.fitted + typical
                )
            return ordinary._replace(
                weights=weights,
                values=ordinary.values - change,
                fitted=ordinary.fitted + change,
                leverage=weights * variances,
            )

        values = np.concatenate([chart.values for chart in self.covariances])
        effective_rank = solved.rank + round(float(values @ point.slopes.traces[: len(values)]))
        return solved._replace(
            rank=effective_rank,
            residuals=residuals,
            checks=("breusch_pagan",) if self._is_normal else (),
            known_sigma=np.sqrt(point.variance),
        )

    def _log_likelihood(self, independent: float) -> float:
        """`independent` is that of the rows about their own levels' means."""
        if self._is_normal:
            return (self._solved.log_weights - self.point.deviance) / 2
        pairs = zip(self._following, self._scores, strict=True)
        penalty = sum(np.vdot(effects @ self._residual, scores @ self._residual) for effects, scores in pairs)
        return independent - float(penalty / self.point.variance + self._marginal.log_determinant) / 2

    def likelihood(self, independent: Likelihood) -> Likelihood:
        count = sum(len(chart.values) for chart in self.point.charts)
        return Likelihood(
            self._log_likelihood(independent.log), independent.rank, independent.other_parameters + count
        )

    @cached_property
    def _roots(self) -> list[Array]:
        """Of each factor's covariance, in the user's units."""
        pairs = zip(self.columns.mixes, self.covariances, strict=True)
        return [mix.T @ covariance.root * np.sqrt(self.point.variance) for mix, covariance in pairs]

    def predictor_fields(self) -> dict[str, Any]:
        if not self._is_normal:
            return {}
        groupings, variance = self.columns.factors.groupings, self.point.variance
        varying = list(dict.fromkeys(each for grouping in groupings for each in grouping.varying))
        pairs = zip(groupings, self._roots, strict=True)
        root = np.hstack(
            [np.eye(len(varying))[:, list(map(varying.index, each.varying))] @ root for each, root in pairs]
        )
        return {
            "sigma": float(np.sqrt(variance)),
            "between": Between([(each.label, each.is_log) for each in varying], root),
            "components": self.pattern
            and self.pattern.components(self.point.charts[-1].values, variance, None),
        }

    def amended(self, account: Account) -> Account:
        factors, solved, sample = self.columns.factors, self._solved, self._setting.sample
        log_likelihood = self._log_likelihood(account.statistics["log_likelihood"] or np.nan)
        if self._is_normal:  # the fixed effects' determinant was taken in orthonormal coordinates
            triangle = np.linalg.qr(solved.root[:, solved.live], mode="r")
            log_likelihood += np.log(np.abs(np.diag(triangle))).sum()
        sigma = None if solved.known_sigma else float(np.sqrt(self.point.variance))
        account = mixed_account(account, factors, self._roots, sigma, float(log_likelihood), self._is_normal)
        names = {key: factor.name for key, factor in sample.formula.factors.items()}
        notices = factors.numbering_notices(next(sample.rows.blocks(_SURVEYED_ROWS)), names)
        account = account._replace(
            notices=notices, allowance=f"{account.allowance} {self._request.allowance}".strip()
        )
        if self.pattern and sigma:
            return with_scatter_table(account, self.pattern.estimates(self.point.charts[-1].values, sigma))
        return account
