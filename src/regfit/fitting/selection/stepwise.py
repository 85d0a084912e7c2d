"""Forward, backward and stepwise search over terms, for any model that can score its neighbours."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from regfit.numerics.criteria import Criterion
from regfit.numerics.distributions import f_tail
from regfit.numerics.projection import Projection

TIE = 1e-8  # criterion values this close are equal, so that rounding never decides


CHANCE = 0.1  # at most, that a guarded step adds a term which is only noise


class Space(NamedTuple):
    """The models that may be chosen. Terms are numbered."""

    spans: Sequence[Sequence[int]]  # each term's columns
    needs: Sequence[set[int]]  # every term that it needs, directly or not
    keep: frozenset[int]
    max_terms: int
    is_guarded: bool = False  # a term must also do better than the best of as many noise columns would

    def droppable(self, chosen: Sequence[int]) -> list[int]:
        return sorted(set(chosen) - self.keep.union(*(self.needs[term] for term in chosen)))

    def addable(self, chosen: Sequence[int]) -> list[int]:
        present = set(chosen)
        candidates = enumerate(self.needs if len(chosen) < self.max_terms else ())
        return [term for term, needs in candidates if term not in present and needs <= present]


class Move(NamedTuple):
    action: str
    term: int | None
    value: float


class Scorer(Protocol):
    def move_to(self, terms: list[int]) -> float: ...

    def after_adding(self, terms: list[int]) -> list[float]: ...

    def after_dropping(self, terms: list[int]) -> list[float]: ...

    def p_value_of_adding(self, term: int) -> float: ...


def search(scorer: Scorer, space: Space, method: str) -> tuple[list[int], list[Move]]:
    everything = range(len(space.spans))
    chosen = sorted(space.keep) + [
        term for term in everything if method == "backward" and term not in space.keep
    ]
    trace = [Move("start", None, scorer.move_to(chosen))]
    while move := _next_move(scorer, space, method, chosen, trace[-1].value):
        action, term = move
        chosen = [*chosen, term] if action == "add" else [other for other in chosen if other != term]
        trace.append(Move(action, term, scorer.move_to(chosen)))
    return chosen, trace


def of_each_size(scorer: Scorer, space: Space, chosen: list[int]) -> list[tuple[list[int], float]]:
    """The chosen model, and those that the best single steps lead to from it, down and up."""
    found = {}
    for is_adding in (False, True):
        terms = chosen
        while (value := scorer.move_to(terms)) < np.inf:
            found[len(terms)] = (terms, value)
            if not (steps := space.addable(terms) if is_adding else space.droppable(terms)):
                break
            scores = scorer.after_adding(steps) if is_adding else scorer.after_dropping(steps)
            if min(scores) == np.inf:
                break
            best = steps[int(np.argmin(scores))]
            terms = [*terms, best] if is_adding else [term for term in terms if term != best]
    return [found[size] for size in sorted(found)]


def _next_move(
    scorer: Scorer, space: Space, method: str, chosen: list[int], value: float
) -> tuple[str, int] | None:
    moves = []
    if method != "forward":
        terms = space.droppable(chosen)
        moves = [
            (score, "drop", term) for score, term in zip(scorer.after_dropping(terms), terms, strict=True)
        ]
        if redundant := [term for score, _, term in moves if abs(score - value) < TIE]:
            return "drop", redundant[-1]
    if method != "backward":
        terms = space.addable(chosen)
        additions = [
            (score, "add", term) for score, term in zip(scorer.after_adding(terms), terms, strict=True)
        ]
        if space.is_guarded and additions and (leader := min(additions))[0] < value:
            # Bonferroni's bound. Without it, each false term makes the next look better still.
            is_chance = scorer.p_value_of_adding(leader[2]) * len(terms) > CHANCE
            additions = [] if is_chance else additions
        moves += additions
    best = min((score for score, _, _ in moves), default=np.inf)
    if not moves or not (
        best < value - TIE or len(chosen) > space.max_terms or (value == np.inf and method == "backward")
    ):
        return None
    return next((action, term) for score, action, term in moves if score <= best + TIE)


class LeastSquaresScorer:
    def __init__(self, empty: Projection, space: Space, criterion: Criterion, intercept: int) -> None:
        self.fit = empty.copy()
        self._spans, self._criterion, self._intercept = space.spans, criterion, intercept
        self._terms: list[int] = []

    def _columns(self, terms: Sequence[int]) -> list[int]:
        return [column for term in terms for column in self._spans[term]]

    def _refit(self, terms: list[int]) -> Projection:
        fit, staying = self.fit.copy(), set(terms)
        fit.drop(self._columns([term for term in self._terms if term not in staying]))
        members = set(fit.members)
        fit.add(column for column in self._columns(terms) if column not in members)
        return fit

    def _score(self, fit: Projection) -> float:
        return float(self._criterion.value(fit.rss, len(fit.members) + self._intercept))

    def move_to(self, terms: list[int]) -> float:
        self.fit, self._terms = self._refit(terms), terms
        return self._score(self.fit)

    def has_collinear_columns(self) -> bool:
        return len(self.fit.members) < len(self._columns(self._terms))

    def idle(self, terms: list[int]) -> list[int]:
        """Those of the terms that add nothing to what the model's other terms span."""
        rank = len(self.fit.members)
        return [
            term
            for term in terms
            if self.has_collinear_columns() and len(self._without(term).members) == rank
        ]

    def _without(self, term: int) -> Projection:
        return self._refit([other for other in self._terms if other != term])

    def after_adding(self, terms: list[int]) -> list[float]:
        rss, is_new = (values.tolist() for values in self.fit.after_adding_each())
        spans = [self._spans[term] for term in terms]
        pairs = [
            self.fit.after_adding(span) if len(span) > 1 else (rss[span[0]], is_new[span[0]])
            for span in spans
        ]
        return self._scores(pairs)

    def after_dropping(self, terms: list[int]) -> list[float]:
        if self.has_collinear_columns():  # one of them may step in
            return [self._score(self._without(term)) for term in terms]
        rss = self.fit.after_dropping_each().tolist()
        spans = [self._spans[term] for term in terms]
        return self._scores(
            [(self.fit.after_dropping(span) if len(span) > 1 else rss[span[0]], -len(span)) for span in spans]
        )

    def p_value_of_adding(self, term: int) -> float:
        rss, df = self.fit.after_adding(self._spans[term])
        residual_df = self._criterion.n - len(self.fit.members) - self._intercept - df
        return float(f_tail(np.divide((self.fit.rss - rss) * residual_df, rss * df), df, residual_df))

    def _scores(self, pairs: list[tuple[float, int]]) -> list[float]:
        rss, change = np.array(pairs).reshape(-1, 2).T
        return list(self._criterion.value(rss, len(self.fit.members) + self._intercept + change).tolist())
