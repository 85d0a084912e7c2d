"""Sum the cross-products of blocks, in double-double only while digits are at risk.

Rounding a block's product moves entry (i, j) by about eps * sqrt(G_ii * G_jj). That is harmless
if the running total is well conditioned, and later rows only add to the total, so it stays
harmless whatever follows. The choice can thus be made block by block, in one pass.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.numerics.cholesky import inverse_diagonal, is_safe
from regfit.numerics.double import DD, rounded
from regfit.numerics.matrix import Matrix

# "auto" is exact where digits are at risk or it is cheap; "lean" only where they are at risk.
Precision = Literal["exact", "auto", "lean", "plain"]


class Addend(NamedTuple):
    build: Callable[[bool], Matrix]  # the block's weighted matrix, exact or not
    rows: int
    plain: Array | None
    exact: DD | None


class Accumulator:
    def __init__(self, width: int, precision: Precision) -> None:
        self.total = DD(np.zeros((width, width)))
        self._precision = precision
        self._cheap_rows = limits.CHEAP_WORK // max(width, 8) ** 2 if precision == "auto" else 0
        self._rows = 0
        self._exact_until = 0
        self._inverse_diagonal = np.full(width, np.inf)

    def prepare(self, build: Callable[[bool], Matrix], rows: int) -> Addend:
        """The costly part, safe to run on any thread. A wrong guess here costs time, not digits."""
        if self._stays_exact(rows):
            return Addend(build, rows, None, _exact(build))
        return Addend(build, rows, _plain(build), None)

    def add(self, addend: Addend) -> None:
        if self._stays_exact(addend.rows):
            self.total += addend.exact or _exact(addend.build)
        else:
            product = _plain(addend.build) if addend.plain is None else addend.plain
            if self._precision == "plain":
                self.total.hi += product
            elif self._is_safe(self.total.hi + product):
                self.total = self.total + product if self._rows else DD(product)
            else:
                self._exact_until = 2 * (self._rows + addend.rows)
                self.total += addend.exact or _exact(addend.build)
        self._rows += addend.rows

    def _stays_exact(self, rows: int) -> bool:
        cheap = self._rows + rows <= self._cheap_rows
        return self._precision == "exact" or cheap or self._rows < self._exact_until

    def _is_safe(self, gram: Array) -> bool:
        # The inverse only shrinks as rows arrive, so an old one bounds today's.
        if self._rows and is_safe(gram, self._inverse_diagonal):
            return True
        self._inverse_diagonal = inverse_diagonal(gram)
        return bool(is_safe(gram, self._inverse_diagonal))


def _plain(build: Callable[[bool], Matrix]) -> Array:
    return rounded(build(False).cross_product())


def _exact(build: Callable[[bool], Matrix]) -> DD:
    product = build(True).cross_product()
    assert isinstance(product, DD)
    return product
