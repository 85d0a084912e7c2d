"""The posterior of a linear model as a finite mixture of normals, one for each node of a grid in σ."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.numerics.distributions import critical_value, normal_cdf, normal_density

NEGLIGIBLE = 30.0  # the grid ends where the log density has fallen by this much


class Marginals(NamedTuple):
    """Several one-dimensional mixtures with the same weights: a row each, a column a node."""

    weights: Array
    means: Array
    variances: Array

    def mean(self) -> Array:
        return np.asarray(self.means @ self.weights)

    def sd(self) -> Array:
        return np.asarray(np.sqrt((self.variances + (self.means - self.mean()[:, None]) ** 2) @ self.weights))

    def cdf(self, x: Array) -> Array:
        return np.asarray(
            np.clip(normal_cdf((x[:, None] - self.means) / np.sqrt(self.variances)) @ self.weights, 0, 1)
        )

    def interval(self, level: float) -> tuple[Array, Array]:
        return self._lower(level), -self._replace(means=-self.means)._lower(level)

    def _lower(self, level: float) -> Array:
        """Newton's method on the log of the lower tail, kept inside a bracket."""
        tail = (1 - level) / 2
        z = critical_value(level, np.inf)
        sds = np.sqrt(self.variances)
        low, high = (self.means - z * sds).min(axis=1), (self.means - z * sds).max(axis=1)
        scale = self.sd()
        x = np.clip(self.mean() - z * scale, low, high)
        live = np.flatnonzero(scale > 0)
        for _ in range(100):
            if not len(live):
                break
            here, scores = x[live], (x[live, None] - self.means[live]) / sds[live]
            below = normal_cdf(scores) @ self.weights
            step = np.log(below / tail) * below / ((normal_density(scores) / sds[live]) @ self.weights)
            low[live] = np.where(below < tail, here, low[live])
            high[live] = np.where(below < tail, high[live], here)
            is_inside = (here - step >= low[live]) & (here - step <= high[live])
            x[live] = np.where(is_inside, here - step, (low[live] + high[live]) / 2)
            live = live[np.abs(x[live] - here) > np.where(is_inside, 1e-6, 1e-13) * scale[live]]
        return np.asarray(x)


class Mixture(NamedTuple):
    """Given each σ, independent normal coordinates: a row a node, a column a coordinate."""

    weights: Array
    sigmas: Array
    means: Array
    variances: Array

    def with_mean_of(self, n: float) -> Mixture:
        """A first coordinate for a flat-prior mean of n rows."""
        variances = np.column_stack([self.sigmas**2 / n, self.variances])
        return self._replace(means=np.pad(self.means, ((0, 0), (1, 0))), variances=variances)

    def root(self) -> Array:
        """Of the coordinates' covariance."""
        spread = (self.means - self.weights @ self.means).T * np.sqrt(self.weights)
        return np.hstack([np.diag(np.sqrt(self.weights @ self.variances)), spread])

    def along(self, offsets: Array, loadings: Array, noise: Array | float = 0.0) -> Marginals:
        """The marginals of offsets + loadings @ coordinates, plus an error of variance noise * σ²."""
        variances = loadings**2 @ self.variances.T + np.multiply.outer(noise, self.sigmas**2)
        return Marginals(self.weights, offsets[:, None] + loadings @ self.means.T, variances)


class Integral(NamedTuple):
    mixture: Mixture
    sigma_quantile: Callable[[float], float]


def integrate(sizes: Array, effects: Array, rss: float, df: float, prior_mean: float) -> Integral:
    """For effects = sizes * coordinates + noise, coordinates ~ N(0, 1) and σ ~ Exponential.

    `rss` is what no coordinate can explain, and `df` the dimension of the whole response.
    """
    seen = sizes > 0
    squares, seen_effects = sizes[seen] ** 2, effects[seen] ** 2

    def log_density(log_sigma: Array) -> Array:
        total = np.exp(2 * log_sigma)[:, None] + squares
        fitted = (np.log(total) + seen_effects / total).sum(axis=1)
        left_over = 2 * (df - len(squares)) * log_sigma + rss * np.exp(-2 * log_sigma)
        return np.asarray(log_sigma - np.exp(log_sigma) / prior_mean - (fitted + left_over) / 2)

    def relative_density(log_sigma: Array) -> Array:
        values = log_density(log_sigma)
        return np.asarray(np.exp(values - values.max()))

    # A prior at odds with the data can give two peaks, so scan the whole range before closing in.
    low, high = np.log(prior_mean) - 40, np.log(max(prior_mean, np.sqrt(seen_effects.sum()))) + 6
    for _ in range(12):
        grid = np.linspace(low, high, 400)
        density = log_density(grid)
        inside = np.flatnonzero(density > density.max() - NEGLIGIBLE).tolist()
        low, high = grid[max(inside[0] - 1, 0)], grid[min(inside[-1] + 1, len(grid) - 1)]
        if inside[-1] - inside[0] > 200:
            break
    # The trapezoid rule is exact to rounding once its step is below the peak's width.
    curvature = (
        np.abs(np.diff(density, 2))[density[1:-1] > density.max() - 3].max(initial=0)
        / (grid[1] - grid[0]) ** 2
    )
    step = min(0.15, 0.75 / np.sqrt(curvature + 1e-12))
    nodes = np.linspace(low, high, min(int((high - low) / step) + 2, 4000))
    weights = relative_density(nodes)
    sigmas = np.exp(nodes)
    total = sigmas[:, None] ** 2 + sizes**2
    mixture = Mixture(weights / weights.sum(), sigmas, sizes * effects / total, sigmas[:, None] ** 2 / total)

    fine = np.linspace(low, high, max(2001, min(20_001, 4_000_000 // max(len(squares), 1))))
    heights = relative_density(fine)
    cumulative = np.append(0, np.cumsum(heights[1:] + heights[:-1]))
    return Integral(mixture, lambda p: float(np.exp(np.interp(p * cumulative[-1], cumulative, fine))))
