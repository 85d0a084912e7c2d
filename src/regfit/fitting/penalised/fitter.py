"""A penalised fit, with the penalty given or chosen by cross-validation."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice
from regfit.fitting.fitter import Fitter, ModelRequest
from regfit.fitting.penalised import PenaltySettings
from regfit.fitting.penalised.problem import Path, Problem
from regfit.formula.request import read_formula
from regfit.inference.estimates import TERM, baselines, coefficient_table, too_few_rows
from regfit.inference.fitted import Fitted
from regfit.model.linear import LinearPredictor
from regfit.model.predictor import Model
from regfit.model.scale import Scale
from regfit.numerics.double import DD
from regfit.results.document import Section, Sentence
from regfit.results.fit import Fit, Story
from regfit.results.narrative import r_squared_name, sum_of_terms
from regfit.results.panels import Panel, Series, ends
from regfit.results.styles import phrases
from regfit.results.table import Column, ResultTable, plain, record
from regfit.runtime.threads import ordered_map
from regfit.sample.moments import Searchable
from regfit.sample.sample import Sample
from regfit.settings import DEFAULT_LEVEL, Folding, Variables

THREADED_WIDTH = 100  # narrower problems spend their time in Python, where threads cannot help
DRAWN_PATHS, NAMED_PATHS = 100, 8
_CHOSEN_BY = {"auto": " (least held-out error)", "1se": " (largest within one SE of the least error)"}


class Penalised(Fitter):
    takes_wide = True

    def __init__(self, request: ModelRequest) -> None:
        y, x, given, columns, notices, _ = request
        self.formula = read_formula(y, x, given.settings(Variables), columns, notices)
        self._settings, self._folding = given.settings(PenaltySettings), given.settings(Folding)
        self.name, self.strength = self._settings.chosen
        self.needs_rows = self._folding.is_asked_for or isinstance(self.strength, str)

    def fit(self, sample: Sample) -> Fitted:
        moments, folds = sample.for_choosing(self._folding if self.needs_rows else None, raw_powers=True)
        design, strength = moments.design, self.strength
        if moments.n < 2:
            raise too_few_rows(int(moments.n), design)
        moments.check_response_varies()
        if not (moments.spreads() if design.intercept else moments.magnitudes[1:])[:-1].any():
            raise DataError("no predictor varies, so there is nothing to penalise.")
        problem = Problem(moments, self._settings)
        lambdas = problem.grid()
        if not isinstance(strength, str):
            lambdas = np.append(lambdas[lambdas > strength], strength)
        path, errors, spread = self._along(lambdas, problem, folds)
        chosen = int(errors.argmin()) if isinstance(strength, str) else len(lambdas) - 1
        if strength == "1se":
            chosen = int(np.argmax(errors <= errors[chosen] + spread[chosen]))
        notices = []
        if isinstance(strength, str) and chosen == len(lambdas) - 1:
            message = "The smallest penalty tried was the best; a smaller one may be better still."
            notices.append(Notice("smallest_penalty", message))
        names = design.names[design.intercept :]
        sds = np.sqrt(moments.spreads()[:-1] / moments.weight)[path.used]
        # Every column that a lasso uses has its place in the order of entry. Of a ridge,
        # the plot shows a few.
        shown = np.arange(len(sds))
        if not problem.l1_ratio:
            shown = np.sort(np.argsort(-np.abs(path.at(-1)[path.used] * sds), kind="stable")[:DRAWN_PATHS])
        names, scaled = [names[j] for j in path.used[shown]], path.of_used(shown) * sds[shown, None]
        table = {
            "lambda": lambdas,
            "cv_error": errors,
            "cv_std_error": spread,
            "nonzero": np.concatenate([np.count_nonzero(run, axis=0) for run in path.runs()]),
        }
        penalty = {
            "lambda": float(lambdas[chosen]),
            "l1_ratio": problem.l1_ratio,
            "cv_error": plain(errors[chosen]),
            "standardized": not self._settings.no_standardize,
            "chosen_by": strength if isinstance(strength, str) else None,
            "folds": len(folds) or None,
            "entry_order": _entry_order(names, lambdas, scaled if problem.l1_ratio else scaled[:0]),
            "path": ResultTable(table),
        }
        found = record(penalty)
        return self._fitted(sample, moments, path.at(chosen))._replace(
            notices=notices,
            tables={"penalty": found},
            drawings=(partial(_panels, found, scaled, names),),
            held_out=lambda: (len(folds), errors[chosen], moments.total_squares / float(moments.weight)),
        )

    def _along(
        self, lambdas: Array, problem: Problem, folds: Sequence[Searchable]
    ) -> tuple[Path, Array, Array]:
        """The slopes; the pooled held-out error; and its SE as glmnet gives it."""

        def solve(fold: Searchable | None) -> Any:
            if fold is None:
                return problem.path(lambdas)
            training = Problem(problem.moments.without(fold), self._settings)
            runs = map(training.moments.with_intercept, training.path(lambdas).runs())
            return np.concatenate(list(map(fold.squared_error, runs)))

        tasks = [None, *folds]
        is_wide = problem.moments.design.width > THREADED_WIDTH
        slopes, *held_out = ordered_map(solve, tasks) if is_wide else map(solve, tasks)
        if not folds:
            return slopes, np.full(len(lambdas), np.nan), np.full(len(lambdas), np.nan)
        weights = np.array([fold.weight for fold in folds])
        by_fold = np.array(held_out) / weights[:, None]
        errors = weights @ by_fold / weights.sum()
        return slopes, errors, np.sqrt(weights @ (by_fold - errors) ** 2 / weights.sum() / (len(folds) - 1))

    def _fitted(self, sample: Sample, moments: Searchable, slopes: Array) -> Fitted:
        design = moments.design
        formula = moments.formula
        name = self.name.replace("_", " ")
        working = moments.with_intercept(slopes).copy()
        statistics = {"r_squared": float(1 - moments.squared_error(working) / moments.total_squares)}
        working[0] += moments.origin[-1]  # zero without an intercept
        estimates = design.to_raw(DD(working[:, None])).hi[:, 0]
        table = coefficient_table(design.names, [Column("estimate", "estimate")], estimate=estimates)
        predictor = LinearPredictor.of(
            design, estimates=table.lists["estimate"], parameters=working, ranges=moments.ranges
        )
        model = Model("penalised", formula, Scale(formula), DEFAULT_LEVEL, {"": predictor})
        brief = (Column("statistics.r_squared", r_squared_name(formula)), Column("penalty.lambda_", "λ"))
        story = Story(
            name.capitalize(),
            sum_of_terms,
            (brief[0].heading + " = {r_squared:near_one}",),
            brief,
            (_tell,),
            omits_zeros=True,
        )
        return Fitted(
            sample, model, int(moments.n), {"name": name} | baselines(moments), table, statistics, story
        )


def _entry_order(names: list[str], lambdas: Array, scaled: Array) -> ResultTable:
    firsts = (scaled != 0).argmax(axis=1)
    entered = sorted(
        np.flatnonzero(scaled.any(axis=1)), key=lambda j: (firsts[j], -abs(scaled[j, firsts[j]]))
    )
    rows = [(names[j], float(lambdas[firsts[j]])) for j in entered]
    return ResultTable.of_rows("term lambda", rows, [TERM, Column("lambda", "enters by λ")], "Order of entry")


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    found = fit.penalty
    templates = [
        "λ = {lambda_:number}" + _CHOSEN_BY.get(found.chosen_by, ""),
        *([f"L1 ratio = {found.l1_ratio:g}"] if 0 < found.l1_ratio < 1 else []),
        "on standardised columns" if found.standardized else "on raw columns",
        "held-out mean squared error = {cv_error:number} ({folds:count} folds)",
    ]
    yield [Sentence(phrases(found, templates, digits), gap="   ")]
    if count := sum(entry.lambda_ >= found.lambda_ for entry in found.entry_order):
        yield [found.entry_order[:count].grid(digits)]


def _panels(penalty: Any, scaled: Array, names: list[str], _points: int) -> list[Panel]:
    """`scaled` has a row for each term and a column for each λ."""
    path = penalty.path.data
    shown = path["lambda"] > 0
    x, slopes = np.log10(path["lambda"][shown]), scaled[:, shown]
    chosen = np.full(2, np.log10(penalty.lambda_) if penalty.lambda_ else x[-1])
    order = np.argsort(-np.abs(slopes[:, -1]), kind="stable")[:DRAWN_PATHS]
    lines = [
        Series("line", x, slopes[j], rank, names[j] if rank < NAMED_PATHS else "")
        for rank, j in enumerate(order)
    ]
    series = [Series("guide", chosen, ends(slopes)), *lines]
    panels = [Panel("Coefficient path", "log10(λ)", "change for 1 SD of the term", series, leads=True)]
    if penalty.folds:
        errors, spread = path["cv_error"][shown], path["cv_std_error"][shown]
        band = np.array([errors - spread, errors + spread])
        series = [Series("band", x, band), Series("guide", chosen, ends(band)), Series("line", x, errors)]
        panels.append(Panel("Held-out error ± 1 SE", "log10(λ)", "mean squared error", series, leads=True))
    return panels


fitter = Penalised
