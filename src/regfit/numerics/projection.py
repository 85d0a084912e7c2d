"""A least-squares fit that gains and loses columns by orthogonal updates."""

from collections.abc import Iterable, Sequence
from copy import copy

import numpy as np

from regfit.numerics.double import Array

COLLINEAR = 1e-9  # the share of a column's length that must be new for it to count


class Projection:
    """`columns` is any matrix with the cross-product of the predictors and then the response."""

    def __init__(self, columns: Array, tolerance: float = COLLINEAR) -> None:
        lengths = np.sqrt((columns**2).sum(axis=0))
        lengths[-1] = 1.0
        self.vectors: Array = np.ascontiguousarray((columns / np.where(lengths > 0, lengths, 1.0)).T)
        self.lengths, self.tolerance = lengths[:-1], tolerance
        self.residuals = self.vectors.copy()  # what the fit leaves of each column, a row each
        self.members: list[int] = []
        self.duals = self.vectors[:0]  # one for each member: orthogonal to all the other members

    @property
    def rss(self) -> float:
        return float(self.residuals[-1] @ self.residuals[-1])

    def copy(self) -> "Projection":
        return copy(self)  # updates replace the arrays and never write into them

    def slopes(self) -> Array:
        slopes = np.zeros(len(self.lengths))
        slopes[self.members] = self.duals @ self.vectors[-1] / self.lengths[self.members]
        return slopes

    def add(self, columns: Iterable[int]) -> None:
        """Collinear columns are passed over."""
        for j in columns:
            residual = self.residuals[j]
            if (square := residual @ residual) > self.tolerance**2 and j not in self.members:
                dual = residual / square
                self.duals = np.vstack([self.duals - np.outer(self.duals @ self.vectors[j], dual), dual])
                self.residuals = self.residuals - np.outer(self.residuals @ dual, residual)
                self.members = [*self.members, j]

    def drop(self, columns: Iterable[int]) -> None:
        for j in columns:
            if j in self.members:
                i = self.members.index(j)
                unit = self.duals[i] / np.linalg.norm(self.duals[i])
                others = np.delete(self.duals, i, axis=0)
                self.duals = others - np.outer(others @ unit, unit)
                self.residuals = self.residuals + np.outer(self.vectors @ unit, unit)
                self.members = self.members[:i] + self.members[i + 1 :]

    def after_adding_each(self) -> tuple[Array, Array]:
        """For each column, the RSS with it added and whether it is new to the fit."""
        squares = np.einsum("ij,ij->i", self.residuals[:-1], self.residuals[:-1])
        is_new = squares > self.tolerance**2
        gains = (self.residuals[:-1] @ self.residuals[-1]) ** 2 / np.where(is_new, squares, np.inf)
        return np.maximum(self.rss - gains, 0.0), is_new

    def after_dropping_each(self) -> Array:
        rss = np.full(len(self.lengths), self.rss)
        rss[self.members] += (self.duals @ self.vectors[-1]) ** 2 / np.einsum(
            "ij,ij->i", self.duals, self.duals
        )
        return rss

    def after_adding(self, columns: Sequence[int]) -> tuple[float, int]:
        """The RSS with these columns added, and how many of them are new."""
        basis = _basis(self.residuals[columns].T, self.tolerance)
        left = self.residuals[-1] - basis @ (basis.T @ self.residuals[-1])
        return float(left @ left), basis.shape[1]

    def after_dropping(self, columns: Sequence[int]) -> float:
        basis = np.linalg.qr(self.duals[[self.members.index(j) for j in columns]].T)[0]
        return self.rss + float(((basis.T @ self.vectors[-1]) ** 2).sum())


def new_directions(columns: Array, given: Sequence[int], added: Sequence[int]) -> Array:
    """An orthonormal basis of what the added columns span beyond the given ones."""
    lengths = np.sqrt((columns**2).sum(axis=0))
    units = columns / np.where(lengths > 0, lengths, 1.0)
    known = _basis(units[:, given], COLLINEAR)
    return _basis(units[:, added] - known @ (known.T @ units[:, added]), COLLINEAR)


def _basis(vectors: Array, tolerance: float) -> Array:
    axes, sizes, _ = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(axes[:, sizes > tolerance])
