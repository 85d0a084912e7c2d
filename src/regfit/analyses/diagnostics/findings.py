"""What the checks mean, in plain words and in pictures."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import counted, listing
from regfit.inference.estimates import TERM
from regfit.inference.residuals import Solved
from regfit.numerics.distributions import normal_quantile
from regfit.results.document import Section, Sentence, prose
from regfit.results.fit import Fit
from regfit.results.panels import Panel, Series, ends
from regfit.results.styles import phrases
from regfit.results.table import Column
from regfit.sample.replay import Replay

ALARM = 0.05
_NAMED_POINTS = 3
_NUMBERS = (
    "Durbin-Watson = {durbin_watson:number}",
    "PRESS = {press:number}",
    "Breusch-Pagan χ² = {breusch_pagan.statistic:number}, p = {breusch_pagan.p_value:p}",
    "lack of fit F = {lack_of_fit.statistic:number}, p = {lack_of_fit.p_value:p}",
    "RESET F = {reset.statistic:number}, p = {reset.p_value:p}",
)


def _is_alarming(test: Any) -> bool:
    return test is not None and (test.p_value or 0) < ALARM


def findings_of(found: Any, n: float, inflated: list[str] | None, has_too_many_settings: bool) -> list[str]:
    """`inflated` is None for a curve, which has no columns to inflate."""
    findings, reshape = [], "Try another curve." if inflated is None else "Try poly(), log() or --curve."
    if _is_alarming(found.lack_of_fit):
        findings.append(
            f"Replicates agree with each other better than with the model: its shape is wrong. {reshape}"
        )
    elif _is_alarming(found.reset):
        findings.append(f"The residuals bend with the fitted values: the shape is wrong. {reshape}")
    is_misshapen = bool(findings)
    drifts = found.durbin_watson is not None and abs(found.durbin_watson - 2) > max(0.5, 4 / n**0.5)
    if _is_alarming(found.breusch_pagan):
        advice = (
            ""
            if is_misshapen or drifts
            else " Add --scatter mean, or --scatter with the factor whose levels differ."
        )
        findings.append(
            f"The scatter changes with the predictors, so the standard errors are doubtful.{advice}"
        )
    if drifts:
        advice = (
            "A wrong shape can cause that, so mend it first."
            if is_misshapen
            else "If rows are in time order, add --scatter serial. If they come in groups, add --random."
        )
        findings.append(
            f"Neighbouring rows have related residuals, so the standard errors are doubtful. {advice}"
        )
    if inflated:
        findings.append(f"Hard to tell apart from the other predictors (VIF above 10): {listing(inflated)}.")
    if not findings:
        tests = {"a wrong shape": found.lack_of_fit or found.reset, "uneven scatter": found.breusch_pagan}
        cleared = [
            *(fault for fault, test in tests.items() if test),
            *(["drift"] if found.durbin_watson else []),
        ]
        *others, last = cleared if inflated is None else [*cleared, "collinearity"]
        findings.append(f"No sign of {', '.join(others)}{' or ' if others else ''}{last}.")
    if found.influential:
        lines = listing(row.line for row in found.influential[:5]) + (
            "…" if found.influential_count > 5 else ""
        )
        is_strong = (found.influential[0].cooks_distance or np.inf) > 1
        verdict = "The first changes the fit markedly: check it." if is_strong else "Check them."
        findings.append(
            f"{counted(found.influential_count, 'row')} with more influence than usual (line {lines}). "
            f"{verdict}"
        )
    if has_too_many_settings:
        findings.append(
            f"Lack of fit was not tested: the predictors take more than {limits.MAX_SETTINGS:,} distinct "
            "settings."
        )
    elif not found.lack_of_fit and not found.reset:
        findings.append("The model's shape could not be tested. --plot shows the residuals.")
    return findings


def tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    found = fit.diagnostics
    yield [prose("Diagnostics", "bold"), *map(prose, found.findings)]
    yield [Sentence(phrases(found, _NUMBERS, digits), gap="   ")]
    if len(slopes := [i for i, row in enumerate(fit.coefficients) if row.vif is not None]) > 1:
        yield [fit.coefficients.take(slopes).shown_as(TERM, Column("vif", "VIF", "fixed")).grid(digits)]
    if found.influential:
        places = [f"{row.file + ', ' if row.file else ''}line {row.line}" for row in found.influential]
        columns = (
            Column("place", "influential row", "text"),
            Column("cooks_distance", "Cook's distance"),
            Column("leverage", "leverage"),
        )
        yield [found.influential.plus(place=places).shown_as(*columns).grid(digits)]


def panels(replay: Replay, solved: Solved, worst: Sequence[int], points: int) -> list[Panel]:
    """`worst` are the lines of the most influential rows, which are always shown."""
    rows = replay.some(points, worst)
    residuals = solved.residuals(rows)
    leverage = solved.coordinates(residuals)[1]
    y, name = solved.standardised(residuals, leverage), "standardised residual"
    named = [
        i for line in worst[:_NAMED_POINTS] for i in np.flatnonzero((rows.lines == line) & np.isfinite(y))
    ]

    def against(title: str, label: str, x: Array) -> Panel:
        marks = tuple((float(x[i]), float(y[i]), f"line {rows.lines[i]}") for i in named)
        return Panel(
            title, label, name, [Series("guide", ends(x), np.zeros(2)), Series("points", x, y)], marks
        )

    ordered = np.sort(y[~np.isnan(y)])
    scores = normal_quantile((np.arange(len(ordered)) + 0.5) / max(len(ordered), 1))
    quantiles = [Series("guide", ends(scores), ends(scores)), Series("points", scores, ordered)]
    return [
        against("Residuals", "fitted", residuals.fitted),
        Panel("Normal Q-Q", "normal quantile", name, quantiles),
        against("Leverage", "leverage", leverage),
    ]
