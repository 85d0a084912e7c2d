"""Least squares from a summary, for one fit or a batch of groups."""

import numpy as np

from regfit.errors import Notice
from regfit.models.estimates import (
    Sandwich,
    collinearity_notices,
    describe,
    estimate,
    relations_of,
    spread_out,
    too_few_rows,
    wald_table,
)
from regfit.models.model import Equation, Model
from regfit.models.results import Fit, Statistics, plain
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
    if n <= design.intercept + sum(not coded.skips for coded in design.coded):
        raise too_few_rows(n, design)
    summary.check_response_varies()
    factor = summary.factorise()
    if n <= np.count_nonzero(~factor.aliased):
        raise too_few_rows(n, design)
    return factor


def least_squares(summary: Summary, factor: Factor, level: float, sandwich: Sandwich | None = None) -> Fit:
    (fit,) = least_squares_batch(summary, factor, level, sandwich)
    if sandwich:
        tested = np.flatnonzero(~factor.aliased)[summary.design.intercept :]
        statistic, p_value = plain(
            sandwich.wald_test(np.eye(len(factor.aliased))[:, tested], factor.r[:-1, -1])
        )
        robust = fit.statistics._replace(
            f_statistic=statistic, f_p_value=p_value, f_df=(len(tested), sandwich.df)
        )
        fit = fit._replace(statistics=robust)
    return fit.noting(*collinearity_notices(summary, factor), *([] if factor.rss else [PERFECT_FIT]))


def least_squares_batch(
    summary: Summary, factor: Factor, level: float, sandwich: Sandwich | None = None
) -> list[Fit]:
    design, size = summary.design, len(summary.design.names)
    df = summary.n - (~factor.aliased).sum(axis=-1)
    sigma = np.sqrt(factor.rss / df)
    estimates = estimate(summary, factor, factor.slopes)
    test_df = np.asarray(sandwich.df if sandwich else df, float)
    table = wald_table(
        design.names, estimates.raw, spread_out(estimates.raw_root, sigma, sandwich), test_df, level
    )
    root = spread_out(factor.root.hi, sigma, sandwich)
    method = describe("least squares", summary, level, sandwich)._replace(test="t")
    is_batch = bool(np.ndim(summary.n))
    relations = None if is_batch else relations_of(factor)
    arrays = (summary.origin, estimates.slopes, summary.ranges, root)
    numbers = (np.atleast_1d(values).tolist() for values in (summary.n, sigma, test_df))
    groups = zip(*(array if is_batch else [array] for array in arrays), *numbers, strict=True)
    fits = []
    for i, (statistics, group) in enumerate(
        zip(_statistics(summary, factor, estimates.raw), groups, strict=True)
    ):
        origin, slopes, ranges, own_root, n, own_sigma, own_df = group
        rows = table[i * size : (i + 1) * size]
        reported = [row.estimate for row in rows]
        equation = Equation(
            design.moved(origin), reported, slopes, ranges, own_root, own_sigma, own_df, relations
        )
        model = Model(summary.formula, {"": equation}, level)
        fits.append(Fit(summary.formula.response.label, int(n), 0, method, rows, statistics, [], model))
    return fits


def _statistics(summary: Summary, factor: Factor, estimates: Array) -> list[Statistics]:
    n, rss, first = summary.n, factor.rss, int(summary.design.intercept)
    rank = (~factor.aliased).sum(axis=-1)
    df, model_df = n - rank, rank - first
    explained = (factor.r[..., first:-1, -1] ** 2).sum(axis=-1)
    r_squared = explained / (explained + rss)
    sign = np.where((model_df == 1) & (np.nansum(estimates[..., first:], axis=-1) < 0), -1.0, 1.0)
    f_statistic = explained / model_df / (rss / df)
    likelihood = log_likelihood(rss, n, summary.log_weights)
    columns = [
        np.where(model_df > 0, sign * np.sqrt(r_squared), np.nan),
        r_squared,
        1 - rss / (explained + rss) * (n - first) / df,
        np.sqrt(rss / df),
        f_statistic,
        f_tail(f_statistic, model_df, df),
        likelihood,
        complexity("aic", rank + 1, n) - 2 * likelihood,
        complexity("bic", rank + 1, n) - 2 * likelihood,
    ]
    rows = plain(np.stack(columns, axis=-1).reshape(-1, len(columns)))
    degrees = np.stack([model_df, df], axis=-1).reshape(-1, 2).astype(int).tolist()
    return [
        Statistics._make((*row[:6], residual, *row[6:], (model, residual), None, None, None, None, None))
        for row, (model, residual) in zip(rows, degrees, strict=True)
    ]
