"""Choose among terms, and measure how well that choosing does on rows it has not seen."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from regfit.design.columns import Design
from regfit.design.terms import Term, prerequisites
from regfit.errors import DataError, Notice, TooLittleData, UsageError, counted
from regfit.models.results import Chosen, Selection, Step, Subset, Validation
from regfit.models.summary import Summary
from regfit.numerics.criteria import Criterion
from regfit.numerics.projection import COLLINEAR, Projection
from regfit.numerics.stepwise import LeastSquaresScorer, Scorer, Space, search
from regfit.options import DEFAULT_TIME_LIMIT, DEFAULT_TOP, Options
from regfit.runtime import progress

_UNSCORABLE = "too few rows: not even the smallest allowed model can be scored."
OPTIMISTIC = Notice(
    "optimistic_p_values",
    "These p-values and intervals are optimistic: the same rows chose the terms and tested them.",
)


def search_space(design: Design, kept: Sequence[Term], options: Options) -> Space:
    if not design.intercept and sum(len(term.parts) == 1 == len(term.factors) for term in design.terms) > 1:
        raise UsageError(
            "--no-intercept cannot be used to select among several factors: their coding would change."
        )
    needs = prerequisites(list(design.terms))
    identities = {term.identity for term in kept}
    keep = {i for i, term in enumerate(design.terms) if term.identity in identities}
    keep = keep.union(*(needs[i] for i in keep))
    most = min(options.get("max_terms", len(needs)), len(needs))
    if len(keep) > most:
        raise UsageError(
            f"--keep holds {counted(len(keep), 'term')}, with those they need: more than --max-terms {most}."
        )
    spans = [[column - 1 for column in coded.span] for coded in design.coded]
    return Space(spans, needs, frozenset(keep), most)


def with_criterion(options: Options, n: float, design: Design) -> Options:
    """Among more candidates than rows, some noise always fits: only the extended BIC allows for that."""
    return {"criterion": "ebic" if n <= len(design.names) else "aic", **options}


def select_stepwise(
    scorer: Scorer, design: Design, space: Space, options: Options
) -> tuple[list[int], Selection]:
    method = options.get("method", "stepwise")
    chosen, moves = search(scorer, space, method)
    if moves[-1].value == np.inf:
        raise TooLittleData(_UNSCORABLE)
    labels = [term.label for term in design.terms]
    trace = [Step(action, None if term is None else labels[term], value) for action, term, value in moves]
    best = Subset([labels[term] for term in chosen], trace[-1].value)
    return chosen, Selection(
        method, options.get("criterion", "aic"), best.terms, best.value, False, trace, [best]
    )


class LeastSquaresSelection:
    def __init__(self, summary: Summary, space: Space, options: Options) -> None:
        self.summary, self._space, self._options = summary, space, options
        self._intercept = int(summary.design.intercept)
        n = float(summary.n)
        summary.check_response_varies()
        root = summary.root()
        # With no more rows than columns, the root comes from a float64 cross-product.
        self.empty = Projection(root, COLLINEAR if n > summary.design.width else 1e-6)
        name, method = options.get("criterion", "aic"), options.get("method", "stepwise")
        variance = np.nan
        if name == "cp" or method in ("backward", "all-subsets"):
            variance = self._full_variance("--criterion cp" if name == "cp" else f"--method {method}")
        self.criterion = Criterion(
            name,
            n,
            float(summary.log_weights),
            variance,
            1e-22 * self.empty.rss,
            summary.design.width - 2,
            self._intercept,
        )
        if name == "cp" and not variance > self.criterion.floor:
            raise DataError(
                "--criterion cp needs the full model's residual variance, but its fit is perfect. Use aic."
            )

    def _full_variance(self, needer: str) -> float:
        full, n = self.empty.copy(), int(self.summary.n)
        full.add(range(len(full.lengths)))
        if (df := n - len(full.members) - self._intercept) < 1:
            raise TooLittleData(
                f"{needer} needs the model with every candidate, and {counted(n, 'row')} are too few for its "
                f"{len(self.summary.design.names):,} coefficients. "
                "Use --method forward or stepwise, with the default criterion."
            )
        return full.rss / df

    def scorer(self) -> LeastSquaresScorer:
        return LeastSquaresScorer(self.empty, self._space, self.criterion, self._intercept)

    def run(self, seconds: float) -> tuple[list[int], Selection]:
        if self._options.get("method") != "all-subsets":
            return select_stepwise(self.scorer(), self.summary.design, self._space, self._options)
        from regfit.numerics.leaderboard import Leaderboard
        from regfit.numerics.subsets import all_subsets

        places, each_size = self._options.get("top", DEFAULT_TOP) + 1, bool(self._options.get("each_size"))
        board = Leaderboard(self._space, self.criterion, self._intercept, places, each_size)
        ranked, bound = all_subsets(
            self.empty,
            self._space,
            board,
            seconds,
            lambda used: progress.report("Searching (time limit)", used),
        )
        if not ranked:
            raise TooLittleData(_UNSCORABLE)
        terms = self.summary.design.terms
        subsets = [Subset([terms[term].label for term in chosen], value) for chosen, value in ranked]
        by_size = {len(subset.terms): subset for subset in reversed(subsets)}
        best = subsets[0]
        return list(ranked[0][0]), Selection(
            "all-subsets",
            self.criterion.name,
            best.terms,
            best.value,
            bound is None,
            [],
            subsets[:places],
            0.0 if bound is None else max(best.value - bound, 0.0),
            [by_size[size] for size in sorted(by_size)] if each_size else None,
        )


def select_least_squares(
    summary: Summary, folds: Sequence[Summary], space: Space, options: Options
) -> tuple[list[int], Selection, list[Notice]]:
    seconds = options.get("time_limit", DEFAULT_TIME_LIMIT)
    chosen, selection = LeastSquaresSelection(summary, space, options).run(seconds)
    notices = []
    if selection.gap is not None and not selection.proven_optimal:
        message = (
            f"The search stopped at --time-limit {seconds:g}. This is the best model found; none can beat it "
            f"by more than {selection.gap:.3g}. --max-terms or --top 0 shortens the search."
        )
        notices.append(Notice("time_limit", message))
    if (
        summary.n <= len(summary.design.names)
        and selection.criterion != "ebic"
        and "max_terms" not in options
    ):
        message = (
            "With no more rows than candidates, AIC, AICc and BIC keep adding terms that fit only noise. "
            "Use --criterion ebic."
        )
        notices.append(Notice("many_candidates", message))
    if folds:
        validation, is_complete = _validate(summary, folds, space, options, seconds / len(folds))
        selection = selection._replace(cross_validation=validation)
        if not is_complete:
            notices.append(
                Notice("fold_time_limit", "The search in some folds stopped at its share of --time-limit.")
            )
    return chosen, selection, notices


def _validate(
    summary: Summary, folds: Sequence[Summary], space: Space, options: Options, seconds: float
) -> tuple[Validation, bool]:
    """Repeat the whole search without each fold, and predict that fold."""
    squared_error, is_complete = 0.0, True
    times_chosen: Counter[int] = Counter()
    for fold in folds:
        try:
            selector = LeastSquaresSelection(
                summary.without(fold), space, {**options, "top": 0, "each_size": False}
            )
            chosen, selection = selector.run(seconds)
        except DataError as error:
            raise DataError(f"with a fold held out (--folds), {error}") from error
        scorer = selector.scorer()
        scorer.move_to(chosen)
        squared_error += float(fold.squared_error(selector.summary.with_intercept(scorer.fit.slopes())))
        times_chosen.update(chosen)
        is_complete &= selection.gap is None or selection.proven_optimal
    shares = [Chosen(term.label, times_chosen[i] / len(folds)) for i, term in enumerate(summary.design.terms)]
    shares.sort(key=lambda each: -each.share)
    return Validation(
        len(folds),
        squared_error / float(summary.weight),
        float(1 - squared_error / summary.total_squares),
        shares,
    ), is_complete
