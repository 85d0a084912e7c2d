"""Ridge, lasso and elastic net, on one training set.

    ridge               RSS + L |b|²
    lasso, elastic net  RSS / 2n + L (A |b|₁ + (1 - A) |b|² / 2),  A = 1 for the lasso

b holds the slopes of the columns scaled by their population SD, unless that is turned off.
"""

from functools import partial

import numpy as np

from regfit.errors import DataError
from regfit.kinds.penalised.lasso import NoConvergence, Penalty, lasso_path, wide_lasso_path
from regfit.numerics.double import Array
from regfit.options import Options
from regfit.sample.moments import Moments
from regfit.sample.wide import WideMoments

GRID_POINTS = 100


class Problem:
    """One training set, with its own scaling."""

    def __init__(self, moments: Moments, options: Options) -> None:
        self.moments = moments
        self.is_ridge = "ridge" in options
        self.l1_ratio = 0.0 if self.is_ridge else float(options.get("l1_ratio", 1.0))
        self.weight = float(moments.weight)
        sds = np.sqrt(moments.spreads()[:-1] / self.weight)
        sizes = sds if moments.design.intercept else np.sqrt(moments.magnitudes[1:-1] / self.weight)
        self.live = np.flatnonzero(sizes > 0)
        self.sizes = sizes[self.live]
        # The penalty acts on slope x scale. A constant column has no SD to be scaled by.
        self.scales = (
            np.ones(len(self.live))
            if options.get("no_standardize")
            else np.where(sds > 0, sds, sizes)[self.live]
        )
        if self.l1_ratio == 0:
            root = moments.root()
            axes, self.singular, self.right = np.linalg.svd(
                root[:, self.live] / self.scales, full_matrices=False
            )
            self.effects = axes.T @ root[:, -1]
        elif isinstance(moments, WideMoments):
            root = moments.root()
            columns = root.T[:-1] if len(self.live) == len(sizes) else root.T[self.live]
            columns /= self.sizes[:, None] * np.sqrt(self.weight)
            self.gradient = columns @ root[:, -1] / np.sqrt(self.weight)
            self._path = partial(wide_lasso_path, columns)
        else:
            gram = moments.net() / self.weight
            self._path = partial(
                lasso_path, gram[np.ix_(self.live, self.live)] / np.outer(self.sizes, self.sizes)
            )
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

    def slopes(self, lambdas: Array) -> Array:
        """In the data's units, a column for each λ."""
        slopes = np.zeros((self.moments.design.width - 2, len(lambdas)))
        if not len(self.live):
            return slopes
        if self.l1_ratio == 0:
            sizes = self.singular[:, None]
            shrunk = sizes / (sizes**2 + lambdas * (1 if self.is_ridge else self.weight))
            shrunk[self.singular <= 1e-15 * self.singular[0]] = 0.0
            slopes[self.live] = self.right.T @ (shrunk * self.effects[:, None]) / self.scales[:, None]
            return slopes
        relative = self.scales / self.sizes
        penalty = Penalty(lambdas, self.l1_ratio * relative, (1 - self.l1_ratio) * relative**2)
        try:
            path = self._path(self.gradient, penalty)
            used = np.flatnonzero(path.any(axis=0))
            slopes[self.live[used]] = (path[:, used] / self.sizes[used]).T
        except (NoConvergence, np.linalg.LinAlgError):
            raise DataError(
                "the columns are too nearly collinear for so small a penalty. Use a larger one."
            ) from None
        return slopes
