"""Information criteria as functions of a model's fit and its number of coefficients."""

import math
from typing import Any, NamedTuple

import numpy as np


def log_likelihood(rss: Any, n: Any, log_weights: Any) -> Any:
    return (log_weights - n * (np.log(2 * math.pi * rss / n) + 1)) / 2


def complexity(name: str, parameters: Any, n: Any) -> Any:
    """What AIC, AICc or BIC adds to minus twice the log-likelihood."""
    if name == "bic":
        return np.log(n) * parameters
    if name == "aicc":
        return 2 * parameters + np.divide(
            2 * parameters * (parameters + 1), np.maximum(n - parameters - 1, 0)
        )
    return 2 * parameters


class Criterion(NamedTuple):
    """For least squares. A model with no residual degrees of freedom scores infinity."""

    name: str
    n: float
    log_weights: float
    variance: float  # of the full model, for Cp
    floor: float  # an RSS below this is rounding: the smallest perfect model must win

    def value(self, rss: Any, coefficients: Any) -> Any:
        rss = np.maximum(rss, self.floor)
        if self.name == "cp":
            value = rss / self.variance - self.n + 2 * coefficients
        else:
            value = complexity(self.name, coefficients + 1, self.n) - 2 * log_likelihood(
                rss, self.n, self.log_weights
            )
        return np.where(coefficients < self.n, value, np.inf)

    def largest_rss(self, value: Any, coefficients: Any) -> Any:
        """The inverse of `value`; negative where no model of that size can reach it."""
        lowest = self.value(self.floor, coefficients)
        room = value - lowest
        rss = self.floor + room * self.variance if self.name == "cp" else self.floor * np.exp(room / self.n)
        return np.where(room >= 0, rss, -1.0)
