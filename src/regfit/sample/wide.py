"""Moments of more columns than rows. The rows themselves are then smaller than their cross-product."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count

import numpy as np

from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import response, role_or
from regfit.formula.rows import join
from regfit.numerics.double import DD, Array, rounded
from regfit.options import Options
from regfit.sample.folds import Folds
from regfit.sample.moments import Moments
from regfit.sample.replay import Replay
from regfit.sample.summarise import Extent, check_size, leaf_slots, summarise_replay

_STRIDE = 500  # columns that stay in the processor's cache


class WideMoments(Moments):
    """What penalties and searches ask of moments. Its `gram` holds only the total weight."""

    _replay: Replay
    _columns: Array  # (width, all rows), weighted
    _weights: Array
    _members: Array  # the rows that count

    def _among(self, members: Array) -> "WideMoments":
        weights = self._weights[members]
        gram, n = DD(np.full((1, 1), weights.sum())), np.array(float(len(weights)))
        part = self._replace(gram=gram, n=n, log_weights=np.log(weights).sum())
        part._replay, part._columns, part._weights, part._members = (
            self._replay,
            self._columns,
            self._weights,
            members,
        )
        return part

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
        spreads = np.concatenate([np.einsum("pn,pn->p", own, own) for own in self._centred()])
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
        return summarise_replay(self._replay, self.formula._replace(terms=design.terms), design, False)

    def without(self, fold: Moments) -> Moments:
        assert isinstance(fold, WideMoments)
        return self._among(self._members & ~fold._members)


def wide_moments(
    replay: Replay, formula: Formula, design: Design, raw_powers: bool, folding: Options | None
) -> tuple[Moments, list[Moments]]:
    """The whole, and its folds if there are options for them."""
    check_size(replay.size, design.width - 2)
    rows = join(list(replay.stored()))
    design = design.centred_on(rows, y := response(rows, formula), not raw_powers)
    extent = Extent.of(rows, formula, leaf_slots(rows, formula))
    start = WideMoments(*extent.moments(formula, design, DD(np.zeros((1, 1)))))
    start._replay, start._weights = replay, role_or(rows, formula, "weights", 1.0)
    start._columns = rounded(design.matrix(rows, y).expanded())
    start._columns *= np.sqrt(start._weights)
    whole = start._among(np.ones(rows.size, bool))
    whole.check_scale()
    if folding is None:
        return whole, []
    folds = Folds(replay, formula, folding)
    numbers = np.concatenate([own for _, own in folds.numbered(1)])
    return whole, [whole._among(numbers == fold) for fold in range(folds.count)]
