"""The picture of any fit: a sample of its rows, with its curves if it has one numeric predictor."""

import numpy as np

from regfit.formula.roles import role_or
from regfit.formula.rows import Rows, Schema
from regfit.model.predictor import Model, Predictor
from regfit.model.scale import Band
from regfit.results.panels import Panel, Series, ends
from regfit.sample.replay import Replay

POINTS = 3000
MAX_CURVES = 10  # one for each colour


def fit_panel(replay: Replay, model: Model) -> Panel:
    formula, sample = model.formula, replay.some(POINTS)
    by = formula.labels.get("by")
    keys = [*filter(None, [by]), *formula.factors]
    cells = _cells(sample, keys)
    has_curves = len(formula.leaves) == 1 and "offset" not in formula.roles and len(cells) <= MAX_CURVES
    axis = min(formula.predictors, key=lambda part: part.power, default=None)
    if axis and (axis.power > 1 or len({part.base for part in formula.predictors}) > 1):
        axis = axis._replace(label=formula.leaves[0].args[0], base=formula.leaves[0])
    cells = cells if has_curves else _cells(sample, keys[: bool(by)])
    series = []
    for colour, (names, rows) in enumerate(cells.items()):
        if (predictor := model.predictors.get(names[0] if by else "")) is None:
            continue
        colour, label = (colour, ", ".join(names)) if len(cells) <= MAX_CURVES else (0, "")
        if has_curves and axis:
            grid = _grid(rows, model)
            band = _band(predictor, grid, model, 0.0)
            if np.isfinite(band.lower).any():
                series.append(Series("band", grid.of(axis.base), np.array(band[1:]), colour))
            series.append(Series("line", grid.of(axis.base), band.centre, colour))
        x = rows.of(axis.base) if has_curves and axis else _band(predictor, rows, model, None).centre
        series.append(Series("points", x, model.scale.observed(rows), colour, label))
    sampled = f" ({sample.size:,} of {replay.size:,} rows)" if sample.size < replay.size else ""
    if has_curves and axis:
        banded = f" with {100 * model.level:g}% band" if any(each.kind == "band" for each in series) else ""
        return Panel(f"Fit{banded}{sampled}", axis.label, model.scale.label, series)
    span = ends(np.concatenate([np.zeros(0), *(each.x for each in series)]))
    return Panel(
        f"Observed against fitted{sampled}",
        "fitted",
        model.scale.label,
        [Series("guide", span, span), *series],
    )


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


def _band(predictor: Predictor, rows: Rows, model: Model, noise: float | None) -> Band:
    offset = role_or(rows, model.formula, "offset", 0.0)
    return Band(
        *(model.scale.to_mean(values + offset) for values in predictor.band(rows, model.level, noise))
    )
