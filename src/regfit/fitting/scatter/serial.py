"""Noise that comes in runs: a first-order autoregression, AR(1), in time or else in the file's order.

Alone it leaves the least-squares estimates as they are, and corrects their errors.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.fitting.parts import Gls, Setting, Spread
from regfit.fitting.scatter.charts import Correlation
from regfit.fitting.scatter.noise import Noise, NoiseFound
from regfit.fitting.scatter.patterns import Pattern, Weighted, Whitening
from regfit.fitting.scatter.reml import Point
from regfit.fitting.scatter.satterthwaite import Satterthwaite
from regfit.fitting.scatter.time import in_series, series_of, time_in
from regfit.formula.expressions import Expr
from regfit.inference.residuals import Solved
from regfit.sample.cells import Cells
from regfit.sample.sample import Sample

_NUDGE = 1e-5


class Serial(Noise):
    name = "serial"
    moves_estimates = False
    unasked = ()

    def __init__(self, time: Expr | None = None, reason: str = "") -> None:
        """Without `time`, it is looked for among the terms."""
        self._time = time
        self.allowance = f"Errors allow for serial correlation, AR(1) by REML{reason}."

    def needs_every_column(self, sample: Sample, key: str) -> bool:
        return True

    def pattern(self, sample: Sample, solved: Solved, weighted: Weighted, groups: Sequence[str]) -> Pattern:
        rows, time = weighted.rows, self._time or time_in(sample)
        if time is None:
            series = Cells(sample.rows, groups).of(rows)
            order, gaps = in_series(series, np.arange(rows.size))
            return _Autoregression(weighted, order, np.where(np.isinf(gaps), gaps, 1.0))
        if (found := series_of(sample, rows, time, tuple(groups))) is None:
            raise DataError(
                f"--scatter serial needs one row for each {quoted(time.args[0])}. Average the replicates, "
                "or name what tells the series apart with --random or --by."
            )
        return _Autoregression(weighted, *found)

    def spread(self, setting: Setting, solved: Solved, pattern: Pattern, point: Point[Any]) -> Spread:
        assert isinstance(pattern, _Autoregression)
        return _OfLeastSquares(self, setting, solved, pattern, point)


class _Autoregression(Pattern):
    """Rows that are k usual gaps apart have a correlation of ρ to the k."""

    start = Correlation(np.array([0.2]))

    def __init__(self, weighted: Weighted, order: Array, gaps: Array) -> None:
        self._weighted, self._order = weighted, order
        finite = np.sort(gaps[np.isfinite(gaps)])
        self._gaps = gaps / (finite[(len(finite) - 1) // 2] if len(finite) else 1.0)
        self._is_odd = np.maximum(np.rint(np.where(np.isinf(gaps), 1.0, self._gaps)), 1) % 2 == 1

    def _with_last(self, rho: float) -> Array:
        """Each row's correlation with the one before it, in order."""
        return np.asarray(abs(rho) ** self._gaps * np.where(self._is_odd, np.sign(rho), 1.0))

    def whitening(self, values: Array) -> tuple[Whitening, float]:
        """Prais and Winsten's (1954) transformation."""
        correlations = self._with_last(values[0])
        news = 1 - correlations**2

        def whiten(columns: Array) -> Array:
            ordered, whitened = columns[:, self._order], np.empty(columns.shape)
            ordered[:, 1:] -= correlations[1:] * ordered[:, :-1]
            whitened[:, self._order] = ordered / np.sqrt(news)
            return whitened

        return whiten, float(np.log(news).sum())

    def estimates(self, values: Array, sigma: float) -> dict[str, float]:
        return {"rho": float(values[0])}

    def of_least_squares(self, rho: float) -> Array:
        """Q′VQ: the covariance over σ² of the ordinary estimates, in their orthonormal coordinates Q."""
        columns, correlations = self._weighted.shared[:-1, self._order], self._with_last(rho)
        carried, reach = columns.copy(), 1  # each row, and those before it times their correlation with it
        while reach < len(correlations):  # the reach doubles in each round
            carried[:, reach:] += correlations[reach:] * carried[:, :-reach]
            correlations[reach:] = correlations[reach:] * correlations[:-reach]
            reach *= 2
        lower = columns @ carried.T
        return np.asarray(lower + lower.T - columns @ columns.T)


class _OfLeastSquares(NoiseFound):
    def __init__(
        self, noise: Noise, setting: Setting, solved: Solved, pattern: _Autoregression, point: Point[Any]
    ) -> None:
        super().__init__(noise, setting, solved, pattern, point)
        self._of_rho, self._rho = pattern.of_least_squares, float(self._values[0])
        self.gain *= self._rho > 0  # rows that alternate only make the usual errors cautious
        self._upper = np.linalg.cholesky(np.linalg.inv(self._of_rho(self._rho))).T
        self.gls = Gls(solved.live, self._upper, np.linalg.inv(self._upper), 0 * point.shift, solved.rss)

    @cached_property
    def covariance(self) -> Satterthwaite:
        point, rho, upper = self.point, self._rho, self._upper
        slope = upper @ (self._of_rho(rho + _NUDGE) - self._of_rho(rho - _NUDGE)) @ upper.T / (2 * _NUDGE)
        return Satterthwaite(
            point.variance, point.df, slope[None], point.information, self._solved.live, (1.0, point.df)
        )

    @cached_property
    def solved(self) -> Solved:
        return self._solved._replace(
            checks=tuple(name for name in self._solved.checks if name != "durbin_watson")
        )
