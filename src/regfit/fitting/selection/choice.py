"""What any search starts from and ends with, and how that is told."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regfit.errors import Notice, TooLittleData, UsageError, counted, listing
from regfit.fitting.selection.stepwise import Scorer, Space, of_each_size, search
from regfit.formula.design import Design
from regfit.formula.terms import Term, prerequisites
from regfit.inference.fitted import Finding
from regfit.results.document import Grid, Section, Sentence, prose
from regfit.results.fit import Fit
from regfit.results.panels import Panel, Series
from regfit.results.styles import fixed, phrases
from regfit.results.table import Column, ResultTable, record
from regfit.settings import Search

CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "cp": "Cp", "ebic": "EBIC"}
CRITERIA |= {f"q{name}": f"Q{title}" for name, title in CRITERIA.items()}  # allowing for overdispersion
LONG_LIST = 50  # characters of terms past which runners-up are shown as changes to the best
UNSCORABLE = "too few rows: not even the smallest allowed model can be scored."
OPTIMISTIC = Notice(
    "optimistic_p_values",
    "These p-values and intervals are optimistic: the same rows chose the terms and tested them.",
)

Subsets = Sequence[tuple[list[str], float]]  # each one's terms and its criterion


class Choice(NamedTuple):
    terms: list[int]
    method: str
    criterion: str
    best: Subsets  # the chosen one first
    trace: Sequence[tuple[str, str | None, float]] = ()  # action, term and criterion
    proven_optimal: bool = False
    gap: float | None = None  # the most by which an unseen model could be better
    each_size: Subsets | None = None
    r_squared: Sequence[float] | None = None  # of those
    cross_validation: Any = None
    notices: Sequence[Notice] = ()
    sizes: Sequence[int] | None = None  # of the best, in parameters, where they are not made of terms

    def finding(self) -> Finding:
        """The search, to be told before the chosen model's fit."""
        selection = {
            "method": self.method,
            "criterion": self.criterion,
            "selected": self.best[0][0],
            "value": self.best[0][1],
            "proven_optimal": self.proven_optimal,
            "trace": ResultTable.of_rows("action term value", self.trace),
            "best": ResultTable.of_rows("terms value", self.best),
            "gap": self.gap,
            "each_size": None
            if self.each_size is None
            else ResultTable.of_rows("terms value", self.each_size).plus(
                r_squared=self.r_squared or [None] * len(self.each_size)
            ),
            "cross_validation": self.cross_validation,
        }
        return Finding(
            {"selection": record(selection)},
            partial(_tell, self.sizes),
            [*self.notices, OPTIMISTIC],
            drawing=partial(_panels, self),
            place="preface",
        )


def criterion_for(settings: Search, n: float, design: Design) -> str:
    """Among more candidates than rows, some noise always fits: only the extended BIC allows for that."""
    return settings.criterion or ("ebic" if n <= len(design.names) else "aic")


def search_space(design: Design, kept: Sequence[Term], settings: Search, n: float) -> Space:
    if not design.intercept and sum(len(term.parts) == 1 == len(term.factors) for term in design.terms) > 1:
        raise UsageError(
            "--no-intercept cannot be used to select among several factors: their coding would change."
        )
    needs = prerequisites(list(design.terms))
    identities = {term.identity for term in kept}
    keep = {i for i, term in enumerate(design.terms) if term.identity in identities}
    keep = keep.union(*(needs[i] for i in keep))
    most = len(needs) if settings.max_terms is None else min(settings.max_terms, len(needs))
    if len(keep) > most:
        raise UsageError(
            f"--keep holds {counted(len(keep), 'term')}, with those they need: more than --max-terms {most}."
        )
    spans = [[column - 1 for column in coded.span] for coded in design.coded]
    is_guarded = n <= len(design.names) and criterion_for(settings, n, design) == "ebic"
    return Space(spans, needs, frozenset(keep), most, is_guarded)


def step_by_step(scorer: Scorer, design: Design, space: Space, settings: Search, criterion: str) -> Choice:
    method = settings.method
    chosen, moves = search(scorer, space, method)
    if moves[-1].value == np.inf:
        raise TooLittleData(UNSCORABLE)
    labels = [term.label for term in design.terms]
    trace = [(action, None if term is None else labels[term], value) for action, term, value in moves]
    choice = Choice(chosen, method, criterion, [([labels[term] for term in chosen], moves[-1].value)], trace)
    if not settings.each_size:
        return choice
    sized = [
        ([labels[term] for term in terms], value) for terms, value in of_each_size(scorer, space, chosen)
    ]
    return choice._replace(each_size=sized)


def _tell(sizes: Sequence[int] | None, fit: Fit, digits: int | None) -> Iterator[Section]:
    found = fit.selection
    name = CRITERIA[found.criterion]
    title = f"{found.method.capitalize()} selection by {name}"
    if found.trace:
        values = np.array(found.trace.data["value"])
        start = "every candidate" if found.method == "backward" else "the smallest model"
        steps = found.trace.plus(
            term=[step.term or start for step in found.trace],
            value=values,
            change=np.diff(values, prepend=np.nan),
        )
        columns = [
            Column("action", "step", "text"),
            Column("term", "term", "text"),
            Column("value", name, "fixed"),
        ]
        yield [steps.shown_as(*columns, Column("change", "change", "change"), title=title).grid(digits)]
    else:
        status = (
            "proven optimal"
            if found.proven_optimal
            else f"best found, within {fixed(found.gap, 2)} of optimal"
        )
        yield [
            _subsets(
                f"{title}: {status}" if found.method == "all-subsets" else title, found.best, found, sizes
            )
        ]
    if found.each_size:
        sized = found.each_size.plus(size=list(map(len, found.each_size.data["terms"])))
        columns = [Column("size", "size", "count"), Column("value", name, "fixed")]
        columns += [Column("r_squared", "R²")] if sized[0].r_squared is not None else []
        title = "The best of each size" + ("" if found.proven_optimal else ", as far as the search saw")
        yield [sized.shown_as(*columns, Column("terms", "terms", "terms"), title=title).grid(digits)]
    yield from tell_folds(found.cross_validation, digits)


def folds_record(count: int, error: float, r_squared: float, shares: Iterable[tuple[str, float]]) -> Any:
    """`shares` are how often each term was chosen."""
    chosen = ResultTable.of_rows("term share", sorted(shares, key=lambda each: -each[1]))
    return record({"folds": count, "cv_error": error, "r_squared": r_squared, "chosen": chosen})


def tell_folds(folds: Any, digits: int | None) -> Iterator[Section]:
    if folds:
        chosen = folds.chosen[: sum(each.share > 0 for each in folds.chosen)]
        columns = [Column("term", "term", "text"), Column("share", "chosen in", "share")]
        never = [each.term for each in folds.chosen if not each.share]
        errors = ("held-out mean squared error = {cv_error:number}", "held-out R² = {r_squared:number}")
        yield [
            chosen.shown_as(*columns, title=f"The whole search repeated in {folds.folds} folds").grid(digits),
            *([prose(f"Never chosen: {listing(never)}.")] if never else []),
            Sentence(phrases(folds, errors, digits), gap="   "),
        ]


def _subsets(title: str, subsets: ResultTable, found: Any, sizes: Sequence[int] | None) -> Grid:
    def as_changes(terms: list[str]) -> str:
        added = [f"+{term}" for term in terms if term not in found.selected]
        return (
            " ".join(added + [f"−{term}" for term in found.selected if term not in terms])
            or "the model below"
        )

    terms = subsets.data["terms"]
    last = Column("terms", "curve" if sizes else "terms", "terms")
    if not sizes and max(len(", ".join(candidate)) for candidate in terms) > LONG_LIST:
        last = Column("changes", "change from the best", "text")
    table = subsets.plus(
        behind=np.array(subsets.data["value"]) - found.value,
        size=sizes or list(map(len, terms)),
        changes=list(map(as_changes, terms)),
    )
    value = Column("value", CRITERIA[found.criterion], "fixed")
    return table.shown_as(
        value,
        Column("behind", "behind", "fixed"),
        Column("size", "parameters" if sizes else "size", "count"),
        last,
        title=title,
    ).grid(None)


def _panels(choice: Choice, _points: int) -> list[Panel]:
    if choice.trace:
        title = "Criterion along the search"
        label = "step"
        values = [value for _, _, value in choice.trace]
        ticks = [
            {"add": "+", "drop": "−"}.get(action, "start") + (term or "") for action, term, _ in choice.trace
        ]
    elif choice.each_size:
        title = "Best of each size"
        label = "terms"
        values = [value for _, value in choice.each_size]
        ticks = [str(len(terms)) for terms, _ in choice.each_size]
    else:
        title = "Best models"
        label = "rank"
        values = [value for _, value in choice.best]
        ticks = [str(rank + 1) for rank in range(len(values))]
        if choice.sizes and max(len(name) for (name,), _ in choice.best) < 20:
            label, ticks = "curve", [name for (name,), _ in choice.best]
    x, y = np.arange(len(values), dtype=float), np.array(values)
    series = [Series("line", x, y), Series("points", x, y)]
    return [
        Panel(title, label, CRITERIA[choice.criterion], series, x_ticks=tuple(enumerate(ticks)), leads=True)
    ]
