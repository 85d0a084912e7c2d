"""Link functions: from the mean of the response to the scale on which the model is fitted."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.numerics.distributions import normal_cdf, normal_density, normal_quantile

EPS = 2.0**-52


class Link(NamedTuple):
    forward: Callable[[Array], Any]
    inverse: Callable[[Array], Any]
    slope: Callable[[Array, Array], Any]  # of the mean, given the linear predictor and the mean
    gives_ratios: bool = False
    reaches_zero: bool = False  # at a finite value, so a mean of zero is no separation


LINKS = {
    "logit": Link(
        lambda mu: np.log(mu / (1 - mu)),
        lambda eta: 1 / (1 + np.exp(-eta)),
        lambda eta, mu: mu * (1 - mu),
        gives_ratios=True,
    ),
    "probit": Link(normal_quantile, normal_cdf, lambda eta, mu: np.maximum(normal_density(eta), EPS)),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta, mu: np.maximum(np.exp(eta - np.exp(eta)), EPS),
    ),
    "log": Link(np.log, np.exp, lambda eta, mu: mu, gives_ratios=True),
    "identity": Link(np.array, np.array, lambda eta, mu: np.ones(eta.shape), reaches_zero=True),
    "sqrt": Link(
        np.sqrt, lambda eta: np.where(eta > 0, eta**2, np.nan), lambda eta, mu: 2 * eta, reaches_zero=True
    ),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta, mu: -(mu**2)),
}
