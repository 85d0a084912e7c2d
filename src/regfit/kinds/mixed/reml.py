"""The variances of random intercepts by Newton's method, from sums over each level's rows.

With γ each variance over σ², V = 1/W + Σ γ Z Z′. Nested factors split V into blocks; crossed ones make one.
In each, the factor with most levels is diagonal, so it is eliminated first, in linear time, and then the t
indicators of the others. All blocks share the last columns: the p fixed effects in orthonormal coordinates,
and e, the least-squares residual.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from regfit.errors import DataError
from regfit.numerics.cholesky import diagonal, triangular_inverse
from regfit.numerics.double import Array

MAX_STEPS = 100
LARGEST_RATIO = 1e11  # of a level's variance to that of its mean reading: past this no digit of σ is left


class Sums(NamedTuple):
    """Blocks are padded to one size with levels that have no rows."""

    weights: Array  # (blocks, q): of each level of the first factor
    by_level: Array  # (blocks, q, t + p + 1): the weighted sums of the other columns within those levels
    within: Array  # (blocks, t, t + p + 1): the indicators' products with them, about those levels' means
    shared: Array  # (p + 1, p + 1): the same for the last columns, over all blocks
    spans: list[slice]  # among the indicators, of each other factor
    n: float


def flat(values: Array) -> Array:
    """With the blocks' levels one below the other."""
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


class Point:
    """The model at one set of ratios γ, with σ and the fixed effects at their best."""

    def __init__(self, sums: Sums, ratios: Array, is_restricted: bool) -> None:
        self.sums, self.ratios, self._is_restricted = sums, ratios, is_restricted
        count = sums.within.shape[1]
        self.shrinkage = 1 / (1 + ratios[0] * sums.weights)
        scaled = sums.by_level * np.sqrt(self.shrinkage / np.where(sums.weights, sums.weights, 1))[..., None]
        self._gram = sums.within + scaled[..., :count].mT @ scaled  # under the first factor's V
        scales = np.zeros(count)
        for span, ratio in zip(sums.spans, ratios[1:], strict=True):
            scales[span] = np.sqrt(ratio)
        own = np.linalg.cholesky(self._gram[..., :count] * np.outer(scales, scales) + np.eye(count))
        self._own_root = scales[:, None] * triangular_inverse(own.mT)
        self._cross = self._own_root.mT @ self._gram[..., count:]
        last, cross = flat(scaled[..., count:]), flat(self._cross)
        self.lower = np.linalg.cholesky(sums.shared + last.T @ last - cross.T @ cross)
        self.rss = float(self.lower[-1, -1] ** 2)
        pivots = np.diag(self.lower)[: -1 if is_restricted else 0]
        self.df = sums.n - len(pivots)
        determinant = 2 * (np.log(diagonal(own)).sum() + np.log(pivots).sum()) - np.log(self.shrinkage).sum()
        self.deviance = float(determinant + self.df * (1 + np.log(2 * np.pi * self.rss / self.df)))

    def differentiate(self) -> None:
        """Sets the solution, and the deviance's first and second derivatives by the ratios."""
        sums, count = self.sums, self.sums.within.shape[1]
        self.root = np.linalg.inv(self.lower[:-1, :-1]).T  # of the fixed effects' covariance
        self.solution = self.root @ self.lower[-1, :-1]
        # For each factor Z: Z′V⁻¹ times the other columns,
        # under the first factor's V and then under all of V.
        loads = [sums.by_level * self.shrinkage[..., None], *(self._gram[:, span] for span in sums.spans)]
        self._local = [load[..., :count] @ self._own_root for load in loads]
        nets = [load[..., count:] - own @ self._cross for load, own in zip(loads, self._local, strict=True)]
        self.images = [flat(net)[:, :-1] @ self.root for net in nets]
        self.level_residuals = [flat(net) @ np.append(-self.solution, 1.0) for net in nets]
        size = len(loads)
        self.traces, self.squares, products = np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
        sides = [np.column_stack(pair) for pair in zip(self.images, self.level_residuals, strict=True)]
        grams = [side.T @ side for side in sides]
        counted = slice(-1 if self._is_restricted else 0)  # the fixed effects that the likelihood allows for
        for j, k in combinations_with_replacement(range(size), 2):
            trace, square, times = self._between(loads, j, k, sides[k].reshape(nets[k].shape))
            both = sides[j].T @ flat(times)
            own, other = grams[j][counted, counted], grams[k][counted, counted]
            self.traces[k] += trace - np.trace(own) if j == k else 0.0
            self.squares[j, k] = self.squares[k, j] = (
                square - 2 * np.trace(both[counted, counted]) + np.vdot(own, other)
            )
            products[j, k] = products[k, j] = both[-1, -1] - grams[j][-1, :-1] @ grams[k][-1, :-1]
        variance = self.rss / self.df
        explained = np.array([gram[-1, -1] for gram in grams]) / variance
        self.gradient = self.traces - explained
        # By the ratios and then log σ²
        self.hessian = np.block(
            [[2 * products / variance - self.squares, explained[:, None]], [explained, self.df]]
        )

    def _between(self, loads: list[Array], j: int, k: int, side: Array) -> tuple[float, float, Array]:
        """Of Zj′V⁻¹Zk: its trace if it is square, its sum of squares, and its product with `side`."""
        first, second = self._local[j], self._local[k]
        if k == 0:  # a diagonal less a product of low rank, never written out
            own, lengths = self.sums.weights * self.shrinkage, np.einsum("bqt,bqt->bq", first, first)
            square = np.vdot(own, own - 2 * lengths) + ((first.mT @ first) ** 2).sum()
            return (own - lengths).sum(), square, own[..., None] * side - first @ (first.mT @ side)
        block = loads[j][..., self.sums.spans[k - 1]] - first @ second.mT
        return diagonal(block).sum(), np.vdot(block, block), block @ side

    def local_spreads(self) -> list[Array]:
        """For each factor, a row for each level. Summed for a data row,
        they give its leverage in its block."""
        others = (flat(self._own_root[:, span]) for span in self.sums.spans)
        return [-self.ratios[0] * flat(self._local[0]), *others]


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
