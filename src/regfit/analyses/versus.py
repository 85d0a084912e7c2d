"""Rival models, on the rows that all of them can use."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regfit.errors import DataError, quoted
from regfit.formula.terms import Term, distinct
from regfit.inference.fitted import Fitted
from regfit.numerics.criteria import complexity
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.options import Options
from regfit.results.document import Section
from regfit.results.fit import Fit
from regfit.results.table import Column, ResultTable, plain


class _Model(NamedTuple):
    terms: tuple[Term, ...]
    rank: int
    deviance: float
    dispersion: float | None  # if it is estimated, and tests are F tests
    scores: tuple[float | None, ...]  # R², AIC and BIC


def run(fitted: Fitted, options: Options) -> None:
    own = _summary(fitted)
    rows = []
    for model in (own, *(_rival(fitted, terms) for terms in fitted.model.formula.rivals)):
        small, large = sorted((own, model), key=lambda each: each.rank)
        tests = _test(small, large, fitted.n - large.rank) if _nests(fitted, small, large) else [np.nan] * 3
        rows.append(
            ([term.label for term in model.terms], fitted.n - model.rank, *model.scores, *plain(tests))
        )
    columns = [
        Column("terms", "terms", "terms"),
        Column("df_residual", "df", "count"),
        Column("r_squared", "R²"),
        Column("aic", "AIC", "fixed"),
        Column("bic", "BIC", "fixed"),
        Column("f_statistic", "F"),
        Column("chi_squared", "χ²"),
        Column("p_value", "p", "p"),
    ]
    shown = [column for i, column in enumerate(columns) if any(row[i] is not None for row in rows)]
    keys = " ".join(column.key for column in columns)
    fitted.add(
        _tell, models=ResultTable.of_rows(keys, rows, shown, "This model and its rivals, on the same rows")
    )


def _rival(fitted: Fitted, terms: tuple[Term, ...]) -> _Model:
    try:
        return _summary(fitted.refitted(fitted.sample.under(fitted.sample.formula._replace(terms=terms))))
    except DataError as error:
        raise DataError(f"--versus {quoted(','.join(term.label for term in terms))}: {error}") from error


def _summary(fitted: Fitted) -> _Model:
    terms, found, n = fitted.model.formula.terms, fitted.statistics, fitted.n
    assert fitted.fitter is not None
    if likelihood := fitted.fitter.likelihood(fitted.sample):
        log, rank, others = likelihood
        criteria = (plain(complexity(name, rank + others, n) - 2 * log) for name in ("aic", "bic"))
        return _Model(terms, rank, -2 * log, None, (None, *criteria))
    scores, df = (found.get("r_squared"), found["aic"], found["bic"]), found["df_residual"]
    if "deviance" not in found:
        return _Model(terms, n - df, found["sigma"] ** 2 * df, found["sigma"] ** 2, scores)
    dispersion = found["dispersion"] if fitted.method["test"] == "t" else None
    return _Model(terms, n - df, found["deviance"], dispersion, scores)


def _nests(fitted: Fitted, small: _Model, large: _Model) -> bool:
    """By what the columns span, so that dose nests in factor(dose)."""
    both = tuple(distinct([*large.terms, *small.terms]))
    try:
        return small.rank < large.rank and (both == large.terms or _rival(fitted, both).rank == large.rank)
    except DataError:
        return False


def _test(small: _Model, large: _Model, residual_df: int) -> list[float]:
    df, gain = large.rank - small.rank, np.maximum(small.deviance - large.deviance, 0.0)
    if large.dispersion is None:
        return [np.nan, gain, chi_squared_tail(gain, df)]
    statistic = gain / df / large.dispersion
    return [statistic, np.nan, float(f_tail(statistic, df, residual_df))]


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    yield [fit.models.grid(digits)]
