"""What a plot holds, whatever it is then drawn with."""

from typing import Literal, NamedTuple

import numpy as np

from regfit.arrays import Array

AxisKind = Literal["linear", "log", "date", "calendar"]  # days since 1970; the last is shown without its year


Kind = Literal[
    "points",
    "line",
    "band",  # y has two rows, its ends
    "interval",  # a fitted mean and its interval's ends, as three rows
    "means",  # the rows' own, as symbols: y has three rows, the mean and a SEM to either side
    "bars",  # the same, as bars
    "boxes",  # five rows: the lower whisker, the quartiles and the upper whisker
    "links",  # between rows of one unit; NaN parts one unit from the next
    "guide",
    "divider",  # upright, at each x
    "map",  # y has a row for each x, and is shown as a colour
    "best",  # a place on the map
]


class Series(NamedTuple):
    kind: Kind
    x: Array
    y: Array
    look: int = 0  # stands for a colour, a marker and a line style
    label: str = ""
    edges: Array | None = None  # of bars and boxes: a row for the left and one for the right


class Panel(NamedTuple):
    title: str  # shown only where there are several panels
    x_label: str
    y_label: str
    series: list[Series]
    marks: tuple[tuple[float, float, str], ...] = ()
    x_ticks: tuple[tuple[float, str], ...] = ()
    leads: bool = False  # it goes before the picture of the fit
    x_kind: AxisKind = "linear"
    y_kind: AxisKind = "linear"
    zero_at: float | None = None  # where zero stands on a log axis, left of a break
    caption: tuple[str, ...] = ()  # phrases, such as those of an equation
    shares: str = ""  # the axes, x or y, that it has in common with the others of the fit's own panels
    y_ticks: tuple[tuple[float, str], ...] = ()  # only a plate has them, and its wells are ruled
    from_zero: bool = False  # the origin is in view
    legend: tuple[str, ...] = ()  # clauses that say what its marks are


def ends(values: Array) -> Array:
    finite = values[np.isfinite(values)]
    return np.array([finite.min(), finite.max()]) if len(finite) else np.zeros(2)
