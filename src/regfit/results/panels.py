"""What a plot holds, whatever it is then drawn with."""

from typing import Literal, NamedTuple

import numpy as np

from regfit.numerics.double import Array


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
    leads: bool = False  # it goes before the picture of the fit


def ends(values: Array) -> Array:
    finite = values[np.isfinite(values)]
    return np.array([finite.min(), finite.max()]) if len(finite) else np.zeros(2)
