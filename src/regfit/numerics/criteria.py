"""Information criteria as functions of a model's fit and its number of coefficients."""

import math
from typing import Any, NamedTuple

import numpy as np

from regfit.numerics.distributions import log_gamma


def log_likelihood(rss: Any, n: Any, log_weights: Any) -> Any:
    return (log_weights - n * (np.log(2 * math.pi * rss / n) + 1)) / 2


def complexity(name: str, parameters: Any, n: Any) -> Any:
    """What AIC, AICc or BIC adds to minus twice the log-likelihood."""
    if name in ("bic", "ebic"):
        return np.log(n) * parameters
    if name == "aicc":
        return 2 * parameters + np.divide(
            2 * parameters * (parameters + 1), np.maximum(n - parameters - 1, 0)
        )
    return 2 * parameters


def search_cost(chosen: Any, candidates: int, n: float) -> Any:
    """What the extended BIC (Chen and Chen, 2008; γ = 1) adds for there being so many models of this size.

    Where candidates outnumber rows, a model may use half of the rows at most: near n, any fits perfectly.
    """
    chosen = np.clip(chosen, 0, candidates) + 0.0
    ways = math.lgamma(candidates + 1) - log_gamma(chosen + 1) - log_gamma(candidates - chosen + 1)
    return np.where((candidates + 1 >= n) & (2 * chosen > n), np.inf, 2 * ways)


class Criterion(NamedTuple):
    """For least squares. A model with no residual degrees of freedom scores infinity."""

    name: str
    n: float
    log_weights: float
    variance: float  # of the full model, for Cp
    floor: float  # an RSS below this is rounding: the smallest perfect model must win
    candidates: int = 0  # columns, for the extended BIC
    intercept: int = 1

    def value(self, rss: Any, coefficients: Any) -> Any:
        rss = np.maximum(rss, self.floor)
        if self.name == "cp":
            value = rss / self.variance - self.n + 2 * coefficients
        else:
            value = complexity(self.name, coefficients + 1, self.n) - 2 * log_likelihood(
                rss, self.n, self.log_weights
            )
        if self.name == "ebic":
            value = value + search_cost(np.asarray(coefficients) - self.intercept, self.candidates, self.n)
        return np.where(coefficients < self.n, value, np.inf)

    def largest_rss(self, value: Any, coefficients: Any) -> Any:
        """The inverse of `value`; negative where no model of that size can reach it."""
        lowest = self.value(self.floor, coefficients)
        room = value - lowest
        rss = self.floor + room * self.variance if self.name == "cp" else self.floor * np.exp(room / self.n)
        return np.where(room >= 0, rss, -1.0)
