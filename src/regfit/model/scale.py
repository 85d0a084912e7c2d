"""How the scale on which a model is fitted relates to the response as it was measured."""

from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.expressions import LOG_UNITS, is_multiple, undo
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.formula.terms import Numeric


class Band(NamedTuple):
    centre: Array
    lower: Array
    upper: Array


class Scale:
    """For a response with normal errors, perhaps after a transform such as log(y)."""

    has_normal_errors = True
    is_proportion = False
    ratio_name = "ratio"
    outcomes: list[str] | None = None  # a text response's levels

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    @property
    def label(self) -> str:
        """Of what `to_mean` gives."""
        return self.formula.response.label

    @property
    def left_side(self) -> str:
        return self.label

    @property
    def _response(self) -> Numeric:
        assert isinstance(self.formula.response, Numeric)
        return self.formula.response

    def to_mean(self, values: Array) -> Array:
        """From the model's scale to that of `observed`."""
        return values

    def from_readings(self, rows: Rows, readings: Array) -> Array:
        return readings

    def observed(self, rows: Rows, in_measured_units: bool = False) -> Array:
        """NaN where it is missing."""
        expr = undo(self._response.base)[0] if in_measured_units else self._response.base
        return np.asarray(expr.evaluate(rows.of))

    def to_measured_units(self, values: Array) -> Array:
        return undo(self._response.base)[1](values)

    @property
    def measured_label(self) -> str:
        return next(self._response.base.leaves()).args[0] if self.log_unit else self.label

    @property
    def log_unit(self) -> float | None:
        """If a difference on the model's scale is the logarithm of a ratio: what makes it the natural one."""
        op, args = self._response.base
        return (
            LOG_UNITS.get(op)
            if op in LOG_UNITS and undo(args[0])[0].op == "column" and is_multiple(args[0])
            else None
        )

    def measured_units_slope(self, values: Array) -> Array:
        """Where there is a `log_unit`."""
        return np.asarray(self.to_measured_units(values) * (self.log_unit or np.nan))

    @property
    def is_logarithmic(self) -> bool:
        """Of `amounts`."""
        return self._response.base.op in LOG_UNITS

    def amounts(self, values: Array) -> tuple[Array, Array]:
        """What a per cent can be taken of, and its slope: a logarithm or a root is undone, but a blank that
        was subtracted stays so."""
        op = self._response.base.op
        if op in LOG_UNITS:
            return (amounts := np.exp(values * LOG_UNITS[op])), amounts * LOG_UNITS[op]
        return (np.maximum(values, 0) ** 2, 2 * values) if op == "sqrt" else (values, np.ones_like(values))

    def observed_amounts(self, rows: Rows) -> Array:
        return self.amounts(self.observed(rows))[0]

    @property
    def amounts_label(self) -> str:
        is_undone = self._response.base.op in (*LOG_UNITS, "sqrt")
        return self.label.partition("(")[2].removesuffix(")") if is_undone else self.label

    @property
    def per_offset(self) -> str:
        """What a mean at no offset is, in words."""
        offset = self.formula.roles["offset"].base
        return f"per unit of {next(offset.leaves()).args[0]}" if offset.op == "log" else "at no offset"

    def band_in_measured_units(self, band: Band) -> Band:
        centre, first, second = map(self.to_measured_units, band)
        if centre is band.centre:
            return band
        # A falling transform swaps the ends. An end beyond a pole, as 1/y has at zero, is unbounded.
        is_rising = self.to_measured_units(band.centre + 1e-6 * (band.upper - band.centre)) >= centre
        lower, upper = np.where(is_rising, first, second), np.where(is_rising, second, first)
        return Band(
            centre, np.where(lower <= centre, lower, np.nan), np.where(upper >= centre, upper, np.nan)
        )

    def saved(self) -> dict[str, Any]:
        return {"family": None, "link": None, "outcomes": None}
