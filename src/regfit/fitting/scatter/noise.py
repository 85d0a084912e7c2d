"""A scatter that is a pattern of noise, estimated by REML: what by-level, by-mean and serial ones share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from regfit.fitting.parts import Scatter, Setting, Spread, Unidentified
from regfit.fitting.scatter.equal import Equal
from regfit.fitting.scatter.patterns import Pattern, Plain, Weighted, minimise_under
from regfit.fitting.scatter.reml import Objective, Point
from regfit.fitting.scatter.satterthwaite import Satterthwaite
from regfit.fitting.scatter.table import with_scatter_table
from regfit.formula.rows import Rows
from regfit.inference.fitted import Likelihood
from regfit.inference.residuals import Residuals, Solved
from regfit.results.fit import Account
from regfit.sample.sample import Sample

_OF_ONE_SIGMA = ("sigma", "log_likelihood", "aic", "bic")  # statistics that no longer describe the fit


class Noise(Scatter):
    moves_estimates = True
    covariance_type = Satterthwaite
    unasked: tuple[str, ...] = ("groups",)
    allowance: str  # a sentence for the heading

    @abstractmethod
    def pattern(self, sample: Sample, solved: Solved, weighted: Weighted, groups: Sequence[str]) -> Pattern:
        """`groups` are the labels of any random effects."""

    def minimised(
        self, sample: Sample, solved: Solved, objective: Objective, last: NoiseFound | None
    ) -> tuple[Pattern, Point[Any]]:
        weighted = Weighted.all_of(sample, solved)
        pattern = last.pattern if last else self.pattern(sample, solved, weighted, ())
        charts = last.point.charts if last else [pattern.start]
        return minimise_under(pattern, weighted, partial(Plain, weighted.shared), charts, objective)

    def spread(self, setting: Setting, solved: Solved, pattern: Pattern, point: Point[Any]) -> Spread:
        return NoiseFound(self, setting, solved, pattern, point)

    def estimate(self, setting: Setting, solved: Solved, previous: Spread | None) -> Spread:
        if not solved.rss or solved.n < solved.rank + 2:  # nothing is left to show a pattern
            return Equal().estimate(setting, solved, None)
        last = previous if isinstance(previous, NoiseFound) else None
        objective = Objective(solved.n, int(solved.live.sum()), setting.is_restricted)
        try:
            return self.spread(setting, solved, *self.minimised(setting.sample, solved, objective, last))
        except np.linalg.LinAlgError:
            raise Unidentified(
                "the rows leave too little residual to estimate this scatter. Use --scatter equal."
            ) from None


class NoiseFound(Spread):
    tests_rivals_by_wald = True

    def __init__(
        self, noise: Noise, setting: Setting, solved: Solved, pattern: Pattern, point: Point[Any]
    ) -> None:
        self._noise = noise
        self._setting = setting
        self._solved = solved
        self.pattern = pattern
        self.point, self._values = point, point.charts[0].values
        self.gls = point.gls(solved.live)
        self.change = point.descent
        self.unasked = noise.unasked
        self.gain = float(point.df * (np.log(2 * np.pi * solved.rss / point.df) + 1) - point.deviance)

    @cached_property
    def covariance(self) -> Satterthwaite:
        point = self.point
        slopes, df_range = point.slopes.covariance_slopes, (1.0, point.df)
        return self._noise.covariance_type(
            point.variance, point.df, slopes, point.information, self._solved.live, df_range
        )

    @cached_property
    def solved(self) -> Solved:
        """Under the weights that were found."""
        solved, point, live = self._solved, self.point, self._solved.live
        root = solved.root.copy()
        root[:, live] = solved.root[:, live] @ point.root

        def residuals(rows: Rows) -> Residuals:
            ordinary = solved.residuals(rows)
            change = ordinary.matrix.times(solved.root[:, live] @ point.shift)
            fitted = ordinary.fitted + change
            weights = ordinary.weights / self.pattern.variances(self._values, rows, fitted)
            return ordinary._replace(weights=weights, values=ordinary.values - change, fitted=fitted)

        return solved._replace(root=root, rss=point.rss, residuals=residuals)

    def likelihood(self, independent: Likelihood) -> Likelihood:
        if self._setting.weight_slopes:  # only a normal response has such a likelihood
            return independent
        log = (self._solved.log_weights - self.point.deviance) / 2
        return Likelihood(log, independent.rank, independent.other_parameters + len(self._values))

    def predictor_fields(self) -> dict[str, Any]:
        if self._setting.weight_slopes:
            return {}
        components = self.pattern.components(self._values, self.point.variance, self.covariance.of_parameters)
        return {"sigma": float(np.sqrt(self.point.variance)), "components": components}

    def amended(self, account: Account) -> Account:
        estimates = self.pattern.estimates(self._values, float(np.sqrt(self.point.variance)))
        account = account._replace(allowance=self._noise.allowance)
        if self._noise.moves_estimates:
            dropped = [f"{{{key}:" for key in _OF_ONE_SIGMA]
            account = account._replace(
                statistics={
                    **account.statistics,
                    **dict.fromkeys(_OF_ONE_SIGMA),
                    **self._r_squared(account.statistics),
                },
                phrases=tuple(
                    phrase for phrase in account.phrases if not any(key in phrase for key in dropped)
                ),
            )
        return with_scatter_table(account, estimates)

    def _r_squared(self, statistics: Mapping[str, Any]) -> dict[str, Any]:
        """Of the estimates that are reported, where the statistics are those of the ordinary ones."""
        if not self._setting.is_exact:
            return {}
        loss = 1 + float(self.point.shift @ self.point.shift) / self._solved.rss
        found = {key: 1 - (1 - statistics[key]) * loss for key in ("r_squared", "adj_r_squared")}
        return found | {
            "r": statistics["r"] and float(np.copysign(max(found["r_squared"], 0) ** 0.5, statistics["r"]))
        }
