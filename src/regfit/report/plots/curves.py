"""The response against one numeric predictor, in that predictor's own units."""

from collections.abc import Sequence

import numpy as np

from regfit.arrays import Array
from regfit.formula.expressions import Expr
from regfit.report.plots.view import View, told
from regfit.results.panels import Panel, Series
from regfit.results.styles import number, phrases

_STEPS = 160


def along(view: View, leaf: Expr, keys: Sequence[str], codes: Array, y: Array | None) -> Panel:
    """A curve for each combination of those factors' levels. `codes` and `y` have an entry for each row."""
    (label, kind, unit), values = view.axis(leaf), view.rows.of(leaf)
    zero_at = None
    if kind == "log" and not values.min():
        least = values[values > 0].min()
        zero_at = least / max(4.0, (values.max() / least) ** 0.25)
    series, halves, offset = [], view.fit.story.half_doses or {}, view.offsets().mean()
    for look, (names, members) in enumerate(view.cells(keys).items()):

        def band_at(x: Array, of_level: Array = codes[:, members[:1]]) -> Array:
            return view.band(view.at({leaf: x}, of_level.repeat(len(x), axis=1)), offset)

        x = values[members]
        stretches = [(grid := _grid(x, kind == "log"), grid * unit)]
        if zero_at and not x.min():
            stretches.append((np.zeros(2), zero_at * np.array([0.75, 1.33])))
        for grid, places in stretches:
            band = band_at(grid)
            series += [Series("band", places, band[1:], look)] if np.isfinite(band[1:]).any() else []
            series.append(Series("line", places, band[0], look))
        name = ", ".join(
            told(view.formula.factors[key].name, of_level) for key, of_level in zip(keys, names, strict=True)
        )
        half = halves.get(", ".join(names), halves.get(""))
        if half and x[x > 0].min(initial=np.inf) <= half <= x.max():
            heights = np.array([np.nanmin(view.observed(view.rows)), band_at(np.array([half]))[0, 0]])
            series.append(Series("guide", np.full(2, half), heights))
            name = f"{name}{name and ': '}EC50 = {number(half, 3)}"
        shown = slice(None) if y is not None else slice(0)
        places = np.where(x > 0, x, zero_at) if zero_at else x * unit
        series.append(Series("points", places[shown], (x if y is None else y[members])[shown], look, name))
    panel = view.panel(label, series)._replace(x_kind=kind, zero_at=zero_at)
    if keys or not series[-1].label:
        return panel
    return panel._replace(series=[*series[:-1], series[-1]._replace(label="")], caption=(series[-1].label,))


def _grid(x: Array, is_log: bool) -> Array:
    positive = x[x > 0]
    if is_log:
        return np.geomspace(positive.min(), positive.max(), _STEPS) if len(positive) else positive
    near_zero = np.geomspace(x.min(), x.max(), _STEPS) if x.min() > 0 else x[:0]
    return np.union1d(np.linspace(x.min(), x.max(), _STEPS), near_zero)


def curves(view: View) -> Panel:
    fit, (leaf,) = view.fit, view.formula.leaves
    panel = along(view, leaf, list(view.formula.factors), view.rows.codes, view.observed(view.rows))
    if fit.statistics.r is None or view.formula.factors or panel.x_kind == "date":
        return panel
    *equation, last = fit.story.equation(fit, None).phrases
    return panel._replace(
        caption=(*equation, last + ",", *phrases(fit.statistics, fit.story.statistics[:1], None))
    )
