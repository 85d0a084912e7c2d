"""Scatter that grows with the mean: σ² = a² + (b × fitted)², the two components of Rocke and Lorenzato
(1995) and nlme's varConstProp."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from regfit.arrays import Array
from regfit.fitting.scatter.charts import Positive
from regfit.fitting.scatter.noise import Noise
from regfit.fitting.scatter.patterns import Pattern, Weighted, Whitening
from regfit.formula.rows import Rows
from regfit.inference.residuals import Solved
from regfit.model.new_readings import Components
from regfit.numerics.stride import Stride
from regfit.sample.sample import Sample

_SETTLED = 1e-7  # the largest change in the logarithm of a row's variance


class ByMean(Noise):
    name = "mean"
    unasked = ("groups", "shape")

    def __init__(self, reason: str = "") -> None:
        self.allowance = f"The SD grows with the mean, as √(a² + (b × mean)²) by REML{reason}."

    def pattern(self, sample: Sample, solved: Solved, weighted: Weighted, groups: Sequence[str]) -> Pattern:
        # An ordinary fit can be far out, in proportion, at the lowest readings. So they themselves are the
        # start.
        readings = weighted.residuals.fitted + weighted.residuals.values
        unit = float(np.sqrt(np.average(readings**2, weights=weighted.copies)))
        return _Proportional(
            unit, weighted.copies, np.hypot(readings, np.abs(readings).mean() / 100), Stride()
        )


class _Proportional(Pattern):
    """Its one value is the square of b × unit / a."""

    start = Positive(np.array([10.0]))
    other_starts = tuple(Positive(np.array([10.0**power])) for power in range(-2, 10))

    def __init__(self, unit: float, copies: Array, means: Array, stride: Stride) -> None:
        self._unit = unit
        self._copies = copies
        self._means = means
        self._stride = stride

    def _diagonal(self, values: Array, means: Array) -> Array:
        return np.asarray(1 + values[0] * (means / self._unit) ** 2)

    def variances(self, values: Array, rows: Rows, fitted: Array) -> Array:
        return self._diagonal(values, fitted)

    def whitening(self, values: Array) -> tuple[Whitening, float]:
        variances = self._diagonal(values, self._means)
        return partial(np.multiply, variances**-0.5), float(self._copies @ np.log(variances))

    def following(self, fitted: Array, values: Array) -> _Proportional:
        change = np.log(self._diagonal(values, fitted) / self._diagonal(values, self._means))
        if np.abs(change).max() < _SETTLED:
            return self
        stride = self._stride.after(change)
        return _Proportional(
            self._unit, self._copies, self._means + stride.share * (np.abs(fitted) - self._means), stride
        )

    def estimates(self, values: Array, sigma: float) -> dict[str, float]:
        return {"a": sigma, "b": float(sigma * np.sqrt(values[0]) / self._unit)}

    def components(self, values: Array, variance: float, of_parameters: Array | None) -> Components:
        variances = variance * np.array([1.0, values[0] / self._unit**2])
        slopes = np.column_stack([[0.0, variance / self._unit**2], variances])
        return Components(variances, None if of_parameters is None else slopes @ of_parameters @ slopes.T)
