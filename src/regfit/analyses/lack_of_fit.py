"""Lack of fit: whether replicates agree with each other better than with the model."""

from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import Notice
from regfit.formula.request import Formula
from regfit.formula.roles import response, role_or, total_weights
from regfit.formula.rows import Rows, join
from regfit.limits import UNASKED_ALARM
from regfit.numerics.distributions import f_tail
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit


class Test(NamedTuple):
    statistic: float | None
    p_value: float | None
    df: int
    df_denominator: int | None = None


def fingerprints(rows: Rows, formula: Formula) -> Array:
    """A number for each row that is the same where the predictors are."""
    keys = np.zeros(rows.size, np.uint64)
    values = [rows.of(base) for base in dict.fromkeys(part.base for part in formula.predictors)]
    labels = [*formula.factors, *filter(None, [formula.labels.get("by")])]
    for column in values + [rows.codes_of(key) for key in labels]:
        keys += (column + 0.0).view(np.uint64)
        for _ in range(2):
            keys = (keys ^ (keys >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return keys


class Settings:
    """The weight and weighted residual sum at each distinct setting of the predictors."""

    def __init__(self) -> None:
        self.keys, self._sums = np.zeros(0, np.uint64), np.zeros((2, 0))
        self.overflowed = False

    def add(self, keys: Array, sums: Array) -> None:
        self.keys, which = np.unique(np.append(self.keys, keys), return_inverse=True)
        self._sums = np.array([np.bincount(which, values) for values in np.hstack([self._sums, sums])])
        self.overflowed = len(self.keys) > limits.MAX_SETTINGS

    def test(self, rss: float, n: float, rank: int) -> Test | None:
        between = float((self._sums[1] ** 2 / self._sums[0]).sum())
        return None if self.overflowed else lack_of_fit(rss, rss - between, n, len(self.keys), rank)


def lack_of_fit(rss: float, pure: float, n: float, settings: int, rank: int) -> Test | None:
    if not rank < settings < n or pure <= 1e-12 * rss:
        return None
    df, df_pure = settings - rank, int(n) - settings
    statistic = max(rss - pure, 0.0) / df / (pure / df_pure)
    return Test(statistic, float(f_tail(statistic, df, df_pure)), df, df_pure)


def _pure_error(rows: Rows, formula: Formula, groups: Array) -> tuple[Array, Array]:
    """For each group, the sum of squares within its settings, and their number."""
    keys = fingerprints(rows, formula)
    order = keys.argsort(kind="stable")
    is_first = np.append(True, keys[order][1:] != keys[order][:-1])
    which, weights = is_first.cumsum() - 1, total_weights(rows, formula)
    y, groups = response(rows, formula)[order], groups[order]
    weights = role_or(rows, formula, "frequency", 1.0) if weights is None else weights[order]
    y = y - y[is_first][which]
    means = np.bincount(which, weights * y) / np.bincount(which, weights)
    return np.bincount(groups, weights * (y - means[which]) ** 2), np.bincount(groups[is_first])


def with_notices[Result: (Fit, GroupedFit)](result: Result, formula: Formula, blocks: list[Rows]) -> Result:
    """A notice for each fit that fails the test, though nobody asked for it."""
    rows, by = join(blocks), formula.labels.get("by")
    fits = {"": result} if isinstance(result, Fit) else result.groups.fits()
    groups = rows.level_index(by, list(fits)) if by else np.zeros(rows.size, int)
    sums, counts = _pure_error(rows.take(groups >= 0), formula, groups[groups >= 0])
    for (name, fit), pure, count in zip(fits.items(), sums.tolist(), counts.tolist(), strict=True):
        if fit.statistics.sigma is None:  # the scatter is uneven
            continue
        df = fit.statistics.df_residual
        test = lack_of_fit(fit.statistics.sigma**2 * df, pure, fit.n, count, fit.n - df)
        for notice in notice_of(test):
            if isinstance(result, Fit):
                return result.noting(notice)
            result.groups.replace(name, fit.noting(notice))
    return result


def notice_of(test: Test | None) -> list[Notice]:
    if not test or not (test.p_value or 0) < UNASKED_ALARM:
        return []
    message = (
        f"Replicates agree with each other better than with the model (lack of fit, p = {test.p_value:.2g}), "
        "so its shape is wrong. Look at --plot, and try --curve, poly() or log()."
    )
    return [Notice("lack_of_fit", message)]
