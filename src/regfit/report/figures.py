"""What each plot holds, whatever it is then drawn with."""

from typing import Literal, NamedTuple

import numpy as np

from regfit.models.penalised import Path
from regfit.models.results import Penalty, Selection
from regfit.numerics.double import Array
from regfit.passes.sample import ResidualSample, Scatter
from regfit.report.sections import CRITERIA

NAMED_PATHS = 8


class Series(NamedTuple):
    kind: Literal["points", "line", "band", "guide"]
    x: Array
    y: Array  # a band has two rows
    colour: int = 0
    label: str = ""


class Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    marks: tuple[tuple[float, float, str], ...] = ()
    x_ticks: tuple[str, ...] = ()  # for x = 0, 1, 2…


def _ends(values: Array) -> Array:
    finite = values[np.isfinite(values)]
    return np.array([finite.min(), finite.max()]) if len(finite) else np.zeros(2)


def fit_panel(scatter: Scatter, response: str, level: float) -> Panel:
    series, has_band = [], False
    for colour, cloud in enumerate(scatter.clouds):
        if cloud.band and cloud.grid is not None:
            if np.isfinite(cloud.band.lower).any():
                series.append(Series("band", cloud.grid, np.array(cloud.band[1:]), colour))
                has_band = True
            series.append(Series("line", cloud.grid, cloud.band.centre, colour))
        series.append(Series("points", cloud.x, cloud.y, colour, cloud.label))
    sampled = f" ({scatter.shown:,} of {scatter.total:,} rows)" * (scatter.shown < scatter.total)
    if scatter.x_label is not None:
        return Panel(
            f"Fit{f' with {100 * level:g}% band' * has_band}{sampled}", scatter.x_label, response, series
        )
    ends = _ends(np.concatenate([np.zeros(0), *(cloud.x for cloud in scatter.clouds)]))
    return Panel(
        f"Observed against fitted{sampled}", "fitted", response, [Series("guide", ends, ends), *series]
    )


def residual_panels(sample: ResidualSample, lines: set[int]) -> list[Panel]:
    """The worst rows are named, if they are among `lines`."""
    y, name = sample.standardised, "standardised residual"
    worst = [i for i in np.argsort(-sample.cook)[:3] if sample.lines[i] in lines and np.isfinite(y[i])]

    def against(title: str, label: str, x: Array) -> Panel:
        marks = tuple((float(x[i]), float(y[i]), f"line {sample.lines[i]}") for i in worst)
        return Panel(
            title, label, name, [Series("guide", _ends(x), np.zeros(2)), Series("points", x, y)], marks
        )

    scores, ordered = sample.normal_scores()
    quantiles = [Series("guide", _ends(scores), _ends(scores)), Series("points", scores, ordered)]
    return [
        against("Residuals", "fitted", sample.fitted),
        Panel("Normal Q-Q", "normal quantile", name, quantiles),
        against("Leverage", "leverage", sample.leverage),
    ]


def selection_panel(selection: Selection) -> Panel:
    if selection.trace:
        values = [step.value for step in selection.trace]
        title, label = "Criterion along the search", "step"
        ticks = [
            {"add": "+", "drop": "−"}.get(step.action, "start") + (step.term or "")
            for step in selection.trace
        ]
    else:
        subsets = selection.each_size or selection.best
        values = [subset.value for subset in subsets]
        title, label = ("Best of each size", "terms") if selection.each_size else ("Best models", "rank")
        ticks = [
            str(len(subset.terms) if selection.each_size else rank) for rank, subset in enumerate(subsets, 1)
        ]
    x, y = np.arange(len(values), dtype=float), np.array(values)
    return Panel(
        title,
        label,
        CRITERIA[selection.criterion],
        [Series("line", x, y), Series("points", x, y)],
        x_ticks=tuple(ticks),
    )


def penalty_panels(penalty: Penalty, path: Path, names: list[str]) -> list[Panel]:
    shown = path.lambdas > 0
    x, slopes = np.log10(path.lambdas[shown]), path.scaled_slopes[shown].T
    chosen = np.full(2, np.log10(penalty.lambda_) if penalty.lambda_ else x[-1])
    order = np.argsort(-np.abs(slopes[:, -1]), kind="stable")[:100]
    lines = [
        Series("line", x, slopes[j], rank, names[j] if rank < NAMED_PATHS else "")
        for rank, j in enumerate(order)
    ]
    panels = [
        Panel(
            "Coefficient path",
            "log10(λ)",
            "change for 1 SD of the term",
            [Series("guide", chosen, _ends(slopes)), *lines],
        )
    ]
    if penalty.folds:
        errors, spread = np.array([(point.cv_error, point.cv_std_error) for point in penalty.path], float)[
            shown
        ].T
        band = np.array([errors - spread, errors + spread])
        series = [Series("band", x, band), Series("guide", chosen, _ends(band)), Series("line", x, errors)]
        panels.append(Panel("Held-out error ± 1 SE", "log10(λ)", "mean squared error", series))
    return panels
