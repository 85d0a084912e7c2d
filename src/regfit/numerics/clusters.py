"""Cluster-robust variances with Bell and McCaffrey's correction (CR2), and their degrees of freedom.

Everything is in coordinates that make the weighted columns orthonormal. There a cluster's rows can be
rotated into at most p orthogonal ones, each with its own leverage, and CR2 is HC2 on those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regfit.numerics.cholesky import FULL_LEVERAGE
from regfit.numerics.double import Array

PAIR_WORK = 4e9  # multiplications up to which every pair of clusters is visited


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


def wishart_df(clusters: Sequence[Rotated], directions: Array) -> float:
    """The df of the Wishart distribution that varies as much as CR2 does along orthonormal (p, q) directions.

    For one direction this is Satterthwaite's df. For several it gives Hotelling's approximation (HTZ) of
    Pustejovsky and Tipton, 2018.
    """
    count = directions.shape[1]
    variance, images = 0.0, []
    for some in clusters:
        along = (some.rows @ directions) * (some.leverages < FULL_LEVERAGE)[..., None]
        variance += _traces(along.mT @ along)
        images.append((along * some.inflation[..., None]).mT @ some.rows)
    return float(
        np.divide(count * (count + 1), variance + _between_clusters(np.concatenate(images)) or np.nan)
    )


def _traces(blocks: Array) -> float:
    """The sum over square blocks P of tr(P²) + tr(P)²."""
    return float((blocks * blocks.mT).sum() + (np.einsum("...ii->...", blocks) ** 2).sum())


def _between_clusters(images: Array) -> float:
    """`_traces` of images[i] @ images[j].T over all pairs of different clusters."""
    size, count, width = images.shape
    by_columns, by_pairs = size * (count * width) ** 2, (size * count) ** 2 * width
    if by_columns <= min(by_pairs, PAIR_WORK) and count * width <= 2000:
        flat = images.reshape(size, -1)
        sums = (flat.T @ flat).reshape(count, width, count, width)
        return float((sums * sums.swapaxes(0, 2)).sum() + (sums**2).sum()) - _traces(images @ images.mT)
    # With very many clusters the pairs add little, and an even sample of them stands for all.
    sample = images[
        np.linspace(0, size - 1, int(np.clip(size * (PAIR_WORK / by_pairs) ** 0.5, 2, size))).astype(int)
    ]
    total = sum(2 * _traces(sample[:i] @ sample[i].T) for i in range(1, len(sample)))
    return float(total * size * (size - 1) / (len(sample) * (len(sample) - 1)))
