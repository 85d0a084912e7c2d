"""Panels as text, through plotille."""

from itertools import compress, pairwise

import numpy as np
import plotille

from regfit.arrays import Array
from regfit.errors import visible
from regfit.results.panels import AxisKind, Panel, Series, ends
from regfit.results.styles import number, width

COLOURS = ("blue", "red", "green", "magenta", "yellow", "cyan")
WIDTH, HEIGHT = 64, 16
MARKERS = "ox+*#@%&=~"  # levels must be told apart without colour too


_MARKED = ("points", "means", "bars", "best")


def drawing(panels: list[Panel], title: str | None) -> str:
    return "\n\n".join([*([visible(title)] if title else []), *map(_draw, panels)])


def _placed(values: Array, kind: AxisKind) -> Array:
    return np.log10(values) if kind == "log" else values


def _as_points(series: Series) -> Series:
    """A map has no colours here, so it shows the places that are within a tenth of its highest."""
    if series.kind != "map":
        return series
    rows, columns = np.nonzero(series.y >= 0.9 * ends(series.y)[1])
    corners = series.x[[0, -1]]
    return Series(
        "band", np.append(series.x[columns], corners).repeat(5), np.append(series.x[rows], corners).repeat(5)
    )


def _label(place: float, kind: AxisKind) -> str:
    if kind in ("date", "calendar"):
        return str(np.datetime64(round(place), "D"))[5 if kind == "calendar" else 0 :]
    return number(10**place if kind == "log" else place, 3)


def _x_labels(panel: Panel, left: float, right: float) -> list[str]:
    middle = f"{visible(panel.x_label):^{WIDTH - 24}}"
    if not panel.x_ticks:
        first = "0" if panel.zero_at else _label(left, panel.x_kind)
        return [f"{first:<12}{middle}{_label(right, panel.x_kind):>12}"]
    line = ""
    for x, name in panel.x_ticks:
        start = round((x - left) / (right - left) * WIDTH - width(name) / 2)
        line += " " * max(start - width(line), bool(line)) + visible(name)
    return [line, " " * 12 + middle]


def _limits(arrays: list[Array]) -> tuple[float, float]:
    values = np.concatenate([array[np.isfinite(array)] for array in arrays])
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    margin = 0.02 * ((high - low) or abs(high) or 1)
    return low - margin, high + margin


def _draw(panel: Panel) -> str:
    placed = [
        each._replace(x=_placed(each.x, panel.x_kind), y=_placed(each.y, panel.y_kind))
        for each in map(_as_points, panel.series)
        if each.kind not in ("links", "divider")
    ]
    panel = panel._replace(series=placed)
    left, right = _limits([series.x for series in panel.series])
    bottom, top = _limits([series.y for series in panel.series])
    canvas = plotille.Canvas(WIDTH, HEIGHT, 0, 0, 1, 1)
    legend: list[str] = []
    for kind, xs, ys, index, label, _ in panel.series:
        colour = None if kind == "guide" else COLOURS[index % len(COLOURS)]
        marker = (
            MARKERS[index % len(MARKERS)]
            if kind in _MARKED and len(xs) <= 300 and not panel.y_ticks
            else None
        )
        for row, y in reversed(list(enumerate(np.atleast_2d(ys)))):
            points = np.column_stack([(xs - left) / (right - left), (y - bottom) / (top - bottom)])
            is_there = np.isfinite(points).all(axis=1)
            are_joined, points = np.diff(np.flatnonzero(is_there)) == 1, points[is_there].tolist()
            if kind in ("line", "guide"):
                for start, end in compress(pairwise(points), are_joined):
                    canvas.line(*start, *end, color=colour)
            elif kind in ("interval", "boxes") or (row and kind in _MARKED):
                for point in points:
                    canvas.point(*point, marker="─")
            else:
                for point in points[:: 5 if kind == "band" else 1]:
                    canvas.point(*point, color=colour, marker=marker)
        if label and (entry := plotille.color(f"{marker or '⠒'} {visible(label)}", fg=colour)) not in legend:
            legend.append(entry)
    labels = {
        row: _label(top - (row + 0.5) / HEIGHT * (top - bottom), panel.y_kind)
        for row in (0, HEIGHT // 2, HEIGHT - 1)
    }
    if panel.y_ticks:
        labels = {int((top - y) / (top - bottom) * HEIGHT): name for y, name in panel.y_ticks}
    lines = [visible(": ".join(filter(None, (panel.title, panel.y_label))) or " ".join(panel.caption))]
    lines += [
        f"{labels.get(row, ''):>10} {'┤' if row in labels else '│'}{text}"
        for row, text in enumerate(canvas.plot().splitlines())
    ]
    lines += [
        " " * 11 + "└" + "─" * WIDTH,
        *(" " * 12 + line.rstrip() for line in _x_labels(panel, left, right)),
    ]
    lines += [" " * 12 + "   ".join(legend[start : start + 3]) for start in range(0, len(legend), 3)]
    return "\n".join(lines)
