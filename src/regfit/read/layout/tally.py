"""The statistics of some rows, as a spreadsheet would give them beneath those rows."""

from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array


class Tally(NamedTuple):
    """With an entry for each column."""

    n: Array
    sum: Array
    squares: Array
    min: Array
    max: Array
    values: Array | None  # the numbers themselves while they are few, for a median

    @staticmethod
    def of(numbers: Array) -> Tally:
        """`numbers` has a row for each column, and NaN where a value is missing."""
        values = numbers if numbers.shape[1] <= limits.FEW_ROWS else None
        sums = numbers.sum(axis=1)
        if np.isnan(sums).any():
            missing = np.isnan(numbers)
            counts = np.array([len(column) - np.count_nonzero(column) for column in missing])
            ends = np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)
            numbers = numbers.copy()
            numbers[missing] = 0.0
            return Tally(counts, numbers.sum(axis=1), np.vecdot(numbers, numbers), *ends, values)
        ends = numbers.min(axis=1, initial=np.inf), numbers.max(axis=1, initial=-np.inf)
        return Tally(np.full(len(sums), numbers.shape[1]), sums, np.vecdot(numbers, numbers), *ends, values)

    def plus(self, other: Tally) -> Tally:
        values = None
        if self.values is not None and other.values is not None:
            is_small = self.values.size + other.values.size <= limits.BLOCK_CELLS
            values = np.hstack([self.values, other.values]) if is_small else None
        return Tally(
            self.n + other.n,
            self.sum + other.sum,
            self.squares + other.squares,
            np.fmin(self.min, other.min),
            np.fmax(self.max, other.max),
            values,
        )

    def statistic(self, name: str) -> Array:
        """NaN for one that cannot be worked out from a column alone."""
        if name in ("n", "sum", "min", "max"):
            return np.asarray(getattr(self, name))
        if name == "median" and self.values is not None:
            columns = (column[~np.isnan(column)] for column in self.values)
            return np.array([np.median(column) if len(column) else np.nan for column in columns])
        mean = self.sum / self.n
        deviations = np.maximum(self.squares - self.sum * mean, 0.0)
        sd = np.sqrt(deviations / (self.n - 1))
        known = {
            "mean": mean,
            "sd": sd,
            "population": np.sqrt(deviations / self.n),
            "se": sd / np.sqrt(self.n),
            "variance": sd**2,
            "cv": sd / mean,
            "percent_cv": 100 * sd / mean,
            "range": self.max - self.min,
        }
        return np.asarray(known.get(name, np.nan * mean))
