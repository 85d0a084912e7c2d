"""The function to be fitted: its formula, and where each parameter stands for each level of a factor."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.mean.curve.named import Named
from regfit.formula.derivatives import linear_parts
from regfit.formula.expressions import Expr, number
from regfit.formula.terms import Numeric


class Curve(NamedTuple):
    """As it was asked for. Fixed parameters are already numbers in `expr`."""

    name: str
    text: str  # the right-hand side, for people
    expr: Expr
    symbols: list[str]
    inputs: list[Numeric]
    fixed: Mapping[str, float]
    named: Named | None
    origin: float = 0.0  # what was taken from x, for a curve that would overflow far from zero
    both_sides: Numeric | None = None  # a response such as log(y), whose transform applies to the curve too

    def on_model_scale(self, height: Expr) -> Expr:
        """That height of the curve, transformed as the response is."""
        return self.both_sides.base.with_leaves(lambda _: height) if self.both_sides else height

    @property
    def positive(self) -> list[str]:
        return self.named.positive.split() if self.named else []

    def holding(self, values: Mapping[str, float]) -> Curve:
        """With those parameters fixed too."""
        return self._replace(
            expr=self.expr.with_parameters({name: number(value) for name, value in values.items()}),
            symbols=[symbol for symbol in self.symbols if symbol not in values],
            fixed={**self.fixed, **values},
        )


class Function:
    """Its parameters are numbered with the linear ones first. A positive one is held as its logarithm."""

    def __init__(self, curve: Curve, levels: Sequence[str] = (), shared: Sequence[str] = ()) -> None:
        self.curve, self.levels = curve, levels
        self.shared = [symbol for symbol in shared if symbol in curve.symbols]
        self.linear: list[str] = []
        for symbol in curve.symbols:
            if symbol not in curve.positive and linear_parts(curve.expr, [*self.linear, symbol]) is not None:
                self.linear.append(symbol)
        self.linear.sort(key=lambda symbol: bool(levels) and symbol in shared)  # each level's own first
        self.parts = linear_parts(curve.expr, self.linear) or {}
        self.nonlinear = [symbol for symbol in curve.symbols if symbol not in self.linear]
        self.slots: dict[str, Array] = {}  # by symbol: the parameter's number at each level
        self.symbol_of: list[str] = []
        self.names: list[str] = []
        for symbol in self.linear + self.nonlinear:
            parameter_names = (
                [symbol] if symbol in shared or not levels else [f"{symbol}[{level}]" for level in levels]
            )
            self.slots[symbol] = len(self.names) + np.arange(max(len(levels), 1)) % len(parameter_names)
            self.names += parameter_names
            self.symbol_of += [symbol] * len(parameter_names)
        self.size = len(self.names)
        self.numbers = np.array(list(self.slots.values()))  # (symbols, levels)
        self.is_shared = np.array([bool(levels) and symbol in shared for symbol in self.slots])
        self.linear_size = sum(symbol in self.linear for symbol in self.symbol_of)
        self.is_log = np.array([symbol in curve.positive for symbol in self.symbol_of], bool)

    @cached_property
    def order(self) -> list[int]:
        """The parameters' numbers, in the order in which they are reported."""
        return sorted(range(self.size), key=lambda i: self.curve.symbols.index(self.symbol_of[i]))

    def gathered(self, values: Array, start: int = 0) -> Array:
        """By parameter, from the values of some symbols at each level. `start` is the first of those."""
        numbers = self.numbers[start : start + len(values)]
        found = np.empty((self.size, *values.shape[2:]))
        found[numbers] = values
        return found[numbers[0, 0] : numbers[-1, -1] + 1] if len(values) else found[:0]

    def natural(self, parameters: Array) -> Array:
        """Of (p, batch) parameters as they are held."""
        return np.where(self.is_log[:, None], np.exp(parameters), parameters)

    def is_in_order(self, parameters: Array) -> Array:
        """For each column of them: whether bottom is not above top, or the like, in every level."""
        if not (self.curve.named and self.curve.named.ordered):
            return np.ones(parameters.shape[1], bool)
        low, high = (
            parameters[self.slots[name]] if name in self.slots else self.curve.fixed[name]
            for name in self.curve.named.ordered
        )
        return np.asarray((np.zeros(parameters[:1].shape) + low <= high).all(axis=0))
