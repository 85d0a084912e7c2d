"""Ridge, lasso and elastic net, on one training set.

    ridge               RSS + L |b|²
    lasso, elastic net  RSS / 2n + L (A |b|₁ + (1 - A) |b|² / 2),  A = 1 for the lasso

b holds the slopes of the columns scaled by their population SD, unless that is turned off.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError
from regfit.fitting.penalised import PenaltySettings
from regfit.fitting.penalised.lasso import NoConvergence, Penalty, lasso_path, wide_lasso_path
from regfit.sample.moments import Searchable

GRID_POINTS = 100


class Path(NamedTuple):
    """The slopes in the data's units at each λ. With very many columns they are never all written out."""

    width: int
    used: Array  # the columns whose slopes are not all zero
    basis: Array | None  # (used, r), unless `values` are those slopes themselves
    values: Array  # (r, λ)

    def of_used(self, which: Array | slice) -> Array:
        return np.asarray(self.values[which] if self.basis is None else self.basis[which] @ self.values)

    def runs(self) -> Iterator[Array]:
        """All the slopes, for a few λ at a time."""
        step = max(limits.BLOCK_CELLS // self.width, 8)
        return (self.at(slice(start, start + step)) for start in range(0, self.values.shape[1], step))

    def at(self, lambdas: slice | int) -> Array:
        at_lambdas = self._replace(values=self.values[:, lambdas]).of_used(slice(None))
        slopes = np.zeros((self.width, *at_lambdas.shape[1:]))
        slopes[self.used] = at_lambdas
        return slopes


class Problem:
    """One training set, with its own scaling."""

    def __init__(self, moments: Searchable, settings: PenaltySettings) -> None:
        self.moments = moments
        self.is_ridge = settings.ridge is not None
        self.l1_ratio = 0.0 if self.is_ridge else float(settings.l1_ratio)
        self.weight = float(moments.weight)
        sds = np.sqrt(moments.spreads()[:-1] / self.weight)
        sizes = sds if moments.design.intercept else np.sqrt(moments.magnitudes[1:-1] / self.weight)
        self.live = np.flatnonzero(sizes > 0)
        self.sizes = sizes[self.live]
        # The penalty acts on slope x scale. A constant column has no SD to be scaled by.
        self.scales = (
            np.ones(len(self.live)) if settings.no_standardize else np.where(sds > 0, sds, sizes)[self.live]
        )
        if self.l1_ratio == 0:
            root = moments.root()
            axes, self.singular, self.right = np.linalg.svd(
                root[:, self.live] / self.scales, full_matrices=False
            )
            self.effects = axes.T @ root[:, -1]
        elif (net := moments.net()) is None:
            root = moments.root()
            columns = root.T[:-1] if len(self.live) == len(sizes) else root.T[self.live]
            columns /= self.sizes[:, None] * np.sqrt(self.weight)
            self.gradient = columns @ root[:, -1] / np.sqrt(self.weight)
            self._path: Callable[[Array, Penalty], tuple[Array, Array]] = partial(wide_lasso_path, columns)
        else:
            gram = net / self.weight
            scaled = gram[np.ix_(self.live, self.live)] / np.outer(self.sizes, self.sizes)
            self._path = lambda c, penalty: (np.arange(len(c)), lasso_path(scaled, c, penalty))
            self.gradient = gram[self.live, -1] / self.sizes

    def grid(self) -> Array:
        """From where every slope is about zero down to where the penalty hardly matters."""
        if self.l1_ratio == 0:
            squares = self.singular[self.singular > 1e-7 * self.singular[0]] ** 2 / (
                1 if self.is_ridge else self.weight
            )
            return np.geomspace(1e3 * squares[0], 1e-4 * squares[-1], 2 * GRID_POINTS)
        entries = np.abs(self.gradient) * self.sizes / self.scales / self.l1_ratio
        top = float(entries.max()) or 1.0
        relative = self.sizes / self.scales
        depth = 1e-4 if self.moments.n > len(self.live) + 1 else 1e-2
        return np.geomspace(top, top * depth * relative.min() / relative.max(), GRID_POINTS)

    def path(self, lambdas: Array) -> Path:
        width = self.moments.design.width - 2
        if not len(self.live):
            return Path(width, self.live, None, np.zeros((0, len(lambdas))))
        if self.l1_ratio == 0:
            sizes = self.singular[:, None]
            shrunk = sizes / (sizes**2 + lambdas * (1 if self.is_ridge else self.weight))
            shrunk[self.singular <= 1e-15 * self.singular[0]] = 0.0
            return Path(width, self.live, (self.right / self.scales).T, shrunk * self.effects[:, None])
        relative = self.scales / self.sizes
        penalty = Penalty(lambdas, self.l1_ratio * relative, (1 - self.l1_ratio) * relative**2)
        try:
            tried, path = self._path(self.gradient, penalty)
        except NoConvergence, np.linalg.LinAlgError:
            raise DataError(
                "the columns are too nearly collinear for so small a penalty. Use a larger one."
            ) from None
        is_used = path.any(axis=0)
        used = tried[is_used]
        return Path(width, self.live[used], None, (path[:, is_used] / self.sizes[used]).T)
