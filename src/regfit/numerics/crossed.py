"""CR2 for clusters that may cut across the levels of an eliminated factor, in time linear in the rows.

A cell is the rows that a cluster has in one level, and its share a is their part of that level's weight.
The cluster's block of the hat matrix is then diag(a) + U U′, where U are the other columns, orthonormal
about the levels' means. (I − that)^(−1/2) is an integral of inverses, each of which is a small system.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.numerics.clusters import between_clusters, df_of, traces

WHOLE = 1 - 1e-6  # a share, or a leverage, from which one cluster alone decides
_DIGITS = 10  # of the integral
_LEAST_ROOM = 1e-6


class Units(NamedTuple):
    """Vectors that each lie in one cluster or row, in the coordinates of the columns and of the levels."""

    shared: Array  # (units, k)
    by_level: Array  # (units, m): along the levels in `places`
    places: Array


class Crossed(NamedTuple):
    """Some clusters, each with m cells, padded with zeros. The residuals follow the k columns."""

    totals: Array  # (clusters, k, k + 1): the cross-product of all their rows
    cells: Array  # (clusters, m, k + 1): each cell's rows rotated into one, along its level
    shares: Array  # (clusters, m), and zero for a whole level
    places: Array  # (clusters, m): the levels

    def _weighed(self, within: float, by_cell: Array) -> Array:
        """The cross-product, with that weight on the variation within cells and those on the cells."""
        return np.asarray(
            within * self.totals + (self.cells[..., :-1] * (by_cell - within)[..., None]).mT @ self.cells
        )

    def plain(self) -> Images:
        return Images(self.totals, self.totals, self.cells * np.sqrt(self.shares)[..., None], self.places)

    def spectrum(self) -> tuple[Units, float]:
        """The directions that one cluster alone determines,
        and the least that 1 − leverage is along others."""
        room = 1 - self.shares
        sizes, axes = np.linalg.eigh(self._weighed(1.0, 1 / room)[..., :-1])
        owners, which = np.nonzero(sizes >= WHOLE)
        blind, of_owners = axes[owners, :, which], Crossed._make(field[owners] for field in self)
        lengths = np.einsum(
            "gi,gij,gj->g", blind, of_owners._weighed(1.0, room[owners] ** -2)[..., :-1], blind
        )
        blind = blind / np.sqrt(lengths)[:, None]
        along = (
            np.einsum("gmk,gk->gm", of_owners.cells[..., :-1], blind)
            * np.sqrt(of_owners.shares)
            / room[owners]
        )
        least = room.min(initial=1.0) * (1 - sizes[sizes < WHOLE].max(initial=0.0))
        return Units(blind, along, of_owners.places), float(least)

    def corrected(self, least: float) -> Images:
        """By the midpoint rule on x^(−1/2) = 2/π ∫ √μ / (x cos²θ + μ sin²θ) dθ, for x from `least` to 1."""
        middle = math.sqrt(min(max(least, _LEAST_ROOM), 0.99))
        count = math.ceil(_DIGITS * math.log(10) / (4 * math.atanh(math.sqrt(middle))))
        shared, cells = np.zeros(self.totals.shape), np.zeros(self.cells.shape)
        for angle in (np.arange(count) + 0.5) * math.pi / (2 * count):
            shift, weight = middle * math.tan(angle) ** 2, math.sqrt(middle) / count / math.cos(angle) ** 2
            by_cell = 1 / (1 - self.shares + shift)
            gram = self._weighed(1 / (1 + shift), by_cell)
            solved = np.linalg.solve(np.eye(gram.shape[1]) - gram[..., :-1], gram)
            shared += weight * solved
            cells += (self.cells + self.cells[..., :-1] @ solved) * (weight * by_cell)[..., None]
        return Images(self.totals, shared, cells * np.sqrt(self.shares)[..., None], self.places)


class Images(NamedTuple):
    """Each cluster's columns and residuals, perhaps corrected, as the model's coordinates see them."""

    totals: Array
    shared: Array  # (clusters, k, k + 1)
    cells: Array  # (clusters, m, k + 1)
    places: Array

    @property
    def scores(self) -> Units:
        return Units(self.shared[..., -1], self.cells[..., -1], self.places)


def crossed_df(clusters: Sequence[Images], directions: Array) -> Array:
    """`clusters.wishart_df`, along directions among the other columns."""
    return df_of(directions.shape[2], [_variance(clusters, direction) for direction in directions])


def _variance(clusters: Sequence[Images], directions: Array) -> float:
    within_clusters = sum(traces(directions.T @ some.totals[..., :-1] @ directions) for some in clusters)
    shared = [some.shared[..., :-1] @ directions for some in clusters]
    cells = [some.cells[..., :-1] @ directions for some in clusters]
    sizes = [(np.hstack(pair) ** 2).sum(axis=(1, 2)) for pair in zip(shared, cells, strict=True)]

    def images(chosen: list[Any]) -> Array:
        """With a column only for the levels that these clusters touch."""
        dense, values, places = (
            [each[i] for each, i in zip(stacks, chosen, strict=True)]
            for stacks in (shared, cells, [some.places for some in clusters])
        )
        counts = np.concatenate([np.full(*each.shape) for each in places])
        levels, columns = np.unique(np.concatenate(places, axis=None), return_inverse=True)
        by_level = np.zeros((len(counts), len(levels), directions.shape[1]))
        entries = np.concatenate(values, axis=None).reshape(-1, directions.shape[1])
        np.add.at(by_level, (np.arange(len(counts)).repeat(counts), columns), entries)
        return np.concatenate([np.concatenate(dense), by_level], axis=1).mT

    def width(count: int) -> int:
        levels = max(int(some.places.max(initial=-1)) + 1 for some in clusters)
        return len(directions) + min(count * max(each.shape[1] for each in cells), levels)

    return within_clusters + between_clusters(sizes, directions.shape[1], width, images)
