"""The residuals' variance at each level of a factor, and Bartlett's (1937) test that they are one."""

from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.residuals import Solved
from regfit.numerics.distributions import chi_squared_tail
from regfit.sample.cells import Cells
from regfit.sample.replay import Replay

_LEAST_DF = 0.3  # with fewer, a level's rows all but fix their own fitted values
TIED = 1e-18  # of all the residuals' sum of squares


class LevelVariances(NamedTuple):
    n: Array
    df: Array  # the rows less their leverages
    squares: Array
    rounding: Array  # what a level's squares were raised by, because its readings are tied

    @property
    def is_known(self) -> Array:
        return np.asarray(self.df > _LEAST_DF)

    @property
    def variances(self) -> Array:
        return np.where(self.is_known, self.squares / self.df, np.nan)

    def variance_ratio(self, are_chosen: Array) -> float:
        """Of some levels' pooled variance to the others'. NaN if either has none."""
        chosen, others = (
            self.squares @ which / (self.df @ which) for which in (are_chosen & self.is_known, ~are_chosen)
        )
        return float(chosen / others)

    def bartlett_p_value(self) -> float:
        df, variances = self.df[self.is_known], self.variances[self.is_known]
        if len(df) < 2:
            return 1.0
        statistic = df.sum() * np.log(df @ variances / df.sum()) - df @ np.log(variances)
        correction = 1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (len(df) - 1))
        return chi_squared_tail(max(float(statistic / correction), 0.0), len(df) - 1)


def level_variances(replay: Replay, solved: Solved, cells: Cells) -> LevelVariances:
    def sums(rows: Rows) -> Array:
        residuals, copies = solved.residuals(rows), role_or(rows, solved.formula, "frequency", 1.0)
        parts = (1.0, 1 - solved.coordinates(residuals)[1], residuals.weights * residuals.values**2)
        return np.array([np.bincount(cells.of(rows), copies * part, cells.count) for part in parts])

    n, df, squares = sum(replay.map(sums, solved.width), np.zeros((3, cells.count)))
    is_tied = (squares < TIED * solved.rss) & (df > _LEAST_DF)
    rounding = is_tied * df * (_rounding_variance(replay, solved) if is_tied.any() else 0.0)
    return LevelVariances(n, df, squares + rounding, rounding)


def _rounding_variance(replay: Replay, solved: Solved) -> float:
    """Tied readings differ by less than the step in which they were recorded, and not by nothing."""
    readings = []
    for residuals in map(solved.residuals, replay.stored()):
        readings.append(np.unique(residuals.fitted + residuals.values))
    steps = np.diff(np.unique(np.concatenate(readings)))
    return float(steps[steps > 1e-9 * steps.max()].min() ** 2 / 12)
