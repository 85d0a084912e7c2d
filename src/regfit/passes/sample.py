"""What plots show of the rows: a sample of them, the fitted curves and the residuals."""

from typing import NamedTuple

import numpy as np

from regfit.design.roles import observed, role_or
from regfit.design.rows import Rows, Schema, join
from regfit.models.model import Model
from regfit.numerics.distributions import normal_quantile
from regfit.numerics.double import Array
from regfit.numerics.families import LINKS
from regfit.passes.curves import Band, Curves
from regfit.passes.diagnostics import cooks_distance, standardise
from regfit.passes.replay import Replay
from regfit.passes.residuals import Solved

SAMPLE_SIZE = 3000
MAX_CURVES = 10  # one for each colour


class Cloud(NamedTuple):
    """The points of one level, with its curve if there is one predictor."""

    label: str
    x: Array
    y: Array
    grid: Array | None = None
    band: Band | None = None


class Scatter(NamedTuple):
    x_label: str | None  # None: x is the fitted value
    clouds: list[Cloud]
    shown: int
    total: int


class ResidualSample(NamedTuple):
    fitted: Array
    standardised: Array
    leverage: Array
    cook: Array
    lines: Array

    def normal_scores(self) -> tuple[Array, Array]:
        ordered = np.sort(self.standardised[~np.isnan(self.standardised)])
        return normal_quantile((np.arange(len(ordered)) + 0.5) / max(len(ordered), 1)), ordered


def sample_rows(replay: Replay, size: int = SAMPLE_SIZE, also: tuple[int, ...] = ()) -> Rows:
    """The same rows on every run, with those on the lines in `also`."""
    share, random = size / replay.size, np.random.default_rng(0)
    return join(
        [
            rows.take((random.random(rows.size) < share) | np.isin(rows.lines, also))
            for rows in replay.blocks(1 << 16)
        ]
    )


def residual_sample(replay: Replay, solved: Solved, size: int, also: tuple[int, ...]) -> ResidualSample:
    rows, rank = sample_rows(replay, size, also), solved.factor.rank
    residuals = solved.residuals(rows)
    leverage = solved.coordinates(residuals)[1]
    standardised = standardise(residuals.values * np.sqrt(residuals.weights), leverage, solved.sigma)
    return ResidualSample(
        residuals.fitted, standardised, leverage, cooks_distance(standardised, leverage, rank), rows.lines
    )


def scatter(replay: Replay, model: Model) -> Scatter:
    formula, sample = model.formula, sample_rows(replay)
    by = formula.labels.get("by")
    keys = [*filter(None, [by]), *formula.factors]
    cells = _cells(sample, keys)
    has_curves = len(formula.leaves) == 1 and "offset" not in formula.roles and len(cells) <= MAX_CURVES
    axis = min(formula.predictors, key=lambda part: part.power, default=None)
    if axis and (axis.power > 1 or len({part.base for part in formula.predictors}) > 1):
        axis = axis._replace(label=formula.leaves[0].args[0], base=formula.leaves[0])
    clouds = []
    for names, rows in (cells if has_curves else _cells(sample, keys[: bool(by)])).items():
        if (equation := model.equations.get(names[0] if by else "")) is None:
            continue
        curves, label = Curves(model, [equation], model.level), ", ".join(names)
        if has_curves and axis:
            grid = _grid(rows, model)
            clouds.append(
                Cloud(
                    label,
                    rows.of(axis.base),
                    observed(rows, formula, model.outcomes),
                    grid.of(axis.base),
                    _band(curves, grid, model, 0.0),
                )
            )
        else:
            clouds.append(
                Cloud(label, _band(curves, rows, model, None).centre, observed(rows, formula, model.outcomes))
            )
    if len(clouds) > MAX_CURVES:
        clouds = [
            Cloud(
                "",
                np.concatenate([cloud.x for cloud in clouds]),
                np.concatenate([cloud.y for cloud in clouds]),
            )
        ]
    return Scatter(axis.label if has_curves and axis else None, clouds, sample.size, replay.size)


def _cells(rows: Rows, keys: list[str]) -> dict[tuple[str, ...], Rows]:
    members: dict[tuple[str, ...], list[int]] = {}
    for i in range(rows.size):
        members.setdefault(
            tuple(rows.schema.labels[key].names[rows.codes_of(key)[i]] for key in keys), []
        ).append(i)
    return {names: rows.take(np.array(members[names])) for names in sorted(members)}


def _grid(rows: Rows, model: Model) -> Rows:
    values = rows.of(model.formula.leaves[0])
    low, high = values.min(), values.max()
    x = np.union1d(np.linspace(low, high, 100), np.geomspace(low, high, 100) if low > 0 else [])
    first = rows.take(np.zeros(len(x), int))
    return Schema(None, model.formula.predictors, rows.schema.labels.values()).rows(
        x[None], first.codes, first.lines
    )


def _band(curves: Curves, rows: Rows, model: Model, noise: float | None) -> Band:
    band = curves.band(rows, np.zeros(rows.size, int), noise)
    offset = role_or(rows, model.formula, "offset", 0.0)
    return Band(*(LINKS[model.link].inverse(values + offset) for values in band)) if model.link else band
