"""Points by named group, with each group's mean and interval, and what a comparison found."""

from collections.abc import Sequence

import numpy as np

from regfit.arrays import Array
from regfit.report.plots.view import MAX_SERIES, View, told
from regfit.results.panels import Panel, Series

_GOLDEN = 0.6180339887  # steps of it spread any number of points evenly
_GAP = 0.8  # between the blocks of a second factor


def spread(size: int, width: float = 0.5) -> Array:
    return np.asarray(((np.arange(size) * _GOLDEN + 0.5) % 1 - 0.5) * width)


def treatments(view: View, compared: Sequence[str], within: Sequence[str]) -> Panel:
    cells = {
        (", ".join(names[: len(within)]), ", ".join(names[len(within) :])): members
        for names, members in view.cells([*within, *compared]).items()
    }
    blocks, levels = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    means, words = _compared(view)
    series, marks, ticks = [], [], []
    heading = ", ".join(view.formula.factors[key].name for key in compared)
    for (block, level), members in cells.items():
        rows, number = view.rows.take(members), levels.index(level)
        x = blocks.index(block) * (len(levels) + _GAP) + number
        mean = means[block, level] if means else view.band(rows.take(slice(1)), view.offsets().mean())[:, 0]
        look, y = number if len(levels) <= MAX_SERIES else 0, view.observed(rows)
        series.append(Series("points", x + spread(len(y)), y, look, told(heading, level) if within else ""))
        series.append(Series("means", np.array([x]), mean[:, None], look))
        ticks.append((x, level))
        if word := words.get((block, level)):
            marks.append((x, float(np.nanmax([*y, *mean])), word))
    if within:
        ticks = [(i * (len(levels) + _GAP) + (len(levels) - 1) / 2, block) for i, block in enumerate(blocks)]
    label = ", ".join(view.formula.factors[key].name for key in within or compared)
    return view.panel(label, series)._replace(marks=tuple(marks), x_ticks=tuple(ticks))


def _compared(view: View) -> tuple[dict[tuple[str, str], Array], dict[tuple[str, str], str]]:
    """From --compare: the adjusted means, and the letters or the adjusted p against the control."""
    means, words = {}, {}
    for row in view.fit.means or ():
        values = np.array([row.estimate, row.lower, row.upper], float)
        means[row.within or "", row.level] = values if view.scale.log_unit else view.shown(values)
        words[row.within or "", row.level] = row.letters
    if means and not any(words.values()):
        for row in (row for row in view.fit.comparisons if row.p_value is not None):
            words[row.within or "", row.level] = (
                "p < 0.001" if row.p_value < 0.001 else f"p = {row.p_value:.2g}"
            )
    return means, words
