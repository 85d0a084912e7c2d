"""A block's response, weights and the like, as a formula assigns them."""

import numpy as np

from regfit.arrays import Array
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.formula.terms import Numeric, Term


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


def values_of(term: Term, rows: Rows) -> Array:
    """Of a term that has no factor."""
    return np.asarray(np.prod([rows.of(part.base) ** part.power for part in term.numerics], axis=0))
