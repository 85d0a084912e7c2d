"""Stepwise selection for any model with a likelihood, by fitting each neighbour."""

from collections.abc import Callable, Sequence

import numpy as np

from regfit.errors import DataError, Notice
from regfit.formula.design import Design
from regfit.formula.terms import Term
from regfit.inference.fitted import Fitted, Likelihood
from regfit.numerics.criteria import complexity, search_cost
from regfit.numerics.distributions import chi_squared_tail
from regfit.options import Options
from regfit.sample.sample import Sample
from regfit.selection.choice import criterion_for, search_space, step_by_step

_FAILURES_TOLD = 3
_ROUNDING = 1e-3  # of a criterion: a bound this near the best proves nothing
# From a model's terms and its neighbours', the most likelihood that each of those could have
Ceilings = Callable[[frozenset[int], list[frozenset[int]]], list[Likelihood]]


class _Scorer:
    """A neighbour that cannot be fitted is passed over, and said to have been."""

    def __init__(
        self,
        design: Design,
        n: float,
        criterion: str,
        likelihood: Callable[[Design], Likelihood],
        ceilings: Ceilings | None,
    ) -> None:
        self._ceilings = ceilings
        self._design, self._n, self._criterion, self._likelihood = design, n, criterion, likelihood
        self._terms: frozenset[int] = frozenset()
        self._fitted: dict[frozenset[int], Likelihood] = {}
        self.failures: dict[str, None] = {}

    def _value(self, likelihood: Likelihood) -> float:
        log, rank, others = likelihood
        score = complexity(self._criterion, rank + others, self._n) - 2 * log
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
        return chi_squared_tail(2 * (larger.log - smaller.log), larger.rank - smaller.rank)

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


def select_by_refitting(
    sample: Sample,
    n: float,
    kept: Sequence[Term],
    options: Options,
    likelihood: Callable[[Design], Likelihood],
    fit: Callable[[Sample], Fitted],
    ceilings: Ceilings | None = None,
) -> Fitted:
    design = sample.design()
    criterion = criterion_for(options, n, design)
    scorer = _Scorer(design, n, criterion, likelihood, ceilings)
    choice = step_by_step(scorer, design, search_space(design, kept, options, n), options, criterion)
    skipped = [
        Notice("model_skipped", f"A candidate model was passed over: {why}") for why in scorer.failures
    ]
    formula = sample.formula._replace(terms=tuple(design.terms[i] for i in sorted(choice.terms)))
    return choice._replace(notices=skipped[:_FAILURES_TOLD]).told_with(fit(sample.under(formula)))
