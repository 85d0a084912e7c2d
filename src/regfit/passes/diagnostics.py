"""Checks on a fit's residuals and influential rows, in one pass, and what they mean in plain words."""

from typing import NamedTuple

import numpy as np

from regfit.design.roles import role_or
from regfit.design.rows import Rows
from regfit.errors import counted, listing
from regfit.models.results import Diagnostics, Influence, Test, plain
from regfit.numerics.clusters import FULL_LEVERAGE
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.numerics.double import Array
from regfit.passes.replay import Replay
from regfit.passes.replicates import MAX_SETTINGS, Settings, fingerprints
from regfit.passes.residuals import Solved

LISTED = 10
ALARM = 0.05
HIGH_INFLATION = 10
_NEW_SHARE = 1e-11  # of a column's sum of squares: with less of its own, it only repeats the others


class _Part(NamedTuple):
    ends: tuple[float, float]  # the first and last residual
    sums: Array  # squared steps between residuals, PRESS, and the number of influential rows
    scatter: Array  # the cross-product of 1, the coordinates and the squared residual
    shape: Array  # the fit's square and cube, times the coordinates, themselves and the residual
    worst: list[tuple[float, int, float]]  # minus Cook's distance, the line and the leverage

    def then(self, later: "_Part") -> "_Part":
        step = np.array([(later.ends[0] - self.ends[1]) ** 2, 0, 0])
        worst = sorted(self.worst + later.worst)[:LISTED]
        sums = self.sums + later.sums + step
        return _Part(later.ends, sums, self.scatter + later.scatter, self.shape + later.shape, worst)


def cooks_distance(standardised: Array, leverage: Array, rank: int) -> Array:
    return np.asarray(standardised**2 * leverage / (1 - leverage) / rank)


def standardise(scaled: Array, leverage: Array, sigma: float) -> Array:
    """NaN where a row fixes its own fitted value."""
    return np.asarray(np.where(leverage < FULL_LEVERAGE, scaled / sigma / np.sqrt(1 - leverage), np.nan))


def diagnose(replay: Replay, solved: Solved, inflation: Array) -> Diagnostics:
    summary, rss = solved.summary, float(solved.factor.rss)
    n, rank, formula = float(summary.n), solved.factor.rank, summary.formula
    if not rss or n <= rank:
        return Diagnostics(findings=["The fit is perfect, so there are no residuals to check."])
    sigma, settings = solved.sigma, Settings()
    # Powers of the fit are better conditioned about its middle, and span the same beside an intercept.
    some = solved.residuals(next(replay.blocks(1000))).fitted
    middle = some.mean() if formula.intercept else 0.0
    unit = np.abs(some - middle).max() or 1.0

    def work(rows: Rows) -> tuple[_Part, tuple[Array, Array] | None]:
        residuals, frequency = solved.residuals(rows), role_or(rows, formula, "frequency", 1.0)
        coordinates, leverage = solved.coordinates(residuals)
        scaled, weights = residuals.values * np.sqrt(residuals.weights), residuals.weights * frequency
        standardised = standardise(scaled, leverage, sigma)
        cook = np.nan_to_num(cooks_distance(standardised, leverage, rank), nan=np.inf)
        flagged = np.flatnonzero(cook > 4 / n)
        top = flagged[np.argsort(-cook[flagged], kind="stable")[:LISTED]]
        press = frequency @ (standardised**2 / (1 - leverage)) * sigma**2
        scatter = np.vstack([np.ones(rows.size), coordinates, (scaled / sigma) ** 2]) * np.sqrt(frequency)
        fitted = (residuals.fitted - middle) / unit
        powers = np.array([fitted * fitted, fitted * fitted * fitted])
        part = _Part(
            (scaled[0], scaled[-1]),
            np.array([(np.diff(scaled) ** 2).sum(), press, len(flagged)]),
            scatter @ scatter.T,
            np.hstack(
                [(powers * weights) @ each.T for each in (coordinates, powers, residuals.values[None])]
            ),
            list(zip((-cook[top]).tolist(), rows.lines[top].tolist(), leverage[top].tolist(), strict=True)),
        )
        if settings.overflowed or not solved.is_normal:
            return part, None
        return part, (fingerprints(rows, formula), np.array([weights, weights * residuals.values]))

    total = None
    for part, replicates in replay.map(work, summary.design.width):
        if replicates and not settings.overflowed:
            settings.add(*replicates)
        total = total.then(part) if total else part
    assert total is not None and replay.schema.table is not None
    places = [replay.schema.table.locate(line) for _, line, _ in total.worst]
    steps, press, count = total.sums
    found = Diagnostics(
        durbin_watson=float(steps / rss),
        press=plain(press) if solved.is_normal else None,
        breusch_pagan=_breusch_pagan(total.scatter, n) if solved.is_normal else None,
        lack_of_fit=settings.test(rss, n, rank) if solved.is_normal else None,
        reset=_reset(total.shape, rss, int(n) - rank),
        influential=[
            Influence(line, plain(-cook), leverage, file)
            for (cook, _, leverage), (file, line) in zip(total.worst, places, strict=True)
        ],
        influential_count=int(count),
    )
    inflated = [
        name for name, vif in zip(summary.design.names, inflation, strict=True) if vif > HIGH_INFLATION
    ]
    return found._replace(findings=_findings(found, n, inflated, settings.overflowed))


def _explained(gram: Array, moments: Array, squares: Array) -> tuple[float, int]:
    """The sum of squares that some columns explain, and their rank. `squares` gives their natural sizes."""
    scale = np.sqrt(np.where(squares > 0, squares, np.inf))
    sizes, axes = np.linalg.eigh(gram / np.outer(scale, scale))
    real = sizes > _NEW_SHARE
    return float(((axes.T @ (moments / scale))[real] ** 2 / sizes[real]).sum()), int(real.sum())


def _breusch_pagan(moments: Array, n: float) -> Test | None:
    """Koenker's form: n R² of the squared residuals on the predictors."""
    centred = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:]) / n
    explained, df = _explained(centred[:-1, :-1], centred[:-1, -1], np.diag(moments)[1:-1])
    if not df or centred[-1, -1] < _NEW_SHARE * moments[-1, -1]:
        return None
    statistic = float(n * explained / centred[-1, -1])
    return Test(statistic, chi_squared_tail(statistic, df), df)


def _reset(moments: Array, rss: float, residual_df: int) -> Test | None:
    """Ramsey's test: what the square and cube of the fitted values would add."""
    known, own = moments[:, :-3], moments[:, -3:-1]
    explained, df = _explained(own - known @ known.T, moments[:, -1], np.diag(own))
    if not 0 < df < residual_df:
        return None
    statistic = explained / df / (max(rss - explained, 1e-16 * rss) / (residual_df - df))
    return Test(statistic, plain(f_tail(statistic, df, residual_df - df)), df, residual_df - df)


def _is_alarming(test: Test | None) -> bool:
    return test is not None and (test.p_value or 0) < ALARM


def _findings(found: Diagnostics, n: float, inflated: list[str], has_too_many_settings: bool) -> list[str]:
    findings = []
    if _is_alarming(found.lack_of_fit):
        findings.append(
            "Replicates agree with each other better than with the model: its shape is wrong. "
            "Try poly() or log()."
        )
    elif _is_alarming(found.reset):
        findings.append("The residuals bend with the fitted values: the shape is wrong. Try poly() or log().")
    is_misshapen = bool(findings)
    drifts = abs((found.durbin_watson or 0) - 2) > max(0.5, 4 / n**0.5)
    if _is_alarming(found.breusch_pagan):
        advice = "" if is_misshapen or drifts else " Try --robust hc3 or --weights."
        findings.append(
            f"The scatter changes with the predictors, so the standard errors are doubtful.{advice}"
        )
    if drifts:
        advice = (
            "A wrong shape can cause that, so mend it first."
            if is_misshapen
            else "If rows are in time order, add --robust hac. If they come in groups, add --cluster."
        )
        findings.append(
            f"Neighbouring rows have related residuals, so the standard errors are doubtful. {advice}"
        )
    if inflated:
        findings.append(f"Hard to tell apart from the other predictors (VIF above 10): {listing(inflated)}.")
    if not findings:
        tests = {"a wrong shape": found.lack_of_fit or found.reset, "uneven scatter": found.breusch_pagan}
        tested = [fault for fault, test in tests.items() if test]
        findings.append(f"No sign of {', '.join([*tested, 'drift'])} or collinearity.")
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
            f"Lack of fit was not tested: the predictors take more than {MAX_SETTINGS:,} distinct settings."
        )
    elif not found.lack_of_fit and not found.reset:
        findings.append("The model's shape could not be tested. --plot shows the residuals.")
    return findings
