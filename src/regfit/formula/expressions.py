"""Arithmetic on columns, as a tree that can be evaluated, inverted and saved."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
lazy from regfit.read.cells.quantities import settings_from

WINDOW_FUNCTIONS = ("mean", "sum", "reach", "windows")  # `tables.windows` makes a column of each call
TIME_FUNCTIONS = ("doy", "year", "month", "days", "hours", "minutes", "seconds")
# Leaves that take their values from the table. "clock" is days by a date's own clock, for comparing,
# and "quantity" is the number in a label.
READERS = ("column", "clock", "quantity", *TIME_FUNCTIONS)
FUNCTIONS: dict[str, Any] = {
    "log": np.log,
    "log10": np.log10,
    "log2": np.log2,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "atan": np.arctan,
    "neg": np.negative,
}
LOG_UNITS = {"log": 1.0, "log10": math.log(10), "log2": math.log(2)}  # each one's unit, in natural logs
OPERATORS: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
OPERATORS |= {"min": np.minimum, "max": np.maximum}
TESTS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "<": np.less,
    ">": np.greater,
}
OPERATORS |= TESTS


class Expr(NamedTuple):
    op: str
    # For a reader, a column's key and any setting. For "number" a value, and for "parameter" a name.
    # For all others, expressions.
    args: tuple[Any, ...]

    @property
    def reading(self) -> tuple[str, str]:
        """Of a leaf: its column's key, and how that is read, as in "hours" or "doy 10-01"."""
        return self.args[0], " ".join([self.op, *self.args[1:]])

    @property
    def unit(self) -> str:
        """Of a leaf that is the number in a label."""
        if self.op != "quantity":
            return ""
        return settings_from(self.args[1])[0]

    def leaves(self) -> Iterator[Expr]:
        if self.op in READERS:
            yield self
        elif self.op not in ("number", "parameter"):
            for arg in self.args:
                yield from arg.leaves()

    def parameters(self) -> Iterator[str]:
        """Their names, in a curve's formula."""
        if self.op == "parameter":
            yield self.args[0]
        for arg in self.args:
            if isinstance(arg, Expr):
                yield from arg.parameters()

    def with_parameters(self, known: Mapping[str, Expr]) -> Expr:
        if self.op == "parameter":
            return known.get(self.args[0], self)
        return Expr(
            self.op, tuple(arg.with_parameters(known) if isinstance(arg, Expr) else arg for arg in self.args)
        )

    def with_leaves(self, replacement: Callable[[Expr], Expr]) -> Expr:
        if self.op in READERS:
            return replacement(self)
        return Expr(
            self.op,
            tuple(arg.with_leaves(replacement) if isinstance(arg, Expr) else arg for arg in self.args),
        )

    def as_list(self) -> list[Any]:
        return [self.op, *(arg.as_list() if isinstance(arg, Expr) else arg for arg in self.args)]

    @property
    def depth(self) -> int:
        return max((1 + arg.depth for arg in self.args if isinstance(arg, Expr)), default=0)

    def evaluate(self, read: Callable[[Expr], Any]) -> Any:
        """NaN wherever any step left its domain, even if a later step would hide it."""
        if self.op in READERS:
            return read(self)
        if self.op == "number":
            return np.float64(self.args[0])
        values = [arg.evaluate(read) for arg in self.args]
        result = (FUNCTIONS.get(self.op) or OPERATORS[self.op])(*values)
        if self.op == "^" or self.op in TESTS:  # IEEE makes NaN^0 equal 1, and NaN > 0 false
            result = result + 0 * (values[0] + values[1])
        return np.where(np.isfinite(result), result, np.nan)


def column(key: str) -> Expr:
    return Expr("column", (key,))


def number(value: float) -> Expr:
    return Expr("number", (float(value),))


def parameter(name: str) -> Expr:
    return Expr("parameter", (name,))


def is_multiple(expr: Expr) -> bool:
    """Of its column, as y/1000 is and y+1 is not."""
    at_zero, at_one, at_two = expr.evaluate(lambda _: np.arange(3.0)).tolist()
    return bool(at_zero == 0 and math.isclose(at_two, 2 * at_one))


def undo(expr: Expr) -> tuple[Expr, Callable[[Array], Array]]:
    """Peel off what can be inverted: the expression that remains, and the way back to it."""
    varying = [i for i, arg in enumerate(expr.args) if isinstance(arg, Expr) and any(arg.leaves())]
    if len(varying) != 1 or expr.op not in _INVERSES:
        return expr, lambda values: values
    inner, rest = undo(expr.args[varying[0]])
    constant = float(expr.args[1 - varying[0]].evaluate(float)) if expr.op in OPERATORS else 0.0
    step = _INVERSES[expr.op][varying[0]]
    return inner, lambda values: rest(step(values, constant))


def _root(values: Array, power: float) -> Array:
    if power % 2 == 1:
        return np.asarray(np.sign(values) * np.abs(values) ** (1 / power))
    return np.asarray(np.maximum(values, 0) ** np.divide(1, power))


# By operation, then by which operand varies; c is the other operand.
_INVERSES: dict[str, list[Callable[[Array, float], Any]]] = {
    "log": [lambda v, c: np.exp(v)],
    "log10": [lambda v, c: 10.0**v],
    "log2": [lambda v, c: np.exp2(v)],
    "sqrt": [lambda v, c: _root(v, 0.5)],
    "exp": [lambda v, c: np.log(v)],
    "neg": [lambda v, c: -v],
    "+": [lambda v, c: v - c] * 2,
    "-": [lambda v, c: v + c, lambda v, c: c - v],
    "*": [lambda v, c: v / c] * 2,
    "/": [lambda v, c: v * c, lambda v, c: c / v],
    "^": [_root, lambda v, c: np.log(v) / np.log(c)],
}
