"""What is reported of a least-squares fit: R², the overall F, and the table of variation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice
from regfit.inference.covariance import Covariance
from regfit.inference.residuals import Solved
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.criteria import complexity, log_likelihood
from regfit.numerics.distributions import f_tail
from regfit.results.fit import Account
from regfit.results.narrative import r_squared_name
from regfit.results.table import Column, ResultTable, plain
from regfit.sample.moments import Moments, Solvable

PERFECT_FIT = Notice(
    "perfect_fit",
    "The fit is perfect: no residual is left, so there are no tests. "
    "Is the response computed from the predictors?",
)


def held_out_error(whole: Moments, folds: Sequence[Moments]) -> tuple[int, float, float]:
    error, rank = 0.0, whole.factorise().rank
    for fold in folds:
        factor = whole.without(fold).factorise()
        if factor.rank < rank:
            raise DataError("the other rows cannot give every coefficient. Is a level in one fold alone?")
        error += float(fold.squared_error(factor.slopes.hi))
    return len(folds), error / float(whole.weight), whole.total_squares / float(whole.weight)


def account_of(moments: Solvable, statistics: Mapping[str, Any]) -> Account:
    name = r_squared_name(moments.formula)
    phrases = (
        name + " = {r_squared:near_one}",
        f"adjusted {name}" + " = {adj_r_squared:near_one}",
        "r = {r:near_one}",
        "σ = {sigma:number} on {df_residual:thousands} df",
        "F({f_df.0:df}, {f_df.1:df}) = {f_statistic:number}, p = {f_p_value:p}",
        "AIC = {aic:fixed}",
        "BIC = {bic:fixed}",
    )
    brief = (Column("statistics.r_squared", name), Column("statistics.sigma", "σ"))
    return Account(
        "Least squares", {"name": "least squares"}, statistics, phrases, brief, names_method_only=True
    )


def statistics_of(moments: Solvable, factor: Cholesky, estimates: Array) -> ResultTable:
    """A row for the fit, or for each fit of a batch."""
    n = moments.n
    rss = factor.rss
    rank = factor.rank
    first = int(moments.design.intercept)
    df, model_df = n - rank, np.asarray(rank - first)
    explained = (factor.r[..., first:-1, -1] ** 2).sum(axis=-1)
    r_squared = explained / (explained + rss)
    sign = np.where((model_df == 1) & (np.nansum(estimates[..., first:], axis=-1) < 0), -1.0, 1.0)
    f_statistic = explained / model_df / (rss / df)
    likelihood = log_likelihood(rss, n, moments.log_weights)
    columns = {
        "r": np.where(model_df > 0, sign * np.sqrt(r_squared), np.nan),
        "r_squared": r_squared,
        "adj_r_squared": 1 - rss / (explained + rss) * (n - first) / df,
        "sigma": np.sqrt(rss / df),
        "f_statistic": f_statistic,
        "f_p_value": f_tail(f_statistic, model_df, df),
        "df_residual": df.astype(int),
        "log_likelihood": likelihood,
        "aic": complexity("aic", rank + 1, n) - 2 * likelihood,
        "bic": complexity("bic", rank + 1, n) - 2 * likelihood,
    }
    table = ResultTable({key: np.atleast_1d(values) for key, values in columns.items()})
    return table.plus(
        f_df=list(zip(np.atleast_1d(model_df).tolist(), table.data["df_residual"].tolist(), strict=True))
    )


def overall_test(solved: Solved, factor: Cholesky, covariance: Covariance) -> dict[str, Any]:
    """The statistics of the Wald test that every slope is zero."""
    assert solved.linear is not None
    tested = np.flatnonzero(~factor.aliased)[solved.linear[0].design.intercept :]
    test = covariance.test_levels(factor.slopes.hi, with_others=True) if solved.eliminated else None
    test = test or covariance.test(np.eye(len(factor.aliased))[:, tested], factor.r[:-1, -1])
    statistic, df, p_value = plain(test)
    return {"f_statistic": statistic, "f_p_value": p_value, "f_df": (len(tested), df) if df else None}


def variation_of(moments: Solvable, factor: Cholesky) -> ResultTable:
    """Three rows for the fit, or for each fit of a batch."""
    n = moments.n.astype(int)
    first = int(moments.design.intercept)
    rank = factor.rank
    explained, rss = (factor.r[..., first:-1, -1] ** 2).sum(axis=-1), factor.rss
    df = np.column_stack([rank - first, n - rank, n - first]).ravel()
    squares = np.column_stack([explained, rss, explained + rss]).ravel()
    return ResultTable(
        {
            "source": ["model", "residual", "total"] * n.size,
            "df": df,
            "sum_of_squares": squares,
            "mean_square": squares / df,
        },
        [
            Column("source", "variation", "text"),
            Column("df", "df", "count"),
            Column("sum_of_squares", "sum of squares"),
        ],
    )
