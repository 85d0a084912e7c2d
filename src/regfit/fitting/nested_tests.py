"""Tests of a mean's hypotheses by fitting the smaller mean: extra sums of squares, or likelihood ratios."""

from collections.abc import Callable
from functools import cache

import numpy as np

from regfit.fitting.parts import Mean, Optimum
from regfit.inference.covariance import Covariance
from regfit.inference.effects import TestRow, table_of_tests
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.results.table import ResultTable


def tests_by_refitting(
    mean: Mean, whole: Optimum, fit: Callable[[Mean], Optimum], covariance: Covariance, is_least_squares: bool
) -> ResultTable:
    rows = []
    fit = cache(fit)
    residual_df = covariance.residual_df
    for hypothesis in mean.hypotheses():
        smaller = fit(hypothesis.smaller).solution
        larger = (fit(hypothesis.larger) if hypothesis.larger else whole).solution
        df, lost = larger.solved.rank - smaller.solved.rank, max(smaller.deviance - larger.deviance, 0.0)
        ratio = float(np.divide(lost, covariance.sigma**2))
        row = TestRow(
            hypothesis.label, df, **{"sum_of_squares": lost} if is_least_squares else {"chi_squared": ratio}
        )
        if np.isinf(residual_df):
            rows.append(row._replace(p_value=chi_squared_tail(ratio, df)))
        else:  # the dispersion was estimated, so the ratio is an F
            statistic = np.divide(ratio, df)
            p_value = f_tail(statistic, df, residual_df)
            rows.append(row._replace(f_statistic=statistic, p_value=p_value, df_denominator=residual_df))
    return table_of_tests(rows, mean.tests_title.format("F" if is_least_squares else "likelihood-ratio"))
