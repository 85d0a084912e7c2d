"""A fit's view of a block of rows, shared by robust errors, diagnostics and plots."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regfit.design.roles import response, role_or
from regfit.design.rows import Rows
from regfit.models.summary import Summary
from regfit.numerics.double import Array
from regfit.numerics.factor import Factor
from regfit.numerics.matrix import Matrix


class Residuals(NamedTuple):
    """For a GLM, the working weights and residuals."""

    matrix: Matrix
    weights: Array
    values: Array
    fitted: Array  # on the model's scale


class Solved(NamedTuple):
    summary: Summary
    factor: Factor
    residuals: Callable[[Rows], Residuals]
    is_normal: bool = True  # the errors are, by the model
    known_sigma: float | None = None

    @property
    def sigma(self) -> float:
        return self.known_sigma or float(np.sqrt(self.factor.rss / (self.summary.n - self.factor.rank)))

    def coordinates(self, residuals: Residuals) -> tuple[Array, Array]:
        """The rows in the basis that makes the weighted columns orthonormal, and their leverages."""
        coordinates = residuals.matrix.times(self.summary.design.padded(self.factor.root.hi))
        return coordinates, residuals.weights * np.einsum("ij,ij->j", coordinates, coordinates)


def solved_least_squares(summary: Summary, factor: Factor) -> Solved:
    design, formula = summary.design, summary.formula
    contrast = design.padded(-factor.slopes.hi, 1.0) * bool(factor.rss)

    def residuals(rows: Rows) -> Residuals:
        matrix = design.matrix(rows, y := response(rows, formula))
        values = matrix.times(contrast)
        return Residuals(matrix, role_or(rows, formula, "weights", 1.0), values, y - values)

    return Solved(summary, factor, residuals)
