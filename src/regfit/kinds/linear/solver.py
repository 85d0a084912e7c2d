"""Least squares from the rows' moments."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from regfit.errors import DataError, Notice
from regfit.formula.design import Design
from regfit.formula.terms import Term
from regfit.inference.covariance import Covariance
from regfit.inference.elimination import fit_either_way
from regfit.inference.estimates import (
    baselines,
    collinearity_notices,
    errors_of,
    estimate,
    factor_of,
    linear_predictor,
    too_few_rows,
    unseen_notices,
)
from regfit.inference.fitted import Fitted
from regfit.inference.residuals import robust_covariance, solved_least_squares, wants_robust_errors
from regfit.kinds.linear import KIND
from regfit.kinds.solver import Solver
from regfit.model.predictor import Model
from regfit.model.scale import Scale
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.criteria import complexity, log_likelihood
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import Array
from regfit.options import Options
from regfit.results.fit import Story
from regfit.results.grouped import Batch
from regfit.results.narrative import r_squared_name, sum_of_terms
from regfit.results.table import Column, ResultTable, plain
from regfit.sample.grouping import Wave
from regfit.sample.moments import Moments
from regfit.sample.sample import Sample, asks_for_folds

PERFECT_FIT = Notice(
    "perfect_fit",
    "The fit is perfect: no residual is left, so there are no tests. "
    "Is the response computed from the predictors?",
)


class LeastSquares(Solver):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.needs_rows = wants_robust_errors(options) or asks_for_folds(options)

    def fit(self, sample: Sample) -> Fitted:
        fitted = fit_either_way(sample, self.options, lambda own: self._fit(own, own.moments()))
        if not fitted.sample.large:
            fitted.held_out = lambda: _held_out(*sample.folds(self.options))
        return fitted

    def takes_wide(self, is_search: bool) -> bool:
        return is_search

    def select(self, sample: Sample, kept: Sequence[Term]) -> Fitted:
        from regfit.selection.least_squares import select_least_squares

        moments, folds = sample.for_choosing(self.options if asks_for_folds(self.options) else None)
        choice = select_least_squares(moments, folds, kept, self.options)
        chosen = moments.subset(choice.terms)
        return choice.told_with(self._fit(sample.under(chosen.formula), chosen))

    def refusals(self, design: Design) -> dict[int, str]:
        return {size: str(too_few_rows(size, design)) for size in range(design.numeric_coefficients + 1)}

    def fit_together(self, sample: Sample, wave: Wave) -> Iterator[tuple[list[int], Batch]]:
        from regfit.kinds.linear.batches import solve_together

        return iter(()) if self.needs_rows else solve_together(sample, wave, self.level)

    def _fit(self, sample: Sample, moments: Moments) -> Fitted:
        factor = factor_of(moments)
        solved = solved_least_squares(moments, factor)
        covariance = robust_covariance(sample, solved, self.options) or own_covariance(moments, factor)
        estimates = estimate(moments, factor, factor.slopes, covariance)
        table, statistics = (
            estimates.table(self.level),
            statistics_of(moments, factor, estimates.values)[0]._asdict(),
        )
        if covariance.name and sample.large:
            statistics |= dict.fromkeys(("f_statistic", "f_p_value", "f_df"))
        elif covariance.name:
            tested = np.flatnonzero(~factor.aliased)[moments.design.intercept :]
            f, df, p_value = plain(covariance.test(np.eye(len(factor.aliased))[:, tested], factor.r[:-1, -1]))
            statistics |= {"f_statistic": f, "f_p_value": p_value, "f_df": (len(tested), df) if df else None}
        fields = estimates.predictor_fields(table) | {
            "sigma": statistics["sigma"],
            "mean_weight": float(moments.mean_weight),
        }
        model = Model(
            KIND.name,
            moments.formula,
            Scale(moments.formula),
            self.level,
            {"": linear_predictor(moments, factor, fields)},
        )
        notices = unseen_notices(covariance, moments.formula.labels.get("cluster"), table)
        notices += collinearity_notices(moments, factor) + ([] if factor.rss else [PERFECT_FIT])
        return Fitted(
            sample,
            model,
            int(moments.n),
            method_of(moments, covariance, self.level),
            table,
            statistics,
            story_of(moments),
            notices,
            estimates,
            solved,
            partial(_tests, moments, factor, covariance),
        )


def _held_out(whole: Moments, folds: Sequence[Moments]) -> tuple[int, float, float]:
    error, rank = 0.0, whole.factorise().rank
    for fold in folds:
        factor = whole.without(fold).factorise()
        if factor.rank < rank:
            raise DataError("the other rows cannot give every coefficient. Is a level in one fold alone?")
        error += float(fold.squared_error(factor.slopes.hi))
    return len(folds), error / float(whole.weight), whole.total_squares / float(whole.weight)


def own_covariance(moments: Moments, factor: Cholesky) -> Covariance:
    df = moments.n - factor.rank
    return Covariance(np.sqrt(factor.rss / df), df)


def method_of(moments: Moments, covariance: Covariance, level: float) -> dict[str, Any]:
    return {"name": "least squares", "level": level, "test": "t"} | errors_of(covariance) | baselines(moments)


def story_of(moments: Moments) -> Story:
    name = r_squared_name(moments.formula)
    statistics = (
        name + " = {r_squared:near_one}",
        f"adjusted {name}" + " = {adj_r_squared:near_one}",
        "r = {r:near_one}",
        "σ = {sigma:number} on {df_residual:thousands} df",
        "F({f_df.0:df}, {f_df.1:df}) = {f_statistic:number}, p = {f_p_value:p}",
        "AIC = {aic:fixed}",
        "BIC = {bic:fixed}",
    )
    brief = (Column("statistics.r_squared", name), Column("statistics.sigma", "σ"))
    return Story("Least squares", sum_of_terms, statistics, brief)


def statistics_of(moments: Moments, factor: Cholesky, estimates: Array) -> ResultTable:
    """A row for the fit, or for each fit of a batch."""
    n, rss, rank, first = moments.n, factor.rss, factor.rank, int(moments.design.intercept)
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


def _tests(moments: Moments, factor: Cholesky, covariance: Covariance) -> dict[str, ResultTable]:
    from regfit.inference.effects import wald_tests

    n, first, rank = int(moments.n), int(moments.design.intercept), factor.rank
    explained, rss = float((factor.r[first:-1, -1] ** 2).sum()), float(factor.rss)
    variation = ResultTable.of_rows(
        "source df sum_of_squares",
        [
            ("model", rank - first, explained),
            ("residual", n - rank, rss),
            ("total", n - first, explained + rss),
        ],
        [
            Column("source", "variation", "text"),
            Column("df", "df", "count"),
            Column("sum_of_squares", "sum of squares"),
        ],
    )
    variation = variation.plus(mean_square=np.divide(variation.data["sum_of_squares"], variation.data["df"]))
    return {
        "anova": wald_tests(moments, factor, covariance),
        "variation": variation,
    }


SOLVER = LeastSquares
