"""Stacks of matrices so small that a loop over their rows beats LAPACK's over the stack."""

import numpy as np

from regfit.arrays import Array

_NEW_SHARE = 1e-12  # of a column's sum of squares: with less of its own, it only repeats the earlier ones


def times(left: Array, right: Array) -> Array:
    """The products of (..., m, k) and (..., k, n)."""
    return np.asarray(left * right if left.shape[-1] == 1 else left @ right)


def semidefinite_factor(matrices: Array) -> Array:
    """Cholesky's lower factors, from the lower triangles. A column that repeats earlier ones is zero."""
    lower = np.zeros(matrices.shape)
    for j in range(matrices.shape[-1]):
        column = matrices[..., j:, j] - np.einsum("...ik,...k->...i", lower[..., j:, :j], lower[..., j, :j])
        is_new = column[..., :1] > _NEW_SHARE * matrices[..., j, j, None]
        lower[..., j:, j] = column / np.sqrt(np.where(is_new, column[..., :1], np.inf))
    return lower


def solve_lower(lower: Array, right: Array) -> Array:
    """Forward substitution. A row whose pivot is zero gets zeros."""
    solution = np.empty(right.shape)
    for i in range(lower.shape[-1]):
        rest = right[..., i, :]
        for j in range(i):
            rest = rest - lower[..., i, j, None] * solution[..., j, :]
        pivot = lower[..., i, i, None]
        np.divide(rest, np.where(pivot > 0, pivot, np.inf), out=solution[..., i, :])
    return solution
