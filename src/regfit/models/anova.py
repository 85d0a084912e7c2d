"""Type II tests: each effect against the model of all terms that do not contain it."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from regfit.design.columns import Design
from regfit.design.terms import Numeric, Term
from regfit.models.covariance import Sandwich
from regfit.models.results import AnovaRow, Variation, plain
from regfit.models.summary import Summary
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import DD, Array
from regfit.numerics.factor import Factor
from regfit.numerics.projection import new_directions


class Effect(NamedTuple):
    """Terms that are tested together. Powers of a variable are, as apart they would depend on its origin."""

    label: str
    terms: list[int]
    others: list[int]  # the terms that do not contain it


def effects_of(design: Design) -> list[Effect]:
    variables = [frozenset(term.powers) for term in design.terms]
    members: dict[frozenset[Hashable], list[int]] = {}
    for i, own in enumerate(variables):
        members.setdefault(own, []).append(i)
    return [
        Effect(
            _label([design.terms[i] for i in terms]),
            terms,
            [i for i, other in enumerate(variables) if not own <= other],
        )
        for own, terms in members.items()
    ]


def _label(terms: list[Term]) -> str:
    degrees, count, labels = [term.powers for term in terms], 1, []
    for part in terms[0].parts:
        degree = max(each[part.base] for each in degrees) if isinstance(part, Numeric) else 1
        labels.append(f"poly({part.label},{degree})" if degree > 1 else part.label)
        count *= degree
    is_whole = count == len(terms) and degrees[0].total() == len(terms[0].parts)
    return ":".join(labels) if is_whole else " + ".join(term.label for term in terms)


def raw_columns(design: Design, factor: Factor) -> Array:
    """The columns as written, net of any intercept, in the factor's orthonormal coordinates."""
    columns = factor.r[:-1, :-1]
    if design.shifts:
        back = design.moved(design.origin * 0, {base: -shift for base, shift in design.shifts.items()})
        columns = columns @ back.to_raw(DD(np.eye(len(columns)))).hi
    columns = columns.copy()
    columns[: design.intercept] = 0.0
    return np.asarray(columns)


def tested_directions(design: Design, factor: Factor) -> list[tuple[str, Array, Array]]:
    """Each effect's label, the directions of the terms that contain it, and its own: all orthonormal."""
    # Shifts stay within an effect and those that it contains, so the working columns span the same.
    columns = factor.r[:-1, :-1] * (np.arange(len(factor.aliased)) >= design.intercept)[:, None]
    spans = [[column - design.fitted.start for column in coded.span] for coded in design.coded]
    found = []
    for label, terms, other_terms in effects_of(design):
        tested, others = ([column for i in some for column in spans[i]] for some in (terms, other_terms))
        containing = sorted(set(range(design.intercept, len(columns))).difference(others, tested))
        if factor.aliased.any():
            given = new_directions(columns, others + tested, containing)
            own = new_directions(columns, others, tested)
        else:  # a column's dual is orthogonal to every other column, so the rest need no visit
            axes = np.linalg.qr(factor.root.hi[containing + tested].T)[0]
            given, own = np.split(axes, [len(containing)], axis=1)
        found.append((label, given, own))
    return found


def term_tests(summary: Summary, factor: Factor, effects: Array, sandwich: Sandwich | None) -> list[AnovaRow]:
    """`effects` are the fitted values in the factor's orthonormal coordinates."""
    df = int(summary.n) - factor.rank
    rows = []
    for label, given, own in tested_directions(summary.design, factor):
        count, squares = own.shape[1], float(((own.T @ effects) ** 2).sum())
        if sandwich:
            statistic, own_df, p_value = plain(
                sandwich.test(np.hstack([given, own]), effects, given.shape[1])
            )
            rows.append(AnovaRow(label, count, None, statistic, p_value, None, own_df))
        else:
            statistic = np.divide(squares, count) / (factor.rss / df)
            statistic, p_value = plain([statistic, f_tail(statistic, count, df)])
            rows.append(AnovaRow(label, count, squares, statistic, p_value, None, df))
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
    lengths = (raw_columns(design, factor) ** 2).sum(axis=0)
    inflation = lengths * (design.to_raw(factor.root).hi ** 2).sum(axis=1)
    return np.asarray(
        np.where(factor.aliased | (np.arange(len(inflation)) < design.intercept), np.nan, inflation)
    )
