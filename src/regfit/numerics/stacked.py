"""Many small least-squares problems along the last axis, so that each step is one array call."""

import numpy as np

from regfit.arrays import Array

_REPEATED = 1e-13  # of a column's length: with less of its own, it only repeats the earlier ones
_EXTREME = 1e140  # past this, squares overflow


def triangle(columns: Array) -> Array:
    """R of (k, n, batch) columns by modified Gram-Schmidt, which leaves them orthonormal in place.

    A column that repeats earlier ones becomes zero, and so does its row of R.
    """
    size = len(columns)
    r, scales = np.zeros((size, size, columns.shape[2])), None
    lengths = np.sqrt(np.einsum("knb,knb->kb", columns, columns))
    if ((lengths > _EXTREME) | (lengths < 1 / _EXTREME)).any():
        scales = np.maximum(np.abs(columns).max(axis=1), 1e-300)
        columns /= scales[:, None]
        lengths = np.sqrt(np.einsum("knb,knb->kb", columns, columns))
    for j, column in enumerate(columns):
        length = np.sqrt(np.einsum("nb,nb->b", column, column)) if j else lengths[0]
        is_repeat = length <= (_REPEATED * lengths[j] if j < size - 1 else 0.0)
        r[j, j] = np.where(is_repeat, 0.0, length)
        column *= np.where(is_repeat, 0.0, 1 / length)
        if j < size - 1:
            r[j, j + 1 :] = np.einsum("nb,knb->kb", column, columns[j + 1 :])
            columns[j + 1 :] -= r[j, j + 1 :, None] * column
    return r if scales is None else r * scales


def back_substitute(r: Array) -> Array:
    """The (k, ...) solution, from k rows of R with the response last. A repeated column gets zero."""
    size = len(r)
    solution = np.zeros((size, *r.shape[2:]))
    for j in reversed(range(size)):
        left = r[j, -1] - np.einsum("k...,k...->...", r[j, j + 1 : size], solution[j + 1 :])
        solution[j] = np.where(r[j, j] == 0, 0.0, left / r[j, j])
    return solution
