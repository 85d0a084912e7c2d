"""Panels as text, through plotille."""

from itertools import pairwise

import numpy as np
import plotille

from regfit.errors import visible
from regfit.numerics.double import Array
from regfit.results.panels import Panel
from regfit.results.styles import number

COLOURS = ("blue", "red", "green", "magenta", "yellow", "cyan")
WIDTH, HEIGHT = 64, 16
MARKERS = "ox+*#@%&=~"  # levels must be told apart without colour too


def drawing(panels: list[Panel]) -> str:
    return "\n\n".join(map(_draw, panels))


def _limits(arrays: list[Array]) -> tuple[float, float]:
    values = np.concatenate([array[np.isfinite(array)] for array in arrays])
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    margin = 0.02 * ((high - low) or abs(high) or 1)
    return low - margin, high + margin


def _draw(panel: Panel) -> str:
    left, right = _limits([series.x for series in panel.series])
    bottom, top = _limits([series.y for series in panel.series])
    canvas = plotille.Canvas(WIDTH, HEIGHT, 0, 0, 1, 1)
    legend = []
    for kind, xs, ys, index, label in panel.series:
        colour = None if kind == "guide" else COLOURS[index % len(COLOURS)]
        marker = MARKERS[index % len(MARKERS)] if kind == "points" and len(xs) <= 300 else None
        for y in np.atleast_2d(ys):
            points = np.column_stack([(xs - left) / (right - left), (y - bottom) / (top - bottom)])
            points = points[np.isfinite(points).all(axis=1)].tolist()
            if kind in ("line", "guide"):
                for start, end in pairwise(points):
                    canvas.line(*start, *end, color=colour)
            else:
                for point in points[:: 5 if kind == "band" else 1]:
                    canvas.point(*point, color=colour, marker=marker)
        if label:
            legend.append(plotille.color(f"{marker or '⠒'} {visible(label)}", fg=colour))
    labels = {
        row: number(top - (row + 0.5) / HEIGHT * (top - bottom), 3) for row in (0, HEIGHT // 2, HEIGHT - 1)
    }
    lines = [f"{panel.title}: {visible(panel.y_label)}"]
    lines += [
        f"{labels.get(row, ''):>10} {'┤' if row in labels else '│'}{text}"
        for row, text in enumerate(canvas.plot().splitlines())
    ]
    lines += [
        " " * 11 + "└" + "─" * WIDTH,
        " " * 12 + f"{number(left, 3):<12}{visible(panel.x_label):^{WIDTH - 24}}{number(right, 3):>12}",
    ]
    lines += [" " * 12 + "   ".join(legend[start : start + 3]) for start in range(0, len(legend), 3)]
    return "\n".join(lines)
