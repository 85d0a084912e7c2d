"""What a plot holds, whatever it is then drawn with."""

from typing import Literal, NamedTuple

import numpy as np

from regfit.arrays import Array

AxisKind = Literal["linear", "log", "date", "calendar"]  # days since 1970; the last is shown without its year


class Series(NamedTuple):
    kind: Literal["points", "line", "band", "means", "guide", "map", "best"]
    x: Array
    y: Array  # a band has two rows; means have three, with their intervals; a map has one for each x
    look: int = 0  # stands for a colour, a marker and a line style
    label: str = ""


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


def ends(values: Array) -> Array:
    finite = values[np.isfinite(values)]
    return np.array([finite.min(), finite.max()]) if len(finite) else np.zeros(2)
