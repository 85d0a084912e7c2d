"""Least squares from a summary, for one fit or a batch of groups."""

from functools import cached_property

import numpy as np

from regfit.errors import Notice
from regfit.models.covariance import Sandwich
from regfit.models.estimates import (
    collinearity_notices,
    describe,
    estimate,
    own_df,
    relations_of,
    spread_out,
    too_few_rows,
    unseen_notices,
    wald_columns,
)
from regfit.models.model import Equation, Model
from regfit.models.results import Fit, Statistics, coefficient_table, plain
from regfit.models.summary import Summary
from regfit.numerics.criteria import complexity, log_likelihood
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import Array
from regfit.numerics.factor import Factor

PERFECT_FIT = Notice(
    "perfect_fit",
    "The fit is perfect: no residual is left, so there are no tests. "
    "Is the response computed from the predictors?",
)


def solve(summary: Summary) -> Factor:
    """The factor, or an error if the rows cannot support the model."""
    design, n = summary.design, int(summary.n)
    if n <= design.numeric_coefficients:
        raise too_few_rows(n, design)
    summary.check_response_varies()
    factor = summary.factorise()
    if factor.aliased.any() or not factor.rss:
        summary.check_weights()
    if n <= factor.rank:
        raise too_few_rows(n, design)
    return factor


def least_squares(summary: Summary, factor: Factor, level: float, sandwich: Sandwich | None = None) -> Fit:
    (fit,) = Batch(summary, factor, level, sandwich).fits
    if sandwich:
        tested = np.flatnonzero(~factor.aliased)[summary.design.intercept :]
        statistic, df, p_value = plain(
            sandwich.test(np.eye(len(factor.aliased))[:, tested], factor.r[:-1, -1])
        )
        robust = fit.statistics._replace(
            f_statistic=statistic, f_p_value=p_value, f_df=(len(tested), df) if df else None
        )
        fit = fit._replace(statistics=robust).noting(*unseen_notices(sandwich, summary, fit.coefficients))
    return fit.noting(*collinearity_notices(summary, factor), *([] if factor.rss else [PERFECT_FIT]))


class Batch:
    """Fits of the same terms, as arrays. Thousands of groups cost little until their `fits` are asked for."""

    def __init__(
        self, summary: Summary, factor: Factor, level: float, sandwich: Sandwich | None = None
    ) -> None:
        self._formula, self._design, self._level = summary.formula, summary.design, level
        df = summary.n - factor.rank
        sigma, test_df = np.sqrt(factor.rss / df), np.asarray(df, float)
        slopes, raw, raw_root = estimate(summary, factor, factor.slopes)
        self.terms = summary.design.names
        each_df, extra = test_df[..., None], dict[str, Array]()
        if sandwich:
            each_df, extra, least = own_df(sandwich, raw_root)
            test_df = np.asarray(least)
        self.columns = wald_columns(raw, spread_out(raw_root, sigma, sandwich), each_df, level) | extra
        self._blind = factor.root.hi @ sandwich.blind.T if sandwich and len(sandwich.blind) else None
        self._method = describe("least squares", summary, level, sandwich)._replace(test="t")
        self._relations = None if summary.n.ndim else relations_of(factor)
        arrays = (summary.origin, slopes, summary.ranges, spread_out(factor.root.hi, sigma, sandwich))
        self._arrays = [array if summary.n.ndim else array[None] for array in arrays]
        numbers = (
            summary.weight / summary.n,
            summary.n,
            sigma,
            test_df,
            summary.n - df - summary.design.intercept,
            df,
        )
        self._numbers = np.column_stack([*numbers, *_statistics(summary, factor, raw)])

    @cached_property
    def fits(self) -> list[Fit]:
        size, name = len(self.terms), self._formula.response.label
        table = coefficient_table(self.terms * len(self._numbers), **self.columns)
        fits = []
        for i, (origin, slopes, ranges, root, numbers) in enumerate(
            zip(*self._arrays, plain(self._numbers), strict=True)
        ):
            weight, n, sigma, test_df, model_df, df, r, r_squared, adjusted, f, p, likelihood, aic, bic = (
                numbers
            )
            statistics = Statistics(
                r, r_squared, adjusted, sigma, f, p, int(df), likelihood, aic, bic, (int(model_df), int(df))
            )
            rows = table[i * size : (i + 1) * size]
            reported = [row.estimate for row in rows]
            equation = Equation(
                self._design.moved(origin),
                reported,
                slopes,
                ranges,
                root,
                sigma,
                test_df,
                self._relations,
                None,
                weight,
                self._blind,
            )
            model = Model(self._formula, {"": equation}, self._level)
            fits.append(Fit(name, int(n), 0, self._method, rows, statistics, [], model))
        return fits


def _statistics(summary: Summary, factor: Factor, estimates: Array) -> list[Array]:
    n, rss, first = summary.n, factor.rss, int(summary.design.intercept)
    rank = factor.rank
    df, model_df = n - rank, rank - first
    explained = (factor.r[..., first:-1, -1] ** 2).sum(axis=-1)
    r_squared = explained / (explained + rss)
    sign = np.where((model_df == 1) & (np.nansum(estimates[..., first:], axis=-1) < 0), -1.0, 1.0)
    f_statistic = explained / model_df / (rss / df)
    likelihood = log_likelihood(rss, n, summary.log_weights)
    return [
        np.where(model_df > 0, sign * np.sqrt(r_squared), np.nan),
        r_squared,
        1 - rss / (explained + rss) * (n - first) / df,
        f_statistic,
        f_tail(f_statistic, model_df, df),
        likelihood,
        complexity("aic", rank + 1, n) - 2 * likelihood,
        complexity("bic", rank + 1, n) - 2 * likelihood,
    ]
