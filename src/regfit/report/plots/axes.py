"""One panel on matplotlib's axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates, ticker

from regfit.arrays import Array
from regfit.errors import visible
from regfit.results.panels import Panel, Series, ends
from regfit.results.styles import width

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more
COLOURS = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #000000 #882255 #999933 #777777".split()  # noqa: SIM905
MARKERS = "os^Dv<>PX*"
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (1, 3)))
MAX_TICKS = 60


def wrapped(phrases: Sequence[str], room: float) -> str:
    lines = [""]
    for phrase in map(visible, phrases):
        if lines[-1] and width(f"{lines[-1]} {phrase}") > room:
            lines.append("")
        lines[-1] = f"{lines[-1]} {phrase}".lstrip()
    return "\n".join(lines)


def draw(axes: Any, panel: Panel, room: float) -> dict[str, Any]:
    """`room` is how many letters fit across it. Gives the legend's entries."""
    count = sum(len(each.x) for each in panel.series if each.kind == "points")
    legend, lines = {}, {}
    for series in panel.series:
        if panel.x_kind == "date":
            series = series._replace(x=series.x + dates.date2num(np.datetime64("1970-01-01")))  # type: ignore[no-untyped-call]
        handle = _series(axes, series, count > 300, room < 35)
        if series.kind == "line":
            lines[series.look] = handle
        if series.label:
            legend[series.label] = (lines.get(series.look, handle), handle)
    axes.set_xlabel(visible(panel.x_label))
    axes.set_title(wrapped(panel.caption or panel.title.split(" "), room))
    if panel.y_kind == "log":
        axes.set_yscale("log")
        _plain_log_ticks(axes.yaxis, ends(np.concatenate([each.y.ravel() for each in panel.series])), 8)
    if panel.x_ticks:
        _named_ticks(axes, panel, room)
    else:
        _numeric_ticks(axes, panel, max(int(room / 7), 3))
        for i, (x, y, text) in enumerate(panel.marks):
            is_right = x > np.mean(axes.get_xlim())
            place = {"xytext": (-4 if is_right else 4, (2, -7)[i % 2]), "ha": "right" if is_right else "left"}
            axes.annotate(text, (x, y), textcoords="offset points", fontsize="x-small", **place)
    return legend


def _series(axes: Any, series: Series, is_crowded: bool, is_small: bool) -> Any:
    kind, x, y, look, _ = series
    colour = COLOURS[look % len(COLOURS)]
    if kind == "band":
        return axes.fill_between(x, *y, color=colour, alpha=0.18, linewidth=0)
    if kind == "points":
        size, alpha = (4, 0.4) if is_crowded else (9 if is_small else 16, 0.75)
        return axes.scatter(
            x, y, size, color=colour, marker=MARKERS[look % len(MARKERS)], alpha=alpha, linewidths=0
        )
    if kind == "means":
        for reach, heights, thickness in ((0.33, y[0], 1.6), (0.1, y[1:].ravel(), 0.9)):
            axes.hlines(heights, x - reach, x + reach, "black", linewidth=thickness)
        return axes.vlines(x, y[1], y[2], "black", linewidth=0.9)
    if kind == "line":
        return axes.plot(x, y, color=colour, linestyle=DASHES[look % len(DASHES)], linewidth=1.3)[0]
    return axes.plot(x, y, ":", color="#555555", linewidth=0.8)[0]


def _named_ticks(axes: Any, panel: Panel, room: float) -> None:
    places, names = zip(*panel.x_ticks[:: -(-len(panel.x_ticks) // MAX_TICKS)], strict=True)
    low, high = ends(np.concatenate([np.round(each.x) for each in panel.series]))
    slant: dict[str, Any] = {}
    if (max(map(width, names)) + 1) * len(names) > room:
        slant = (
            {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            if 3 * len(names) < room
            else {"rotation": 90}
        )
    size = min(1.0, room / (2 * len(names))) * axes.xaxis.label.get_fontsize()
    axes.set_xticks(places, list(map(visible, names)), fontsize=size, **slant)
    axes.set_xlim(low - 0.7, high + 0.7)
    is_upright = all(width(text) * (high - low + 1.4) < room * 1.15 for _, _, text in panel.marks)
    for x, y, text in panel.marks:
        look = {"ha": "center", "va": "bottom", "rotation": 0 if is_upright else 90, "fontsize": 0.9 * size}
        axes.annotate(text, (x, y), (0, 3), textcoords="offset points", **look)
    axes.margins(y=0.12 if panel.marks else 0.05)


def _numeric_ticks(axes: Any, panel: Panel, most: int) -> None:
    if panel.x_kind == "linear":
        axes.xaxis.set_major_locator(ticker.MaxNLocator(min(most, 8), steps=[1, 2, 5, 10]))
    elif panel.x_kind == "date":
        locator = dates.AutoDateLocator(minticks=2, maxticks=max(most, 5))  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.set_xscale("log")
        x, zero = np.concatenate([each.x for each in panel.series]), panel.zero_at
        span = ends(x[x > 1.5 * (zero or 0)])
        _plain_log_ticks(axes.xaxis, span, most, zero)
        if zero:
            gap = np.sqrt(1.33 * zero * span[0])
            where = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "center"}
            axes.text(gap, 0, "//", bbox={"color": "white", "pad": 0}, **where)


def _plain_log_ticks(axis: Any, span: Array, most: int, zero: float | None = None) -> None:
    """Labelled 0.1, 1 and 10, not as powers."""
    low, high = max(span[0], 1e-300) / 1.05, span[1] * 1.05
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)

    def within(values: Array) -> list[float]:
        return [value for value in values.ravel().tolist() if low <= value <= high]

    choices = [
        decades,
        np.outer(decades, [1, 2, 5]),
        np.array(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)),
    ]
    ticks = next((shown for shown in map(within, choices) if len(shown) >= 3), within(choices[-1]))
    ticks = within(decades) if len(ticks) > most and len(within(decades)) > 1 else ticks
    ticks = ticks[:: max(-(-len(ticks) // most), 1)]
    axis.set_ticks([*filter(None, [zero]), *ticks], ["0"] * bool(zero) + [f"{value:g}" for value in ticks])
    axis.set_ticks(within(np.outer(decades, range(1, 10))) if len(decades) < 10 else [], minor=True)
    axis.set_minor_formatter(ticker.NullFormatter())
