"""Moments of more columns than rows. The rows themselves are then smaller than their cross-product."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from regfit.arrays import Array
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import response, role_or
from regfit.formula.rows import join
from regfit.numerics.double import rounded
from regfit.sample.folds import Folds
from regfit.sample.moments import Extent, Moments, Searchable
from regfit.sample.replay import Replay
from regfit.sample.summarise import check_size, leaf_slots, summarise_replay
from regfit.settings import Folding

_STRIDE = 500  # columns that stay in the processor's cache


class _HeldRows(NamedTuple):
    replay: Replay
    formula: Formula
    design: Design
    ranges: Array
    columns: Array  # (width, rows), weighted
    weights: Array


class WideMoments(Searchable):
    def __init__(self, whole: _HeldRows, members: Array) -> None:
        """`members` marks the rows that count."""
        weights = whole.weights[members]
        extent = Extent(np.array(float(len(weights))), np.log(weights).sum(), whole.ranges)
        super().__init__(whole.formula, whole.design, extent)
        self._whole, self._columns, self._members = whole, whole.columns, members

    @cached_property
    def weight(self) -> Array:
        return np.asarray(self._whole.weights[self._members].sum())

    def net(self) -> None:
        return None

    @property
    def _shares(self) -> Array:
        """The weighted column of ones, zero in the rows that do not count."""
        return np.asarray(self._columns[0] * self._members)

    @cached_property
    def squares(self) -> Array:
        return np.asarray(np.einsum("pn,pn,n->p", self._columns, self._columns, self._members.astype(float)))

    @cached_property
    def means(self) -> Array:
        return np.asarray(self._columns @ self._shares / self.weight)

    def _centred(self) -> Iterator[Array]:
        """Some columns at a time, without the column of ones."""
        means, shares = self.means, self._columns[0, self._members]
        for start in range(1, len(means), _STRIDE):
            part = slice(start, start + _STRIDE)
            yield self._columns[part].compress(self._members, axis=1) - means[part, None] * shares

    def spreads(self) -> Array:
        spreads = np.concatenate([np.einsum("pn,pn->p", centred, centred) for centred in self._centred()])
        return np.asarray(np.where(spreads > 1e-26 * self.squares[1:], spreads, 0.0))

    def root(self) -> Array:
        columns = self._columns[1:].compress(self._members, axis=1)
        for start, centred in zip(count(0, _STRIDE), self._centred() if self.design.intercept else ()):
            columns[start : start + _STRIDE] = centred
        return columns.T

    def squared_error(self, coefficients: Array) -> Array:
        used = np.flatnonzero(coefficients.reshape(len(coefficients), -1).any(axis=1))
        fits = coefficients[used].T @ self._columns[np.ix_(used + self.design.fitted.start, self._members)]
        return np.asarray(((self._columns[-1, self._members] - fits) ** 2).sum(axis=-1))

    def subset(self, chosen: Iterable[int]) -> Moments:
        design = self.design.subset(chosen)[0]
        return summarise_replay(self._whole.replay, self.formula._replace(terms=design.terms), design, False)

    def without(self, fold: Self) -> Self:
        return type(self)(self._whole, self._members & ~fold._members)


def wide_moments(
    replay: Replay, formula: Formula, design: Design, raw_powers: bool, folding: Folding | None
) -> tuple[WideMoments, list[WideMoments]]:
    """The whole, and its folds if there are options for them."""
    check_size(replay.size, design.width - 2)
    rows = join(list(replay.stored()))
    design = design.centred_on(rows, y := response(rows, formula), not raw_powers)
    ranges = Extent.of(rows, formula, leaf_slots(rows, formula)).ranges
    weights = role_or(rows, formula, "weights", 1.0)
    columns = rounded(design.matrix(rows, y).expanded())
    columns *= np.sqrt(weights)
    held = _HeldRows(replay, formula, design, ranges, columns, weights)
    whole = WideMoments(held, np.ones(rows.size, bool))
    whole.check_scale()
    if folding is None:
        return whole, []
    folds = Folds(replay, formula, folding)
    numbers = np.concatenate([fold_rows for _, fold_rows in folds.numbered(1)])
    return whole, [WideMoments(held, numbers == fold) for fold in range(folds.count)]
