"""Type II tests: each effect against the model of all terms that do not contain it."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.design import Design
from regfit.formula.terms import Numeric, Term
from regfit.inference.covariance import Covariance, JointTest
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import DD
from regfit.numerics.projection import new_directions
from regfit.results.table import Column, ResultTable
from regfit.sample.large_factor import Eliminated
from regfit.sample.moments import Solvable


class Effect(NamedTuple):
    """Terms that are tested together. Powers of a variable are, as apart they would depend on its origin."""

    label: str
    terms: list[int]
    others: list[int]  # the terms that do not contain it


def effects_of(design: Design) -> list[Effect]:
    variables = [frozenset(term.powers) for term in design.terms]
    members: dict[frozenset[Hashable], list[int]] = {}
    for i, of_term in enumerate(variables):
        members.setdefault(of_term, []).append(i)
    return [
        Effect(
            _label([design.terms[i] for i in terms]),
            terms,
            [i for i, other in enumerate(variables) if not of_term <= other],
        )
        for of_term, terms in members.items()
    ]


def _label(terms: list[Term]) -> str:
    degrees = [term.powers for term in terms]
    count = 1
    labels = []
    for part in terms[0].parts:
        degree = max(each[part.base] for each in degrees) if isinstance(part, Numeric) else 1
        labels.append(f"poly({part.label},{degree})" if degree > 1 else part.label)
        count *= degree
    is_whole = count == len(terms) and degrees[0].total() == len(terms[0].parts)
    return ":".join(labels) if is_whole else " + ".join(term.label for term in terms)


def raw_columns(design: Design, factor: Cholesky) -> Array:
    """The columns as written, net of any intercept, in the factor's orthonormal coordinates."""
    columns = factor.r[:-1, :-1]
    if design.shifts:
        back = design.moved(design.origin * 0, {base: -shift for base, shift in design.shifts.items()})
        columns = columns @ back.to_raw(DD(np.eye(len(columns)))).hi
    columns = columns.copy()
    columns[: design.intercept] = 0.0
    return np.asarray(columns)


def tested_directions(design: Design, factor: Cholesky) -> list[tuple[str, Array, Array]]:
    """Each effect's label, the directions of the terms that contain it, and its own: all orthonormal.

    A batch of groups has no collinear column.
    """
    # Shifts stay within an effect and those that it contains, so the working columns span the same.
    columns = factor.r[..., :-1, :-1].copy()
    start = design.width - 1 - columns.shape[-1]  # 1 if there is no intercept, or it was eliminated
    columns[..., : 1 - start, :] = 0.0
    spans = [[column - start for column in coded.span] for coded in design.coded]
    found = []
    for label, terms, other_terms in effects_of(design):
        tested, others = ([column for i in some for column in spans[i]] for some in (terms, other_terms))
        containing = sorted(set(range(1 - start, columns.shape[-1])).difference(others, tested))
        if factor.aliased.any():
            given = new_directions(columns, others + tested, containing)
            term_directions = new_directions(columns, others, tested)
        else:  # a column's dual is orthogonal to every other column, so the rest need no visit
            axes, triangle = np.linalg.qr(factor.root.hi[..., containing + tested, :].mT)
            given, term_directions = np.split(axes, [len(containing)], axis=-1)
            # Along the coefficients' principal axes, where tests with their own df are independent.
            term_directions = (
                term_directions @ np.linalg.svd(triangle[..., len(containing) :, len(containing) :])[0]
            )
        found.append((label, given, term_directions))
    return found


class TestRow(NamedTuple):
    term: str
    df: int
    sum_of_squares: Any = np.nan
    f_statistic: Any = np.nan
    p_value: Any = np.nan
    chi_squared: Any = np.nan
    df_denominator: Any = np.nan


def table_of_tests(rows: Sequence[TestRow], title: str, shows_denominator: bool = False) -> ResultTable:
    """For a batch, each row's numbers have an entry for each group."""
    groups = max((np.size(row.p_value) for row in rows), default=1)
    data: dict[str, Any] = {
        "term": [row.term for row in rows] * groups,
        "df": [row.df for row in rows] * groups,
    }
    for key in TestRow._fields[2:]:
        data[key] = np.array([np.broadcast_to(getattr(row, key), groups) for row in rows], float).T.ravel()
    data["mean_square"] = data["sum_of_squares"] / np.array(data["df"])
    optional = [
        Column("sum_of_squares", "sum of squares"),
        Column("mean_square", "mean square"),
        Column("f_statistic", "F"),
        Column("chi_squared", "χ²"),
    ]
    columns = [
        Column("term", "term", "text"),
        Column("df", "df", "count"),
        *([Column("df_denominator", "denominator df", "df")] if shows_denominator else []),
        *(column for column in optional if np.isfinite(data[column.key]).any()),
        Column("p_value", "p", "p"),
    ]
    return ResultTable(data, columns, title)


def _wald_rows(
    design: Design, factor: Cholesky, slopes: Array | None, covariance: Covariance
) -> list[TestRow]:
    effects, rows = factor.r[..., :-1, -1] if slopes is None else factor.r[:-1, :-1] @ slopes, []
    for label, given, tested in tested_directions(design, factor):
        directions = np.concatenate([given, tested], axis=-1)
        statistic, df, p_value = covariance.test(directions, effects, given.shape[-1])
        squares = (
            np.nan if covariance.name else (np.vecdot(tested.mT, effects[..., None, :]) ** 2).sum(axis=-1)
        )
        rows.append(TestRow(label, tested.shape[-1], squares, statistic, p_value, df_denominator=df))
    return rows


def _rows_beside(large: Eliminated, slopes: Array, covariance: Covariance) -> list[TestRow]:
    """With the eliminated factor's own test in its place."""
    others = large.without_factor()
    inner = large.inner()
    coded = large.factor.coded
    rows = _wald_rows(others.design, inner, slopes[large.others[:-1]], covariance)
    label = coded.term.label
    df = len(coded.span)
    squares = np.nan
    if (test := covariance.test_levels(slopes, with_others=False)) is None:
        squares = max(float(others.factorise().rss - inner.rss), 0.0)
        statistic, residual_df = squares / df / covariance.sigma**2, covariance.residual_df
        test = JointTest(statistic, residual_df, float(f_tail(statistic, df, residual_df)))
    row = TestRow(label, df, squares, test.statistic, test.p_value, df_denominator=test.df_denominator)
    rows.insert([effect.label for effect in effects_of(large.design)].index(row.term), row)
    return rows


def wald_tests(
    design: Design,
    factor: Cholesky,
    covariance: Covariance,
    slopes: Array | None = None,
    eliminated: Eliminated | None = None,
) -> ResultTable:
    """Of the factorisation's own slopes, unless others are given."""
    if eliminated:
        rows = _rows_beside(eliminated, factor.slopes.hi if slopes is None else slopes, covariance)
    else:
        rows = _wald_rows(design, factor, slopes, covariance)
    return table_of_tests(
        rows,
        f"Type II {'robust Wald' if covariance.name else 'F'} tests",
        bool(covariance.name) or covariance.has_separate_df,
    )


def variance_inflation(moments: Solvable, factor: Cholesky, large: Eliminated | None) -> Array:
    """For each coefficient, 1 / (1 - R²) of its column on the others; NaN for the intercept."""
    design, root = moments.design, moments.to_raw(factor.root)
    if large:
        lengths, others = np.append(np.nan, moments.spreads()[:-1]), large.without_factor()
        lengths[large.others[:-1]] = (raw_columns(others.design, others.factorise()) ** 2).sum(axis=0)[1:]
    else:
        lengths = (raw_columns(design, factor) ** 2).sum(axis=0)
    inflation = lengths * (root**2).sum(axis=1)
    return np.asarray(
        np.where(factor.aliased | (np.arange(len(inflation)) < design.intercept), np.nan, inflation)
    )
