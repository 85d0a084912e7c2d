"""One panel on matplotlib's axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
_AT_TICKS = ("interval", "means", "bars", "boxes")
_GREY = "#555555"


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
    is_beside_bars = any(each.kind in ("bars", "boxes") for each in panel.series)
    size = _Size.of(count, room, bool(panel.y_ticks), is_beside_bars)
    legend, lines = {}, {}
    for series in panel.series:
        if panel.x_kind in ("date", "calendar"):
            series = _as_dates(series)
        handle = _series(axes, series, size)
        if series.kind == "line":
            lines[series.look] = handle
        if series.label and series.kind != "map":
            legend[series.label] = (lines.get(series.look, handle), handle)
    axes.set_xlabel(visible(panel.x_label))
    axes.set_title(wrapped(panel.caption or panel.title.split(" "), room))
    if panel.y_kind == "log":
        axes.set_yscale("log")
        heights = np.concatenate([each.y.ravel() for each in panel.series])
        _plain_log_ticks(axes.yaxis, ends(heights[heights > 0]), 8)
    if panel.y_ticks:
        _wells(axes, panel)
    elif panel.x_ticks:
        _named_ticks(axes, panel, room)
    else:
        _numeric_ticks(axes, panel, max(int(room / 7), 3))
        for i, (x, y, text) in enumerate(panel.marks):
            is_right = x > np.mean(axes.get_xlim())
            place = {"xytext": (-4 if is_right else 4, (2, -7)[i % 2]), "ha": "right" if is_right else "left"}
            axes.annotate(text, (x, y), textcoords="offset points", fontsize="x-small", **place)
    if panel.from_zero:
        axes.set_xlim(left=0)
        axes.set_ylim(bottom=None if panel.y_kind == "log" else min(_lowest_point(panel), 0))
    return legend


def _lowest_point(panel: Panel) -> float:
    return 1.1 * float(ends(np.concatenate([each.y.ravel() for each in panel.series]))[0])


class _Size(NamedTuple):
    area: float  # of a point
    opacity: float
    line: float

    @staticmethod
    def of(points: int, room: float, is_plate: bool, is_beside_bars: bool) -> _Size:
        if is_plate:
            return _Size(2.5 if points < 4000 else 0.6, 0.45, 0.6)
        if points > 300:
            return _Size(4, 0.4, 1.3)
        return _Size(9 if room < 35 or is_beside_bars else 16, 0.75, 1.3)


def _as_dates(series: Series) -> Series:
    epoch = dates.date2num(np.datetime64("1970-01-01"))  # type: ignore[no-untyped-call]
    edges = None if series.edges is None else series.edges + epoch
    return series._replace(x=series.x + epoch, y=series.y + epoch * (series.kind == "best"), edges=edges)


def _series(axes: Any, series: Series, size: _Size) -> Any:
    kind, x, y, look, label, _ = series
    colour, marker = COLOURS[look % len(COLOURS)], MARKERS[look % len(MARKERS)]
    if kind == "band":
        return axes.fill_between(x, *y, color=colour, alpha=0.18, linewidth=0)
    if kind == "points":
        return axes.scatter(
            x,
            y,
            size.area,
            color=colour,
            marker=marker,
            alpha=size.opacity,
            linewidths=0,
            zorder=1.8,
            clip_on=False,
        )
    if kind == "interval":
        for reach, heights, thickness in ((0.33, y[0], 1.6), (0.1, y[1:].ravel(), 0.9)):
            axes.hlines(heights, x - reach, x + reach, "black", linewidth=thickness)
        return axes.vlines(x, y[1], y[2], "black", linewidth=0.9)
    if kind == "line":
        return axes.plot(x, y, color=colour, linestyle=DASHES[look % len(DASHES)], linewidth=size.line)[0]
    if kind in ("means", "bars", "boxes"):
        return _summary(axes, series, colour, marker)
    if kind == "links":
        return axes.plot(x, y, color=_GREY if look < 0 else colour, alpha=0.35, linewidth=0.5, zorder=1.5)[0]
    if kind == "divider":
        return [axes.axvline(place, color=_GREY, linewidth=0.5) for place in x.tolist()]
    if kind == "map":
        span = x[0] - 0.5, x[-1] + 0.5
        image = axes.imshow(y, origin="lower", extent=span * 2, aspect="auto", vmin=0, interpolation="none")
        scale = axes.inset_axes((0.78, 0.06, 0.04, 0.42))  # the half below the diagonal is empty
        axes.figure.colorbar(image, cax=scale).ax.set_title(label, loc="center", fontsize="small")
        return scale.tick_params(labelsize="small")
    if kind == "best":
        return axes.plot(x, y, "+", color=COLOURS[1], markersize=8, markeredgewidth=1.3, clip_on=False)[0]
    return axes.plot(x, y, ":", color=_GREY, linewidth=0.8)[0]


def _summary(axes: Any, series: Series, colour: str, marker: str) -> Any:
    """Means, bars or boxes."""
    assert series.edges is not None
    x, y, (left, right) = series.x, series.y, series.edges
    fill = {"align": "edge", "facecolor": (colour, 0.25), "edgecolor": colour, "linewidth": 0.8}
    if series.kind == "boxes":
        axes.vlines(np.tile(x, 2), [*y[0], *y[3]], [*y[1], *y[4]], colour, linewidth=0.8)
        axes.hlines(y[2], left, right, "black", linewidth=1.3)
        boxes = axes.bar(left, y[3] - y[1], right - left, y[1], **fill)
        for box in boxes:
            box.sticky_edges.y.clear()  # unlike a bar, it does not stand on the axis
        return boxes[0]
    errors = {"yerr": np.abs(y[1:] - y[0]), "capsize": 2, "elinewidth": 0.9, "capthick": 0.9}
    if series.kind == "means":
        return axes.errorbar(x, y[0], fmt=marker, color=colour, markersize=4, zorder=3, **errors)[0]
    axes.errorbar(x, y[0], fmt="none", color="black", **errors)
    return axes.bar(left, y[0], right - left, **fill)[0]


def _wells(axes: Any, panel: Panel) -> None:
    for axis, limits, ticks in (
        (axes.xaxis, axes.set_xlim, panel.x_ticks),
        (axes.yaxis, axes.set_ylim, panel.y_ticks),
    ):
        places, names = zip(*ticks, strict=True)
        axis.set_ticks(places, names, fontsize="medium" if len(panel.x_ticks) <= 12 else "xx-small")
        axis.set_ticks(np.array(places)[1:] - np.diff(places) / 2, minor=True)
        limits(min(places) - 0.5, max(places) + 0.5)
    axes.grid(which="minor", color="#cccccc", linewidth=0.4)
    axes.tick_params(which="both", length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set(visible=True, color=_GREY, linewidth=0.5)


def _named_ticks(axes: Any, panel: Panel, room: float) -> None:
    places, names = zip(*panel.x_ticks[:: -(-len(panel.x_ticks) // MAX_TICKS)], strict=True)
    low, high = ends(
        np.concatenate(
            [np.round(each.x, 1) for each in panel.series if each.kind in _AT_TICKS] or [np.array(places)]
        )
    )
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
    elif panel.x_kind == "calendar":
        for axis in (axes.xaxis, axes.yaxis):
            locator = dates.AutoDateLocator(minticks=2, maxticks=max(most, 5))  # type: ignore[no-untyped-call]
            axis.set(major_locator=locator, major_formatter=dates.DateFormatter("%m-%d"))  # type: ignore[no-untyped-call]
    elif panel.x_kind == "date":
        locator = dates.AutoDateLocator(minticks=2, maxticks=max(most, 5))  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.set_xscale("log")
        x = np.concatenate([each.x for each in panel.series if each.kind == "line" or not panel.zero_at])
        zero = panel.zero_at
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
