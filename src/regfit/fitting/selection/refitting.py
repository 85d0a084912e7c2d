"""Stepwise selection for any model with a likelihood, by fitting each neighbour."""

from collections.abc import Sequence

import numpy as np

from regfit.errors import DataError, Notice
from regfit.fitting.parts import Scoring
from regfit.fitting.selection.choice import Choice, criterion_for, search_space, step_by_step
from regfit.formula.design import Design
from regfit.formula.terms import Term
from regfit.inference.fitted import Likelihood
from regfit.numerics.criteria import complexity, search_cost
from regfit.numerics.distributions import chi_squared_tail
from regfit.settings import Search

_FAILURES_TOLD = 3
_ROUNDING = 1e-3  # of a criterion: a bound this near the best proves nothing


class _Scorer:
    """A neighbour that cannot be fitted is passed over, and said to have been."""

    def __init__(self, design: Design, scoring: Scoring, criterion: str) -> None:
        self._design, self._criterion = design, criterion
        self._n, self._likelihood, self._ceilings, self._dispersion = scoring
        self._terms: frozenset[int] = frozenset()
        self._fitted: dict[frozenset[int], Likelihood] = {}
        self.failures: dict[str, None] = {}

    def _value(self, likelihood: Likelihood) -> float:
        log, rank, others = likelihood
        others += self._dispersion != 1
        score = complexity(self._criterion, rank + others, self._n) - 2 * log / self._dispersion
        if self._criterion == "ebic":
            score += search_cost(rank - self._design.intercept, self._design.width - 2, self._n)
        return float(score)

    def _fit(self, terms: frozenset[int]) -> Likelihood:
        if terms not in self._fitted:
            self._fitted[terms] = self._likelihood(self._design.subset(terms)[0])
        return self._fitted[terms]

    def _score(self, terms: frozenset[int]) -> float:
        return self._value(self._fit(terms))

    def p_value_of_adding(self, term: int) -> float:
        smaller, larger = self._fit(self._terms), self._fit(self._terms | {term})
        return chi_squared_tail(2 * (larger.log - smaller.log) / self._dispersion, larger.rank - smaller.rank)

    def _try_each(self, neighbours: list[frozenset[int]]) -> list[float]:
        """One that cannot be the best of them gets its bound in place of a fit."""
        if not self._ceilings or len(neighbours) < 3:
            return list(map(self._try, neighbours))
        scores, best = list(map(self._value, self._ceilings(self._terms, neighbours))), np.inf
        for i in np.argsort(scores).tolist():
            if not scores[i] > best + _ROUNDING:
                scores[i] = self._try(neighbours[i])
                best = min(best, scores[i])
        return scores

    def _try(self, terms: frozenset[int]) -> float:
        try:
            return self._score(terms)
        except DataError as error:
            self.failures[str(error)] = None
            return np.inf

    def move_to(self, terms: list[int]) -> float:
        self._terms = frozenset(terms)
        return self._score(self._terms)

    def after_adding(self, terms: list[int]) -> list[float]:
        return self._try_each([self._terms | {term} for term in terms])

    def after_dropping(self, terms: list[int]) -> list[float]:
        return self._try_each([self._terms - {term} for term in terms])


def select_by_refitting(design: Design, scoring: Scoring, kept: Sequence[Term], settings: Search) -> Choice:
    criterion = criterion_for(settings, scoring.n, design)
    scorer, space = _Scorer(design, scoring, criterion), search_space(design, kept, settings, scoring.n)
    choice = step_by_step(scorer, design, space, settings, criterion)
    skipped = [
        Notice("model_skipped", f"A candidate model was passed over: {why}") for why in scorer.failures
    ]
    return choice._replace(
        notices=skipped[:_FAILURES_TOLD], criterion="q" * (scoring.dispersion != 1) + criterion
    )
