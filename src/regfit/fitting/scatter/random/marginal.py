"""The rows' covariance with the random effects integrated out, from the sums over each level.

V = 1/W + Σ Z G Z′, where G is the covariance of a factor's effects over σ². V₁ has only the first factor's
part. Its inverse is known level by level, and Woodbury's identity adds the other factors block by block.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from regfit.arrays import Array
from regfit.fitting.scatter.charts import CovarianceMatrix, lower_triangle
from regfit.fitting.scatter.random.groups import Sums
from regfit.fitting.scatter.reml import Derivatives
from regfit.numerics.cholesky import diagonal, triangular_inverse
from regfit.numerics.small import semidefinite_factor, solve_lower, times


def _merged(values: Array) -> Array:
    """(blocks, levels, k, ...) as (blocks, levels × k, ...)."""
    return values.reshape(len(values), values.shape[1] * values.shape[2], *values.shape[3:])


def flat(values: Array) -> Array:
    """With the blocks one below the other."""
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def times_by_level(matrices: Array, factors: Iterable[tuple[slice, Array]]) -> Array:
    """Times the block-diagonal matrix that has, in each factor's span, its (k, k) for every level."""
    product = np.zeros(matrices.shape)
    for span, block in factors:
        by_level = matrices[..., span].reshape(*matrices.shape[:-1], -1, len(block))
        product[..., span] = times(by_level, block).reshape(*matrices.shape[:-1], -1)
    return product


class Marginal:
    def __init__(self, sums: Sums, covariances: Sequence[CovarianceMatrix]) -> None:
        self.sums, self.covariances = sums, covariances
        t = self._t = sums.within.shape[1]
        spread = times(sums.triangles, covariances[0].root)
        lower = semidefinite_factor(times(spread, spread.mT) + np.eye(spread.shape[-1]))
        # Each level's k rows, whitened by V₁
        self._triangles = solve_lower(lower, sums.triangles)
        self._explained = solve_lower(lower, sums.explained)
        explained = _merged(self._explained)
        # The other factors' rows of the gram under V₁. A product with itself takes half the time.
        of_others = explained[..., :t]
        products = [of_others.mT @ of_others, of_others.mT @ explained[..., t:]]
        self._others = sums.within + np.concatenate(products, axis=-1)
        penalised = self._times_roots(self._times_roots(self._others[..., :t]).mT) + np.eye(t)
        others_lower = np.linalg.cholesky(penalised)
        self._others_root = self._times_roots(triangular_inverse(others_lower.mT).mT, transposed=True).mT
        self._absorbed = self._others_root.mT @ self._others[..., t:]
        last, absorbed = flat(explained[..., t:]), flat(self._absorbed)
        self.gram = sums.shared + last.T @ last - absorbed.T @ absorbed
        self.log_determinant = 2 * float(np.log(diagonal(lower)).sum() + np.log(diagonal(others_lower)).sum())

    def _times_roots(self, matrices: Array, transposed: bool = False) -> Array:
        """Times the block-diagonal root of the other factors' covariance."""
        roots = [each.root.T if transposed else each.root for each in self.covariances[1:]]
        return times_by_level(matrices, zip(self.sums.spans, roots, strict=True))

    # Each of these has an entry for each factor: (blocks, levels, k, ...), a row for each of its columns Z.

    @cached_property
    def _loads(self) -> list[Array]:
        """Z′V₁⁻¹ times the other factors' columns and the shared ones."""
        others = zip(self.sums.spans, self.covariances[1:], strict=True)
        blocks, _, width = self._others.shape
        return [
            times(self._triangles.mT, self._explained),
            *(self._others[:, span].reshape(blocks, -1, len(each.root), width) for span, each in others),
        ]

    @cached_property
    def _local(self) -> list[Array]:
        """Z′V⁻¹Z is Z′V₁⁻¹Z less the products of these."""
        return [
            (_merged(load)[..., : self._t] @ self._others_root).reshape(*load.shape[:3], self._t)
            for load in self._loads
        ]

    @cached_property
    def scores(self) -> list[Array]:
        """Z′V⁻¹ times the shared columns."""
        pairs = zip(self._loads, self._local, strict=True)
        return [
            load[..., self._t :] - (_merged(local) @ self._absorbed).reshape(*local.shape[:3], -1)
            for load, local in pairs
        ]

    @cached_property
    def _first_precisions(self) -> Array:
        """Z′V₁⁻¹Z for each level of the first factor."""
        return times(self._triangles.mT, self._triangles)

    def uncertainty(self) -> tuple[Array, list[Array]]:
        """The effects' covariance over σ², given the data and the fixed effects, in two parts that add.

        One is a (k, k) matrix for each level of the first factor. The other has a root, with (k, t) for
        each level of each.
        """
        first = self.covariances[0].matrix
        roots = [-times(first, self._local[0])]
        for span, covariance in zip(self.sums.spans, self.covariances[1:], strict=True):
            roots.append(self._others_root[:, span].reshape(len(roots[0]), -1, len(covariance.root), self._t))
        return flat(first - times(times(first, self._first_precisions), first)), list(map(flat, roots))

    def derivatives(self, basis: Array) -> Derivatives:
        """By the lower triangle of each G. An entry's derivative of V is Zᵤ Zᵥ′ and its transpose."""
        sides = [
            (scores.reshape(-1, len(basis)) @ basis).reshape(*scores.shape[:-1], -1) for scores in self.scores
        ]
        folds = [folding(len(covariance.root)) for covariance in self.covariances]
        spans = [slice(*ends) for ends in pairwise(accumulate(map(len, folds), initial=0))]
        size, width = spans[-1].stop, basis.shape[1]
        found = Derivatives.zeros(size, width)
        for f, g in combinations_with_replacement(range(len(sides)), 2):
            traces, squares, products = self._between(f, g, sides) if g else self._within_first(sides[0])
            curvature = -np.einsum("iuv,uvxy,jxy->ij", folds[f], squares, folds[g])
            gram_curvature = 2 * np.einsum("iuv,uvxyp,jxy->ijp", folds[f], products, folds[g])
            found.determinant_curvature[spans[f], spans[g]] = curvature
            found.determinant_curvature[spans[g], spans[f]] = curvature.T
            found.gram_curvature[spans[f], spans[g]] = gram_curvature
            found.gram_curvature[spans[g], spans[f]] = gram_curvature.swapaxes(0, 1)
            if f == g:
                k, columns = sides[f].shape[2], sides[f].reshape(-1, sides[f].shape[2] * width)
                found.determinant_slopes[spans[f]] = np.einsum("iuv,uv->i", folds[f], traces)
                found.gram_slopes[spans[f]] = -np.einsum(
                    "iuv,upvq->ipq", folds[f], (columns.T @ columns).reshape(k, width, k, width)
                )
        return found

    def _between(self, f: int, g: int, sides: list[Array]) -> tuple[Array, Array, Array]:
        """Of M = Z′V⁻¹Z between two factors, for columns u and v of one and x and y of the other:

        tr Mᵤᵥ if the factors are one; the inner product of Mᵥₓ and Mᵤᵧ; and the diagonal of sideᵤ′ Mᵥₓ sideᵧ.
        """
        (blocks, levels, k, width), (_, other_levels, other_k, _) = sides[f].shape, sides[g].shape
        matrix = _merged(self._local[f]) @ _merged(self._local[g]).mT
        np.subtract(_merged(self._loads[f])[..., self.sums.spans[g - 1]], matrix, out=matrix)
        matrix = matrix.reshape(blocks, levels, k, other_levels, other_k)
        traces = np.einsum("biuiv->uv", matrix) if f == g else np.zeros(0)
        moved = matrix.swapaxes(3, 4).reshape(blocks, -1, other_levels) @ sides[g].reshape(
            blocks, other_levels, -1
        )
        products = np.einsum(
            "biup,bivxyp->uvxyp", sides[f], moved.reshape(blocks, levels, k, other_k, other_k, width)
        )
        entries = matrix.transpose(2, 4, 0, 1, 3).reshape(k * other_k, -1)
        squares = (entries @ entries.T).reshape(k, other_k, k, other_k).transpose(2, 0, 1, 3)
        return traces, squares, products

    def _within_first(self, side: Array) -> tuple[Array, Array, Array]:
        """The same for the first factor, whose M is block-diagonal less a product of low rank, never
        written out."""
        precisions, local, (blocks, levels, k, width) = (
            flat(self._first_precisions),
            self._local[0],
            side.shape,
        )
        by_level = precisions.reshape(-1, k * k)

        def paired(other: Array) -> Array:
            """Σ over levels of precisionsᵥₓ × otherᵤᵧ, as (u, v, x, y, ...)."""
            sums = (by_level.T @ other.reshape(len(by_level), -1)).reshape(k, k, k, k, -1)
            return sums.transpose(2, 0, 1, 3, 4)

        traces, squares = precisions.sum(axis=0), paired(precisions)[..., 0]
        products = paired(flat(side)[:, :, None] * flat(side)[:, None])
        if self._t:
            overlaps, columns = flat(local @ local.mT), local.reshape(blocks, levels, -1)
            crossed = paired(overlaps)[..., 0]
            grams = (columns.mT @ columns).reshape(blocks, k, self._t, k, self._t)
            moved = (columns.mT @ side.reshape(blocks, levels, -1)).reshape(blocks, k, self._t, k, width)
            traces = traces - overlaps.sum(axis=0)
            squares = (
                squares
                - crossed
                - crossed.transpose(1, 0, 3, 2)
                + np.einsum("bvsut,bxsyt->uvxy", grams, grams)
            )
            products = products - np.einsum("bvsup,bxsyp->uvxyp", moved, moved)
        return traces, squares, products


def folding(size: int) -> Array:
    """For each entry of a lower triangle, the symmetric matrix with ones there."""
    rows, columns = lower_triangle(size)
    folds = np.zeros((len(rows), size, size))
    folds[np.arange(len(rows)), rows, columns] = folds[np.arange(len(rows)), columns, rows] = 1.0
    return folds
