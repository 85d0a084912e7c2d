"""Cluster-robust variances with Bell and McCaffrey's correction (CR2), and their degrees of freedom.

Everything is in coordinates that make the weighted columns orthonormal. There a cluster's rows can be
rotated into at most p orthogonal ones, each with its own leverage, and CR2 is HC2 on those.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.numerics.cholesky import FULL_LEVERAGE
from regfit.numerics.double import Array

PAIR_WORK = 1e9  # multiplications up to which every pair of clusters is visited


class Rotated(NamedTuple):
    """Some clusters, each as r orthogonal rows."""

    rows: Array  # (clusters, r, p)
    residuals: Array  # (clusters, r)
    leverages: Array  # (clusters, r)

    @staticmethod
    def of_rows(rows: Array, residuals: Array) -> "Rotated":
        """From (clusters, n, p) and (clusters, n), padded with zeros."""
        if rows.shape[1] > rows.shape[2]:
            return Rotated.of_sums(rows.mT @ rows, np.einsum("gnp,gn->gp", rows, residuals))
        leverages, axes = np.linalg.eigh(rows @ rows.mT)
        return Rotated(axes.mT @ rows, np.einsum("gnr,gn->gr", axes, residuals), leverages)

    @staticmethod
    def of_sums(grams: Array, scores: Array) -> "Rotated":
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
    step = max(limits.SLICE_CELLS // (sum(len(some.rows) for some in clusters) * width * count), 1)
    if tests > step:
        return np.concatenate([wishart_df(clusters, directions[i : i + step]) for i in range(0, tests, step)])
    own, parts = [], []
    for some in clusters:
        along = (directions.mT.reshape(-1, width) @ some.rows.mT) * (some.leverages < FULL_LEVERAGE)[:, None]
        parts.append(((along * some.inflation[:, None]) @ some.rows).reshape(-1, tests, count, width))
        along = along.reshape(len(along), tests, count, -1)
        own.append(along @ along.mT)

    def variance(blocks: Array, images: Array) -> float:
        sizes = np.einsum("gqp,gqp->g", images, images)
        return traces(blocks) + between_clusters(sizes, count, lambda _: width, images.__getitem__)

    return df_of(count, list(map(variance, *(np.concatenate(each).swapaxes(0, 1) for each in (own, parts)))))


def df_of(count: int, variances: list[float]) -> Array:
    return np.array([count * (count + 1) / (own or np.nan) for own in variances])


def traces(blocks: Array) -> float:
    """The sum over square blocks P of tr(P²) + tr(P)²."""
    return float((blocks * blocks.mT).sum() + (np.einsum("...ii->...", blocks) ** 2).sum())


def between_clusters(
    sizes: Array, count: int, width: Callable[[int], int], images_of: Callable[[Array], Array]
) -> float:
    """`traces` of images[i] @ images[j].T over all pairs of different clusters.

    `images_of` gives them for some clusters, as (clusters, count, their `width`). `sizes` are their squares.
    """
    taken = len(sizes)
    while taken > 2 and min(_costs(taken, count, width(taken))) > PAIR_WORK:
        taken = max(taken * 2 // 3, 2)
    # With very many clusters the pairs add little, and the largest stand for all.
    which = np.sort(np.argsort(-sizes)[:taken]) if taken < len(sizes) else np.arange(taken)
    every, seen = (own.sum() ** 2 - own @ own for own in (sizes, sizes[which]))
    return _all_pairs(images_of(which)) * (every / seen if taken < len(sizes) and seen > 0 else 1.0)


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
