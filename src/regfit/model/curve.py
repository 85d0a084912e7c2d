"""A fitted curve as a predictor."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.formula.derivatives import Dual, differentiate, variable
from regfit.formula.expressions import Expr, parameter
from regfit.formula.rows import Rows
from regfit.model.predictor import Predictor


class CurvePredictor(Predictor):
    expr: Expr
    slots: dict[str, Array]  # by symbol: the parameter's number at each level of the factor

    def _evaluate(self, rows: Rows, with_slopes: bool) -> tuple[Dual, dict[str, Array]]:
        """Also the number of each symbol's parameter in each row."""
        level = next((rows.level_index(*factor) for factor in self.levels.items()), np.zeros(rows.size, int))
        numbers = {symbol: slots[level] for symbol, slots in self.slots.items()}
        known: dict[Expr, Dual] = {leaf: (rows.of(leaf), {}) for leaf in self.expr.leaves()}
        for symbol, symbol_numbers in numbers.items():
            value = (
                self.parameters[symbol_numbers]
                if self.parameters.ndim == 1
                else self.parameters[np.arange(rows.size), symbol_numbers]
            )
            known[parameter(symbol)] = variable(symbol, value) if with_slopes else (value, {})
        return differentiate(self.expr, known), numbers

    def mean(self, rows: Rows) -> Array:
        values = self._evaluate(rows, with_slopes=False)[0][0]
        return np.where(np.isfinite(values), values, np.nan)

    def gradient(self, rows: Rows) -> Array:
        (_, slopes), numbers = self._evaluate(rows, with_slopes=True)
        gradient = np.zeros((len(self.names), rows.size))
        for symbol, slope in slopes.items():
            gradient[numbers[symbol], np.arange(rows.size)] = np.where(np.isfinite(slope), slope, 0.0)
        return gradient

    def slope_by(self, rows: Rows, name: str, is_log: bool) -> Array:
        (_, slopes), numbers = self._evaluate(rows, with_slopes=True)
        slope = slopes[name] * (self.parameters[numbers[name]] if is_log else np.ones(rows.size))
        return np.where(np.isfinite(slope), slope, 0.0)

    @property
    def stack_key(self) -> Hashable | None:
        shared = super().stack_key
        return shared and (shared, self.expr)

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"curve": self.expr.as_list(), "slots": self.slots}
