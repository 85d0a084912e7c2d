"""A fit for each well, drawn where the well lies on its plate."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from regfit.arrays import Array
from regfit.read.layout.grids import ROW_NAMES
from regfit.report.plots.view import MAX_SERIES
from regfit.results.panels import Panel, Series, ends
from regfit.results.styles import number

_LEAST_WELLS = 13  # so few are better seen with axes of their own
_FILLED = 0.84  # of a well's width and height


def wells_of(names: Iterable[str]) -> dict[str, tuple[int, int]] | None:
    """Each one's row and column from 0, if all the names are of wells."""
    matches = {name: re.fullmatch(r"([A-Z]{1,2})0?([1-9]|[1-3][0-9]|4[0-8])", name.upper()) for name in names}
    wells = {
        name: (ROW_NAMES.index(match[1]), int(match[2]) - 1)
        for name, match in matches.items()
        if match and match[1] in ROW_NAMES
    }
    is_plate = len(set(wells.values())) == len(matches) >= _LEAST_WELLS
    return wells if is_plate and len({row for row, _ in wells.values()}) > 1 else None


def plate(panels: Mapping[str, Panel], wells: Mapping[str, tuple[int, int]]) -> Panel:
    """One panel, in which every well has the same scales. A well without a fit stays empty."""
    first = next(iter(panels.values()))

    def placed(series: Series) -> tuple[Array, Array]:
        y = series.y if series.y.ndim == 1 else series.y[2 if series.kind == "boxes" else 0]
        x = np.log(series.x) if first.x_kind == "log" else series.x
        return x, np.log(y) if first.y_kind == "log" else y

    drawn = [
        (
            wells[name],
            series.kind == "line",
            series.look % MAX_SERIES,
            *placed(series),
        )
        for name, panel in panels.items()
        for series in panel.series
        if series.kind in ("line", "points", "means", "bars", "boxes", "interval")
    ]
    across, down = (ends(np.concatenate([each[axis] for each in drawn])) for axis in (3, 4))
    merged: dict[tuple[bool, int], list[Array]] = {}
    for (row, column), is_line, look, x, y in drawn:
        xy = [column + _FILLED * _centred(x, across), -row + _FILLED * _centred(y, down)]
        merged.setdefault((is_line, look), []).append(np.pad(xy, ((0, 0), (0, 1)), constant_values=np.nan))
    labels = {each.look: each.label.partition(":")[0] for each in first.series if each.label}
    series = []
    for (is_line, look), parts in merged.items():
        x, y = np.hstack(parts)
        series.append(
            Series("line", x, y, look) if is_line else Series("points", x, y, look, labels.get(look, ""))
        )
    rows, columns = (range(min(each), max(each) + 1) for each in zip(*wells.values(), strict=True))
    x_span, y_span = (
        " to ".join(number(value, 3) for value in (np.exp(span) if kind == "log" else span))
        + " (log)" * (kind == "log")
        for span, kind in ((across, first.x_kind), (down, first.y_kind))
    )
    scales = f"Each well: {first.y_label} from {y_span}, against {first.x_label}"
    return Panel(
        "",
        "",
        "",
        series,
        x_ticks=tuple((column, str(column + 1)) for column in columns),
        y_ticks=tuple((-row, ROW_NAMES[row]) for row in rows),
        caption=tuple(
            (scales + f" from {x_span}" * (not first.x_ticks and first.x_kind != "date")).split(" ")
        ),
        legend=("each well has its rows and its fit, on the same scales as every other",),
    )


def _centred(values: Array, span: Array) -> Array:
    return np.asarray((values - span.mean()) / (np.ptp(span) or 1.0))
