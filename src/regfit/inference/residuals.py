"""A fit's view of a block of rows, shared by robust errors, diagnostics and plots."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from regfit.errors import TooLittleData
from regfit.formula.request import Formula
from regfit.formula.roles import response, role_or
from regfit.formula.rows import Rows
from regfit.inference.covariance import Covariance
from regfit.numerics.cholesky import FULL_LEVERAGE, Cholesky
from regfit.numerics.double import Array
from regfit.numerics.matrix import Matrix
from regfit.options import Options
from regfit.sample.moments import Moments
from regfit.sample.sample import Sample

if TYPE_CHECKING:
    from regfit.sample.large_factor import Eliminated


class Residuals(NamedTuple):
    """For a GLM, the working weights and residuals."""

    matrix: Matrix
    weights: Array
    values: Array
    fitted: Array  # on the model's scale
    leverage: Array | None = None  # unless it is that of the matrix


class Solved(NamedTuple):
    """A fit as weighted least squares: exactly so, or near its optimum."""

    formula: Formula
    n: float
    rank: int
    rss: float
    root: Array  # (width, k): takes a row of the residuals' matrix to orthonormal coordinates
    residuals: Callable[[Rows], Residuals]
    linear: tuple[Moments, Cholesky] | None = None  # if the matrix is a design's
    checks: tuple[str, ...] = ("durbin_watson", "press", "breusch_pagan", "lack_of_fit", "reset")  # that hold
    known_sigma: float | None = None

    @staticmethod
    def of(moments: Moments, factor: Cholesky, residuals: Callable[[Rows], Residuals]) -> "Solved":
        root = moments.design.padded(factor.root.hi)
        return Solved(
            moments.formula,
            float(moments.n),
            factor.rank,
            float(factor.rss),
            root,
            residuals,
            (moments, factor),
        )

    @property
    def eliminated(self) -> "Eliminated | None":
        return self.linear[0].eliminated if self.linear else None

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


def solved_least_squares(moments: Moments, factor: Cholesky) -> Solved:
    design, formula = moments.design, moments.formula
    contrast = design.padded(-factor.slopes.hi, 1.0) if factor.rss else np.zeros(design.width)

    def residuals(rows: Rows) -> Residuals:
        matrix = design.matrix(rows, y := response(rows, formula))
        values = matrix.times(contrast)
        return Residuals(matrix, role_or(rows, formula, "weights", 1.0), values, y - values)

    return Solved.of(moments, factor, residuals)


def wants_robust_errors(options: Options) -> bool:
    return "robust" in options or "cluster" in options


def robust_covariance(sample: Sample, solved: Solved, options: Options) -> Covariance | None:
    if not wants_robust_errors(options):
        return None
    if solved.n <= solved.rank:
        raise TooLittleData("too few rows: --robust and --cluster need more rows than coefficients.")
    if solved.eliminated:
        from regfit.inference.by_level import by_level

        return by_level(sample.rows, solved, solved.eliminated, options.get("robust"))
    from regfit.inference.sandwich import sandwich

    return sandwich(sample.rows, solved, options.get("robust"))
