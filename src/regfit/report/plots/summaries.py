"""--draw: the rows at each place as means, bars or boxes, and the lines that join rows of one unit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.roles import role_or
from regfit.formula.rows import EachRow, Rows
from regfit.numerics.grouping import members_of_groups
from regfit.report.plots.view import View
from regfit.results.panels import Kind, Series
from regfit.sample.spreads import spreads

_WHISKER = 1.5  # times the distance between the quartiles
_MOST_LINKED = 100  # units: more would hide all else


class Summaries(NamedTuple):
    kind: Kind
    y: Array  # a column for each cell; NaN for one without rows
    legend: str

    def series(self, cells: Array, x: Array, edges: Array, look: int, label: str) -> Series:
        return Series(self.kind, x, self.y[:, cells], look, label, edges)


def summaries(view: View, draw: str, cell_of: Callable[[Rows], Array], count: int) -> Summaries:
    """Of all the rows, and not just those that are drawn."""
    if draw == "boxes":
        words = (
            "boxes are the median and quartiles, with whiskers to the last row within 1.5 times their range"
        )
        return Summaries("boxes", _boxes(view, cell_of, count), words)
    found = spreads(view.sample, cell_of, count, view.observed)
    sizes = " to ".join(dict.fromkeys(f"{size:,.0f}" for size in (found.n[found.n > 0].min(), found.n.max())))
    among = f" among the levels of {found.unit}" if found.unit else ""
    words = f"{'bars' if draw == 'bars' else 'symbols'} are means ± SEM{among} (n = {sizes})"
    return Summaries(
        "bars" if draw == "bars" else "means",
        np.array([found.mean, found.mean - found.sem, found.mean + found.sem]),
        words,
    )


def _boxes(view: View, cell_of: Callable[[Rows], Array], count: int) -> Array:
    blocks = [
        (cell_of(rows), view.observed(rows), role_or(rows, view.sample.formula, "frequency", 1.0))
        for rows in view.sample.rows.stored()
    ]
    cells, values, copies = map(np.concatenate, zip(*blocks, strict=True))
    boxes = np.full((5, count), np.nan)
    for members in members_of_groups(cells, np.lexsort([values, cells])):
        readings, ranks = values[members], copies[members].cumsum()
        # The quartiles of R and Excel (Hyndman and Fan's seventh), with each row counted as often as it says
        places = (ranks[-1] - 1) * np.array([0.25, 0.5, 0.75])
        below, above = (readings[np.searchsorted(ranks, end(places), "right")] for end in (np.floor, np.ceil))
        low, middle, high = below + (above - below) * (places % 1)
        near = readings[np.abs(readings - (low + high) / 2) <= (0.5 + _WHISKER) * (high - low) * (1 + 1e-12)]
        boxes[:, cells[members[0]]] = near.min(initial=low), low, middle, high, near.max(initial=high)
    return boxes


class Links(NamedTuple):
    name: str
    units: Array  # of each row

    def series(self, members: Array, x: Array, y: Array, look: int) -> Series:
        """For some rows, and where they are drawn."""
        order = np.lexsort([x, self.units[members]])
        breaks = np.flatnonzero(np.diff(self.units[members][order])) + 1
        return Series("links", np.insert(x[order], breaks, np.nan), np.insert(y[order], breaks, np.nan), look)

    @property
    def legend(self) -> str:
        return (
            f"thin lines join the rows of each {'line of the file' if self.name == 'line()' else self.name}"
        )


def links_of(view: View, drawn: Sequence[str], run_of: Array, place_of: Array) -> Links | None:
    """A label that the model knows, with at most one row at each place of a run, and mostly more than one
    place."""
    formula = view.sample.formula
    labels = [*formula.random_groups, *filter(None, [formula.labels.get("cluster")]), *formula.factors]
    for key in (key for key in labels if key not in (*drawn, EachRow.KEY) and view.has_every_row):
        units = view.rows.codes_of(key)
        runs = set(zip(units.tolist(), run_of.tolist(), strict=True))
        places = set(zip(units.tolist(), run_of.tolist(), place_of.tolist(), strict=True))
        if len(places) == view.rows.size >= 1.5 * len(runs) and len(runs) <= _MOST_LINKED:
            return Links(str(key), units)
    return None
