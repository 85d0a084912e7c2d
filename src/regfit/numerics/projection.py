"""A least-squares fit that gains and loses columns by orthogonal updates."""

from collections.abc import Iterable, Sequence
from copy import copy

import numpy as np

from regfit.arrays import Array

COLLINEAR = 1e-9  # the share of a column's length that must be new for it to count
_AT_ONCE = 64  # columns whose updates are applied as one matrix product


class Projection:
    """`columns` is any matrix with the cross-product of the predictors and then the response."""

    def __init__(self, columns: Array, tolerance: float = COLLINEAR) -> None:
        lengths = np.sqrt((columns**2).sum(axis=0))
        lengths[-1] = 1.0
        self.vectors: Array = np.ascontiguousarray((columns / np.where(lengths > 0, lengths, 1.0)).T)
        self.lengths, self.tolerance = lengths[:-1], tolerance
        self.members: list[int] = []
        self._residuals = self.vectors
        self._set_duals(self.vectors[:0])
        # Dropping a column frees a unit vector. Applying many at once costs little more than applying one.
        self._freed: list[Array] = []  # not yet added to the residuals
        self.rss = float(self.vectors[-1] @ self.vectors[-1])

    def _set_duals(self, duals: Array) -> None:
        self._duals, self._places = duals, np.arange(len(duals))
        self._owed = self.vectors[:0]  # freed vectors that are not yet taken out of the duals
        self._squares = self._full_squares = np.einsum("ij,ij->i", duals, duals)
        self._slopes = duals @ self.vectors[-1]

    @property
    def residuals(self) -> Array:
        """What the fit leaves of each column, a row each."""
        if self._freed:
            freed, self._freed = np.array(self._freed), []
            self._residuals = self._residuals + self.vectors @ freed.T @ freed
        return self._residuals

    @property
    def duals(self) -> Array:
        """One for each member: orthogonal to all the other members."""
        if len(self._owed):
            duals = self._duals[self._places]
            duals -= duals @ self._owed.T @ self._owed
            self._set_duals(duals)
        return self._duals

    def copy(self) -> Projection:
        return copy(self)  # updates replace the arrays and never write into them

    def slopes(self) -> Array:
        slopes = np.zeros(len(self.lengths))
        slopes[self.members] = self.duals @ self.vectors[-1] / self.lengths[self.members]
        return slopes

    def add(self, columns: Iterable[int]) -> None:
        """Collinear columns are passed over."""
        members = set(self.members)
        columns = [j for j in columns if j not in members]
        for start in range(0, len(columns), _AT_ONCE):
            some = columns[start : start + _AT_ONCE]
            new, basis, inverse = _orthonormal(self.residuals[some], self.tolerance)
            some, duals = [some[i] for i in new], inverse.T @ basis
            self._set_duals(np.vstack([self.duals - self.duals @ self.vectors[some].T @ duals, duals]))
            self._residuals = self._residuals - self._residuals @ basis.T @ basis
            self.members, self.rss = self.members + some, float(self._residuals[-1] @ self._residuals[-1])

    def drop(self, columns: Iterable[int]) -> None:
        for j in columns:
            if j in self.members:
                i = self.members.index(j)
                dual = self._duals[self._places[i]]
                dual = dual - self._owed @ dual @ self._owed
                unit = dual / np.linalg.norm(dual)
                shares, effect = self._duals @ unit, unit @ self.vectors[-1]
                self._squares, self._slopes = self._squares - shares**2, self._slopes - shares * effect
                self._owed, self._freed = np.vstack([self._owed, unit]), [*self._freed, unit]
                self._places, self.members = (
                    np.delete(self._places, i),
                    self.members[:i] + self.members[i + 1 :],
                )
                self.rss += float(effect**2)
                has_cancelled = (self._squares < 0.01 * self._full_squares)[self._places].any()
                if len(self._owed) == _AT_ONCE or has_cancelled:
                    self._set_duals(self.duals)

    def after_adding_each(self) -> tuple[Array, Array]:
        """For each column, the RSS with it added and whether it is new to the fit."""
        squares = np.einsum("ij,ij->i", self.residuals[:-1], self.residuals[:-1])
        is_new = squares > self.tolerance**2
        gains = (self.residuals[:-1] @ self.residuals[-1]) ** 2 / np.where(is_new, squares, np.inf)
        return np.maximum(self.rss - gains, 0.0), is_new

    def after_dropping_each(self) -> Array:
        rss = np.full(len(self.lengths), self.rss)
        rss[self.members] += (self._slopes**2 / self._squares)[self._places]
        return rss

    def after_adding(self, columns: Sequence[int]) -> tuple[float, int]:
        """The RSS with these columns added, and how many of them are new."""
        basis = _basis(self.residuals[columns].T, self.tolerance)
        left = self.residuals[-1] - basis @ (basis.T @ self.residuals[-1])
        return float(left @ left), basis.shape[1]

    def after_dropping(self, columns: Sequence[int]) -> float:
        basis = np.linalg.qr(self.duals[[self.members.index(j) for j in columns]].T)[0]
        return self.rss + float(((basis.T @ self.vectors[-1]) ** 2).sum())


def _orthonormal(vectors: Array, tolerance: float) -> tuple[list[int], Array, Array]:
    """The rows that add something to those before, their basis, and the matrix that makes it of them."""
    new: list[int] = []
    basis, inverse = np.zeros(vectors.shape), np.zeros((len(vectors),) * 2)
    for i, vector in enumerate(vectors):
        k = len(new)
        shares = basis[:k] @ vector
        shares += basis[:k] @ (vector - shares @ basis[:k])  # twice is enough
        remainder = vector - shares @ basis[:k]
        if (length := np.sqrt(remainder @ remainder)) > tolerance:
            basis[k] = remainder / length
            inverse[k, :k] = -shares @ inverse[:k, :k] / length
            inverse[k, k] = 1 / length
            new.append(i)
    return new, basis[: len(new)], inverse[: len(new), : len(new)]


def new_directions(columns: Array, given: Sequence[int], added: Sequence[int]) -> Array:
    """An orthonormal basis of what the added columns span beyond the given ones."""
    lengths = np.sqrt((columns**2).sum(axis=0))
    units = columns / np.where(lengths > 0, lengths, 1.0)
    known = _basis(units[:, given], COLLINEAR)
    return _basis(units[:, added] - known @ (known.T @ units[:, added]), COLLINEAR)


def _basis(vectors: Array, tolerance: float) -> Array:
    axes, sizes, _ = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(axes[:, sizes > tolerance])
