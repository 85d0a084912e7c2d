"""The response against one numeric predictor, in that predictor's own units."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.expressions import Expr
from regfit.formula.rows import Rows
from regfit.report.plots.summaries import links_of, summaries
from regfit.report.plots.view import MAX_SERIES, Split, View, cell_numbers, told
from regfit.results.panels import AxisKind, Panel, Series
from regfit.results.styles import number, phrases

_STEPS = 160
_MOST_PLACES = 60  # values of x at which rows can be summed up
_CROWDED = 10  # rows of one curve at one x, which would overprint


class Axis(NamedTuple):
    """Where values of the predictor are drawn."""

    kind: AxisKind
    unit: float
    zero_at: float | None  # on a log axis

    @staticmethod
    def of(values: Array, kind: AxisKind, unit: float) -> Axis:
        if kind != "log" or values.min():
            return Axis(kind, unit, None)
        least = values[values > 0].min()
        return Axis(kind, unit, least / max(4.0, (values.max() / least) ** 0.25))

    def places(self, x: Array) -> Array:
        return np.where(x > 0, x, self.zero_at) if self.zero_at else x * self.unit

    def beside(self, x: Array, distinct: Array, share: float) -> Array:
        """Places that are moved by that share of the least gap between the distinct values."""
        places, is_log = self.places(distinct), self.kind == "log"
        shift = share * np.diff(np.log(places) if is_log else places).min(
            initial=np.inf if len(places) > 1 else 1.0
        )
        return np.asarray(self.places(x) * np.exp(shift) if is_log else self.places(x) + shift)


class Lines(NamedTuple):
    panel: Panel
    axis: Axis
    names: list[str]  # of each curve, for the key
    members: list[Array]  # its rows


def lines_along(
    view: View,
    leaf: Expr,
    splits: Sequence[Split],
    codes: Array,
    held: Sequence[Expr] = (),
    marks_half: bool = True,
) -> Lines:
    """A curve for each combination. `codes` has an entry for each row; the `held` leaves are each curve's
    own."""
    label, kind, unit = view.axis(leaf)
    axis, cells = Axis.of(view.rows.of(leaf), kind, unit), view.cells(splits)
    series = []
    names = []
    halves = set()
    for look, (levels, members) in enumerate(cells.items()):
        settings = {other: view.rows.of(other)[members[0]] for other in held}

        def band_at(x: Array, first: Array = members[:1], settings: dict[Expr, float] = settings) -> Array:
            return view.band(view.at({**settings, leaf: x}, codes[:, first].repeat(len(x), axis=1)))

        x = view.rows.of(leaf)[members]
        grid = _grid(np.append(x, [0.0] * view.fit.story.starts_at_origin), kind == "log")
        stretches = [(grid, grid * unit)]
        if axis.zero_at and not x.min():
            stretches.append((np.zeros(2), axis.zero_at * np.array([0.75, 1.33])))
        for values, places in stretches:
            band = band_at(values)
            series += [Series("band", places, band[1:], look)] if np.isfinite(band[1:]).any() else []
            series.append(Series("line", places, band[0], look))
        name = ", ".join(told(split.heading, level) for split, level in zip(splits, levels, strict=True))
        half, half_name = (
            _half_dose(view, ", ".join(levels), grid, band_at)
            if marks_half and kind != "date"
            else (None, "")
        )
        if half is not None and len(grid) and grid[0] <= half <= grid[-1]:
            heights = np.array([np.nanmin(view.observed(view.rows)), band_at(np.array([half]))[0, 0]])
            series.append(Series("guide", np.full(2, half * unit), heights))
            name = f"{name}{name and ': '}{half_name} = {number(half, 3)}"
            halves.add(f"dotted lines mark the {half_name}")
        names.append(name)
    has_bands = any(each.kind == "band" for each in series)
    legend = ("lines are the fit" + f", and bands its {view.confidence} intervals" * has_bands, *halves)
    panel = view.panel(label, series)._replace(
        x_kind=kind, zero_at=axis.zero_at, legend=legend, from_zero=view.fit.story.starts_at_origin
    )
    return Lines(panel, axis, names, list(cells.values()))


def _half_dose(
    view: View, level: str, grid: Array, band_at: Callable[[Array], Array]
) -> tuple[float | None, str]:
    """A curve's own EC50, or where a proportion passes one half: the ED50, LD50 or T50."""
    if halves := view.fit.story.half_doses:
        return halves.get(level, halves.get("")), "EC50"
    if not view.scale.is_proportion or view.relative or not len(grid):
        return None, ""
    for _ in range(3):  # each narrows it a hundredfold
        crossings = np.flatnonzero(np.diff(band_at(grid)[0] > 0.5))
        if len(crossings) != 1:
            return None, ""
        grid = np.linspace(grid[crossings[0]], grid[crossings[0] + 1], 100)
    return float(grid.mean()), "ED50"


def _grid(x: Array, is_log: bool) -> Array:
    positive = x[x > 0]
    if is_log:
        return np.geomspace(positive.min(), positive.max(), _STEPS) if len(positive) else positive
    near_zero = np.geomspace(x.min(), x.max(), _STEPS) if x.min() > 0 else x[:0]
    return np.union1d(np.linspace(x.min(), x.max(), _STEPS), near_zero)


def with_points(lines: Lines, x: Array, y: Array | None) -> Panel:
    """Each curve's rows, which carry its name. Without `y` there are none to draw."""
    series = [
        Series("points", lines.axis.places(x[shown]), (x if y is None else y)[shown], look, name)
        for look, (name, members) in enumerate(zip(lines.names, lines.members, strict=True))
        for shown in [members[: 0 if y is None else None]]
    ]
    return _captioned(lines.panel._replace(series=lines.panel.series + series), lines)


def _captioned(panel: Panel, lines: Lines) -> Panel:
    """One curve needs no key, so what it would say stands above it."""
    if len(lines.names) > 1 or not lines.names[0]:
        return panel
    return panel._replace(
        series=[each._replace(label="") for each in panel.series], caption=(lines.names[0],)
    )


def _with_summaries(
    view: View, lines: Lines, leaf: Expr, splits: Sequence[Split], distinct: Array, draw: str
) -> Panel:
    def cell_of(rows: Rows) -> Array:
        return np.asarray(
            cell_numbers(rows, splits) * len(distinct) + np.searchsorted(distinct, rows.of(leaf))
        )

    summary = summaries(
        view, draw, cell_of, int(np.prod([len(split.names) for split in splits])) * len(distinct)
    )
    x = view.rows.of(leaf)
    y = view.observed(view.rows)
    series = []
    width = 0.7 / len(lines.names)
    for look, (name, members) in enumerate(zip(lines.names, lines.members, strict=True)):
        cells = cell_numbers(view.rows.take(members[:1]), splits)[0] * len(distinct) + np.arange(
            len(distinct)
        )
        middle = 0.0 if draw == "means" else (look + 0.5) * width - 0.35
        left, places, right = (
            lines.axis.beside(distinct, distinct, middle + side * width / 2) for side in (-1, 0, 1)
        )
        series.append(summary.series(cells, places, np.array([left, right]), look, name))
        if draw != "means":
            series.append(Series("points", lines.axis.beside(x[members], distinct, middle), y[members], look))
    legend = (*["points are the rows"] * (draw != "means"), summary.legend, *lines.panel.legend)
    return _captioned(lines.panel._replace(series=lines.panel.series + series, legend=legend), lines)


def curve_for_each(view: View) -> tuple[Expr, list[Expr], list[Split]] | None:
    """The leaf along x, the other leaves, and what parts the curves, if a few of them can show the whole
    model."""
    leaves, splits = view.formula.leaves, list(view.factors.values())
    if not leaves or ("offset" in view.formula.roles and not view.are_rates) or len(leaves) > 3:
        return None
    by_value = {leaf: view.by_value(leaf, _MOST_PLACES) for leaf in leaves}
    sizes = {leaf: len(split.names) if split else np.inf for leaf, split in by_value.items()}
    leaf = (
        next(iter(view.relative.values))
        if view.relative and view.relative.values
        else max(leaves, key=sizes.__getitem__)
    )
    held = [other for other in leaves if other != leaf and sizes[other] <= MAX_SERIES]
    splits += filter(None, map(by_value.get, held))
    is_whole = len(held) == len(leaves) - 1 and len(cells := view.cells(splits)) <= MAX_SERIES
    if is_whole and (not held or view.rows.size >= 3 * len(cells)):
        return leaf, held, splits
    # In per cent of its own control, each row is already adjusted for whatever else it has.
    return (leaf, [], list(view.factors.values())) if view.relative and view.relative.values else None


def curves(view: View, leaf: Expr, held: Sequence[Expr], splits: Sequence[Split]) -> Panel:
    lines, fit = lines_along(view, leaf, splits, view.rows.codes, held), view.fit
    x = view.rows.of(leaf)
    y = view.observed(view.rows)
    curve_of = cell_numbers(view.rows, splits)
    distinct = view.sample.rows.distinct(leaf, _MOST_PLACES)
    places = len(set(zip(curve_of.tolist(), x.tolist(), strict=True)))
    draw = view.draw or ("means" if view.sample.rows.size >= _CROWDED * places else "points")
    if draw != "points" and distinct is not None and places < view.rows.size:
        panel = _with_summaries(view, lines, leaf, splits, distinct, draw)
    else:
        panel = with_points(lines, x, y)
        links = links_of(view, list(view.factors), curve_of, x)
        joined = [
            links.series(each, lines.axis.places(x[each]), y[each], look)
            for look, each in enumerate(lines.members)
            if links
        ]
        legend = ("points are the rows", *([links.legend] if links else []), *panel.legend)
        panel = panel._replace(series=panel.series + joined, legend=legend)
    if fit.statistics.r is None or splits or panel.x_kind == "date" or view.relative:
        return panel
    *equation, last = fit.story.equation(fit, None).phrases
    return panel._replace(
        caption=(*equation, last + ",", *phrases(fit.statistics, fit.story.statistics[:1], None))
    )
