"""Links and response distributions of generalised linear models."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regfit.numerics.distributions import log_gamma, normal_cdf, normal_density, normal_quantile
from regfit.numerics.double import Array

EPS = 2.0**-52


class Link(NamedTuple):
    forward: Callable[[Array], Any]
    inverse: Callable[[Array], Any]
    slope: Callable[[Array, Array], Any]  # of the mean, given the linear predictor and the mean


LINKS = {
    "logit": Link(
        lambda mu: np.log(mu / (1 - mu)), lambda eta: 1 / (1 + np.exp(-eta)), lambda eta, mu: mu * (1 - mu)
    ),
    "probit": Link(normal_quantile, normal_cdf, lambda eta, mu: np.maximum(normal_density(eta), EPS)),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta, mu: np.maximum(np.exp(eta - np.exp(eta)), EPS),
    ),
    "log": Link(np.log, np.exp, lambda eta, mu: mu),
    "identity": Link(np.array, np.array, lambda eta, mu: np.ones(eta.shape)),
    "sqrt": Link(np.sqrt, lambda eta: np.where(eta > 0, eta**2, np.nan), lambda eta, mu: 2 * eta),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta, mu: -(mu**2)),
}


class Family(NamedTuple):
    """For the binomial, y is a proportion and the weights include the trials."""

    start: Callable[[Array, Array], Any]  # a mean to begin from, given y and the weights
    admit: Callable[[Array], Any]  # the mean, held off its bounds; NaN outside them
    variance: Callable[[Array], Any]
    half_deviance: Callable[[Array, Array], Any]
    edges: Callable[[Array], Any]  # +1 or -1 where y is at the top or bottom of what it can be
    has_dispersion: bool = False


def _y_log(y: Array, mu: Array) -> Array:
    return np.asarray(y * np.log((y + (y == 0)) / mu))


def _positive(mu: Array) -> Array:
    return np.where(mu >= 0, np.maximum(mu, 1e-150), np.nan)


FAMILIES = {
    "binomial": Family(
        lambda y, weights: (weights * y + 0.5) / (weights + 1),
        lambda mu: np.clip(mu, EPS, 1 - EPS),
        lambda mu: mu * (1 - mu),
        lambda y, mu: _y_log(y, mu) + _y_log(1 - y, 1 - mu),
        lambda y: (y == 1) * 1.0 - (y == 0),
    ),
    "poisson": Family(
        lambda y, weights: y + 0.1,
        _positive,
        np.array,
        lambda y, mu: _y_log(y, mu) - y + mu,
        lambda y: (y == 0) * -1.0,
    ),
    "gamma": Family(
        lambda y, weights: y,
        _positive,
        np.square,
        lambda y, mu: y / mu - 1 - np.log(y / mu),
        np.zeros_like,
        True,
    ),
}


def saturated_part(family: str, counts: Array, trials: Array | None) -> Array:
    """Each row's share of the log-likelihood that no coefficient can change."""
    if family == "gamma":
        return np.asarray(-np.log(counts))
    if family == "poisson":
        return np.asarray(_y_log(counts, np.ones(1)) - counts - log_gamma(counts + 1))
    if trials is None:
        return np.zeros(counts.shape)
    ways = log_gamma(trials + 1) - log_gamma(counts + 1) - log_gamma(trials - counts + 1)
    return np.asarray(ways + _y_log(counts, trials) + _y_log(trials - counts, trials))


def glm_log_likelihood(family: str, saturated: float, deviance: float, weight: float) -> float:
    if family != "gamma":
        return saturated - deviance / 2
    if deviance <= 0:
        return math.inf
    shape = weight / deviance  # R's estimate, for the likelihood only
    return (
        saturated + weight * (shape * math.log(shape) - math.lgamma(shape)) - shape * (deviance / 2 + weight)
    )
