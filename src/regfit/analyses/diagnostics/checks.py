"""Checks on a fit's residuals and influential rows, in one pass."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regfit.analyses import NoSettings
from regfit.analyses.diagnostics.findings import findings_of, panels, tell
from regfit.analyses.lack_of_fit import Settings, Test, fingerprints
from regfit.arrays import Array
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.effects import variance_inflation
from regfit.inference.fitted import Finding, Fitted, Refit
from regfit.inference.residuals import Solved
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.results.table import ResultTable, plain, record
from regfit.sample.replay import Replay

LISTED = 10
HIGH_INFLATION = 10
_NEW_SHARE = 1e-11  # of a column's sum of squares: with less of its own, it only repeats the others


class _Part(NamedTuple):
    ends: tuple[float, float]  # the first and last residual
    sums: Array  # squared steps between residuals, PRESS, and the number of influential rows
    scatter: Array  # the cross-product of 1, the coordinates and the squared residual
    shape: Array  # the fit's square and cube, times the coordinates, themselves and the residual
    worst: list[tuple[float, int, float]]  # minus Cook's distance, the line and the leverage
    # Of an eliminated factor: the sums of what `scatter` multiplies, and of the weighted powers.
    by_level: Array

    def then(self, later: _Part) -> _Part:
        step = np.array([(later.ends[0] - self.ends[1]) ** 2, 0, 0])
        worst = sorted(self.worst + later.worst)[:LISTED]
        sums = self.sums + later.sums + step
        return _Part(
            later.ends,
            sums,
            self.scatter + later.scatter,
            self.shape + later.shape,
            worst,
            self.by_level + later.by_level,
        )


_TESTS = ("durbin_watson", "press", "breusch_pagan", "lack_of_fit", "reset")


def run(fitted: Fitted, refit: Refit, settings: NoSettings) -> Finding:
    assert fitted.solved is not None
    replay, solved = fitted.sample.rows, fitted.solved
    inflation = (
        variance_inflation(*solved.linear, solved.eliminated)
        if solved.linear
        else np.full(len(fitted.coefficients), np.nan)
    )
    inflated = [
        row.term for row, vif in zip(fitted.coefficients, inflation, strict=True) if vif > HIGH_INFLATION
    ]
    found = _diagnose(replay, solved, inflated)
    worst = [row.line for row in found["influential"] if row.file is None]
    return Finding(
        {"diagnostics": record(found)},
        tell,
        coefficient_columns={"vif": inflation},
        drawing=partial(panels, replay, solved, worst),
        tells_whole="diagnostics",
    )


def _influential(rows: list[tuple[int, float | None, float, str | None]]) -> ResultTable:
    return ResultTable.of_rows("line cooks_distance leverage file", rows)


def _diagnose(replay: Replay, solved: Solved, inflated: list[str]) -> dict[str, Any]:
    formula, n, rank, rss = solved[:4]
    if not rss or n <= rank:
        findings = ["The fit is perfect, so there are no residuals to check."]
        return dict.fromkeys(_TESTS) | {
            "influential": _influential([]),
            "influential_count": 0,
            "findings": findings,
        }
    sigma = solved.sigma
    settings = Settings()
    large = solved.eliminated
    # Powers of the fit are better conditioned about its middle, and span the same beside an intercept.
    some = solved.residuals(next(replay.blocks(1000))).fitted
    middle = some.mean() if formula.intercept else 0.0
    unit = np.abs(some - middle).max() or 1.0

    def work(rows: Rows) -> tuple[_Part, tuple[Array, Array] | None]:
        residuals, frequency = solved.residuals(rows), role_or(rows, formula, "frequency", 1.0)
        coordinates, leverage = solved.coordinates(residuals)
        coordinates = coordinates[:-1] if large else coordinates
        scaled, weights = residuals.values * np.sqrt(residuals.weights), residuals.weights * frequency
        standardised = solved.standardised(residuals, leverage)
        cook = np.nan_to_num(solved.cooks_distance(standardised, leverage), nan=np.inf)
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
            large.factor.sums(rows, np.vstack([scatter * np.sqrt(frequency), powers * weights]))
            if large
            else np.zeros(0),
        )
        if settings.overflowed or "lack_of_fit" not in solved.checks:
            return part, None
        return part, (fingerprints(rows, formula), np.array([weights, weights * residuals.values]))

    total = None
    for part, replicates in replay.map(work, solved.width):
        if replicates and not settings.overflowed:
            settings.add(*replicates)
        total = total.then(part) if total else part
    assert total is not None and replay.schema.table is not None
    places = [replay.schema.table.locate(line) for _, line, _ in total.worst]
    steps, press, count = total.sums
    by_levels = total.by_level[-2:] / np.sqrt(large.level_weights) if large else np.zeros((2, 0))
    found: dict[str, Any] = {
        "durbin_watson": float(steps / rss),
        "press": plain(press),
        "breusch_pagan": _breusch_pagan(total.scatter, n, total.by_level[:-2]),
        "lack_of_fit": settings.test(rss, n, rank),
        "reset": _reset(total.shape, rss, int(n) - rank, by_levels),
        "influential": _influential(
            [
                (line, plain(-cook), leverage, file)
                for (cook, _, leverage), (file, line) in zip(total.worst, places, strict=True)
            ]
        ),
        "influential_count": int(count),
    }
    found |= {name: None for name in _TESTS if name not in solved.checks}
    return found | {
        "findings": findings_of(record(found), n, inflated if solved.linear else None, settings.overflowed)
    }


def _explained(gram: Array, moments: Array, squares: Array) -> tuple[float, int]:
    """The sum of squares that some columns explain, and their rank. `squares` gives their natural sizes."""
    scale = np.sqrt(np.where(squares > 0, squares, np.inf))
    sizes, axes = np.linalg.eigh(gram / np.outer(scale, scale))
    real = sizes > _NEW_SHARE
    return float(((axes.T @ (moments / scale))[real] ** 2 / sizes[real]).sum()), int(real.sum())


def _breusch_pagan(moments: Array, n: float, by_level: Array) -> Test | None:
    """Koenker's form: n R² of the squared residuals on the predictors."""
    total = moments[-1, -1] - moments[0, -1] ** 2 / n
    sums = by_level if len(by_level) else moments[:, :1]  # without a large factor, all rows are one level
    centred = moments[1:, 1:] - sums[1:] / sums[0] @ sums[1:].T
    explained, df = _explained(centred[:-1, :-1], centred[:-1, -1], np.diag(moments)[1:-1])
    explained, df = explained + total - centred[-1, -1], df + sums.shape[1] - 1
    if not df or total < _NEW_SHARE * moments[-1, -1]:
        return None
    statistic = float(n * explained / total)
    return Test(statistic, chi_squared_tail(statistic, df), df)


def _reset(moments: Array, rss: float, residual_df: int, by_levels: Array) -> Test | None:
    """Ramsey's test: what the square and cube of the fitted values would add."""
    known, test_gram = np.hstack([moments[:, :-3], by_levels]), moments[:, -3:-1]
    explained, df = _explained(test_gram - known @ known.T, moments[:, -1], np.diag(test_gram))
    if not 0 < df < residual_df:
        return None
    statistic = explained / df / (max(rss - explained, 1e-16 * rss) / (residual_df - df))
    return Test(statistic, plain(f_tail(statistic, df, residual_df - df)), df, residual_df - df)
