"""Least squares in which each level of a factor has some unknowns of its own, and shares the others.

A level's rows reduce to a small triangle, so the cost is linear in the levels. Such triangles are
(k + 1, k + 1, levels, batch): k unknowns, and then the response.
"""

import numpy as np

from regfit.arrays import Array
from regfit.numerics.stacked import back_substitute, triangle


def triangles(columns: Array) -> Array:
    """Of (k + 1, rows, levels, batch) columns, which are used up."""
    size, rows, levels, batch = columns.shape
    return triangle(columns.reshape(size, rows, levels * batch)).reshape(size, size, levels, batch)


def by_level(columns: Array, levels: Array | None, count: int) -> Array:
    """The triangles of (k + 1, rows, batch) columns, given each row's level."""
    if levels is None:
        return triangles(columns[:, :, None])
    order, sizes = levels.argsort(kind="stable"), np.bincount(levels, minlength=count)
    starts, classes = sizes.cumsum() - sizes, np.frexp(sizes)[1]
    r = np.zeros((len(columns), len(columns), count, columns.shape[2]))
    for members in (np.flatnonzero(classes == each) for each in set(classes.tolist()) - {0}):  # of like sizes
        steps = np.arange(sizes[members].max())[:, None]
        padded = columns.take(order.take(starts[members] + steps, mode="clip"), axis=1)
        padded[:, steps >= sizes[members]] = 0.0
        r[:, :, members] = triangles(padded)
    return r


def with_rows(r: Array, more: Array) -> Array:
    """The triangles of these rows and of further ones, which are laid out alike."""
    return triangles(np.concatenate([r, more]).swapaxes(0, 1).copy())


def _split(r: Array, is_shared: Array) -> tuple[Array, Array]:
    """The rows for each level's own unknowns, which now come first, and one triangle for the shared."""
    count = np.count_nonzero(~is_shared)
    r = triangles(r.swapaxes(0, 1)[[*is_shared.argsort(kind="stable"), -1]])
    rest = r[count:, count:].swapaxes(0, 1)
    return r[:count], triangle(rest.reshape(len(rest), len(rest) * r.shape[2], r.shape[3]).copy())


def explained(r: Array, is_shared: Array) -> Array:
    """(batch,): the sum of squares that the solution takes from the response."""
    if not is_shared.any():
        return np.asarray(np.einsum("klb,klb->b", r[:-1, -1], r[:-1, -1]))
    separate, common = _split(r, is_shared)
    return np.asarray((separate[:, -1] ** 2).sum(axis=(0, 1)) + (common[:-1, -1] ** 2).sum(axis=0))


def solution(r: Array, is_shared: Array) -> Array:
    """(k, levels, batch)."""
    if not is_shared.any():
        return back_substitute(r[:-1])
    separate, common = _split(r, is_shared)
    found = np.empty((len(r) - 1, *r.shape[2:]))
    found[is_shared] = (shared := back_substitute(common[:-1]))[:, None]
    left = separate[:, -1:] - np.einsum("kslb,sb->klb", separate[:, len(separate) : -1], shared)[:, None]
    found[~is_shared] = back_substitute(np.concatenate([separate[:, : len(separate)], left], axis=1))
    return found
