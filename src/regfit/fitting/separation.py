"""Separation: a term that predicts some responses perfectly, so that the likelihood has no peak."""

from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import Notice, listing, quoted
from regfit.fitting.parts import Family, Mean
from regfit.formula.design import Design
from regfit.formula.rows import Rows
from regfit.inference.residuals import Solved


class Separation(NamedTuple):
    notice: Notice
    idle_df: int  # the rows that it fits perfectly, less the coefficients that they use up


def is_running(mean: Mean, parameters: Array, step: Array) -> bool:
    """Whether the step still moves the mean's values by much."""

    def largest(rows: Rows) -> tuple[float, float]:
        tangent = mean.at(rows, parameters)
        return np.abs(tangent.values).max(), np.abs(mean.along(tangent.jacobian, step)).max()

    size, move = np.max(list(mean.sample.rows.map(largest, len(mean.sample.formula.terms) + 2)), axis=0)
    return bool(move > 1e-5 * size + 1e-9)


def separation_along(mean: Mean, family: Family, solved: Solved, step: Array) -> Separation | None:
    """If the step moves every row towards its own edge or not at all, the likelihood rises for ever along
    it."""
    if solved.linear is None:
        return None
    design = solved.linear[0].design

    def largest(rows: Rows) -> tuple[float, float]:
        move, edges = mean.along(design.matrix(rows), step), family.edges(rows)
        return np.abs(move).max(), np.where(edges == 0, np.abs(move), -edges * move).max()

    move, against = np.max(list(mean.sample.rows.map(largest, len(design.terms) + 2)), axis=0)
    if not against < 1e-6 * move:
        return None
    culprits = _levels_that_move(mean, design, step, move) or _terms_that_move(mean, design, step, move)
    message = (
        f"Separation: {listing(culprits, 6)} predicts the response perfectly (all zeros, or all successes), "
        "so the usual estimates would be infinite. These are Firth's, which are finite."
    )
    moves = (mean.along(design.matrix(rows), step) for rows in mean.sample.rows.stored())
    fitted_rows = sum(np.count_nonzero(np.abs(each) >= 1e-3 * move) for each in moves)
    return Separation(Notice("separation", message), max(int(fitted_rows) - len(culprits), 0))


def _levels_that_move(mean: Mean, design: Design, step: Array, move: float) -> list[str]:
    """Those of which every row does, unless all rows do."""
    found = []
    for key, levels in design.levels.items():
        staying = np.zeros(len(levels))
        for rows in mean.sample.rows.stored():
            stays = np.abs(mean.along(design.matrix(rows), step)) < 1e-3 * move
            staying += np.bincount(rows.level_index(key, levels), stays, len(levels))
        name = mean.sample.formula.factors[key].name
        found += [
            f"{name} = {quoted(levels[i])}" for i in np.flatnonzero(staying == 0).tolist() if staying.any()
        ]
    return found


def _terms_that_move(mean: Mean, design: Design, step: Array, move: float) -> list[str]:
    spreads = np.zeros(design.width)
    for columns, values in mean.sample.rows.map(
        lambda rows: design.matrix(rows).entries(), len(design.terms) + 2
    ):
        np.maximum.at(spreads, columns, np.abs(values))
    shares = np.abs(design.padded(step)) * spreads
    labels = [quoted(coded.term.label) for coded in design.coded if shares[coded.span].max() > 1e-4 * move]
    return labels or ["the model"]
