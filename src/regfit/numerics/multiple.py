"""Tails of the largest of several t statistics: Tukey's for all pairs, and Dunnett's against a control.

Each is the tail of one statistic times a ratio that rises smoothly from 1 to their number. That ratio is
tabulated for a known σ by quadrature, and then averaged over σ's estimate.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.numerics.distributions import (
    critical_values,
    for_each_df,
    normal_cdf,
    normal_density,
    normal_quantile,
    two_sided_p,
)
from regfit.numerics.roots import find_roots

_REACH, _NODES = 14.0, 72  # the ratio is a Chebyshev series up to this statistic, and constant beyond
_NORMAL_DF = 1e8
_AT_ONCE = 400  # statistics whose nodes stay in the cache


class Family:
    def __init__(self, count: int, tail: Callable[[Array], Array]) -> None:
        """`tail` is the chance that the largest of `count` normal statistics exceeds each value."""
        self.count, self._roots = count, lru_cache(64)(self._find_roots)
        if count > 1:
            angles = (np.arange(_NODES) + 0.5) * math.pi / _NODES
            nodes = _REACH * ((1 + np.cos(angles)) / 2) ** 2
            ratios = np.log(tail(nodes) / (2 * normal_cdf(-nodes)))
            self._series = np.cos(np.arange(_NODES)[:, None] * angles) @ ratios * 2 / _NODES
            self._series[0] /= 2

    def ratio(self, statistics: Array) -> Array:
        """Of the family's tail to one normal statistic's."""
        x = 2 * np.sqrt(np.minimum(statistics / _REACH, 1.0)) - 1
        later, last = np.zeros((2, *x.shape))
        for coefficient in self._series[:0:-1]:  # Clenshaw's recurrence
            later, last = last, coefficient + 2 * x * last - later
        return np.asarray(np.exp(self._series[0] + x * last - later))

    def p_values(self, statistics: Array, df: Array) -> Array:
        if len(df) > _AT_ONCE:
            parts = (slice(start, start + _AT_ONCE) for start in range(0, len(df), _AT_ONCE))
            return np.concatenate([self.p_values(statistics[part], df[part]) for part in parts])
        single = two_sided_p(statistics, df)
        if self.count <= 1:
            return single
        t, df = np.abs(statistics)[:, None], np.minimum(df, _NORMAL_DF)[:, None]
        # Nodes in log s, about where s = the estimated σ over the true one makes this t most likely.
        below, above = 7 / np.sqrt(df) + 18 / df, np.minimum(7 / np.sqrt(df), 2.5)
        logs = (
            np.log(df / (df + t * t)) / 2
            + (below + above) * np.linspace(0, 1, 300 if (df < 8).any() else 60)
            - below
        )
        z, density = t * np.exp(logs), df * (logs - np.expm1(2 * logs) / 2)
        weights = np.exp(density - density.max(axis=1, keepdims=True)) * normal_cdf(-z) + 1e-305
        return np.asarray(
            np.minimum(single * (weights * self.ratio(z)).sum(axis=1) / weights.sum(axis=1), 1.0)
        )

    def critical(self, level: float, df: Array) -> Array:
        """For intervals that all hold with that chance."""
        if self.count <= 1:
            return critical_values(level, df)

        def solved(candidates: Array) -> Array:
            distinct = sorted(set(candidates[~np.isnan(candidates)].tolist()))
            found = dict(zip(distinct, self._roots(level, tuple(distinct)), strict=True))
            return np.array([found.get(each, np.nan) for each in candidates.tolist()])

        return for_each_df(solved, df)

    def _find_roots(self, level: float, distinct: tuple[float, ...]) -> Array:
        df = np.array(distinct)
        low, high = (
            critical_values(bracket_level, df) for bracket_level in (level, 1 - (1 - level) / self.count)
        )
        return find_roots(lambda t, i: np.log(self.p_values(t, df[i]) / (1 - level)), low, high, 1e-9)


class Unpooled(NamedTuple):
    """A family whose statistics each have an error of their own, and so stray further than with one in
    common.

    Each t counts as the normal statistic that has the same p-value.
    """

    family: Family

    def p_values(self, statistics: Array, df: Array) -> Array:
        single = two_sided_p(statistics, df)
        return np.asarray(
            np.minimum(single * self.family.ratio(-normal_quantile(np.maximum(single, 1e-300) / 2)), 1.0)
        )

    def critical(self, level: float, df: Array) -> Array:
        beyond = normal_cdf(-self.family.critical(level, np.array([np.inf])))
        return critical_values(1 - 2 * float(beyond[0]), df)


@lru_cache(64)  # group after group asks the same
def tukey(means: int) -> Family:
    def tail(t: Array) -> Array:
        """That the largest mean is at z, and another lies further below it than the range."""
        z = np.arange(-6, 17, step := 0.2 if means < 30 else 0.1)
        under = normal_cdf(z)
        share = np.minimum(normal_cdf(z - math.sqrt(2) * t[:, None]) / under, 1 - 1e-16)
        return np.asarray(
            -np.expm1((means - 1) * np.log1p(-share))
            @ (means * normal_density(z) * under ** (means - 1))
            * step
        )

    return Family(means * (means - 1) // 2, tail)


def dunnett(correlations: Array) -> Family:
    """Exact where all comparisons are related only through the control. Otherwise Hsu's one-factor fit."""
    count = len(correlations)
    loadings = np.full(count, math.sqrt(abs(correlations[0, -1])) if count else 0.0)
    if count > 2:
        logs = np.log(np.maximum(np.abs(correlations), 1e-6)).sum(axis=1)
        loadings = np.exp((logs - logs.sum() / (2 * count - 2)) / (count - 2))
    distinct = np.minimum(loadings, 0.995).round(9).tolist()

    def tail(t: Array) -> Array:
        step = min(0.25, 0.6 * math.sqrt(1 - max(distinct) ** 2))
        z = np.arange(step / 2, 19, step)
        inside = np.zeros((len(t), len(z)))
        for loading in set(distinct):
            ends = (
                normal_cdf((side * loading * z - t[:, None]) / math.sqrt(1 - loading**2)) for side in (1, -1)
            )
            inside += distinct.count(loading) * np.log1p(-np.minimum(sum(ends), 1 - 1e-16))
        return np.asarray(-np.expm1(inside) @ normal_density(z) * 2 * step)

    return Family(count, tail)
