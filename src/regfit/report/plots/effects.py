"""Each predictor's partial effect, with other numbers at their means and factors at their baselines."""

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.report.plots.curves import lines_along, with_points
from regfit.report.plots.treatments import spread
from regfit.report.plots.view import MAX_SERIES, View
from regfit.results.panels import Panel, Series, ends

MAX_PANELS = 12
MAX_LEAVES = 200  # past this the effects cost more than the fit


def partial_effects(view: View) -> list[Panel]:
    """The largest, in the model's order. Points are the effect plus each row's residual."""
    rows, formula, scale = view.rows, view.formula, view.scale
    residuals = scale.observed(rows) - view.predictor.mean(rows) if scale.has_normal_errors else None

    def codes_varying(keys: list[str]) -> Array:
        codes = rows.codes.copy()
        for key, levels in view.predictor.levels.items():
            if key not in keys:
                codes[rows.schema.label_slots[key]] = rows.schema.labels[key].code(levels[0])
        return codes

    found = []
    for leaf in formula.leaves:
        terms = [term for term in formula.terms if any(leaf in part.base.leaves() for part in term.numerics)]
        keys = list(dict.fromkeys(factor.key for term in terms for factor in term.factors))
        keys = keys if len(view.cells([view.factors[key] for key in keys])) <= MAX_SERIES else []
        codes = codes_varying(keys)
        effect = view.predictor.mean(view.at({leaf: rows.of(leaf)}, codes))
        y = None if residuals is None else view.shown(effect + residuals)
        lines = lines_along(view, leaf, [view.factors[key] for key in keys], codes, marks_half=False)
        found.append((np.ptp(ends(effect)), with_points(lines, rows.of(leaf), y)))
    for key, split in view.factors.items():
        if len(split.names) > limits.MAX_COMPARED:
            continue
        held = view.at({}, codes_varying([key]))
        series = []
        ticks = []
        effect = view.predictor.mean(held)
        for x, ((level,), members) in enumerate(view.cells([split]).items()):
            if residuals is not None:
                series.append(
                    Series(
                        "points", x + spread(np.arange(len(members))), view.shown(effect + residuals)[members]
                    )
                )
            series.append(Series("interval", np.array([x]), view.band(held.take(members[:1]))))
            ticks.append((x, level))
        legend = (f"black bars are the model's means with {view.confidence} intervals",)
        found.append(
            (
                np.ptp(ends(effect)),
                view.panel(split.heading, series)._replace(x_ticks=tuple(ticks), legend=legend),
            )
        )
    opening = [
        "each panel is one predictor's effect, with other numbers at their means and factors at their "
        "baselines"
    ]
    opening += (
        [] if residuals is None else ["points are that effect plus each row's residual, and not the data"]
    )
    largest = sorted(range(len(found)), key=lambda i: -found[i][0])[:MAX_PANELS]
    return [
        panel._replace(shares="y", legend=(*opening, *panel.legend))
        for size, panel in map(found.__getitem__, sorted(largest))
        if size
    ]


def against_fitted(view: View) -> Panel:
    fitted = view.band(view.rows, view.offsets())[0]
    panel = view.panel(
        "fitted",
        [Series("guide", ends(fitted), ends(fitted)), Series("points", fitted, view.observed(view.rows))],
    )
    return panel._replace(x_kind=panel.y_kind, legend=("points are the rows against their fitted values",))
