"""Fill the leaderboard by local search: the better it starts, the more the exact search can prune."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from regfit.fitting.selection.leaderboard import Leaderboard, Terms
from regfit.fitting.selection.stepwise import LeastSquaresScorer, Space, search

VISITS = 12  # models whose neighbours are scored


def seed(scorer: LeastSquaresScorer, space: Space, board: Leaderboard) -> None:
    full = copy(scorer)
    full.move_to(list(range(len(space.spans))))

    def is_lean(terms: Terms) -> bool:
        """A model with an idle term only repeats a smaller one."""
        if not full.has_collinear_columns():
            return True
        seeded = copy(scorer)
        seeded.move_to(list(terms))
        return not seeded.idle(space.droppable(terms))

    chosen, trace = search(scorer, space, "stepwise")
    board.record([(tuple(sorted(chosen)), trace[-1].value)])
    if board.each_size:
        board.record(model for model in _descent(copy(full), space) if is_lean(model[0]))
    visited: set[Terms] = set()
    for _ in range(VISITS):
        if (terms := next((terms for terms in board.values if terms not in visited), None)) is None:
            return
        visited.add(terms)
        scorer.move_to(list(terms))
        droppable, addable = space.droppable(terms), space.addable(terms)
        values = scorer.after_dropping(droppable) + scorer.after_adding(addable)
        neighbours = (tuple(sorted({*terms} ^ {term})) for term in droppable + addable)
        board.record(model for model in zip(neighbours, values, strict=True) if is_lean(model[0]))


def _descent(scorer: LeastSquaresScorer, space: Space) -> Iterator[tuple[Terms, float]]:
    """A model of every size, by taking the cheapest drop each time."""
    chosen = list(range(len(space.spans)))
    while droppable := space.droppable(chosen):
        yield tuple(chosen), scorer.move_to(chosen)
        cheapest = scorer.idle(droppable) or [droppable[np.argmin(scorer.after_dropping(droppable))]]
        chosen = [term for term in chosen if term != cheapest[-1]]
