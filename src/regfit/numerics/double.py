"""Double-double arrays: about 32 digits from pairs of float64, the same on every platform."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from regfit.arrays import Array

Product = Callable[[Array, Array], Array]


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its rounding error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Any) -> tuple[Any, Any]:
    scaled = 134217729.0 * a  # 2**27 + 1 leaves 26 bits in each half (Veltkamp)
    upper = scaled - (scaled - a)
    return upper, a - upper


def _normalised(hi: Any, lo: Any) -> DD:
    total = hi + lo
    return DD(total, lo - (total - hi))


class DD:
    """The unevaluated sum `hi + lo`, where `hi` is the nearest float64."""

    __slots__ = ("hi", "lo")
    __array_ufunc__ = None  # NumPy must not treat a DD as an object to broadcast

    def __init__(self, hi: Any, lo: Any = None) -> None:
        self.hi: Array = hi
        self.lo: Array = np.zeros(np.shape(hi)) if lo is None else lo

    def map(self, rearrange: Callable[[Array], Array]) -> DD:
        return DD(rearrange(self.hi), rearrange(self.lo))

    def __getitem__(self, key: Any) -> DD:
        return DD(self.hi[key], self.lo[key])

    def __setitem__(self, key: Any, value: DD | Array | float) -> None:
        self.hi[key], self.lo[key] = (value.hi, value.lo) if isinstance(value, DD) else (value, 0.0)

    def __neg__(self) -> DD:
        return DD(-self.hi, -self.lo)

    def __add__(self, other: DD | Array | float) -> DD:
        if isinstance(other, DD):
            total, error = _two_sum(self.hi, other.hi)
            return _normalised(total, error + (self.lo + other.lo))
        total, error = _two_sum(self.hi, other)
        return _normalised(total, error + self.lo)

    def __sub__(self, other: DD | Array | float) -> DD:
        return self + (-other)

    def __mul__(self, other: DD | Array | float) -> DD:
        hi, lo = (other.hi, other.lo) if isinstance(other, DD) else (other, 0.0)
        product = self.hi * hi
        (a, b), (c, d) = _halves(self.hi), _halves(hi)
        error = ((a * c - product) + a * d + b * c) + b * d
        return _normalised(product, error + (self.hi * lo + self.lo * hi))

    def inverse_sqrt(self) -> DD:
        guess = 1 / np.sqrt(self.hi)
        shortfall = (self * guess * guess - 1.0).hi
        return _normalised(guess, -0.5 * guess * shortfall)

    def sqrt(self) -> DD:
        return self * DD(np.where(self.hi > 0, self.hi, 1.0), self.lo).inverse_sqrt()


def rounded(values: DD | Array) -> Array:
    return values.hi if isinstance(values, DD) else values


def row_products(a: Array, b: Array) -> Array:
    """The dot product of each row of `a` with each row of `b`."""
    return np.asarray(a @ b.mT)


def exact_products(a: DD, b: DD, product: Product = row_products) -> DD:
    """`product(a, b)` to 27 digits or more, at the speed of a few float64 products.

    Rows are cut into slices so short in bits that float64 multiplies and adds them without
    rounding (Ozaki's scheme). Only the products with the tiny remainder are rounded.
    """
    length = a.hi.shape[-1]
    bits = (52 - length.bit_length()) // 2
    count = 3 if length < 4096 else 2
    left, left_rest = _slices(a, bits, count)
    if a is b:
        mixed = product(a.hi - 0.5 * left_rest, left_rest)
        total = DD(mixed + mixed.mT)
        for i, piece in enumerate(left):
            total += product(piece, piece)
            for other in left[:i]:
                mixed = product(piece, other)
                total += mixed + mixed.mT
        return total
    right, right_rest = _slices(b, bits, count)
    total = DD(product(a.hi - left_rest, right_rest) + product(left_rest, b.hi))
    for piece in left:
        for other in right:
            total += product(piece, other)
    return total


def _slices(values: DD, bits: int, count: int) -> tuple[list[Array], Array]:
    rest = values.hi.copy()
    largest = np.abs(rest).max(axis=-1, keepdims=True, initial=0.0)
    exponent = np.frexp(largest)[1] + 52
    slices = []
    for i in range(1, count + 1):
        # Adding and removing this constant rounds to a multiple of the slice's last bit.
        constant = np.ldexp(1.5, exponent - i * bits)
        piece = rest + constant
        piece -= constant
        rest -= piece
        if i == count - 1:  # `lo` starts at bit 53, so the last slice may reach into it
            rest, low = _two_sum(rest, values.lo) if count * bits > 52 else (rest, values.lo)
        slices.append(piece)
    return slices, rest + low
