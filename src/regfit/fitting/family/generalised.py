"""The families of generalised linear models: a distribution and a link, on a sample's response."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, listing, quoted
from regfit.fitting.family.distributions import Counts, Distribution
from regfit.fitting.family.scale import LinkScale
from regfit.fitting.parts import Canonical, Described, Family, Solution, Spread, Working
from regfit.formula.design import with_baseline_first
from regfit.formula.roles import response, role, role_or
from regfit.formula.rows import Rows
from regfit.formula.terms import Factor
from regfit.inference.estimates import TERM, interval_columns
from regfit.inference.fitted import Likelihood
from regfit.numerics.criteria import complexity
from regfit.results.document import Section
from regfit.results.fit import Account, Fit
from regfit.results.table import Column, ResultTable
from regfit.sample.sample import Sample
lazy from regfit.fitting.together import Solutions

_WIDTH = 16  # about how many values a row spreads into
_NUDGE = 1e-5  # of a linear predictor, for a derivative


class Generalised(Family):
    checks = ("durbin_watson", "reset")

    def __init__(
        self,
        distribution: Distribution,
        link: str,
        sample: Sample,
        deviance_of_constant: Callable[[Sample, Family], Any],
    ) -> None:
        self._distribution = distribution.on(sample)
        self._sample = sample
        self._formula = sample.formula
        self._deviance_of_constant = deviance_of_constant
        self.scale: LinkScale = LinkScale(
            sample.formula, distribution.name, link, _outcomes(sample, distribution)
        )
        self._link, self.takes_newton_steps = self.scale.link, distribution.true_curvature(link) is not None
        self.has_parameters, self._is_held = bool(distribution.parameters), False
        self.may_be_overdispersed = distribution.may_be_overdispersed("trials" in sample.formula.roles)
        self.known_sigma = None if distribution.has_dispersion else 1.0
        self.weight, weighted_sum, saturated, offset_sum = sum(
            sample.map(self._survey, _WIDTH), np.zeros((4, *sample.groups))
        )
        self._saturated, mean = saturated, np.asarray(weighted_sum / self.weight)
        if not sample.groups and distribution.edges(mean):  # among others, such a group just never settles
            raise DataError(
                f"the response {quoted(sample.formula.response.label)} is constant, so there is nothing "
                "to explain."
            )
        self.typical_value = self._link.forward(mean) - offset_sum / self.weight

    def _observed(self, rows: Rows) -> tuple[Array, Array]:
        """The response as a mean, and the prior weight of each copy of the row."""
        weights, trials = role_or(rows, self._formula, "weights", 1.0), role(rows, self._formula, "trials")
        return self.scale.observed(rows), weights if trials is None else weights * trials

    def _survey(self, rows: Rows) -> Array:
        (y, weights), trials = self._observed(rows), role(rows, self._formula, "trials")
        counts = y if trials is None else response(rows, self._formula)
        self._distribution.check(rows, counts, trials)
        saturated = self._distribution.saturated(counts, trials) * role_or(
            rows, self._formula, "weights", 1.0
        )
        parts = (weights, weights * y, saturated, weights * role_or(rows, self._formula, "offset", 0.0))
        return np.array(
            [self._sample.summed(role_or(rows, self._formula, "frequency", 1.0), part) for part in parts]
        )

    def _means(self, linear_predictor: Array) -> Array:
        return np.asarray(self._distribution.admit(self._link.inverse(linear_predictor)))

    def _with_offset(self, rows: Rows, values: Array) -> Array:
        offset = role(rows, self._formula, "offset")
        return values if offset is None else values + offset

    def working(self, rows: Rows, values: Array | None, by_newton: bool = False) -> Working:
        (y, weights), distribution = self._observed(rows), self._distribution
        if values is None:  # the data themselves are the first guess at the means
            linear_predictor = self._link.forward(distribution.start(y, weights))
        else:
            linear_predictor = self._with_offset(rows, values)
        means = self._means(linear_predictor)
        slopes = self._link.slope(linear_predictor, means)
        residuals = (y - means) / slopes
        if values is None:
            residuals += linear_predictor - role_or(rows, self._formula, "offset", 0.0)
        frequency = role(rows, self._formula, "frequency")
        counted = weights if frequency is None else weights * frequency
        deviance = 2 * self._sample.summed(counted, distribution.half_deviance(y, means))
        weights = weights * slopes**2 / distribution.variance(means)
        if by_newton and (curvature := distribution.true_curvature(self.scale.link_name)):
            ratio = curvature(y, means)
            weights, residuals = weights * ratio, residuals / ratio
        return Working(residuals, weights, deviance)

    def weight_slopes(self, rows: Rows, values: Array) -> Array:
        def weights(linear_predictor: Array) -> Array:
            means = self._means(linear_predictor)
            return np.asarray(
                self._link.slope(linear_predictor, means) ** 2 / self._distribution.variance(means)
            )

        middle = self._with_offset(rows, values)
        return np.nan_to_num(np.log(weights(middle + _NUDGE) / weights(middle - _NUDGE)) / (2 * _NUDGE))

    def edges(self, rows: Rows) -> Array:
        return np.asarray(self._distribution.edges(self._observed(rows)[0]) * (not self._link.reaches_zero))

    def refined(self, values: Callable[[Rows], Array], variances: Callable[[Rows], Array] | None) -> Self:
        def counts(rows: Rows) -> Counts:
            (y, weights), linear_predictor = self._observed(rows), self._with_offset(rows, values(rows))
            means = self._means(linear_predictor)
            doubts = variances(rows) * self._link.slope(linear_predictor, means) ** 2 if variances else 0 * y
            return Counts(y, means, weights * role_or(rows, self._formula, "frequency", 1.0), doubts)

        if self._is_held:
            return self
        distribution = self._distribution.refined(self._sample, counts)
        if distribution is self._distribution:
            return self
        family = copy(self)
        family._distribution, family._saturated = distribution, None
        return family

    def differs_from(self, other: Self) -> Array:
        now, before = self._distribution.parameters, other._distribution.parameters
        return np.asarray(np.any([now[name] != before[name] for name in now], axis=0))

    def of_groups(self, sample: Sample, which: Array) -> Self:
        distribution = self._distribution.of_groups(which)
        return type(self)(distribution, self.scale.link_name, sample, self._deviance_of_constant)

    def with_parameters_held(self) -> Self:
        family = copy(self)
        family._is_held = True
        return family

    def canonical(self) -> Canonical | None:
        return self if self._distribution.canonical_link == self.scale.link_name else None

    def gains(self, rows: Rows, values: Array, moved: Array) -> Array:
        (y, weights), linear_predictor = self._observed(rows), self._with_offset(rows, values)
        means = self._link.inverse(linear_predictor)
        moved_means = means + self._link.slope(linear_predictor, means) * (moved - values)
        is_inside = (moved_means > 0) & ((moved_means < 1) | (not self._distribution.is_yes_or_no))
        gaps = (y - moved_means) * values
        gaps -= self._distribution.half_deviance(moved_means, np.broadcast_to(means, moved.shape))
        return np.asarray(
            np.where(is_inside, gaps, -np.inf) @ (weights * role_or(rows, self._formula, "frequency", 1.0))
        )

    def log_likelihood(self, deviance: Any) -> Any:
        if self._saturated is None:
            self._saturated = sum(sums[2] for sums in self._sample.map(self._survey, _WIDTH))
        return self._distribution.log_likelihood(self._saturated, deviance, self.weight)

    def likelihood(self, solution: Solution) -> Likelihood:
        others = self._distribution.has_dispersion + self.has_parameters
        return Likelihood(self.log_likelihood(solution.deviance), solution.solved.rank, others)

    def _null_deviance(self) -> Any:
        if self._formula.intercept and "offset" in self._formula.roles:
            return self._deviance_of_constant(self._sample, self.with_parameters_held())
        values = self._sample.by_row(self.typical_value if self._formula.intercept else 0.0)
        blocks = self._sample.map(lambda rows: self.working(rows, np.full(rows.size, values)), _WIDTH)
        return sum(working.deviance for working in blocks)

    def with_ratios(self, coefficients: ResultTable) -> ResultTable:
        sources = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
        if not self._link.gives_ratios:
            return coefficients
        return coefficients.plus(**{ratio: np.exp(coefficients.data[key]) for ratio, key in sources.items()})

    def account(self, solution: Solution, spread: Spread, described: Described) -> Account:
        solved = solution.solved
        statistics = self._statistics(solved.n, solved.rank, solution.deviance, solved.rss)
        return self._account(described.name)._replace(statistics=statistics[0]._asdict())

    def accounts(self, solutions: Solutions[Family]) -> tuple[Account, ResultTable]:
        n, factor = solutions.moments.n, solutions.factor
        return self._account(""), self._statistics(n, factor.rank, solutions.deviance, factor.rss)

    def _statistics(self, n: Any, rank: Any, deviance: Any, pearson: Any) -> ResultTable:
        distribution = self._distribution
        log = self.log_likelihood(deviance)
        df = np.asarray(n - rank, int)
        size = rank + distribution.has_dispersion + self.has_parameters
        statistics = {
            "df_residual": df,
            "log_likelihood": log,
            **{name: complexity(name, size, n) - 2 * log for name in ("aic", "bic")},
            "deviance": deviance,
            "null_deviance": self._null_deviance(),
            "dispersion": pearson / df if distribution.has_dispersion else np.ones(df.shape),
            **distribution.parameters,
        }
        return ResultTable({key: np.atleast_1d(values) for key, values in statistics.items()})

    def _account(self, shape: str) -> Account:
        """`shape` names the mean, unless that is a sum of terms."""
        distribution, link = self._distribution, self.scale.link_name
        phrases = (
            "deviance = {deviance:number} on {df_residual:thousands} df",
            "null deviance = {null_deviance:number}",
            *(["dispersion = {dispersion:number}"] if distribution.has_dispersion else []),
            *(f"{name} = {{{name}:number}}" for name in distribution.parameters),
            "AIC = {aic:fixed}",
            "BIC = {bic:fixed}",
        )
        name, outcomes = distribution.name.replace("-", " "), self.scale.outcomes
        return Account(
            f"{shape}, {name} errors" if shape else f"{name.capitalize()} regression, {link} link",
            {"name": distribution.name, "link": link, "modelled_level": outcomes and outcomes[1]},
            {},
            phrases,
            (Column("statistics.deviance", "deviance"),),
            (partial(_tell_ratios, distribution.ratio_name),),
        )


def _outcomes(sample: Sample, distribution: Distribution) -> list[str] | None:
    """A text response's two levels, of which the second is modelled."""
    if not isinstance(outcome := sample.formula.response, Factor):
        return None
    if len(names := sample.rows.level_names(outcome.key)) != 2:
        raise DataError(
            f"a {distribution.name} response needs two levels, but {quoted(outcome.name)} has "
            f"{len(names):,}: {listing(names)}."
        )
    return with_baseline_first(outcome, names)


def _tell_ratios(name: str, fit: Fit, digits: int | None) -> Iterator[Section]:
    if "ratio" in fit.coefficients.data and len(slopes := fit.coefficients[fit.model.formula.intercept :]):
        columns = (TERM, Column("ratio", name), *interval_columns(fit.method.level, "ratio_", "number"))
        yield [slopes.shown_as(*columns).grid(digits)]
