"""Type II tests: each term against the model of all terms that do not contain it."""

import numpy as np

from regfit.design.columns import Design
from regfit.models.estimates import Sandwich
from regfit.models.results import AnovaRow, Variation, plain
from regfit.models.summary import Summary
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import DD, Array
from regfit.numerics.factor import Factor
from regfit.numerics.projection import new_directions


def others_of(design: Design, tested: int) -> list[int]:
    identity = design.terms[tested].identity
    return [i for i, term in enumerate(design.terms) if not identity <= term.identity]


def raw_columns(design: Design, factor: Factor) -> Array:
    """The columns as written, net of any intercept, in the factor's orthonormal coordinates."""
    columns = factor.r[:-1, :-1]
    if design.shifts:
        back = design.moved(design.origin * 0, {base: -shift for base, shift in design.shifts.items()})
        columns = columns @ back.to_raw(DD(np.eye(len(columns)))).hi
    return columns * (np.arange(len(columns)) >= design.intercept)[:, None]


def term_tests(summary: Summary, factor: Factor, effects: Array, sandwich: Sandwich | None) -> list[AnovaRow]:
    """`effects` are the fitted values in the factor's orthonormal coordinates."""
    design = summary.design
    columns = raw_columns(design, factor)
    df = int(summary.n) - factor.rank
    spans = [[column - design.fitted.start for column in coded.span] for coded in design.coded]
    is_regular = not factor.aliased.any()
    duals = design.to_raw(factor.root).hi.T if is_regular else columns
    rows = []
    for i, term in enumerate(design.terms):
        others = [column for j in others_of(design, i) for column in spans[j]]
        containing = sorted(set(range(design.intercept, len(columns))).difference(others, spans[i]))
        if is_regular:
            # A column's dual is orthogonal to every other column, so the rest need no visit.
            given, own = np.split(np.linalg.qr(duals[:, containing + spans[i]])[0], [len(containing)], axis=1)
        else:
            given, own = (
                new_directions(columns, others + spans[i], containing),
                new_directions(columns, others, spans[i]),
            )
        count, squares = own.shape[1], float(((own.T @ effects) ** 2).sum())
        if sandwich:
            test = sandwich.wald_test(np.hstack([given, own]), effects, given.shape[1])
            rows.append(AnovaRow(term.label, count, None, *plain(test)))
        else:
            statistic = np.divide(squares, count) / (factor.rss / df)
            rows.append(
                AnovaRow(term.label, count, squares, *plain([statistic, f_tail(statistic, count, df)]))
            )
    return rows


def variation(summary: Summary, factor: Factor) -> list[Variation]:
    first, rank = int(summary.design.intercept), factor.rank
    explained, rss = float((factor.r[first:-1, -1] ** 2).sum()), float(factor.rss)
    return [
        Variation("model", rank - first, explained),
        Variation("residual", int(summary.n) - rank, rss),
        Variation("total", int(summary.n) - first, explained + rss),
    ]


def variance_inflation(summary: Summary, factor: Factor) -> Array:
    """For each coefficient, 1 / (1 - R²) of its column on the others; NaN for the intercept."""
    design = summary.design
    inflation = (raw_columns(design, factor) ** 2).sum(axis=0) * (design.to_raw(factor.root).hi ** 2).sum(
        axis=1
    )
    return np.asarray(
        np.where(factor.aliased | (np.arange(len(inflation)) < design.intercept), np.nan, inflation)
    )
