"""The lasso's path, which is straight between the values of λ at which a column enters or leaves.

The cross-product is kept swept on the active columns. It turns c − λ l1 s, for the active signs s, into
the slopes of the active columns and the gradients of the others.
"""

import numpy as np

from regfit.arrays import Array

_DELAYED = 64  # sweeps that wait to be applied together, as one matrix product
_SPANNED = 1e-9  # a column with so little of its own would make the active ones singular


class _Swept:
    """Symmetric, with minus the inverse in the active block."""

    def __init__(self, gram: Array) -> None:
        self._matrix, self._count = gram.copy(), 0
        self._vectors, self._scales = np.zeros((_DELAYED, len(gram))), np.zeros(_DELAYED)

    def row(self, j: int) -> Array:
        vectors = self._vectors[: self._count]
        return np.asarray(self._matrix[j] - (vectors[:, j] * self._scales[: self._count]) @ vectors)

    def sweep(self, j: int, row: Array, side: float) -> Array:
        """In for a `side` of 1, and out for −1. Gives the vector of the rank-one change."""
        vector = row.copy()
        vector[j] -= side
        self._vectors[self._count], self._scales[self._count] = vector, 1 / row[j]
        self._matrix[j, j] -= 2 * side
        self._count += 1
        if self._count == _DELAYED:
            self._matrix -= (self._vectors.T * self._scales) @ self._vectors
            self._count = 0
        return vector


def follow(gram: Array, c: Array, l1: Array, lambdas: Array) -> Array:
    """A row for each λ. Rounding builds up along the way, so the caller must check them."""
    path = np.zeros((len(lambdas), len(c)))
    swept = _Swept(gram)
    signs = np.zeros(len(c))
    fixed, moving = c.copy(), np.zeros(len(c))  # each slope or gradient is fixed + λ × moving
    done, here, last = 0, np.inf, -1
    is_barred = np.zeros(len(c), bool)
    for _ in range(10 * len(c) + 20):
        kinks = np.where(signs == 0, np.abs(fixed) / (l1 - np.sign(fixed) * moving), -fixed / moving)
        is_ahead = np.where(signs == 0, ~is_barred, signs * moving > 0) & (kinks <= here * (1 + 1e-9))
        if last >= 0 and kinks[last] > here * (1 - 1e-9):
            is_ahead[last] = False
        kinks = np.where(is_ahead, kinks, 0.0)
        j = int(kinks.argmax())
        while done < len(path) and lambdas[done] >= kinks[j]:
            path[done] = np.where(signs != 0, fixed + lambdas[done] * moving, 0.0)
            done += 1
        if done == len(path):
            break
        row, side = swept.row(j), 1.0 if signs[j] == 0 else -1.0
        if side > 0 and row[j] < _SPANNED:
            is_barred[j] = True
            continue
        sign = np.sign(fixed[j])
        here = kinks[j]
        last = j
        moving[j] -= (side > 0) * sign * l1[j]
        vector = swept.sweep(j, row, side)
        for values in (fixed, moving):
            values -= vector * (values[j] / row[j])
        moving[j] += signs[j] * l1[j]
        signs[j] = sign * (side > 0)
        is_barred &= side > 0
    return path
