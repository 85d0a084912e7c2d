"""Exact all-subsets search: branch and bound over batches of nodes.

A node has decided some columns and stands for the model of all that it has not dropped. Of its
free columns it holds the slopes b and the block A of the inverse cross-product, so dropping
column j adds b[j]² / A[j, j] to the RSS. It branches on the column that matters most, to that model
and to the one of the kept columns alone. Keeping it deletes a row and a column of A, dropping it is a
rank-one update, and both children have one shape.

It runs on one thread: the array calls are so short that threads only wait for each other.
"""

import time
from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.fitting.selection.bounds import Nodes, least_rss, promising
from regfit.fitting.selection.leaderboard import Leaderboard, Terms
from regfit.fitting.selection.seeding import seed
from regfit.fitting.selection.stepwise import TIE, LeastSquaresScorer, Space
from regfit.numerics.projection import Projection

MAX_INFLATION = 1e8  # past this the updates of A lose too many digits
KEPT, DROPPED = 1, -1


class Outcome(NamedTuple):
    ranked: list[tuple[Terms, float]]  # best first
    lower_bound: float | None  # on what was not searched; None if that is nothing


class _Root(NamedTuple):
    scorer: LeastSquaresScorer  # at some of the kept terms
    states: Array


def all_subsets(
    empty: Projection, space: Space, board: Leaderboard, seconds: float, tick: Callable[[float], None]
) -> Outcome:
    """`tick` hears what share of the time limit has passed."""
    started = time.monotonic()

    def has_time() -> bool:
        tick(used := (time.monotonic() - started) / seconds)
        return used < 1

    def scorer() -> LeastSquaresScorer:
        return LeastSquaresScorer(empty, space, board.criterion, board.intercept)

    def refitted(terms: Terms) -> float:
        return scorer().move_to(list(terms))

    seed(scorer(), space, board)
    lower_bound = _Search(scorer(), space, board).run(has_time)
    values = {terms: refitted(terms) for terms in board.values}
    return Outcome(_ranked(values), lower_bound)


def _ranked(values: dict[Terms, float]) -> list[tuple[Terms, float]]:
    """Among equals, fewer and earlier terms come first."""
    tiers, tier = {}, -np.inf
    for terms, value in sorted(values.items(), key=lambda model: model[1]):
        tiers[terms] = tier = value if value > tier + TIE else tier
    return sorted(values.items(), key=lambda model: (tiers[model[0]], len(model[0]), model[0]))


class _Search:
    def __init__(self, empty: LeastSquaresScorer, space: Space, board: Leaderboard) -> None:
        self.space, self.board = space, board
        count = len(space.spans)
        self.term_of = np.repeat(np.arange(count), [len(span) for span in space.spans])
        # What keeping a term keeps; transposed, what dropping it drops.
        self.needs = np.eye(count, dtype=np.int8)
        for term, needs in enumerate(space.needs):
            self.needs[term, list(needs)] = 1
        self.needed_by = np.ascontiguousarray(self.needs.T)
        self.has_rules = len(self.term_of) > count or any(space.needs)
        states = np.zeros(count, np.int8)
        states[list(space.keep)] = KEPT
        self.roots = [_Root(empty, states)]
        self.waiting: dict[int, list[Nodes]] = {}  # by number of free columns

    def run(self, has_time: Callable[[], bool]) -> float | None:
        while self.waiting or self.roots:
            if not has_time():
                return self._lower_bound()
            for nodes in self._branch(self._next_batch()) if self.waiting else self._open(self.roots.pop()):
                if len(nodes.rss) and nodes.free:
                    self.waiting.setdefault(nodes.free, []).append(nodes)
        return None

    def _next_batch(self) -> Nodes:
        """The deepest level that fills a batch, which bounds memory; or else the shallowest, to fill one."""

        def room(free: int) -> int:
            return max(limits.BATCH_CELLS // (2 * free * free + 40), 8)

        full = (
            free
            for free in sorted(self.waiting)
            if sum(len(each.rss) for each in self.waiting[free]) >= room(free)
        )
        free = next(full, max(self.waiting))
        nodes = Nodes.join(self.waiting.pop(free))
        if len(nodes.rss) > 2 * room(free):
            self.waiting[free] = [nodes.take(slice(room(free), None))]
            return nodes.take(slice(room(free)))
        return nodes

    def _columns(self, chosen: Array) -> Array:
        return np.flatnonzero(chosen[self.term_of])

    def _open(self, root: _Root) -> Iterator[Nodes]:
        """A first node. Collinear columns have no inverse, so their terms are decided here, one at a time."""
        scorer, states = copy(root.scorer), root.states
        scorer.move_to(kept := np.flatnonzero(states == KEPT).tolist())
        fit = scorer.fit
        if idle := scorer.idle(self.space.droppable(kept)):
            # Such a model only repeats a smaller one, unless a term still to be decided needs the idle one.
            for term in np.flatnonzero(self.needed_by[idle[0]] & (states == 0))[:1]:
                self._decide(scorer, states, int(term))
            return
        free = self._columns(states == 0)
        rank = len(fit.members)
        r = np.asarray(np.linalg.qr(fit.residuals[[*free, -1]].T, mode="r"))
        r = np.pad(r, ((0, len(free) + 1 - len(r)), (0, 0)))
        rss = r[-1, -1] ** 2
        if len(kept) > self.space.max_terms or rss > self.board.limits[rank:].max():
            return
        inflation = 1 / np.diag(r)[:-1] ** 2
        if inflation.max(initial=0) < MAX_INFLATION:
            inverse = np.linalg.inv(r[:-1, :-1])
            inflation = (inverse**2).sum(axis=1)
        if inflation.max(initial=0) < MAX_INFLATION:
            self.board.offer(states[None] != DROPPED, np.array([rss]), np.array([rank + len(free)]))
            if len(free):
                yield Nodes.first(r, inverse, rank, self.term_of[free], states)
            return
        self._decide(scorer, states, self.term_of[free[np.argmax(inflation >= MAX_INFLATION)]])

    def _decide(self, scorer: LeastSquaresScorer, states: Array, term: int) -> None:
        self.roots += [
            _Root(scorer, states | self.needs[term]),
            _Root(scorer, states | -self.needed_by[term]),
        ]

    def _branch(self, nodes: Nodes) -> Iterator[Nodes]:
        nodes = promising(nodes, self.board.limits)
        each = np.arange(len(nodes.rss))
        costs = nodes.costs() + nodes.gains()
        if self.has_rules:  # what is already decided goes first
            decided = np.take_along_axis(nodes.states, nodes.terms, axis=1)
            costs = np.where(decided == DROPPED, np.inf, np.where(decided == KEPT, 1e300, costs))
        pivots = costs.argmax(axis=1)
        terms = nodes.terms[each, pivots]
        state = nodes.states[each, terms]
        kept, dropped = nodes.children(pivots)
        kept = kept._replace(states=nodes.states | self.needs[terms])
        dropped = dropped._replace(states=nodes.states | -self.needed_by[terms])

        may_keep, may_drop = state != DROPPED, state != KEPT
        if self.space.max_terms < len(self.needs):
            may_keep &= (kept.states == KEPT).sum(axis=1) <= self.space.max_terms
        is_model = may_drop & (dropped.rss <= self.board.limits[dropped.kept + dropped.free])
        if self.has_rules:
            is_model &= (np.take_along_axis(dropped.states, dropped.terms, axis=1) != DROPPED).all(axis=1)
        if is_model.any():
            found = dropped.take(is_model)
            self.board.offer(found.states != DROPPED, found.rss, found.kept + found.free)
        yield kept.take(may_keep)
        yield dropped.take(may_drop)

    def _lower_bound(self) -> float:
        board, lowest = self.board, np.inf
        for nodes in (nodes for level in self.waiting.values() for nodes in level):
            rss, columns = least_rss(nodes, board.limits)[0], nodes.sizes()
            values = board.criterion.value(rss, columns + board.intercept)
            lowest = min(lowest, np.where(rss <= board.limits[columns], values, np.inf).min())
        for root in self.roots:
            widest = copy(root.scorer)
            widest.move_to(np.flatnonzero(root.states != DROPPED).tolist())
            fewest = len(root.scorer.fit.members) + board.intercept
            lowest = min(lowest, board.criterion.value(widest.fit.rss, fewest))
        return float(lowest)
