"""Least squares with one factor of very many levels, in time and memory linear in them.

The factor's columns are orthogonal to each other. The other columns are fitted about each level's own means,
and the levels' coefficients follow from those means. A row touches just one level, so a single coordinate,
the last, stands for all of theirs. That serves for a row's variance and leverage, and for each coefficient's
error, but not for anything that combines several levels.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.formula.design import Coded, Design
from regfit.formula.request import Formula
from regfit.formula.roles import response, total_weights
from regfit.formula.rows import Rows
from regfit.numerics.accumulate import Accumulator, Addend
from regfit.numerics.cholesky import Cholesky, factorise
from regfit.numerics.double import DD, rounded
from regfit.numerics.matrix import Matrix
from regfit.runtime.threads import ordered_map
from regfit.sample.moments import Extent, Moments, Solvable
from regfit.sample.replay import Replay
from regfit.sample.summarise import extent_of

# Gives a block's columns and response, its weights and its deviance.
Problem = Callable[[Rows], tuple[Matrix, Array, float]]


class LargeFactor(NamedTuple):
    coded: Coded
    key: str
    levels: Sequence[str]

    @staticmethod
    def of(design: Design, least: int) -> LargeFactor | None:
        """The design's largest factor, if it has so many columns and is in no interaction."""
        coded = max(design.coded, key=lambda coded_term: len(coded_term.span), default=None)
        if coded is None or len(coded.span) < least or not design.intercept:
            return None
        key, *others = [factor.key for factor in coded.term.factors]
        is_alone = not others and len(coded.term.parts) == 1
        uses = sum(key in term.keys for term in design.terms)
        is_rest_small = design.width - len(coded.span) <= limits.LARGE_FACTOR
        return (
            LargeFactor(coded, key, design.levels[key]) if is_alone and uses == 1 and is_rest_small else None
        )

    def places(self, rows: Rows) -> Array:
        return rows.level_index(self.key, self.levels)

    def sums(self, rows: Rows, values: Array) -> Array:
        """Of each row of `values`, for each level."""
        places = self.places(rows)
        return np.array([np.bincount(places, column, len(self.levels)) for column in values])

    def among(self, design: Design) -> LargeFactor | None:
        """In a design of some of the terms."""
        coded = (candidate for candidate in design.coded if candidate.term == self.coded.term)
        return next((self._replace(coded=candidate) for candidate in coded), None)

    def summarise(self, replay: Replay, formula: Formula, design: Design) -> Eliminated:
        first = next(replay.blocks(limits.FEW_ROWS))
        design = design.centred_on(first, response(first, formula))

        def problem(rows: Rows) -> tuple[Matrix, Array, float]:
            weights = total_weights(rows, formula)
            matrix = design.matrix(rows, response(rows, formula))
            return matrix, np.ones(rows.size) if weights is None else weights, 0.0

        moments = self.moments(replay, formula, design, extent_of(replay, formula), problem)[0]
        moments.check_scale()
        return moments

    def moments(
        self, replay: Replay, formula: Formula, design: Design, extent: Extent, problem: Problem
    ) -> tuple[Eliminated, float]:
        """Two passes: for each level's means, and for the cross-product about them. Last, the deviance."""
        span = self.coded.span
        others = np.delete(np.arange(design.width), span)

        def blocks() -> Iterator[Rows]:
            return replay.blocks(max(limits.BLOCK_CELLS // len(others), len(span)))

        def columns(rows: Rows) -> tuple[Array, Array, float]:
            matrix, weights, deviance = problem(rows)
            return rounded(matrix.without(span).expanded()), weights, deviance

        def level_sums(rows: Rows) -> tuple[Array, float]:
            values, weights, deviance = columns(rows)
            return self.sums(rows, values * weights), deviance

        sums, total = np.zeros((len(others), len(self.levels))), 0.0
        for block_sums, deviance in ordered_map(level_sums, blocks()):
            sums, total = sums + block_sums, total + deviance
        means, within = sums[1:] / sums[0], Accumulator(len(others) - 1, "lean")

        def prepare(rows: Rows) -> Addend:
            values, weights, _ = columns(rows)
            values = (values[1:] - means.take(self.places(rows), axis=1)) * np.sqrt(weights)
            size = len(values)
            return within.prepare(
                lambda exact: Matrix(size, DD(values) if exact else values, np.arange(size), []), rows.size
            )

        for addend in ordered_map(prepare, blocks()):
            within.add(addend)
        return Eliminated(formula, design, extent, self, sums[0], means, within.total, others[1:]), total


class NotEliminable(DataError):
    """The fit needs the whole cross-product, as collinear columns do to say which repeats which."""


class Eliminated(Solvable):
    """Each level's weight and means, and the cross-product of the other columns about those means."""

    def __init__(
        self,
        formula: Formula,
        design: Design,
        extent: Extent,
        factor: LargeFactor,
        level_weights: Array,
        level_means: Array,
        within: DD,
        others: Array,
    ) -> None:
        super().__init__(formula, design, extent)
        self.factor, self.level_weights, self.within = factor, level_weights, within
        self.level_means = level_means  # (others, levels)
        self.others = others  # the positions of the other columns, the response last

    @property
    def weight(self) -> Array:
        return np.asarray(self.level_weights.sum())

    def spread_over(self, of_others: Array, levels: Array, first: Array | float) -> Array:
        """An entry for each column of the design: for the others, the later levels and the intercept."""
        whole = np.zeros((self.design.width, *of_others.shape[1:]))
        whole[self.others[: len(of_others)]] = of_others
        whole[self.factor.coded.span] = levels
        whole[0] = first
        return whole

    def of_levels(self, constants: Array) -> Array:
        """The coefficients that give each level its row of these."""
        return self.spread_over(constants[:0], constants[1:] - constants[0], constants[0])[:-1]

    def without_factor(self) -> Moments:
        """The ordinary moments of the other terms."""
        terms = [i for i, coded in enumerate(self.design.coded) if coded.term != self.factor.coded.term]
        design = self.design.subset(terms)[0]
        means = np.vstack([np.ones(len(self.level_weights)), self.level_means])
        gram = DD(means * self.level_weights @ means.T)
        gram[1:, 1:] += self.within
        return Moments(self.formula, design, self.extent, gram)

    def inner(self, exact_if_cheap: bool = True) -> Cholesky:
        """Of the other columns about the levels' means."""
        return factorise(self.within, self.magnitudes[self.others], False, exact_if_cheap)

    @property
    def squares(self) -> Array:
        of_others = np.diag(self.within.hi) + self.level_means**2 @ self.level_weights
        return self.spread_over(of_others, self.level_weights[1:], self.weight)

    def _between(self) -> Array:
        gaps = self.level_means - (self.level_means @ self.level_weights / self.weight)[:, None]
        return np.asarray(gaps**2 @ self.level_weights)

    def spreads(self) -> Array:
        weights = self.level_weights[1:]
        spreads = self.spread_over(
            np.diag(self.within.hi) + self._between(), weights * (1 - weights / self.weight), 0.0
        )
        return np.asarray(np.where(spreads > 1e-26 * self.magnitudes, spreads, 0.0)[1:])

    def to_raw(self, coefficients: DD) -> Array:
        """A level's difference from the baseline has the variance of both, in the last coordinate."""
        raw = super().to_raw(coefficients)
        raw[self.factor.coded.span, -1] = np.sqrt(1 / self.level_weights[1:] + 1 / self.level_weights[0])
        return raw

    def factorise(self, exact_if_cheap: bool = True) -> Cholesky:
        inner = self.inner(exact_if_cheap)
        is_lost = inner.aliased | (np.diag(inner.r) ** 2 < 1e-14 * self.spreads()[self.others - 1])[:-1]
        for j in self.others[:-1][is_lost]:
            raise NotEliminable(
                f"{quoted(self.design.names[j])} is collinear with {quoted(self.factor.coded.term.label)} "
                "and the terms before it. "
                f"Drop it, or replace that factor with --random {quoted(self.factor.key)}."
            )
        x, y = self.level_means[:-1].T, self.level_means[-1]
        # The slopes, and then their root, for the other columns and for each level's own constant
        of_others = np.column_stack([inner.slopes.hi, inner.root.hi, np.zeros(x.shape[1])])
        levels = -x @ of_others
        levels[:, 0] += y
        levels[:, -1] = self.level_weights**-0.5
        whole = self.of_levels(levels)
        whole[self.others[:-1]] = of_others
        r = np.zeros((len(inner.r) + 2,) * 2)  # only its last column is asked for
        r[:, -1] = (
            y @ self.level_weights / np.sqrt(self.weight),
            np.sqrt(self._between()[-1]),
            *inner.r[:, -1],
        )
        return Cholesky(r, DD(whole[:, 1:]), DD(whole[:, 0]), np.zeros(len(whole), bool), np.zeros((0, 0)))
