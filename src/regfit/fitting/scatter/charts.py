"""Local coordinates for a scatter's parameters, in which any step is allowed and the deviance is nearly
quadratic."""

from functools import cache, cached_property
from typing import Protocol

import numpy as np

from regfit.arrays import Array

_ZERO = 1e-10  # a variance below this, as a multiple of the noise in its groups' means, is none


class Chart(Protocol):
    @property
    def values(self) -> Array:
        """The parameters themselves."""

    @property
    def is_at_edge(self) -> Array:
        """For each, whether it has reached the end of its range."""

    def moved(self, step: Array) -> Chart: ...

    def pulled_back(self, gradient: Array) -> tuple[Array, Array]:
        """The Jacobian of the values, and what their curvature adds to the Hessian of a function with that
        gradient."""


class Positive:
    """Ratios of variances, which move on the log scale."""

    REACH = 1e12

    def __init__(self, values: Array) -> None:
        self.values = np.clip(values, 1 / self.REACH, self.REACH)
        self.is_at_edge = np.abs(np.log(self.values)) > 0.8 * np.log(self.REACH)

    def moved(self, step: Array) -> Positive:
        return Positive(self.values * np.exp(step))

    def pulled_back(self, gradient: Array) -> tuple[Array, Array]:
        return np.diag(self.values), np.diag(self.values * gradient)


class Correlation:
    """It moves on Fisher's z scale."""

    LARGEST = 0.999

    def __init__(self, values: Array) -> None:
        self.values = np.clip(values, -self.LARGEST, self.LARGEST)
        self.is_at_edge = np.abs(self.values) >= self.LARGEST

    def moved(self, step: Array) -> Correlation:
        return Correlation(np.tanh(np.arctanh(self.values) + step))

    def pulled_back(self, gradient: Array) -> tuple[Array, Array]:
        slopes = 1 - self.values**2
        return np.diag(slopes), np.diag(-2 * self.values * slopes * gradient)


lower_triangle = cache(np.tril_indices)


class CovarianceMatrix:
    """Its values are the lower triangle. A step changes a Cholesky factor along the matrix's principal axes.

    That factor's diagonal moves as sinh does: by ratios where it is large, and straight through zero. So a
    variance of zero, or a correlation of ±1, is a minimum like any other.
    """

    def __init__(self, matrix: Array) -> None:
        sizes, axes = np.linalg.eigh(matrix)
        self._axes, self._sds = axes[:, ::-1], np.sqrt(np.where(sizes > _ZERO, sizes, 0.0))[::-1]
        self._entries = lower_triangle(len(matrix))
        self.root = self._axes * self._sds
        self.matrix = self.root @ self.root.T
        self.values = self.matrix[self._entries]
        self.is_at_edge = np.full(len(self.values), not self._sds.all())

    @cached_property
    def _strides(self) -> Array:
        return np.asarray(np.sqrt(1 + self._sds**2)[self._entries[0]])

    def moved(self, step: Array) -> CovarianceMatrix:
        factor = np.zeros(self.matrix.shape)
        factor[self._entries] = step
        diagonal = np.sinh(np.arcsinh(self._sds) + np.diag(factor))
        factor[self._entries] *= self._strides
        np.fill_diagonal(factor, diagonal)
        root = self._axes @ factor
        return CovarianceMatrix(root @ root.T)

    def pulled_back(self, gradient: Array) -> tuple[Array, Array]:
        rows, columns = self._entries
        changes = np.zeros((len(rows), *self.matrix.shape))  # of the root, for each coordinate
        changes[np.arange(len(rows)), :, columns] = self._axes.T[rows] * self._strides[:, None]
        products = changes @ self.root.T
        by_entry = np.zeros(self.matrix.shape)
        by_entry[self._entries] = gradient
        by_entry += by_entry.T  # twice the gradient by the symmetric matrix
        curvature = np.einsum("aik,ij,bjk->ab", changes, by_entry, changes)
        curvature[rows == columns, rows == columns] += np.einsum(
            "ik,ij,jk->k", self.root, by_entry, self.root
        )
        return (products + products.mT)[:, rows, columns].T, curvature
