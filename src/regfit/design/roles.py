"""A block's response, weights and the like, as a formula assigns them."""

from collections.abc import Sequence

import numpy as np

from regfit.design.formula import Formula
from regfit.design.rows import Rows
from regfit.design.terms import Factor, Numeric
from regfit.numerics.double import Array


def role(rows: Rows, formula: Formula, name: str) -> Array | None:
    return rows.of(formula.roles[name].base) if name in formula.roles else None


def role_or(rows: Rows, formula: Formula, name: str, default: float) -> Array:
    return rows.of(formula.roles[name].base) if name in formula.roles else np.full(rows.size, default)


def response(rows: Rows, formula: Formula) -> Array:
    assert isinstance(formula.response, Numeric)
    return rows.of(formula.response.base)


def total_weights(rows: Rows, formula: Formula) -> Array | None:
    weights, frequency = role(rows, formula, "weights"), role(rows, formula, "frequency")
    return frequency if weights is None else weights if frequency is None else weights * frequency


def observed(rows: Rows, formula: Formula, outcomes: Sequence[str] | None) -> Array:
    """The response as a mean: 0 or 1 for two outcomes, and a proportion with trials. NaN where missing."""
    if isinstance(formula.response, Factor):
        position = rows.level_index(formula.response.key, outcomes or ())
        return np.where(position < 0, np.nan, position)
    values, trials = formula.response.base.evaluate(rows.of), formula.roles.get("trials")
    return np.asarray(values / trials.base.evaluate(rows.of) if trials else values)
