"""The variances of random intercepts by Newton's method, from sums over each level's rows.

With γ each variance over σ², V = 1/W + Σ γ Z Z′. The factor with most levels is diagonal in the equations,
so it is eliminated first, in linear time. The columns that remain are T: the other factors' indicators,
then the fixed effects in orthonormal coordinates. After them comes e, the least-squares residual.
"""

from typing import NamedTuple

import numpy as np

from regfit.errors import DataError
from regfit.numerics.double import Array

MAX_STEPS = 100
LARGEST_RATIO = 1e11  # of a level's variance to that of its mean reading: past this no digit of σ is left


class Sums(NamedTuple):
    weights: Array  # (q,): of each level of the first factor
    by_level: Array  # (q, t + 1): the weighted sums of T and e within those levels
    within: Array  # (t + 1, t + 1): their cross-product about those levels' means
    spans: list[slice]  # in T, of each other factor
    n: float

    @property
    def fixed(self) -> slice:
        return slice(self.spans[-1].stop if self.spans else 0, len(self.within) - 1)


class Point:
    """The model at one set of ratios γ, with σ and the fixed effects at their best."""

    def __init__(self, sums: Sums, ratios: Array, is_restricted: bool) -> None:
        self.sums, self.ratios, self._is_restricted = sums, ratios, is_restricted
        fixed = sums.fixed
        self.shrinkage = 1 / (1 + ratios[0] * sums.weights)
        scaled = sums.by_level * np.sqrt(self.shrinkage / sums.weights)[:, None]
        self.gram = sums.within + scaled.T @ scaled  # of T and e, under the first factor's V
        self._scales = np.ones(len(self.gram))
        for span, ratio in zip(sums.spans, ratios[1:], strict=True):
            self._scales[span] = np.sqrt(ratio)
        system = self.gram * np.outer(self._scales, self._scales)
        system[np.diag_indices(fixed.start)] += 1
        self.lower = np.linalg.cholesky(system)
        self.rss = float(self.lower[-1, -1] ** 2)
        self.df = sums.n - (fixed.stop - fixed.start if is_restricted else 0)
        pivots = np.diag(self.lower)[: fixed.stop if is_restricted else fixed.start]
        determinant = 2 * np.log(pivots).sum() - np.log(self.shrinkage).sum()
        self.deviance = float(determinant + self.df * (1 + np.log(2 * np.pi * self.rss / self.df)))

    def differentiate(self) -> None:
        """Sets the solution, and the deviance's first and second derivatives by the ratios."""
        sums, gram = self.sums, self.gram
        # A root of the solution's covariance
        self.root = self._scales[:-1, None] * np.linalg.inv(self.lower[:-1, :-1]).T
        self.solution = self.root @ self.lower[-1, :-1]
        # For each factor Z: Z′V⁻¹ times T and e, under the first factor's V; and that times the root.
        loads = [sums.by_level * self.shrinkage[:, None], *(gram[span] for span in sums.spans)]
        self.images = [load[:, :-1] @ self.root for load in loads]
        self.level_residuals = [load[:, -1] - load[:, :-1] @ self.solution for load in loads]
        own = sums.weights * self.shrinkage
        counted = [
            image[:, : sums.fixed.stop if self._is_restricted else sums.fixed.start] for image in self.images
        ]
        size = len(loads)
        self.traces, self.squares, products = np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
        for j, k in zip(*np.triu_indices(size), strict=True):
            first, second = self.level_residuals[j], self.level_residuals[k]
            if k == 0:  # a diagonal less a product of low rank, never written out
                lengths = np.einsum("ij,ij->i", counted[0], counted[0])
                self.traces[0], product = (own - lengths).sum(), own @ first**2
                square = own @ (own - 2 * lengths) + ((counted[0].T @ counted[0]) ** 2).sum()
            else:
                block = loads[j][:, sums.spans[k - 1]]
                projected = block - counted[j] @ counted[k].T
                square, product = np.vdot(projected, projected), first @ block @ second
                self.traces[k] += np.trace(projected) if j == k else 0.0
            self.squares[j, k] = self.squares[k, j] = square
            products[j, k] = products[k, j] = product - (first @ self.images[j]) @ (second @ self.images[k])
        variance = self.rss / self.df
        explained = np.array([each @ each for each in self.level_residuals]) / variance
        self.gradient = self.traces - explained
        # By the ratios and then log σ²
        self.hessian = np.block(
            [[2 * products / variance - self.squares, explained[:, None]], [explained, self.df]]
        )


def minimise(sums: Sums, is_restricted: bool, level_weights: Array) -> Point:
    """`level_weights` is each factor's mean weight of a level.

    Steps are taken in log(1 + γ × that), where the deviance is nearly quadratic and zero is within reach.
    """
    place = np.full(len(level_weights), 1.5)
    point = Point(sums, np.expm1(place) / level_weights, is_restricted)
    for _ in range(MAX_STEPS):
        point.differentiate()
        slopes, hessian = np.exp(place) / level_weights, point.hessian
        gradient = point.gradient * slopes
        profiled = hessian[:-1, :-1] - np.outer(hessian[-1, :-1], hessian[-1, :-1]) / hessian[-1, -1]
        free = np.flatnonzero((place > 0) | (gradient < 0))
        sizes, axes = np.linalg.eigh(
            (profiled * np.outer(slopes, slopes) + np.diag(gradient))[np.ix_(free, free)]
        )
        step = np.zeros(len(place))
        step[free] = -axes @ (axes.T @ gradient[free] / np.maximum(np.abs(sizes), 1e-8))
        if np.abs(step).max() < 1e-8:
            break
        step *= min(1.0, 2 / np.abs(step).max())
        for _ in range(30):
            moved = np.maximum(place + step, 0.0)
            if moved.max() > np.log(LARGEST_RATIO):
                raise DataError(
                    "the rows within each level of --random agree exactly, so σ cannot be estimated."
                )
            trial = Point(sums, np.expm1(moved) / level_weights, is_restricted)
            if trial.deviance <= point.deviance + 1e-11 * abs(point.deviance):
                break
            step /= 2
        else:  # what is left to gain is below rounding
            return point
        place, point = moved, trial
    else:
        point.differentiate()
    return point
