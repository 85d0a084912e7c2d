"""Choose among a least-squares model's terms, and see how that choosing does on unseen rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from regfit.errors import DataError, Notice, TooLittleData, counted
from regfit.fitting.selection.choice import (
    UNSCORABLE,
    Choice,
    criterion_for,
    folds_record,
    search_space,
    step_by_step,
)
from regfit.fitting.selection.stepwise import LeastSquaresScorer, Space
from regfit.formula.terms import Term
from regfit.numerics.criteria import Criterion
from regfit.numerics.projection import COLLINEAR, Projection
from regfit.runtime import progress
from regfit.sample.moments import Searchable
from regfit.settings import Search
lazy from regfit.fitting.selection.leaderboard import Leaderboard
lazy from regfit.fitting.selection.subsets import all_subsets


class _Search:
    def __init__(self, moments: Searchable, space: Space, settings: Search) -> None:
        self.moments, self._space, self._settings = moments, space, settings
        self._intercept = int(moments.design.intercept)
        n = float(moments.n)
        moments.check_response_varies()
        root = moments.root()
        # With no more rows than columns, the root comes from a float64 cross-product.
        self.empty = Projection(root, COLLINEAR if n > moments.design.width else 1e-6)
        name, method = criterion_for(settings, n, moments.design), settings.method
        variance = np.nan
        if name == "cp" or method in ("backward", "all-subsets"):
            variance = self._full_variance("--criterion cp" if name == "cp" else f"--method {method}")
        self.criterion = Criterion(
            name,
            n,
            float(moments.log_weights),
            variance,
            1e-22 * self.empty.rss,
            moments.design.width - 2,
            self._intercept,
        )
        if name == "cp" and not variance > self.criterion.floor:
            raise DataError(
                "--criterion cp needs the full model's residual variance, but its fit is perfect. Use aic."
            )

    def _full_variance(self, needer: str) -> float:
        full, n = self.empty.copy(), int(self.moments.n)
        full.add(range(len(full.lengths)))
        if (df := n - len(full.members) - self._intercept) < 1:
            raise TooLittleData(
                f"{needer} needs the model with every candidate, and {counted(n, 'row')} are too few for its "
                f"{len(self.moments.design.names):,} coefficients. "
                "Use --method forward or stepwise, with the default criterion."
            )
        return full.rss / df

    def scorer(self) -> LeastSquaresScorer:
        return LeastSquaresScorer(self.empty, self._space, self.criterion, self._intercept)

    def r_squared(self, labels: list[str]) -> float:
        scorer = self.scorer()
        scorer.move_to([i for i, term in enumerate(self.moments.design.terms) if term.label in labels])
        return float(1 - scorer.fit.rss / self.empty.rss)

    def run(self, seconds: float) -> Choice:
        if (method := self._settings.method) != "all-subsets":
            return step_by_step(
                self.scorer(), self.moments.design, self._space, self._settings, self.criterion.name
            )
        places, each_size = self._settings.top + 1, bool(self._settings.each_size)
        board = Leaderboard(self._space, self.criterion, self._intercept, places, each_size)
        ranked, bound = all_subsets(
            self.empty,
            self._space,
            board,
            seconds,
            lambda used: progress.report("Searching (time limit)", used),
        )
        if not ranked:
            raise TooLittleData(UNSCORABLE)
        terms = self.moments.design.terms
        subsets = [([terms[term].label for term in chosen], value) for chosen, value in ranked]
        by_size = {len(subset[0]): subset for subset in reversed(subsets)}
        return Choice(
            list(ranked[0][0]),
            method,
            self.criterion.name,
            subsets[:places],
            proven_optimal=bound is None,
            gap=0.0 if bound is None else max(subsets[0][1] - bound, 0.0),
            each_size=[by_size[size] for size in sorted(by_size)] if each_size else None,
        )


def _ran_out_of_time(choice: Choice) -> bool:
    return choice.gap is not None and not choice.proven_optimal


def select_least_squares(
    moments: Searchable, folds: Sequence[Searchable], kept: Sequence[Term], settings: Search
) -> Choice:
    space = search_space(moments.design, kept, settings, float(moments.n))
    seconds = settings.time_limit
    settings = settings._replace(criterion=criterion_for(settings, float(moments.n), moments.design))
    search = _Search(moments, space, settings)
    choice, notices = search.run(seconds), []
    if choice.each_size:
        choice = choice._replace(r_squared=[search.r_squared(labels) for labels, _ in choice.each_size])
    if _ran_out_of_time(choice):
        message = (
            f"The search stopped at --time-limit {seconds:g}. This is the best model found; none can beat it "
            f"by more than {choice.gap:.3g}. --max-terms or --top 0 shortens the search."
        )
        notices.append(Notice("time_limit", message))
    if moments.n <= len(moments.design.names) and choice.criterion != "ebic" and settings.max_terms is None:
        message = (
            "With no more rows than candidates, AIC, AICc and BIC keep adding terms that fit only noise. "
            "Use --criterion ebic."
        )
        notices.append(Notice("many_candidates", message))
    validation = _validate(moments, folds, space, settings, seconds / len(folds), notices) if folds else None
    return choice._replace(cross_validation=validation, notices=notices)


def _validate(
    moments: Searchable,
    folds: Sequence[Searchable],
    space: Space,
    settings: Search,
    seconds: float,
    notices: list[Notice],
) -> Any:
    """Repeat the whole search without each fold, and predict that fold."""
    squared_error, choices = 0.0, []
    for fold in folds:
        try:
            search = _Search(moments.without(fold), space, settings._replace(top=0, each_size=False))
            choices.append(search.run(seconds))
        except DataError as error:
            raise DataError(f"with a fold held out (--folds), {error}") from error
        scorer = search.scorer()
        scorer.move_to(choices[-1].terms)
        squared_error += float(fold.squared_error(search.moments.with_intercept(scorer.fit.slopes())))
    if any(map(_ran_out_of_time, choices)):
        notices.append(
            Notice("fold_time_limit", "The search in some folds stopped at its share of --time-limit.")
        )
    times = Counter(term for choice in choices for term in choice.terms)
    shares = [(term.label, times[i] / len(folds)) for i, term in enumerate(moments.design.terms)]
    r_squared = float(1 - squared_error / moments.total_squares)
    return folds_record(len(folds), squared_error / float(moments.weight), r_squared, shares)
