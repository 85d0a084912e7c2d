"""An expression's value together with its derivatives, and the parameters in which it is linear."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from regfit.formula.expressions import FUNCTIONS, OPERATORS, Expr, number

Dual = tuple[Any, dict[str, Any]]  # a value, and its derivative by each name that it depends on

# Given the argument and the function's value there
_SLOPES: dict[str, Callable[[Any, Any], Any]] = {
    "log": lambda x, _: 1 / x,
    "log10": lambda x, _: 1 / (x * math.log(10)),
    "log2": lambda x, _: 1 / (x * math.log(2)),
    "sqrt": lambda _, value: 0.5 / value,
    "exp": lambda _, value: value,
    "abs": lambda x, _: np.sign(x),
    "neg": lambda *_: -1.0,
    "sin": lambda x, _: np.cos(x),
    "cos": lambda x, _: -np.sin(x),
    "atan": lambda x, _: 1 / (1 + x * x),
}
_ONE = 1.0


def differentiate(expr: Expr, known: dict[Expr, Dual]) -> Dual:
    """`known` gives the leaves and parameters, and keeps each step, so that a repeated one is taken once.

    Unlike `Expr.evaluate` it passes through infinity, so that 1/(1 + (c/x)^h) has its limit at x = 0.
    """
    if (found := known.get(expr)) is None:
        if expr.op == "number":
            return np.float64(expr.args[0]), {}
        found = known[expr] = _step(expr.op, [differentiate(arg, known) for arg in expr.args])
    return found


def variable(name: str, value: Any) -> Dual:
    return value, {name: _ONE}


def _step(op: str, operands: list[Dual]) -> Dual:
    if op in FUNCTIONS:
        ((x, slopes),) = operands
        value = FUNCTIONS[op](x)
        return value, _chain((slopes, lambda: _SLOPES[op](x, value)))
    (a, by_a), (b, by_b) = operands
    if op == "^" and by_b:  # the logarithm is needed anyway, and this is the quicker way
        log = np.log(a)
        value = np.exp(b * log)
        return value, _chain((by_a, lambda: value * (b / a)), (by_b, lambda: value * log))
    value = OPERATORS[op](a, b)
    partials: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "+": (lambda: _ONE, lambda: _ONE),
        "-": (lambda: _ONE, lambda: -1.0),
        "*": (lambda: b, lambda: a),
        "/": (lambda: 1 / b, lambda: -value / b),
        "^": (lambda: b * a ** (b - 1), lambda: 0.0),
        "min": (lambda: (a < b) * 1.0, lambda: (a >= b) * 1.0),
        "max": (lambda: (a > b) * 1.0, lambda: (a <= b) * 1.0),
    }
    first, second = partials.get(op, (lambda: 0.0, lambda: 0.0))  # a comparison is flat
    return value, _chain((by_a, first), (by_b, second))


def _chain(*operands: tuple[dict[str, Any], Callable[[], Any]]) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for slopes, partial in operands:
        factor = partial() if slopes else None
        for name, slope in slopes.items():
            product = slope if factor is _ONE else factor if slope is _ONE else factor * slope
            total[name] = total[name] + product if name in total else product
    return total


def linear_parts(expr: Expr, names: Collection[str]) -> dict[str, Expr] | None:
    """What multiplies each of these parameters, and under "" the rest. None unless it is linear in them."""
    if not any(name in names for name in expr.parameters()):
        return {"": expr}
    if expr.op == "parameter":
        return {expr.args[0]: number(1)}
    parts = [linear_parts(arg, names) for arg in expr.args]
    left, right = parts[0], parts[-1]
    if left is None or right is None:
        return None
    if expr.op in ("+", "-"):
        both = {
            name: Expr(expr.op, (left[name], coefficient))
            for name, coefficient in right.items()
            if name in left
        }
        return (
            left
            | {
                name: coefficient if expr.op == "+" else Expr("neg", (coefficient,))
                for name, coefficient in right.items()
            }
            | both
        )
    if expr.op == "neg":
        return {name: Expr("neg", (coefficient,)) for name, coefficient in left.items()}
    if expr.op in ("*", "/") and list(right) == [""]:
        return {name: _scaled(coefficient, expr.op, right[""]) for name, coefficient in left.items()}
    if expr.op == "*" and list(left) == [""]:
        return {name: _scaled(coefficient, "*", left[""]) for name, coefficient in right.items()}
    return None


def _scaled(part: Expr, op: str, factor: Expr) -> Expr:
    if part.op == "neg":  # kept outside, so that a/d and -a/d share their work
        return Expr("neg", (_scaled(part.args[0], op, factor),))
    if part.op in ("+", "-") and all(arg.op == "number" for arg in part.args):
        part = number(float(differentiate(part, {})[0]))
    return factor if op == "*" and part == number(1) else Expr(op, (part, factor))
