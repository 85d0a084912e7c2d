"""Tails of the normal, t, F and chi-squared distributions, accurate far out.

SciPy has these, but importing it would double the time of a small fit.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any
lazy from statistics import NormalDist

import numpy as np
lazy from numpy.polynomial import Chebyshev

from regfit.arrays import Array

_FEW = 24  # up to this many values, Python floats beat array calls
_DF_NODES = 40
_MAX_TERMS = 100_000


def elementwise(function: Any, values: Array) -> Array:
    return np.fromiter(map(function, values.ravel().tolist()), float, values.size).reshape(values.shape)


def _for_distinct(function: Any, values: Array) -> Array:
    """`elementwise`, for values that repeat."""
    if np.size(values) <= _FEW:
        return elementwise(function, np.asarray(values))
    distinct, which = np.unique(values, return_inverse=True)
    return np.asarray(elementwise(function, distinct)[which])


def normal_cdf(z: Array) -> Array:
    return 0.5 * elementwise(math.erfc, z * -math.sqrt(0.5))


def normal_density(z: Array) -> Array:
    return np.asarray(np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi))


def normal_quantile(p: Array) -> Array:
    inside = (p > 0) & (p < 1)
    return np.where(inside, elementwise(NormalDist().inv_cdf, np.where(inside, p, 0.5)), np.nan)


def log_gamma(values: Array) -> Array:
    return _for_distinct(math.lgamma, values)


def digamma_rise(x: Array, rise: Array) -> Array:
    """ψ(x + rise) − ψ(x), by ten steps of the recurrence and then the asymptotic series."""

    def series(z: Array) -> Array:
        w = 1 / (z * z)
        return np.asarray(
            1 / (2 * z) + w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240 - w / 132))))
        )

    steps = sum(rise / ((x + k) * (x + k + rise)) for k in range(10))
    return np.asarray(steps + np.log1p(rise / (x + 10)) + series(x + 10) - series(x + 10 + rise))


def two_sided_p(statistic: Any, df: Any) -> Array:
    """P(|T| > |statistic|); an infinite `df` means the normal distribution."""
    if np.all(np.isinf(df) | np.isnan(df)):
        return 2 * normal_cdf(-np.abs(np.asarray(statistic)))
    return f_tail(np.square(statistic), 1.0, df)


def f_tail(statistic: Any, df1: Any, df2: Any) -> Array:
    """P(F > statistic), or NaN where that has no meaning."""
    statistic, df1, df2 = np.broadcast_arrays(np.asarray(statistic, float), df1, df2)
    tail: Array = np.where((statistic == 0) & (df1 > 0) & (df2 > 0), 1.0, np.nan)
    valid = (statistic > 0) & np.isfinite(statistic) & (df1 > 0) & (df2 > 0)
    a, b = df2[valid] / 2, df1[valid] / 2
    odds = statistic[valid] * b / a
    if odds.size <= _FEW:
        tail[valid] = [_beta_tail(*case) for case in zip(a.tolist(), b.tolist(), odds.tolist(), strict=True)]
        return tail
    log_beta = np.empty(odds.shape)
    for each in set(b.tolist()):
        log_beta[b == each] = _for_distinct(partial(_log_beta, each), a[b == each])
    front = np.exp(-a * np.log1p(odds) - b * np.log1p(1 / odds) - log_beta)
    flip = odds * (a + 1) < b + 1
    a, b, odds = np.where(flip, b, a), np.where(flip, a, b), np.where(flip, 1 / odds, odds)
    part = front * _beta_fraction(a, b, 1 / (1 + odds)) / a
    tail[valid] = np.where(flip, 1 - part, part)
    return tail


def _beta_tail(a: float, b: float, odds: float) -> float:
    """The regularised incomplete beta function at 1 / (1 + odds)."""
    if odds < 1e-300:
        return 1.0
    front = math.exp(-a * math.log1p(odds) - b * math.log1p(1 / odds) - _log_beta(a, b))
    if odds * (a + 1) < b + 1:  # the fraction converges on the other side
        return float(1 - front * _beta_fraction(b, a, odds / (1 + odds)) / b)
    return float(front * _beta_fraction(a, b, 1 / (1 + odds)) / a)


def _beta_fraction(a: Any, b: Any, x: Any) -> Any:
    """The continued fraction of DLMF 8.17.22 by Lentz's method, for floats or arrays."""
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value, is_array = lower, isinstance(x, np.ndarray)
    found, places = (np.empty(len(x)), np.arange(len(x))) if is_array else (np.zeros(0), np.zeros(0, int))
    for m in range(1, _MAX_TERMS):
        middle = a + 2 * m
        even = m * (b - m) * x / ((middle - 1) * middle)
        odd = -(a + m) * (a + b + m) * x / (middle * (middle + 1))
        before = value
        for term in (even, odd):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            value = value * upper * lower
        goes_on = abs(value / before - 1) >= 2e-15
        if is_array:  # most converge long before the last
            found[places] = value
            live = np.array([a, b, x, upper, lower, value]).compress(goes_on, axis=1)
            (a, b, x, upper, lower, value), places = live, places[goes_on]
        if not (len(places) if is_array else goes_on):
            break
    return found if is_array else value


def _stirling_rest(x: float) -> float:
    """log Γ(x) less Stirling's approximation, for x of 50 or more."""
    return (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x


def _log_beta(a: float, b: float) -> float:
    small, large = sorted((a, b))
    if large < 50:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    # log Γ(large) - log Γ(large + small), arranged so that the huge parts cancel exactly
    ratio = small - (large - 0.5) * math.log1p(small / large) - small * math.log(large + small)
    return math.lgamma(small) + ratio + _stirling_rest(large) - _stirling_rest(large + small)


def chi_squared_tail(statistic: float, df: int) -> float:
    """P(χ² > statistic), as the finite sum that a whole `df` allows."""
    if df < 1 or math.isnan(statistic):
        return math.nan
    if statistic <= 0:
        return 1.0
    half = statistic / 2
    powers = (df / 2 - k for k in range(1, df // 2 + 1))
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(1.0, math.fsum(terms) + (math.erfc(math.sqrt(half)) if df % 2 else 0.0))


def critical_values(level: float, df: Any) -> Array:
    return for_each_df(partial(elementwise, partial(critical_value, level)), np.asarray(df, float))


def for_each_df(critical: Callable[[Array], Array], df: Array) -> Array:
    """A costly critical value. Its logarithm is so smooth in 1/df that a few nodes serve for many values."""
    if df.size <= _FEW:
        return critical(df)
    distinct, which = np.unique(df, return_inverse=True)
    values, is_smooth = np.empty(len(distinct)), (distinct >= 1) & (len(distinct) > 2 * _DF_NODES)
    if is_smooth.any():
        x = 1 / distinct[is_smooth]
        series = Chebyshev.interpolate(lambda x: np.log(critical(1 / x)), _DF_NODES, [x[-1], x[0] + 1e-9])
        values[is_smooth] = np.exp(series(x))
    values[~is_smooth] = critical(distinct[~is_smooth])
    return np.asarray(values[which])


@lru_cache(maxsize=4096)
def critical_value(level: float, df: float) -> float:
    """The t with P(|T| < t) = level, by Newton's method on the log tail against log t."""
    if not df > 0:
        return math.nan
    t = 2.0
    for _ in range(200):
        if math.isinf(df):
            tail, log_density = math.erfc(t / math.sqrt(2)), -(t * t + math.log(2 * math.pi)) / 2
        else:
            tail = _beta_tail(df / 2, 0.5, t * t / df)
            log_density = -(df + 1) / 2 * math.log1p(t * t / df) - math.log(df) / 2 - _log_beta(df / 2, 0.5)
        step = math.log(tail / (1 - level)) * tail / (2 * t * math.exp(log_density))
        t *= math.exp(max(-2.0, min(step, 0.5)))
        if abs(step) < 1e-9:
            break
    return t
