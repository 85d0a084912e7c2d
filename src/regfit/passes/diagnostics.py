"""Checks on a least-squares fit, in one pass, and what they mean in plain words."""

from typing import NamedTuple

import numpy as np

from regfit.design.roles import role_or
from regfit.design.rows import Rows
from regfit.errors import counted, listing
from regfit.models.results import Diagnostics, Influence, Test, plain
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.numerics.double import Array
from regfit.passes.replay import Replay
from regfit.passes.residuals import Solved

LISTED = 10
MAX_SETTINGS = 200_000  # distinct rows of predictors that the lack-of-fit test keeps track of
ALARM = 0.05


class _Part(NamedTuple):
    ends: tuple[float, float]  # the first and last residual
    sums: Array  # squared steps between residuals, PRESS, and the number of influential rows
    moments: Array  # the cross-product of 1, the coordinates and the squared residual
    worst: list[tuple[float, int, float]]
    settings: tuple[Array, Array] | None


class _Settings:
    """The weight and weighted residual sum at each distinct setting of the predictors."""

    def __init__(self) -> None:
        self.keys, self.sums = np.zeros(0, np.uint64), np.zeros((2, 0))
        self.overflowed = False

    def add(self, keys: Array, sums: Array) -> None:
        self.keys, which = np.unique(np.append(self.keys, keys), return_inverse=True)
        self.sums = np.array([np.bincount(which, values) for values in np.hstack([self.sums, sums])])
        self.overflowed = len(self.keys) > MAX_SETTINGS


def _fingerprints(rows: Rows, solved: Solved) -> Array:
    formula, keys = solved.summary.formula, np.zeros(rows.size, np.uint64)
    values = [rows.of(base) for base in dict.fromkeys(part.base for part in formula.predictors)]
    for column in values + [
        rows.level_index(key, names) for key, names in solved.summary.design.levels.items()
    ]:
        keys += (column + 0.0).view(np.uint64)
        for _ in range(2):
            keys = (keys ^ (keys >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def cooks_distance(standardised: Array, leverage: Array, rank: int) -> Array:
    return np.asarray(standardised**2 * leverage / (1 - leverage) / rank)


def standardise(scaled: Array, leverage: Array, sigma: float) -> Array:
    """NaN where a row fixes its own fitted value."""
    return np.asarray(np.where(leverage < 1 - 1e-10, scaled / sigma / np.sqrt(1 - leverage), np.nan))


def diagnose(replay: Replay, solved: Solved, inflation: Array) -> Diagnostics:
    summary, rss = solved.summary, float(solved.factor.rss)
    if not rss:
        return Diagnostics(
            None, None, None, None, [], 0, ["The fit is perfect, so there are no residuals to check."]
        )
    n, rank = float(summary.n), solved.factor.rank
    sigma, settings = np.sqrt(rss / (n - rank)), _Settings()

    def work(rows: Rows) -> _Part:
        residuals, frequency = solved.residuals(rows), role_or(rows, summary.formula, "frequency", 1.0)
        coordinates, leverage = solved.coordinates(residuals)
        scaled = residuals.values * np.sqrt(residuals.weights)
        standardised = standardise(scaled, leverage, sigma)
        cook = np.nan_to_num(cooks_distance(standardised, leverage, rank), nan=np.inf)
        flagged = np.flatnonzero(cook > 4 / n)
        press = frequency @ (standardised**2 / (1 - leverage)) * sigma**2
        stacked = np.vstack([np.ones(rows.size), coordinates, (scaled / sigma) ** 2]) * np.sqrt(frequency)
        top = flagged[np.argsort(-cook[flagged], kind="stable")[:LISTED]]
        weights = residuals.weights * frequency
        return _Part(
            (scaled[0], scaled[-1]),
            np.array([(np.diff(scaled) ** 2).sum(), press, len(flagged)]),
            stacked @ stacked.T,
            list(zip((-cook[top]).tolist(), rows.lines[top].tolist(), leverage[top].tolist(), strict=True)),
            None
            if settings.overflowed
            else (_fingerprints(rows, solved), np.array([weights, weights * residuals.values])),
        )

    total = None
    for part in replay.map(work, summary.design.width):
        if part.settings and not settings.overflowed:
            settings.add(*part.settings)
        if total:
            sums = total.sums + part.sums + [(part.ends[0] - total.ends[1]) ** 2, 0, 0]
            part = _Part(
                part.ends, sums, total.moments + part.moments, sorted(total.worst + part.worst)[:LISTED], None
            )
        total = part
    assert total is not None and replay.schema.table is not None
    places = [replay.schema.table.locate(line) for _, line, _ in total.worst]
    influential = [
        Influence(line, plain(-cook), leverage, file)
        for (cook, _, leverage), (file, line) in zip(total.worst, places, strict=True)
    ]
    steps, press, count = total.sums
    found = Diagnostics(
        float(steps / rss),
        plain(press),
        _breusch_pagan(total.moments, n),
        _lack_of_fit(settings, rss, n, rank),
        influential,
        int(count),
        [],
    )
    inflated = [name for name, value in zip(summary.design.names, inflation, strict=True) if value > 10]
    return found._replace(findings=_findings(found, n, inflated, settings))


def _breusch_pagan(moments: Array, n: float) -> Test | None:
    """Koenker's form: n R² of the squared residuals on the predictors."""
    centred = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:]) / n
    scale = np.sqrt(np.where(np.diag(moments)[1:] > 0, np.diag(moments)[1:], np.inf))
    centred = centred / np.outer(scale, scale)
    sizes, axes = np.linalg.eigh(centred[:-1, :-1])
    real = sizes > 1e-11
    if not real.any() or centred[-1, -1] < 1e-12:
        return None
    statistic = float(n * ((axes.T @ centred[:-1, -1])[real] ** 2 / sizes[real]).sum() / centred[-1, -1])
    return Test(statistic, chi_squared_tail(statistic, int(real.sum())))


def _lack_of_fit(settings: _Settings, rss: float, n: float, rank: int) -> Test | None:
    count = len(settings.keys)
    between = float((settings.sums[1] ** 2 / settings.sums[0]).sum())
    if settings.overflowed or not rank < count < n or rss - between <= 1e-12 * rss:
        return None
    statistic = between / (count - rank) / ((rss - between) / (n - count))
    return Test(statistic, plain(f_tail(statistic, count - rank, n - count)))


def _findings(found: Diagnostics, n: float, inflated: list[str], settings: _Settings) -> list[str]:
    findings = []
    if found.lack_of_fit and (found.lack_of_fit.p_value or 0) < ALARM:
        findings.append(
            "Replicates agree with each other better than with the model: its shape is wrong. "
            "Try poly() or log()."
        )
    if found.breusch_pagan and (found.breusch_pagan.p_value or 0) < ALARM:
        findings.append(
            "The scatter changes with the predictors, so the standard errors are doubtful. "
            "Try --robust hc3 or --weights."
        )
    if abs((found.durbin_watson or 0) - 2) > max(0.5, 4 / n**0.5):
        findings.append(
            "Neighbouring rows have related residuals. If rows are in time order, "
            "the standard errors are doubtful."
        )
    if inflated:
        findings.append(f"Hard to tell apart from the other predictors (VIF above 10): {listing(inflated)}.")
    if not findings:
        tests = {"a wrong shape": found.lack_of_fit, "uneven scatter": found.breusch_pagan}
        tested = [fault for fault, test in tests.items() if test]
        findings.append(f"No sign of {', '.join([*tested, 'drift'])} or collinearity.")
    if found.influential:
        lines = listing(row.line for row in found.influential[:5]) + (
            "…" if found.influential_count > 5 else ""
        )
        is_strong = (found.influential[0].cooks_distance or np.inf) > 1
        verdict = (
            "The first changes the fit markedly: check it."
            if is_strong
            else "None is large enough alone to overturn the fit."
        )
        findings.append(
            f"{counted(found.influential_count, 'row')} with more influence than usual (line {lines}). "
            f"{verdict}"
        )
    if settings.overflowed:
        findings.append(
            f"Lack of fit was not tested: the predictors take more than {MAX_SETTINGS:,} distinct settings."
        )
    elif len(settings.keys) == n:
        findings.append("Without replicates, the model's shape cannot be tested. --plot shows the residuals.")
    return findings
