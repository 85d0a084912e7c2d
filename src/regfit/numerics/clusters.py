"""Cluster-robust variances with Bell and McCaffrey's correction (CR2), and their degrees of freedom.

Everything is in coordinates that make the weighted columns orthonormal. There a cluster's rows can be
rotated into at most p orthogonal ones, each with its own leverage, and CR2 is HC2 on those.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.numerics.cholesky import FULL_LEVERAGE

PAIR_WORK = 1e9  # multiplications up to which every pair of clusters is visited


class Rotated(NamedTuple):
    """Some clusters, each as r orthogonal rows."""

    rows: Array  # (clusters, r, p)
    residuals: Array  # (clusters, r)
    leverages: Array  # (clusters, r)

    @staticmethod
    def of_rows(rows: Array, residuals: Array) -> Rotated:
        """From (clusters, n, p) and (clusters, n), padded with zeros."""
        if rows.shape[1] > rows.shape[2]:
            return Rotated.of_sums(rows.mT @ rows, np.einsum("gnp,gn->gp", rows, residuals))
        leverages, axes = np.linalg.eigh(rows @ rows.mT)
        return Rotated(axes.mT @ rows, np.einsum("gnr,gn->gr", axes, residuals), leverages)

    @staticmethod
    def of_sums(grams: Array, scores: Array) -> Rotated:
        leverages, axes = np.linalg.eigh(grams)
        lengths = np.sqrt(np.where(leverages > 1e-15, leverages, 0.0))
        residuals = np.einsum("gpr,gp->gr", axes, scores) / np.where(lengths > 0, lengths, np.inf)
        return Rotated(axes.mT * lengths[..., None], residuals, leverages)

    @property
    def inflation(self) -> Array:
        """What makes up for a residual's being smaller than its error."""
        return np.asarray(np.where(self.leverages < FULL_LEVERAGE, 1 - self.leverages, np.inf) ** -0.5)

    def scores(self, corrected: bool) -> Array:
        residuals = self.residuals * self.inflation if corrected else self.residuals
        return np.asarray(np.einsum("grp,gr->gp", self.rows, residuals))

    @property
    def blind(self) -> Array:
        """A row for each direction that one cluster alone determines."""
        return np.asarray(self.rows[self.leverages >= FULL_LEVERAGE])


def wishart_df(clusters: Sequence[Rotated], directions: Array) -> Array:
    """The df of the Wishart distribution that varies as much as CR2 does, for each of m tests.

    `directions` are (m, p, q), and orthonormal. For q = 1 this is Satterthwaite's df. For more it gives
    Hotelling's approximation (HTZ) of Pustejovsky and Tipton, 2018.
    """
    tests, width, count = directions.shape
    step = max(limits.SLICE_CELLS // (sum(some.leverages.size for some in clusters) * count), 1)
    if tests > step:
        return np.concatenate([wishart_df(clusters, directions[i : i + step]) for i in range(0, tests, step)])
    alongs = []  # (tests, clusters, q, r)
    for some in clusters:
        along = directions.mT.reshape(-1, width) @ some.rows.reshape(-1, width).T
        along *= (some.leverages < FULL_LEVERAGE).ravel()
        alongs.append(along.reshape(tests, count, *some.leverages.shape).swapaxes(1, 2))
    inflations = [some.inflation for some in clusters]

    def variance(*parts: Array) -> float:
        corrected = [along * inflation[:, None] for along, inflation in zip(parts, inflations, strict=True)]
        sizes = [
            np.einsum("gqr,gqr,gr->g", each, each, some.leverages)
            for each, some in zip(corrected, clusters, strict=True)
        ]

        def images(chosen: list[Any]) -> Array:
            return np.concatenate(
                [each[i] @ some.rows[i] for each, some, i in zip(corrected, clusters, chosen, strict=True)]
            )

        within = sum(traces(each @ each.mT if count <= each.shape[2] else each.mT @ each) for each in parts)
        return within + between_clusters(sizes, count, lambda _: width, images)

    return df_of(count, list(map(variance, *alongs, strict=True)))


def df_of(count: int, variances: list[float]) -> Array:
    return np.array([count * (count + 1) / (variance_row or np.nan) for variance_row in variances])


def traces(blocks: Array) -> float:
    """The sum over square blocks P of tr(P²) + tr(P)²."""
    return float((blocks * blocks.mT).sum() + (np.einsum("...ii->...", blocks) ** 2).sum())


def between_clusters(
    parts: list[Array], count: int, width: Callable[[int], int], images_of: Callable[[list[Any]], Array]
) -> float:
    """`traces` of images[i] @ images[j].T over all pairs of different clusters.

    `parts` hold the images' sums of squares, for each stack of clusters. Given an index into each stack,
    `images_of` makes them as (clusters, count, the `width` for so many).
    """
    taken = len(sizes := np.concatenate(parts))
    while taken > 2 and min(_costs(taken, count, width(taken))) > PAIR_WORK:
        taken = max(taken * 2 // 3, 2)
    if taken == len(sizes):
        return _all_pairs(images_of([slice(None)] * len(parts)))
    # With very many clusters the pairs add little, and the largest stand for all.
    is_taken = np.zeros(len(sizes), bool)
    is_taken[np.argpartition(-sizes, taken)[:taken]] = True
    every, seen = (
        cluster_sizes.sum() ** 2 - cluster_sizes @ cluster_sizes for cluster_sizes in (sizes, sizes[is_taken])
    )
    images = images_of(np.split(is_taken, np.cumsum(list(map(len, parts)))[:-1]))
    return float(_all_pairs(images) * every / seen) if seen > 0 else 0.0


def _costs(size: int, count: int, width: int) -> tuple[float, float]:
    """Of summing over the clusters first, and of visiting every pair."""
    return (size + 100) * (count * width) ** 2, (size * count) ** 2 * (width + 100)


def _all_pairs(images: Array) -> float:
    size, count, width = images.shape
    by_columns, by_pairs = _costs(size, count, width)
    if by_columns <= by_pairs:
        flat = images.reshape(size, -1)
        sums = (flat.T @ flat).reshape(count, width, count, width)
        return float((sums * sums.swapaxes(0, 2)).sum() + (sums**2).sum()) - traces(images @ images.mT)
    flat = images.reshape(-1, width)
    blocks = (flat @ flat.T).reshape(size, count, size, count).swapaxes(1, 2)
    blocks[np.arange(size), np.arange(size)] = 0.0
    return traces(blocks)
