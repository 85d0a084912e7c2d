"""Choose the windows, fit them, and tell which others came close."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.errors import TooLittleData, UsageError, counted, quoted
from regfit.fitting.regression import Regression
from regfit.fitting.selection.choice import Choice, folds_record, tell_folds
from regfit.fitting.windows.search import Ends, Scores, WindowSearch, window_count
from regfit.fitting.windows.series import SeriesMeans, series_means
from regfit.formula.expressions import Expr, column
from regfit.formula.rows import Rows
from regfit.formula.terms import Numeric, Term
from regfit.inference.fitted import Fitted
from regfit.options import flag
from regfit.read.cells.calendar import day_number
from regfit.read.cells.columns import Traits
from regfit.results.document import Section, prose
from regfit.results.fit import Fit
from regfit.results.panels import Panel, Series
from regfit.results.table import Column, ResultTable
from regfit.sample.folds import Folds, fold_numbers
from regfit.sample.sample import Sample
from regfit.settings import Folding, Given
from regfit.tables.windows.days import Span

NEAR_TIE = 2.0  # of the criterion
_LISTED = 10  # near ties of each span
_SPARE_YEARS = 4  # beyond the kept terms
_NOT_FOR_WINDOWS = ("curve", "random", "method", "criterion", "max_terms", "each_size")


def select_windows(
    regression: Regression, sample: Sample, kept: Sequence[Term], spans: Mapping[str, Span], given: Given
) -> Fitted:
    """`spans` are by the key of their column."""
    leaves, formula = list(map(column, spans)), sample.formula
    kept_terms = _kept_terms(formula.terms, kept, leaves, given)
    solved = regression.as_independent(sample.under(formula._replace(terms=kept_terms)))
    every_span = list(spans.values())
    means = series_means(sample.rows, solved, leaves, len(every_span[0].values))
    _check_size(means, "")
    chosen, scores = WindowSearch(means, every_span).run()
    replay, windows = sample.rows, []
    for i, ends in sorted(chosen.items()):
        label = every_span[i].term(*ends)
        windows.append(Term((Numeric(label, column(label)),)))
        replay = replay.with_value(column(label), partial(_of_rows, every_span[i].means(*ends), leaves[i]))
        assert replay.schema.table is not None
        replay.schema.table.columns = sample.columns.replacing([], {label: Traits("number")})
    terms = tuple(sorted([*kept_terms, *windows], key=lambda term: len(term.parts)))
    fitted = regression.fit(Sample(formula._replace(terms=terms), replay))
    ranking = _ranking([term.label for term in kept_terms], every_span, chosen, scores)
    folding = given.settings(Folding)
    folds = (
        _validation(means, every_span, _folds_of(sample, leaves[0], means, folding))
        if folding.is_asked_for
        else None
    )
    choice = Choice(
        [],
        "windows",
        "ebic",
        [row[:2] for row in ranking],
        proven_optimal=len(spans) == 1,
        cross_validation=folds,
    )
    finding = choice.finding()
    best = ResultTable.of_rows("terms value r_squared", ranking)
    return fitted.with_finding(
        finding._replace(
            tables={"selection": finding.tables["selection"]._replace(best=best)},
            tell=partial(_tell, every_span, scores, len(means.response), len(kept_terms)),
            notices=finding.notices if chosen else (),
            drawing=lambda _points: list(map(_map, every_span, scores, strict=True)),
        )
    )


def _of_rows(by_series: Array, place: Expr, rows: Rows) -> Array:
    return np.asarray(by_series[rows.of(place).astype(int)])


def _kept_terms(
    terms: Sequence[Term], kept: Sequence[Term], leaves: list[Expr], given: Given
) -> tuple[Term, ...]:
    for name in (name for name in _NOT_FOR_WINDOWS if name in given):
        advice = " Rows of one year count once in any case. Allow for sites with --keep." * (name == "random")
        raise UsageError(f"{flag(name)} cannot be used with windows().{advice}")
    searched = {frozenset([(leaf, 1)]) for leaf in leaves}
    for term in kept:
        if term.keys & {leaf.args[0] for leaf in leaves}:
            raise UsageError(f"{quoted(term.label)} is a search, so it belongs in --x and not in --keep.")
    identities = {term.identity for term in kept}
    for term in (term for term in terms if term.identity not in searched | identities):
        raise UsageError(
            f"beside windows(), --x takes only other windows(), and not {quoted(term.label)}. "
            "Terms to allow for go in --keep."
        )
    if not searched <= {term.identity for term in terms}:
        raise UsageError("windows() is a search, so it belongs in --x.")
    return tuple(term for term in terms if term.identity in identities)


def _check_size(means: SeriesMeans, when: str) -> None:
    count, needed = len(means.response), means.columns.shape[1] + _SPARE_YEARS
    if count < needed:
        raise TooLittleData(
            f"{when}{counted(count, 'year')} cannot choose a window: that takes {needed} or more."
        )
    if not means.response.any():
        raise TooLittleData(f"{when}nothing is left for a window to explain.")


def _ranking(
    kept: list[str], spans: Sequence[Span], chosen: Mapping[int, Ends], scores: Sequence[Scores]
) -> list[tuple[list[str], float, float]]:
    """The chosen model, and then those with a near tie, or none, in the place of one span's window."""
    rows: dict[tuple[str, ...], tuple[bool, float, int, float, float]] = {}
    for i, of_span in enumerate(scores):
        ranked = of_span.ranked(_LISTED)
        ties = [ends for ends in ranked if of_span.values[ends] <= of_span.values[ranked[0]] + NEAR_TIE]
        for ends in (*(ties if i in chosen else ties[:1]), None):
            windows = {j: each for j, each in sorted({**chosen, i: ends}.items()) if each}
            value, share = (of_span.values[ends], of_span.explained[ends]) if ends else (of_span.without, 0.0)
            labels = (*kept, *(spans[j].term(*each) for j, each in windows.items()))
            rows.setdefault(
                labels, (windows != chosen, round(float(value), 6), len(rows), float(value), float(share))
            )
    return [(list(labels), *row[-2:]) for labels, row in sorted(rows.items(), key=lambda each: each[1])]


def _folds_of(sample: Sample, place: Expr, means: SeriesMeans, folding: Folding) -> Array:
    """Each series' fold. Its rows are held out together."""
    count = len(means.response)
    if folding.folds:
        if folding.folds > count:
            raise TooLittleData(f"{counted(count, 'year')} cannot make {counted(folding.folds, 'fold')}.")
        return fold_numbers(0, count, folding.folds, folding.seed)
    folds = np.full(count, -1)
    for rows, of_rows in Folds(sample.rows, sample.formula, folding).numbered(1 << 16):
        series = np.searchsorted(means.places[0], rows.of(place))
        folds[series] = np.where(folds[series] < 0, of_rows, folds[series])
        rows.refuse(folds[series] != of_rows, "--fold-column must hold out the rows of one year together.")
    return folds


def _validation(means: SeriesMeans, spans: Sequence[Span], folds: Array) -> Any:
    count = int(folds.max()) + 1
    error = 0.0
    times = Counter[str]()
    for fold in range(count):
        _check_size(others := means.take(folds != fold), "with a fold held out (--folds), ")
        chosen = (search := WindowSearch(others, spans)).run()[0]
        error += search.held_out_error(chosen, means.take(folds == fold))
        times.update(spans[i].term(*ends) for i, ends in chosen.items())
    left = WindowSearch(means, spans).held_out_error({}, means)
    shares = [(label, chosen_in / count) for label, chosen_in in sorted(times.items())]
    return folds_record(count, error / float(means.weights.sum()), 1 - error / left, shares)


def _dates(span: Span, days: Array) -> str:
    return " to ".join(
        dict.fromkeys("{1:02}-{2:02}".format(*span.days[day]) for day in (days.min(), days.max()))
    )


def _verdict(span: Span, scores: Scores, years: int) -> str:
    tried = f"{counted(window_count(span), 'window')} of {span.window.daily}"
    if scores.best is None:
        return f"Of {tried}, none does better in {counted(years, 'year')} than chance would among so many."
    first, last = np.nonzero(scores.values <= scores.values[scores.best] + NEAR_TIE)
    if len(first) == 1:
        return f"Of {tried}, no other is within {NEAR_TIE:g} of the best."
    return (
        f"Of {tried}, {len(first):,} are within {NEAR_TIE:g} of the best, and the data hardly tell them "
        f"apart. They start on {_dates(span, first)} and end on {_dates(span, last)}."
    )


def _tell(
    spans: Sequence[Span], scores: Sequence[Scores], years: int, kept: int, fit: Fit, digits: int | None
) -> Iterator[Section]:
    best = fit.selection.best
    table = best.plus(
        behind=np.array(best.data["value"]) - fit.selection.value,
        windows=[", ".join(terms[kept:]) or "none" for terms in best.data["terms"]],
    )
    columns = [
        Column("windows", "window", "text"),
        Column("value", "EBIC", "fixed"),
        Column("behind", "behind", "fixed"),
    ]
    columns += [Column("r_squared", "partial R²" if kept else "R²")] * (len(spans) == 1)
    yield [
        table.shown_as(*columns, title="Window selection by EBIC").grid(digits),
        *(prose(_verdict(span, of_span, years)) for span, of_span in zip(spans, scores, strict=True)),
    ]
    yield from tell_folds(fit.selection.cross_validation, digits)


def _map(span: Span, scores: Scores) -> Panel:
    years, months, days = np.array(span.days).T
    dates = day_number(2002 + years - years[-1], months, days).astype(float)
    series = [Series("map", dates, scores.explained.T, label="R²")]
    if scores.best:
        series.append(Series("best", *dates[list(scores.best), None]))
    return Panel(
        f"Windows of {span.window.daily}",
        "first day",
        "last day",
        series,
        leads=True,
        x_kind="calendar",
        y_kind="calendar",
        legend=(
            "a map has the R² of each window by its first and last day",
            *["a cross marks the one chosen"] * bool(scores.best),
        ),
    )
