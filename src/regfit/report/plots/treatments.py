"""The rows by named group, with each group's mean, and what a comparison found."""

from collections.abc import Sequence

import numpy as np

from regfit.arrays import Array
from regfit.errors import listing
from regfit.formula.rows import EachRow, Rows
from regfit.numerics.grouping import evenly_spread
from regfit.report.plots.summaries import links_of, summaries
from regfit.report.plots.view import MAX_SERIES, View, cell_numbers, told
from regfit.results.fit import Compared
from regfit.results.panels import Panel, Series

_GAP = 0.8  # between the blocks of a second factor
_CROWDED = 100  # rows of a group, which would overprint


def spread(numbers: Array, width: float = 0.5) -> Array:
    return np.asarray((evenly_spread(numbers, start=0.5) - 0.5) * width)


def treatments(view: View, compared: Compared) -> Panel:
    """Of two factors, the first has the colours and the second the blocks."""
    coloured, grouped = list(compared.factors), list(compared.within)
    if not grouped and len(coloured) > 1 and len(view.factors[coloured[0]].names) <= MAX_SERIES:
        coloured, grouped = coloured[:1], coloured[1:]
    keys = grouped + coloured
    splits = [view.factors[key] for key in keys]
    cells = view.cells(splits)
    blocks = list(dict.fromkeys(names[: len(grouped)] for names in cells))
    levels = list(view.cells(splits[len(grouped) :]))
    of_cell = np.array(
        [(blocks.index(names[: len(grouped)]), levels.index(names[len(grouped) :])) for names in cells]
    )
    places = of_cell @ [len(levels) + _GAP, 1]
    draw = view.draw or ("means" if view.sample.rows.size > _CROWDED * len(cells) else "points")
    numbers = cell_numbers(view.rows, splits)
    drawn = np.unique(numbers)
    in_cell, y = np.searchsorted(drawn, numbers), view.observed(view.rows)

    def cell_of(rows: Rows) -> Array:
        found = np.searchsorted(drawn, of_rows := cell_numbers(rows, splits))
        return np.where(drawn.take(found, mode="clip") == of_rows, found, len(drawn))

    summary = None if draw == "points" else summaries(view, draw, cell_of, len(drawn) + 1)
    links = None if draw == "means" else links_of(view, keys, of_cell[in_cell, 0], in_cell)
    heading = ", ".join(split.heading for split in splits[len(grouped) :])
    found = _findings(view)
    series = list[Series]()
    marks = []
    x = places[in_cell]
    for i, (names, members) in enumerate(cells.items()):
        look = int(of_cell[i, 1]) if len(levels) <= MAX_SERIES else 0
        label = told(heading, ", ".join(names[len(grouped) :])) if grouped else ""
        x[members] += spread(links.units[members], 0.3) if links else spread(np.arange(len(members)))
        mean, word = found.get(_named(dict(zip(keys, names, strict=True)), compared), (None, None))
        if summary:
            edges = places[i] + np.array([[-0.4], [0.4]])
            shown = [summary.series(np.array([i]), places[i : i + 1], edges, look, label)]
            shown += [] if draw == "means" else [Series("points", x[members], y[members], look)]
        else:
            mean = view.band(view.rows.take(members[:1]))[:, 0] if mean is None else mean
            shown = [
                Series("points", x[members], y[members], look, label),
                Series("interval", places[i : i + 1], mean[:, None], look),
            ]
        series += shown
        marks += (
            [(places[i], float(np.nanmax(np.concatenate([each.y.ravel() for each in shown]))), word)]
            if word
            else []
        )
    for block in range(len(blocks)) if links else ():
        members = np.flatnonzero(of_cell[in_cell, 0] == block)
        assert links is not None
        series.append(links.series(members, x[members], y[members], -1))
    starts = np.arange(len(blocks)) * (len(levels) + _GAP)
    ticks = (
        zip(starts + (len(levels) - 1) / 2, blocks, strict=True)
        if grouped
        else zip(places, levels, strict=True)
    )
    within = listing(view.factors[key].heading for key in compared.within) if marks else ""
    series += [Series("divider", starts[1:] - (1 + _GAP) / 2, np.zeros(0))] if within else []
    legend = [
        *(["points are the rows"] * (draw != "means")),
        *([links.legend] if links else []),
        summary.legend if summary else f"black bars are the model's means with {view.confidence} intervals",
        *_about_marks(view, compared, within, keys) * bool(marks),
    ]
    return view.panel(
        ", ".join(split.heading for split in splits[: len(grouped)] or splits), series
    )._replace(
        marks=tuple(marks),
        x_ticks=tuple((float(place), ", ".join(names)) for place, names in ticks),
        caption=tuple(f"Compared within each {within}".split(" ")) if within else (),
        legend=tuple(legend),
    )


def _named(levels: dict[str, str], compared: Compared) -> tuple[str, ...]:
    """As the table of means has that cell."""
    return tuple(", ".join(levels[key] for key in keys) for keys in (compared.within, compared.factors))


def _findings(view: View) -> dict[tuple[str, ...], tuple[Array, str | None]]:
    """From --compare: each adjusted mean, and its letters or its adjusted p against the control."""
    found: dict[tuple[str, ...], tuple[Array, str | None]] = {}
    for row in view.fit.means if view.fit.story.compared and view.fit.story.compared.are_means else ():
        values = np.array([row.estimate, row.lower, row.upper], float)
        is_as_drawn = view.scale.log_unit or view.relative
        found[row.within or "", row.level] = values if is_as_drawn else view.shown(values), row.letters
    if found and view.fit.story.compared and view.fit.story.compared.control:
        for row in (row for row in view.fit.comparisons if row.p_value is not None):
            words = "p < 0.001" if row.p_value < 0.001 else f"p = {row.p_value:.2g}"
            found[row.within or "", row.level] = found[row.within or "", row.level][0], words
    return found


def _about_marks(view: View, compared: Compared, within: str, drawn: Sequence[str]) -> list[str]:
    method = (view.fit.comparisons.title if view.fit.comparisons else "").partition("adjusted by ")[2]
    scope = f"within each {within}, " if within else ""
    if compared.control:
        clauses = [f"{scope}p is against {', '.join(compared.control)}, by {method}"]
    else:
        clauses = [
            f"{scope}means that share a letter do not differ at p < {1 - view.model.level:.2g}, by {method}"
        ]
    formula = view.sample.formula
    others = [
        str(key) for key in (*formula.random_groups, *formula.factors) if key not in (*drawn, EachRow.KEY)
    ]
    others += [part.label for part in formula.predictors]
    if others:
        clauses.append(
            f"the tests allow for {listing(dict.fromkeys(others), 4)}, so means may differ although their "
            "bars overlap"
        )
    return clauses
