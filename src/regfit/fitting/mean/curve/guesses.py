"""Trial values for any formula's parameters, drawn so that each step of the formula takes a sensible size.

In exp(-rate*(x-mid)), mid is drawn among the values of x, and rate so that the exponent is of order one.
Every size comes from the data, so the trials follow any change of units or origin.
"""

from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.fitting.mean.curve.function import Function
from regfit.fitting.mean.curve.problem import Points
from regfit.formula.derivatives import Dual, differentiate
from regfit.formula.expressions import Expr, parameter

_ROWS = 40  # enough to tell a step's size


class _Draw:
    def __init__(self, function: Function, points: Points, count: int, random: Any) -> None:
        self._count = count
        self._random = random
        self._n = len(points.y)
        rows = np.linspace(0, self._n - 1, min(self._n, _ROWS)).astype(int)
        self.known: dict[Expr, Dual] = {expr: (values[rows], {}) for expr, values in points.inputs.items()}
        self._linear = set(function.linear)
        self.known |= {parameter(name): (np.ones(count), {}) for name in function.linear}

    def _sizes(self, low: float, high: float) -> Array:
        """Of either sign, and evenly spread between those powers of ten."""
        signs = np.where(self._coin(0.5), -1.0, 1.0)
        return np.asarray(signs * 10 ** self._random.uniform(low, high, self._count))

    def _coin(self, chance: float) -> Array:
        return np.asarray(self._random.random(self._count) < chance)

    def _values(self, expr: Expr) -> Array:
        return np.atleast_2d(differentiate(expr, self.known)[0] * np.ones(self._count))

    def _somewhere(self, values: Array) -> Array:
        return np.asarray(
            values[self._random.integers(len(values), size=self._count), np.arange(self._count)]
        )

    def _typical(self, expr: Expr, by_spread: bool = False) -> Array:
        """Its value in some row, or its spread: whichever the curve turns on."""
        values = self._values(expr)
        finite = np.where(np.isfinite(values), values, np.nan)
        spread = np.fmax.reduce(finite) - np.fmin.reduce(finite)
        somewhere = self._somewhere(finite)
        takes_spread = (self._coin(0.5) | by_spread | ~(np.abs(somewhere) > 0)) & (spread > 0)
        return np.where(takes_spread, spread, somewhere)

    def _is_open(self, expr: Expr) -> bool:
        return any(parameter(name) not in self.known for name in expr.parameters())

    def aim(self, expr: Expr, size: Array | None, by_spread: bool = False) -> None:
        """Draws the open parameters, so that the expression is about that size if one is given."""
        if not self._is_open(expr):
            return
        op, args = expr
        if op == "parameter":
            self.known[expr] = self._sizes(-2, 2) if size is None else size, {}
        elif op == "neg":
            self.aim(args[0], None if size is None else -size, by_spread)
        elif op in ("sin", "cos"):  # from part of a wave up to one for every two rows
            self.aim(args[0], np.abs(self._sizes(0, np.log10(np.pi * self._n))), by_spread=True)
        elif op in ("exp", "atan"):
            self.aim(args[0], self._sizes(-1.3, 2))
        elif op in ("log", "log10", "log2"):
            self.aim(args[0], np.abs(self._sizes(-1, 1)))
        elif len(args) == 1:
            self.aim(args[0], None if size is None else np.abs(size) ** (2 if op == "sqrt" else 1))
        elif op == "^":
            self._aim_power(args[0], args[1], size)
        else:
            # The side that holds data, or is settled, gives the other its size.
            first, second = sorted(args, key=lambda arg: (self._is_open(arg), not any(arg.leaves())))
            if op in ("*", "/"):
                self._aim_product(expr, first, second, size, by_spread)
            else:
                self._aim_sum(op, first, second, size)

    def _aim_power(self, base: Expr, exponent: Expr, size: Array | None) -> None:
        is_free = self._is_open(exponent)
        if is_free and any(exponent.leaves()):
            self.aim(base, np.abs(self._sizes(-0.5, 0.5)))
        self.aim(exponent, self._sizes(-0.7, 1))
        if size is None or is_free:
            self.aim(base, np.abs(self._sizes(-1, 1)) if is_free else None)
        else:
            self.aim(base, np.abs(size) ** (1 / self._typical(exponent)))

    def _aim_product(
        self, expr: Expr, first: Expr, second: Expr, size: Array | None, by_spread: bool
    ) -> None:
        self.aim(first, None)
        if size is None or self._linear.intersection(first.parameters()):  # a linear parameter takes any size
            self.aim(second, None)
            return
        typical_size = self._typical(first, by_spread)
        if expr.op == "*":
            self.aim(second, size / typical_size, by_spread)
        else:
            self.aim(
                second, typical_size / size if second is expr.args[1] else size * typical_size, by_spread
            )

    def _aim_sum(self, op: str, first: Expr, second: Expr, size: Array | None) -> None:
        self.aim(first, None if size is None else size * np.abs(self._sizes(-1, 0.3)))
        if not self._is_open(second):
            return
        if self._linear.intersection(first.parameters()):
            self.aim(second, size)
            return
        values, typical = self._values(first), self._typical(first)
        target = typical * self._sizes(-2, 1.5)
        if size is not None:
            target = np.where(self._coin(0.4), size * self._sizes(-1, 0.3), target)
        if len(values) > 1 and not any(second.leaves()):  # it may be a place among those values, as mid is
            place = self._somewhere(values) + 0.05 * typical * self._random.normal(
                size=self._count
            ) * self._coin(0.5)
            target = np.where(self._coin(0.65), -place if op == "+" else place, target)
        self.aim(second, target)


def draw(function: Function, points: Points, count: int, random: Any) -> Array:
    """(q, count) trials for one group's points."""
    drawn = _Draw(function, points, count, random)
    drawn.aim(function.curve.expr, points.y[random.integers(len(points.y), size=count), 0])
    return np.array([drawn.known[parameter(name)][0] for name in function.nonlinear]).reshape(-1, count)
