"""Generalised least squares and REML from n × n matrices, as the textbooks write them."""

from typing import NamedTuple

import numpy as np
from scipy import optimize


class Gls(NamedTuple):
    deviance: float  # of REML
    slopes: np.ndarray
    covariance: np.ndarray

    @property
    def errors(self):
        return np.sqrt(np.diag(self.covariance))


def gls(x, y, v):
    inverse = np.linalg.inv(v)
    covariance = np.linalg.inv(x.T @ inverse @ x)
    e = y - x @ (slopes := covariance @ x.T @ inverse @ y)
    determinants = np.linalg.slogdet(v)[1] - np.linalg.slogdet(covariance)[1]
    return Gls(
        determinants + e @ inverse @ e + (len(y) - len(slopes)) * np.log(2 * np.pi), slopes, covariance
    )


def minimum(function, start):
    rough = optimize.minimize(function, np.array(start, float), method="BFGS").x
    return optimize.minimize(function, rough, method="Nelder-Mead", tol=1e-9).x


def reml(x, y, v_of, start):
    """The parameters of `v_of` at their best, and the fit there."""
    best = minimum(lambda values: gls(x, y, v_of(values)).deviance, start)
    return best, gls(x, y, v_of(best))


def satterthwaite(deviance, variances, best, step=1e-3):
    """Both are functions of the parameters, whose derivatives are taken by differences."""
    steps = step * np.eye(len(best))
    hessian = np.array(
        [
            [sum(s * t * deviance(best + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps]
            for b in steps
        ]
    ) / (4 * step**2)
    slopes = np.array([variances(best + a) - variances(best - a) for a in steps]) / (2 * step)
    return variances(best) ** 2 / np.einsum("ip,ij,jp->p", slopes, np.linalg.inv(hessian), slopes)


def gls_df(x, y, v_of, best):
    return satterthwaite(
        lambda values: gls(x, y, v_of(values)).deviance,
        lambda values: gls(x, y, v_of(values)).errors ** 2,
        best,
    )


def same(labels):
    return np.equal.outer(*[np.asarray(labels)] * 2)
