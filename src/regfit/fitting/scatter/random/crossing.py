"""Small factors that cross a nest of others, such as the batch beside plate/well.

The nest is solved block by block, as V₀, with the crossing factors' g columns Z among the shared ones.
Woodbury's identity then adds those: V⁻¹ = V₀⁻¹ − V₀⁻¹ Z R R′ Z′ V₀⁻¹, where R R′ = (G⁻¹ + Z′V₀⁻¹Z)⁻¹.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from regfit.arrays import Array
from regfit.fitting.scatter.charts import Chart, CovarianceMatrix
from regfit.fitting.scatter.random.groups import Sums
from regfit.fitting.scatter.random.marginal import Marginal, flat, folding, times_by_level
from regfit.fitting.scatter.reml import Derivatives
from regfit.numerics.cholesky import triangular_inverse


class Crossing:
    """It answers as a `Marginal` does."""

    def __init__(self, sums: Sums, covariances: Sequence[CovarianceMatrix]) -> None:
        self.sums, self.covariances = sums, covariances
        nested = len(covariances) - len(sums.crossing)
        self._nest = Marginal(sums, covariances[:nested])
        self._factors = list(zip(sums.crossing, covariances[nested:], strict=True))
        g = self._g = sums.crossing[-1].stop
        gram = self._nest.gram
        roots = times_by_level(np.eye(g), [(span, each.root) for span, each in self._factors])
        lower = np.linalg.cholesky(roots.T @ gram[:g, :g] @ roots + np.eye(g))
        self._root = roots @ triangular_inverse(lower.T)
        absorbed = self._root.T @ gram[:g]
        # V⁻¹ times any of the columns is V₀⁻¹ times this combination of them all.
        self._adjusted = np.eye(len(gram))
        self._adjusted[:g] -= self._root @ absorbed
        self._whole_gram = gram - absorbed.T @ absorbed
        self.gram = self._whole_gram[g:, g:]
        self.log_determinant = self._nest.log_determinant + 2 * float(np.log(np.diag(lower)).sum())

    def _by_level(self, rows: Array) -> list[Array]:
        """(g, ...) as (levels, k, ...) for each crossing factor."""
        return [rows[span].reshape(-1, len(each.root), rows.shape[1]) for span, each in self._factors]

    @cached_property
    def scores(self) -> list[Array]:
        g = self._g
        return [
            *(scores @ self._adjusted[:, g:] for scores in self._nest.scores),
            *(scores[None] for scores in self._by_level(self._whole_gram[:g, g:])),
        ]

    def uncertainty(self) -> tuple[Array, list[Array]]:
        """Each root has the nest's t columns, and then g."""
        first, within = self._nest.uncertainty()
        pairs = zip(self._nest.covariances, self._nest.scores, strict=True)
        across = [-each.matrix @ flat(scores)[..., : self._g] @ self._root for each, scores in pairs]
        across += self._by_level(self._root)
        within += [np.zeros((*root.shape[:2], within[0].shape[-1])) for root in across[len(within) :]]
        return first, [np.concatenate(pair, axis=-1) for pair in zip(within, across, strict=True)]

    def derivatives(self, basis: Array) -> Derivatives:
        """The nest's parameters come first. Theirs follow from V₀'s, for Z R, Z and the shared columns."""
        g, width = self._g, basis.shape[1]
        rooted = slice(g)
        crossing = slice(g, 2 * g)
        shared = slice(2 * g, None)
        root = np.pad(self._root, ((0, len(basis)), (0, 0)))
        nest = self._nest.derivatives(np.hstack([root, self._adjusted[:, :g], self._adjusted[:, g:] @ basis]))
        slopes, m = nest.gram_slopes, len(nest.gram_slopes)
        of_root, mixed = slopes[:, rooted, rooted], slopes[:, rooted, shared]

        # A crossing factor's parameter changes V by Z E Z′.
        precision, scores = self._whole_gram[:g, :g], self._whole_gram[:g, g:] @ basis
        changes = np.array(
            [
                times_by_level(np.eye(g), [(span, fold)])
                for span, each in self._factors
                for fold in folding(len(each.root))
            ]
        )
        moved, turned = changes @ scores, changes @ precision

        found = Derivatives.zeros(m + len(changes), width)
        found.determinant_slopes[:m] = nest.determinant_slopes + np.einsum("iqq->i", of_root)
        found.determinant_slopes[m:] = np.einsum("aqq->a", turned)
        found.gram_slopes[:m], found.gram_slopes[m:] = slopes[:, shared, shared], -scores.T @ moved

        curvature = found.determinant_curvature
        curvature[:m, :m] = nest.determinant_curvature + nest.gram_curvature[..., rooted].sum(axis=-1)
        curvature[:m, :m] -= np.einsum("iqr,jqr->ij", of_root, of_root)
        curvature[:m, m:] = np.einsum("iqr,aqr->ia", slopes[:, crossing, crossing], changes)
        curvature[m:, :m] = curvature[:m, m:].T
        curvature[m:, m:] = -np.einsum("aqr,brq->ab", turned, turned)

        curvature = found.gram_curvature
        curvature[:m, :m] = nest.gram_curvature[..., shared] - 2 * np.einsum("iqp,jqp->ijp", mixed, mixed)
        curvature[:m, m:] = -2 * np.einsum("iqp,aqp->iap", slopes[:, crossing, shared], moved)
        curvature[m:, :m] = curvature[:m, m:].swapaxes(0, 1)
        curvature[m:, m:] = 2 * np.einsum("aqp,bqp->abp", moved, precision @ moved)
        return found


Integrated = Marginal | Crossing  # the rows' covariance, with every factor integrated out


def marginal_of(sums: Sums, charts: Sequence[Chart]) -> Integrated:
    covariances = [chart for chart in charts if isinstance(chart, CovarianceMatrix)]
    return Crossing(sums, covariances) if sums.crossing else Marginal(sums, covariances)
