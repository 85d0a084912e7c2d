"""Response distributions. Each is whole in its class: nothing else knows which it has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from regfit.arrays import Array
from regfit.fitting.family.links import EPS
from regfit.formula.rows import Rows
from regfit.numerics.distributions import digamma_rise, log_gamma
from regfit.sample.sample import Sample


class Counts(NamedTuple):
    """A block of rows, for fitting a distribution's own parameters."""

    y: Array
    means: Array
    weights: Array
    doubts: Array  # the variance of each mean that comes from estimating any random effects


class Distribution(ABC):
    """y is the response as a mean: with trials, a proportion, and the weights then include the trials."""

    name: str
    ratio_name: str
    canonical_link: str | None = None
    has_dispersion = False
    is_yes_or_no = False  # without trials; such a response may be text, and cannot be overdispersed
    # Of its own, which are fitted with the mean. For a batch, each has an entry for every group.
    parameters: Mapping[str, Any] = frozendict()

    @abstractmethod
    def check(self, rows: Rows, counts: Array, trials: Array | None) -> None:
        """Refuses a response that the family cannot have."""

    @abstractmethod
    def start(self, y: Array, weights: Array) -> Any:
        """A mean to begin from."""

    @abstractmethod
    def variance(self, mean: Array) -> Any: ...

    @abstractmethod
    def half_deviance(self, y: Array, mean: Array) -> Any: ...

    @abstractmethod
    def saturated(self, counts: Array, trials: Array | None) -> Any:
        """Each row's share of the log-likelihood that no coefficient can change."""

    def may_be_overdispersed(self, has_trials: bool) -> bool:
        return not self.has_dispersion and (has_trials or not self.is_yes_or_no)

    def admit(self, mean: Array) -> Any:
        """The mean, held off its bounds; NaN outside them."""
        return np.where(mean >= 0, np.maximum(mean, 1e-150), np.nan)

    def edges(self, y: Array) -> Any:
        """+1 or -1 where y is at the top or bottom of what it can be."""
        return np.where(y == 0, -1.0, 0.0)

    def log_likelihood(self, saturated: Any, deviance: Any, weight: Any) -> Any:
        return saturated - deviance / 2

    def true_curvature(self, link: str) -> Callable[[Array, Array], Any] | None:
        """From y and the mean, over the expected curvature.
        Given where steps by the latter swing for ever."""
        return None

    def on(self, sample: Sample) -> Self:
        """With its own parameters set against that sample's rows."""
        return self

    def of_groups(self, which: Array) -> Self:
        return self

    def refined(self, sample: Sample, counts: Callable[[Rows], Counts]) -> Self:
        """With its own parameters at their best for those means; itself if they already are."""
        return self

    def _require_counts(self, rows: Rows, counts: Array) -> None:
        is_count = (counts >= 0) & (np.abs(counts - np.rint(counts)) < 1e-6)
        rows.refuse(~is_count, f"--family {self.name} needs a count (0, 1, 2…), not {{}}.", counts)


def _y_log(y: Array, mean: Array) -> Array:
    """y log(y / mean), which is 0 at y = 0."""
    return np.asarray(y * np.log((y if y.all() else y + (y == 0)) / mean))


class Binomial(Distribution):
    name, ratio_name, is_yes_or_no = "binomial", "odds ratio", True
    canonical_link = "logit"

    def check(self, rows: Rows, counts: Array, trials: Array | None) -> None:
        if trials is not None:
            self._require_counts(rows, counts)
            rows.refuse(counts > trials, "the count {} is more than --trials.", counts)
            return
        advice = "For counts out of a total, add --trials; for two other codes, use factor() in --y."
        rows.refuse(
            (counts != 0) & (counts != 1), f"--family binomial needs 0 or 1, not {{}}. {advice}", counts
        )

    def start(self, y: Array, weights: Array) -> Any:
        return (weights * y + 0.5) / (weights + 1)

    def variance(self, mean: Array) -> Any:
        return mean * (1 - mean)

    def half_deviance(self, y: Array, mean: Array) -> Any:
        failures = 1 - y
        if y.ndim == 1 and not y @ failures:  # yes or no, for which one logarithm does
            return -np.log(np.abs(failures - mean))
        return _y_log(y, mean) + _y_log(failures, 1 - mean)

    def saturated(self, counts: Array, trials: Array | None) -> Any:
        if trials is None:
            return np.zeros(counts.shape)
        ways = log_gamma(trials + 1) - log_gamma(counts + 1) - log_gamma(trials - counts + 1)
        return ways + _y_log(counts, trials) + _y_log(trials - counts, trials)

    def admit(self, mean: Array) -> Any:
        return np.where(np.abs(mean - 0.5) <= 0.5 + 4 * EPS, np.clip(mean, EPS, 1 - EPS), np.nan)

    def edges(self, y: Array) -> Any:
        return np.where(y == 1, 1.0, super().edges(y))


class Poisson(Distribution):
    name, ratio_name = "poisson", "rate ratio"
    canonical_link: str | None = "log"

    def check(self, rows: Rows, counts: Array, trials: Array | None) -> None:
        self._require_counts(rows, counts)

    def start(self, y: Array, weights: Array) -> Any:
        return y + 0.1

    def variance(self, mean: Array) -> Any:
        return mean

    def half_deviance(self, y: Array, mean: Array) -> Any:
        return _y_log(y, mean) - y + mean

    def saturated(self, counts: Array, trials: Array | None) -> Any:
        return _y_log(counts, np.ones(1)) - counts - log_gamma(counts + 1)


class NegativeBinomial(Poisson):
    """Its variance is mean + mean²/θ. θ and the mean are fitted by turns, as in Venables and Ripley
    (2002)."""

    name, canonical_link = "negative-binomial", None
    _LOG_RANGE = (math.log(1e-4), math.log(1e5))  # at the top, it is Poisson
    _NUDGE = 1e-3  # of log θ, for the score's slope

    def __init__(self, theta: Any = 1.0, by_row: Any = None) -> None:
        self.parameters, self._theta = {"theta": theta}, theta if by_row is None else by_row

    def on(self, sample: Sample) -> Self:
        theta = np.broadcast_to(self.parameters["theta"], sample.groups)[()]
        return type(self)(theta, sample.by_row(theta))

    def of_groups(self, which: Array) -> Self:
        return type(self)(self.parameters["theta"][which])

    def variance(self, mean: Array) -> Any:
        return mean + mean * mean / self._theta

    def half_deviance(self, y: Array, mean: Array) -> Any:
        return _y_log(y, mean) - (y + self._theta) * np.log1p((y - mean) / (mean + self._theta))

    def saturated(self, counts: Array, trials: Array | None) -> Any:
        theta = self._theta
        ways = log_gamma(counts + theta) - log_gamma(theta) - log_gamma(counts + 1)
        return ways + _y_log(counts, counts + theta) - theta * np.log1p(counts / theta)

    def true_curvature(self, link: str) -> Callable[[Array, Array], Any] | None:
        return (lambda y, mean: (y + self._theta) / (mean + self._theta)) if link == "log" else None

    def _scores(self, sample: Sample, counts: Counts) -> Array:
        """The log-likelihood's slope by log θ, with the term that Laplace's approximation adds: at θ, and
        just above it."""
        y, means, weights, doubts = counts
        scores = []
        for theta in (self._theta, self._theta * math.exp(self._NUDGE)):
            each = digamma_rise(theta, y) - np.log1p(means / theta) + (means - y) / (means + theta)
            scores.append(sample.summed(weights, theta * (each - doubts / (2 * (means + theta) ** 2))))
        return np.array(scores)

    def refined(self, sample: Sample, counts: Callable[[Rows], Counts]) -> Self:
        """One step of Newton's method in log θ."""
        score, nudged = np.sum(list(sample.map(lambda rows: self._scores(sample, counts(rows)), 16)), axis=0)
        step = np.where(nudged < score, self._NUDGE * score / (score - nudged), np.sign(score))
        here = np.log(theta := self.parameters["theta"])
        there = np.clip(here + np.clip(step, -2.0, 2.0), *self._LOG_RANGE)
        gains = np.abs(score * (there - here)) > 1e-12
        return type(self)(np.where(gains, np.exp(there), theta)).on(sample) if gains.any() else self


class Gamma(Distribution):
    name, ratio_name, has_dispersion = "gamma", "ratio of means", True

    def check(self, rows: Rows, counts: Array, trials: Array | None) -> None:
        advice = "Leave such rows out with --where."
        rows.refuse(counts <= 0, f"--family gamma needs a positive response, not {{}}. {advice}", counts)

    def start(self, y: Array, weights: Array) -> Any:
        return y

    def variance(self, mean: Array) -> Any:
        return mean * mean

    def half_deviance(self, y: Array, mean: Array) -> Any:
        return y / mean - 1 - np.log(y / mean)

    def saturated(self, counts: Array, trials: Array | None) -> Any:
        return -np.log(counts)

    def log_likelihood(self, saturated: Any, deviance: Any, weight: Any) -> Any:
        shape = np.where(deviance > 0, np.divide(weight, deviance), np.nan)  # R's estimate, for this use only
        log = (
            saturated + weight * (shape * np.log(shape) - log_gamma(shape)) - shape * (deviance / 2 + weight)
        )
        return np.where(deviance > 0, log, np.inf)[()]

    def true_curvature(self, link: str) -> Callable[[Array, Array], Any] | None:
        return np.divide if link == "log" else None


DISTRIBUTIONS = {
    distribution.name: distribution for distribution in (Binomial(), Poisson(), NegativeBinomial(), Gamma())
}
