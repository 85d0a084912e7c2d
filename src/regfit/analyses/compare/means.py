"""Adjusted means: predictions averaged evenly over the other factors, with numbers at their means and
no offset."""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, UsageError, listing, quoted
from regfit.formula.control import Control
from regfit.formula.expressions import Expr
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows, Schema
from regfit.formula.terms import Numeric
from regfit.inference.fitted import Fitted

_STEP = 1e-5  # of a column's range, for a slope


class Means(NamedTuple):
    """An entry for each combination of some factors' levels, the last factor varying fastest."""

    values: Array  # on the model's scale; NaN where the fit cannot give one
    gradients: Array  # (cells, p)


def adjusted_means(
    fitted: Fitted, keys: Sequence[str], slope: Numeric | None = None, at: Control | None = None
) -> Means:
    """With `at`, those columns are held at that setting."""
    formula, predictor = fitted.model.formula, fitted.model.predictor
    order, named = [*keys, *(key for key in predictor.levels if key not in keys)], len(keys)
    sizes = [len(predictor.levels[key]) for key in order]
    cells, total = math.prod(sizes[:named]), math.prod(sizes)
    if total > limits.MAX_GRID_ROWS:
        raise DataError(
            f"--compare would average {total:,} combinations of levels; "
            f"the limit is {limits.MAX_GRID_ROWS:,}."
        )
    schema = Schema(None, formula.predictors, [fitted.sample.rows.schema.labels[key] for key in order])
    middle = _middle(fitted, schema.leaves)
    settings = [(middle, 1.0)] if slope is None else _either_side(fitted, schema.leaves, middle, slope)
    codes = [np.array([schema.labels[key].code(name) for name in predictor.levels[key]]) for key in order]
    sums, shares = np.zeros((cells, len(predictor.names) + 1)), np.zeros(cells)
    nestings = _nestings(fitted, order)
    step = max(limits.SLICE_CELLS // predictor.cells_per_row, 1)
    for start in range(0, total, step):
        numbers = np.arange(start, min(start + step, total))
        places = np.unravel_index(numbers, sizes) if sizes else ()
        share = np.prod([np.ones(len(numbers)), *(nesting.shares(places) for nesting in nestings)], axis=0)
        cell_codes = np.array([each[i] for each, i in zip(codes, places, strict=True)], int).reshape(
            -1, len(numbers)
        )
        np.add.at(shares, numbers // (total // cells), share)
        for leaves, weight in settings:
            rows = schema.rows(np.outer(leaves, np.ones(len(numbers))), cell_codes, numbers)
            rows = at.of(rows, formula) if at else rows
            both = np.vstack([predictor.mean(rows), predictor.gradient(rows)]).T
            np.add.at(sums, numbers // (total // cells), both * (weight * share[:, None]))
    sums /= np.where(shares > 0, shares, np.inf)[:, None]
    exists = (shares > 0) & predictor.is_estimable(sums[:, 1:].T)
    return Means(np.where(exists, sums[:, 0], np.nan), sums[:, 1:])


class _Nesting(NamedTuple):
    """One factor within another, as sites are in zones. Each zone counts once, and is shared among its
    sites."""

    outer: int
    inner: int
    occurs: Array  # (outer levels, inner levels)

    def shares(self, places: Sequence[Array]) -> Array:
        outer = places[self.outer]
        return np.asarray(self.occurs[outer, places[self.inner]] / self.occurs.sum(axis=1)[outer])


def _nestings(fitted: Fitted, keys: Sequence[str]) -> list[_Nesting]:
    """Where each inner level lies in one outer level, or the model has the inner only within the outer."""
    levels, found = fitted.model.predictor.levels, []
    in_terms = [{factor.key for factor in term.factors} for term in fitted.model.formula.terms]
    for (i, outer), (j, inner) in permutations(enumerate(keys), 2):
        occurs = np.zeros((len(levels[outer]), len(levels[inner])), bool)
        for rows in fitted.sample.rows.stored():
            occurs[rows.level_index(outer, levels[outer]), rows.level_index(inner, levels[inner])] = True
        is_written = {outer} in in_terms and all(outer in term for term in in_terms if inner in term)
        if not occurs.all() and (is_written or occurs.sum(axis=0).max() == 1):
            found.append(_Nesting(i, j, occurs))
    return found


def _middle(fitted: Fitted, leaves: list[Expr]) -> Array:
    """The leaves' means."""

    def sums(rows: Rows) -> Array:
        values = np.array(list(map(rows.of, leaves))).reshape(-1, rows.size)
        return np.asarray(values @ role_or(rows, fitted.model.formula, "frequency", 1.0) / fitted.n)

    return sum(fitted.sample.rows.map(sums, len(leaves) + 2) if leaves else (), np.zeros(len(leaves)))


def _either_side(
    fitted: Fitted, leaves: list[Expr], middle: Array, slope: Numeric
) -> list[tuple[Array, float]]:
    """Two settings, and the weights that make a slope of the predictions there."""
    slope_columns = set(slope.base.leaves())
    if len(slope_columns) != 1 or not slope_columns <= set(leaves):
        known = listing(dict.fromkeys(part.label for part in fitted.model.formula.predictors)) or "none"
        raise UsageError(
            f"--slope {quoted(slope.label)} must be a numeric term of one column. The model's: {known}."
        )
    i = leaves.index(slope_columns.pop())
    shift = np.eye(len(leaves))[i] * _STEP * np.ptp(fitted.model.predictor.ranges[:, i])
    above, below = (slope.expr.evaluate(lambda _, x=each[i]: x) for each in (middle + shift, middle - shift))  # type: ignore[misc]
    return [(middle + shift, 1 / (above - below)), (middle - shift, -1 / (above - below))]
