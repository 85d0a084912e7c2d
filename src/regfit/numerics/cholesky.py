"""The triangular factor of the normal equations, for one problem or a stack of them.

The last column is the response. Columns are taken in order, and one that the earlier columns
explain is passed over.
"""

from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.numerics.double import DD, exact_products

# Variance inflation up to which float64 keeps 13 digits of the slopes and 11 of the residual.
SAFE_INFLATION = 300.0
SAFE_RESPONSE_INFLATION = 2e4

# A column is collinear when its residual is below these shares of the values that cancel in it
# (they were rounded when written), or of its own spread. None depends on units.
ROUNDED_INPUT = 1e-14
ROUNDED_RESPONSE = 1e-15
ROUNDED_SUMS = 3e-14
OWN_SPREAD = 1e-7  # as in R
# A column saved to ten digits in other units differs from its source by its rounding, however large its mean.
TEN_DIGITS, NEARLY_REPEATED = 5e-10, 1e-4

FULL_LEVERAGE = 1 - 1e-9  # such a row fixes its own fitted value, so its residual says nothing
PANEL = 24  # rows eliminated one by one before a matrix product takes over


class Cholesky(NamedTuple):
    r: Array  # upper triangular with r.T @ r = gram; a collinear column's row is zero
    root: DD  # root @ root.T inverts the predictors' cross-product
    slopes: DD
    aliased: Array
    relations: Array  # for a collinear column j, the predictors times relations[:, j] vanish

    @property
    def rank(self) -> Any:
        """An int, or an array of them for a stack."""
        ranks = (~self.aliased).sum(axis=-1)
        return ranks if ranks.ndim else int(ranks)

    @property
    def rss(self) -> Array:
        return self.r[..., -1, -1] ** 2


def diagonal(matrix: Array) -> Array:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def inverse_diagonal(gram: Array) -> Array:
    """The diagonal of the inverse; infinite where there is none."""
    try:
        inverse = (triangular_inverse(_cholesky(gram)) ** 2).sum(axis=-1)
        return np.asarray(np.where(diagonal(gram) == 0, np.inf, inverse))
    except np.linalg.LinAlgError:
        return np.full(gram.shape[:-1], np.inf)


def is_safe(gram: Array, inverse: Array) -> Array:
    """Whether float64 suffices. A column of zeros has nothing to round, so it is no risk."""
    inflation = np.where(diagonal(gram) == 0, 0.0, diagonal(gram) * inverse)
    size = gram.shape[-1]  # a factor's many levels alone inflate the intercept by their number
    are_columns_safe = (inflation[..., :-1] <= max(SAFE_INFLATION, 3 * size)).all(axis=-1)
    return np.asarray(are_columns_safe & (inflation[..., -1] <= SAFE_RESPONSE_INFLATION))


def factorise(gram: DD, magnitudes: Array, has_ones: bool, exact_if_cheap: bool = True) -> Cholesky:
    """`magnitudes` are the columns' sums of squares before they were centred. With `has_ones`, the first
    column is the intercept."""
    if gram.hi.shape[-1] > PANEL or not exact_if_cheap:
        factor, safe = plain_factor(gram.hi, magnitudes)
        if safe.all():
            return factor
    return exact_factor(gram, magnitudes, has_ones)


def plain_factor(gram: Array, magnitudes: Array) -> tuple[Cholesky, Array]:
    """The float64 factor, and whether it can be trusted."""
    try:
        is_shared = gram.ndim == 3 and (gram[:, :-1, :-1] == gram[0, :-1, :-1]).all()
        r, inverse = (
            _bordered(gram) if is_shared else (triangle := _cholesky(gram), triangular_inverse(triangle))
        )
    except np.linalg.LinAlgError:
        r = inverse = np.full(gram.shape, np.nan)
    inflation = (inverse**2).sum(axis=-1)
    above_rounding = (diagonal(gram) > 0) & (inflation * magnitudes * ROUNDED_INPUT**2 < 1e-3)
    root = inverse[..., :-1, :-1]
    slopes = -inverse[..., :-1, -1] * r[..., -1:, -1]
    factor = Cholesky(r, DD(root), DD(slopes), np.zeros(slopes.shape, bool), np.zeros(root.shape))
    return factor, is_safe(gram, inflation) & above_rounding.all(axis=-1)


def _bordered(gram: Array) -> tuple[Array, Array]:
    """The factors and their inverses, for a stack that differs only in the response:
    one factorisation serves."""
    r, inverse = np.zeros((2, *gram.shape))
    r[:, :-1, :-1] = shared = _cholesky(gram[0, :-1, :-1])
    inverse[:, :-1, :-1] = root = triangular_inverse(shared)
    r[:, :-1, -1] = effects = gram[:, :-1, -1] @ root
    r[:, -1, -1] = np.sqrt(gram[:, -1, -1] - (effects**2).sum(axis=1))
    inverse[:, :, -1] = np.column_stack([-effects @ root.T, np.ones(len(gram))]) / r[:, -1:, -1]
    return r, inverse


def _cholesky(gram: Array) -> Array:
    if gram.ndim == 2:
        empty = diagonal(gram) == 0  # such a column must not hide how the others stand
        return np.asarray(np.linalg.cholesky(gram + np.diag(empty)).T)
    r = np.zeros(gram.shape)  # LAPACK refuses a whole stack for one singular member; this gives it NaN
    for j in range(gram.shape[-1]):
        row = gram[..., j, j:] - np.einsum("...i,...ik->...k", r[..., :j, j], r[..., :j, j:])
        r[..., j, j:] = row / np.sqrt(row[..., :1])
    return r


def triangular_inverse(r: Array) -> Array:
    size = r.shape[-1]
    if size <= 1:
        return np.asarray(1 / r)
    if r.size == size**2 <= 64**2 and diagonal(r).all():
        return np.linalg.inv(r)
    half = size // 2
    inverse = np.zeros(r.shape)
    top = inverse[..., :half, :half] = triangular_inverse(r[..., :half, :half])
    bottom = inverse[..., half:, half:] = triangular_inverse(r[..., half:, half:])
    inverse[..., :half, half:] = -top @ r[..., :half, half:] @ bottom
    return inverse


def exact_factor(gram: DD, magnitudes: Array, has_ones: bool) -> Cholesky:
    """Cholesky elimination of [gram | I] in double-double, which leaves [R | R⁻ᵀ]."""
    size = gram.hi.shape[-1]
    last = size - 1
    work = DD(np.zeros((*gram.hi.shape[:-1], 2 * size)))
    work[..., :size] = gram
    work[..., size:] = np.eye(size)
    spreads = diagonal(gram.hi)
    # Net of the first column, as the origin may be far from the weighted means.
    column_spreads = np.maximum(
        spreads - gram.hi[..., 0, :] ** 2 / np.maximum(gram.hi[..., :1, 0], 1e-300), 0.0
    )
    column_spreads = column_spreads if has_ones else spreads
    aliased = np.zeros(spreads.shape, bool)
    relations = np.zeros(gram.hi.shape)
    for start in range(0, size, PANEL):
        stop = min(start + PANEL, size)
        if start:
            live = slice(start, size + start)
            done = work[..., :start, live].map(np.matrix_transpose)
            work[..., start:stop, live] -= exact_products(done[..., : stop - start, :], done)
        for j in range(start, stop):
            pivot, relation = work[..., j, j], work.hi[..., j, size:]
            noise = (ROUNDED_RESPONSE if j == last else ROUNDED_INPUT) ** 2 * magnitudes
            floor = (relation**2 * (noise + ROUNDED_SUMS**2 * spreads)).sum(axis=-1)
            if j < last:
                saved = np.minimum(
                    TEN_DIGITS**2 * magnitudes[..., j], NEARLY_REPEATED**2 * column_spreads[..., j]
                )
                floor = floor + np.maximum(OWN_SPREAD**2 * column_spreads[..., j], saved)
            aliased[..., j] = pivot.hi <= floor
            if j == last:
                break
            relations[..., j] = relation * aliased[..., j, None]
            scale = DD(np.where(aliased[..., j], 1.0, pivot.hi), pivot.lo).inverse_sqrt()
            live = slice(j, size + j + 1)
            row = work[..., j, live] * (scale * (1.0 - aliased[..., j]))[..., None]
            work[..., j, live] = row
            work[..., j + 1 : stop, live] -= row[..., 1 : stop - j, None] * row[..., None, :]
    r = np.triu(work.hi[..., :size])
    r[..., -1, -1] = np.sqrt(np.where(aliased[..., -1], 0.0, r[..., -1, -1]))
    root = work[..., :last, size:-1].map(np.matrix_transpose)
    return Cholesky(r, root, -work[..., last, size:-1], aliased[..., :-1], relations[..., :-1, :-1])


def low_rank_root(gram: Array, rank: int) -> Array:
    """At most `rank` rows whose cross-product is `gram`, by pivoted Cholesky: cheap when columns
    outnumber rows."""
    scale = np.where(diagonal(gram) > 0, diagonal(gram), np.inf)
    root, left = np.zeros((min(rank, len(gram)), len(gram))), diagonal(gram).copy()
    for i in range(len(root)):
        j = int(np.argmax(left / scale))
        if left[j] / scale[j] < 1e-13:
            return root[: max(i, 1)]
        root[i] = (gram[j] - root[:i, j] @ root[:i]) / np.sqrt(left[j])
        left -= root[i] ** 2
    return root
