"""Rival models, on the rows that all of them can use."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from regfit.analyses import NoSettings
from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.formula.rows import Rows
from regfit.formula.terms import Term, distinct
from regfit.inference.covariance import JointTest
from regfit.inference.fitted import Finding, Fitted, Refit, Standing
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.results.document import Section
from regfit.results.fit import Fit
from regfit.results.table import Column, ResultTable, plain


class _Model(NamedTuple):
    terms: tuple[Term, ...]
    standing: Standing
    fitted: Fitted


def run(fitted: Fitted, refit: Refit, settings: NoSettings) -> Finding:
    def rival(terms: tuple[Term, ...]) -> _Model:
        try:
            return _model(refit(fitted.sample.under(fitted.sample.formula._replace(terms=terms))))
        except DataError as error:
            raise DataError(f"--versus {quoted(','.join(term.label for term in terms))}: {error}") from error

    this, rows = _model(fitted), []
    for model in (this, *map(rival, fitted.model.formula.rivals)):
        small, large = sorted((this, model), key=lambda each: each.standing.rank)
        tests = _test(small, large, fitted.n) if _nests(small, large, rival) else [np.nan] * 3
        rank, _, _, *scores, _ = model.standing
        rows.append(([term.label for term in model.terms], fitted.n - rank, *scores, *plain(tests)))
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
    table = ResultTable.of_rows(keys, rows, shown, "This model and its rivals, on the same rows")
    return Finding({"models": table}, _tell, place="answers")


def _model(fitted: Fitted) -> _Model:
    assert fitted.standing is not None
    return _Model(fitted.model.formula.terms, fitted.standing(), fitted)


def _nests(small: _Model, large: _Model, rival: Callable[[tuple[Term, ...]], _Model]) -> bool:
    """By what the columns span, so that dose nests in factor(dose)."""
    both, rank = tuple(distinct([*large.terms, *small.terms])), large.standing.rank
    try:
        return small.standing.rank < rank and (both == large.terms or rival(both).standing.rank == rank)
    except DataError:
        return False


def _test(smaller: _Model, larger: _Model, n: int) -> list[float]:
    """F, χ² and p."""
    small, large = smaller.standing, larger.standing
    if large.is_tested_by_wald:
        test = _wald_test(smaller.fitted, larger.fitted, large.rank - small.rank)
        return [test.statistic, np.nan, test.p_value]
    df, gain = large.rank - small.rank, np.maximum(small.deviance - large.deviance, 0.0)
    if large.dispersion is None:
        return [np.nan, gain, chi_squared_tail(gain, df)]
    statistic = gain / df / large.dispersion
    return [statistic, np.nan, float(f_tail(statistic, df, n - large.rank))]


def _wald_test(smaller: Fitted, larger: Fitted, df: int) -> JointTest:
    """That the larger fit has no part outside the space that the smaller one's columns span."""

    def coordinates(fitted: Fitted, rows: Rows) -> Array:
        assert fitted.estimates is not None
        return fitted.model.predictor.along(rows, fitted.estimates.parameter_contrasts)

    def products(rows: Rows) -> Array:
        large = coordinates(larger, rows)
        return np.asarray(
            large @ np.vstack([larger.model.predictor.mean(rows), coordinates(smaller, rows), large]).T
        )

    assert larger.estimates is not None
    sums = np.sum(list(larger.sample.rows.map(products, 2 * len(larger.coefficients))), axis=0)
    size = len(sums)
    live = np.flatnonzero(np.diag(gram := sums[:, -size:]))
    solved = np.linalg.solve(gram[np.ix_(live, live)], sums[live, :-size])
    directions, effects = np.zeros((size, df)), np.zeros(size)
    directions[live], effects[live] = np.linalg.svd(solved[:, 1:])[0][:, -df:], solved[:, 0]
    return larger.estimates.covariance.test(directions, effects)


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    yield [fit.models.grid(digits)]
