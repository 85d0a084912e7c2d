"""A scatter's parameters by restricted maximum likelihood (REML), or by the full one, with Newton's method.

The rows' covariance is σ²V. A scatter supplies only log det V and the cross-product under V⁻¹ of some
columns: the p fixed effects in orthonormal coordinates, then the least-squares residual. For Laplace's
approximation a last column holds its adjustment, which the residual includes and whose own square does not
count.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from regfit.arrays import Array
from regfit.fitting.parts import Gls
from regfit.fitting.scatter.charts import Chart

MAX_STEPS = 200
_LONGEST_STEP = 1.5
_ESCAPE = 0.3  # the least step away from a saddle, such as a variance of zero that should grow


class Derivatives(NamedTuple):
    """By each of m parameters. The cross-product's are of its P columns in a given basis."""

    determinant_slopes: Array  # (m,), of log det V
    determinant_curvature: Array  # (m, m)
    gram_slopes: Array  # (m, P, P)
    gram_curvature: Array  # (m, m, P): the diagonals only

    @staticmethod
    def zeros(m: int, width: int) -> Derivatives:
        return Derivatives(
            np.zeros(m), np.zeros((m, m)), np.zeros((m, width, width)), np.zeros((m, m, width))
        )


class Whitened(Protocol):
    """The rows under one V."""

    log_determinant: float
    gram: Array

    def derivatives(self, basis: Array) -> Derivatives: ...


class Objective(NamedTuple):
    n: float
    rank: int
    is_restricted: bool
    known_variance: float | None = None  # or else σ² is profiled out


class Slopes(NamedTuple):
    """Of the deviance. The matrices are by the parameters and then, unless it is known, by log σ²."""

    gradient: Array
    hessian: Array
    information: Array  # the expected Hessian, where V is linear in the parameters
    covariance_slopes: Array  # (m, p, p): of the fixed effects' covariance, in the basis that makes that I
    traces: Array  # of the residual projection times each derivative of V


class Point[W: Whitened]:
    """The model at one set of parameters, with σ and the fixed effects at their best."""

    descent = 0.0  # of the deviance, on the way here from the start

    def __init__(self, whitened: W, charts: Sequence[Chart], objective: Objective) -> None:
        self.whitened, self.charts, self.objective = whitened, charts, objective
        gram, rank = whitened.gram, objective.rank
        self.upper = np.linalg.cholesky(gram[:rank, :rank]).T
        self.root = np.linalg.inv(self.upper)  # of the fixed effects' covariance
        effects = gram[:rank, rank] @ self.root
        self.shift = self.root @ effects
        self.rss = float(gram[rank, rank] - effects @ effects - np.diag(gram)[rank + 1 :].sum())
        self.df = objective.n - rank * objective.is_restricted
        self.variance = objective.known_variance or self.rss / self.df
        if not self.variance > 0:
            raise np.linalg.LinAlgError("no residual is left")
        determinant = (
            whitened.log_determinant + 2 * np.log(np.diag(self.upper)).sum() * objective.is_restricted
        )
        self.deviance = float(
            determinant + self.df * np.log(2 * np.pi * self.variance) + self.rss / self.variance
        )

    @property
    def information(self) -> Array:
        """The observed one. At the edge of a parameter's range the deviance is not level, and then the
        expected one, which gives the df of the design."""
        is_at_edge = any(chart.is_at_edge.any() for chart in self.charts)
        return self.slopes.information if is_at_edge else self.slopes.hessian

    def gls(self, live: Array) -> Gls:
        return Gls(live, self.upper, self.root, self.shift, max(self.rss, 0.0))

    @cached_property
    def basis(self) -> Array:
        """Makes the fixed effects orthonormal under V⁻¹, and the residual orthogonal to them."""
        basis, rank = np.eye(len(self.whitened.gram)), self.objective.rank
        basis[:rank, :rank], basis[:rank, rank] = self.root, -self.shift
        return basis

    @cached_property
    def slopes(self) -> Slopes:
        rank, found = self.objective.rank, self.whitened.derivatives(self.basis)
        fixed, crossed = found.gram_slopes[:, :rank, :rank], found.gram_slopes[:, :rank, rank]
        traces, squares = found.determinant_slopes, -found.determinant_curvature
        if self.objective.is_restricted:
            flat = fixed.reshape(len(fixed), rank * rank)
            traces = traces + np.einsum("mii->m", fixed)
            squares = squares - found.gram_curvature[..., :rank].sum(axis=-1) + flat @ flat.T
        signs = np.array([1.0, -1.0])[: len(self.basis) - rank]  # of the residual and any adjustment
        explained = -np.einsum("mii->mi", found.gram_slopes)[:, rank:] @ signs / self.variance
        hessian = (
            found.gram_curvature[..., rank:] @ signs - 2 * crossed @ crossed.T
        ) / self.variance - squares
        information = squares
        if not self.objective.known_variance:
            hessian = _bordered(hessian, explained, self.df)
            information = _bordered(squares, traces, self.df)
        return Slopes(traces - explained, hessian, information, -fixed, traces)


def _bordered(matrix: Array, border: Array, corner: float) -> Array:
    """With one more row and column, for σ²."""
    whole = np.full((len(matrix) + 1,) * 2, float(corner))
    whole[:-1, :-1], whole[-1, :-1], whole[:-1, -1] = matrix, border, border
    return whole


def minimise[W: Whitened](
    whiten: Callable[[Sequence[Chart]], W], charts: Sequence[Chart], objective: Objective
) -> Point[W]:
    """From those charts' values. It ends where no step gains anything."""
    point = Point(whiten(charts), charts, objective)
    first_deviance = point.deviance  # and not the point, whose arrays may be large
    spans = [
        slice(*ends) for ends in pairwise(accumulate((len(chart.values) for chart in charts), initial=0))
    ]
    for _ in range(MAX_STEPS):
        if np.abs(step := _newton_step(point, spans)).max(initial=0.0) < 1e-8:
            break
        for _ in range(30):
            charts = [chart.moved(step[span]) for chart, span in zip(point.charts, spans, strict=True)]
            try:
                trial = Point(whiten(charts), charts, objective)
                if trial.deviance <= point.deviance + 1e-13 * objective.n:
                    break
            except np.linalg.LinAlgError:  # so far out that no digit is left
                pass
            step /= 2
        else:
            break
        gain, point = point.deviance - trial.deviance, trial
        if gain < 1e-13 * objective.n:
            break
    point.descent = max(first_deviance - point.deviance, 0.0)
    return point


def _newton_step[W: Whitened](point: Point[W], spans: Sequence[slice]) -> Array:
    """In the charts' coordinates. Where the deviance curves downwards, it goes downhill all the same."""
    gradient, hessian = point.slopes[:2]
    size = len(gradient)
    if len(hessian) > size:  # σ follows
        hessian = hessian[:-1, :-1] - np.outer(hessian[-1, :-1], hessian[-1, :-1]) / hessian[-1, -1]
    jacobian, curvature = np.zeros((2, size, size))
    for chart, span in zip(point.charts, spans, strict=True):
        jacobian[span, span], curvature[span, span] = chart.pulled_back(gradient[span])
    sizes, axes = np.linalg.eigh(jacobian.T @ hessian @ jacobian + curvature)
    along = -(gradient @ jacobian @ axes) / np.maximum(np.abs(sizes), 1e-9)
    is_saddle = (sizes < -1e-6) & (np.abs(along) < _ESCAPE)
    step = axes @ np.where(is_saddle, np.copysign(_ESCAPE, along), along.clip(-_LONGEST_STEP, _LONGEST_STEP))
    return np.asarray(step)
