"""Panels as text, through plotille."""

from itertools import pairwise

import numpy as np
import plotille

from regfit.arrays import Array
from regfit.errors import visible
from regfit.results.panels import AxisKind, Panel
from regfit.results.styles import number, width

COLOURS = ("blue", "red", "green", "magenta", "yellow", "cyan")
WIDTH, HEIGHT = 64, 16
MARKERS = "ox+*#@%&=~"  # levels must be told apart without colour too


def drawing(panels: list[Panel], title: str | None) -> str:
    return "\n\n".join([*([visible(title)] if title else []), *map(_draw, panels)])


def _placed(values: Array, kind: AxisKind) -> Array:
    return np.log10(values) if kind == "log" else values


def _label(place: float, kind: AxisKind) -> str:
    if kind == "date":
        return str(np.datetime64(round(place), "D"))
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
        each_series._replace(x=_placed(each_series.x, panel.x_kind), y=_placed(each_series.y, panel.y_kind))
        for each_series in panel.series
    ]
    panel = panel._replace(series=placed)
    left, right = _limits([series.x for series in panel.series])
    bottom, top = _limits([series.y for series in panel.series])
    canvas = plotille.Canvas(WIDTH, HEIGHT, 0, 0, 1, 1)
    legend: list[str] = []
    for kind, xs, ys, index, label in panel.series:
        colour = None if kind == "guide" else COLOURS[index % len(COLOURS)]
        marker = MARKERS[index % len(MARKERS)] if kind == "points" and len(xs) <= 300 else None
        for y in np.atleast_2d(ys):
            points = np.column_stack([(xs - left) / (right - left), (y - bottom) / (top - bottom)])
            points = points[np.isfinite(points).all(axis=1)].tolist()
            if kind in ("line", "guide"):
                for start, end in pairwise(points):
                    canvas.line(*start, *end, color=colour)
            elif kind == "means":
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
    lines = [visible(": ".join(filter(None, (panel.title, panel.y_label))))]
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
