"""A fit's view of a block of rows, shared by robust errors, diagnostics and plots."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.numerics.cholesky import FULL_LEVERAGE, Cholesky
from regfit.numerics.matrix import Matrix
from regfit.sample.moments import Solvable
lazy from regfit.sample.large_factor import Eliminated


class Residuals(NamedTuple):
    """For a GLM, the working weights and residuals."""

    matrix: Matrix
    weights: Array
    values: Array
    fitted: Array  # on the model's scale
    leverage: Array | None = None  # unless it is that of the matrix
    varying: Array | None = None  # (k, n): the mean's slope by each thing that varies between groups
    tangent_at: Array | None = None  # the mean's values where it was linearised, unless it is exact


class Solved(NamedTuple):
    """A fit as weighted least squares: exactly so, or near its optimum."""

    formula: Formula
    n: float
    rank: int
    rss: float
    root: Array  # (width, k): takes a row of the residuals' matrix to orthonormal coordinates
    residuals: Callable[[Rows], Residuals]
    linear: tuple[Solvable, Cholesky] | None = None  # if the matrix is a design's
    eliminated: "Eliminated | None" = None  # those sums, if one coordinate stands for all a factor's levels
    checks: tuple[str, ...] = ("durbin_watson", "press", "breusch_pagan", "lack_of_fit", "reset")  # that hold
    known_sigma: float | None = None
    log_weights: float = 0.0  # the sum of the logarithms of --weights

    @staticmethod
    def of(
        sums: Solvable,
        factor: Cholesky,
        residuals: Callable[[Rows], Residuals],
        eliminated: Eliminated | None,
    ) -> Solved:
        root, n = sums.design.padded(factor.root.hi), float(sums.n)
        return Solved(
            sums.formula,
            n,
            factor.rank,
            float(factor.rss),
            root,
            residuals,
            (sums, factor),
            eliminated,
            log_weights=float(sums.log_weights),
        )

    @property
    def live(self) -> Array:
        """Which coordinates are in use: a collinear column's is not."""
        return np.asarray(self.root.any(axis=0))

    @property
    def width(self) -> int:
        """How many values a row spreads into."""
        return int(self.root.shape[1]) + 1

    @property
    def sigma(self) -> float:
        return self.known_sigma or float(np.sqrt(np.divide(self.rss, self.n - self.rank)))

    def coordinates(self, residuals: Residuals) -> tuple[Array, Array]:
        """The rows in the basis that makes the weighted columns orthonormal, and their leverages."""
        coordinates = residuals.matrix.times(self.root)
        if residuals.leverage is not None:
            return coordinates, residuals.leverage
        return coordinates, residuals.weights * np.einsum("ij,ij->j", coordinates, coordinates)

    def standardised(self, residuals: Residuals, leverage: Array) -> Array:
        """NaN where a row fixes its own fitted value."""
        scaled = residuals.values * np.sqrt(residuals.weights / (1 - leverage)) / self.sigma
        return np.asarray(np.where(leverage < FULL_LEVERAGE, scaled, np.nan))

    def cooks_distance(self, standardised: Array, leverage: Array) -> Array:
        return np.asarray(standardised**2 * leverage / (1 - leverage) / self.rank)
