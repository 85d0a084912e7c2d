"""Which panels a result gets."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.errors import Notice
from regfit.inference.fitted import Fitted
from regfit.report.plots import effects
from regfit.report.plots.curves import curve_for_each, curves
from regfit.report.plots.plate import plate, wells_of
from regfit.report.plots.treatments import treatments
from regfit.report.plots.view import View, told
from regfit.results.fit import Compared, Fit
from regfit.results.grouped import GroupedFit
from regfit.results.panels import Panel, ends
from regfit.sample.grouping import waves
from regfit.sample.replay import Replay
from regfit.sample.sample import Sample
from regfit.settings import Figure

POINTS = 3000
_PLATE_POINTS = 20_000
_LEAST_POINTS = 30  # of a small group beside large ones
_LIKE_SIZE = 4  # responses share a y axis if none would fill less than this fraction of it


class Plot(NamedTuple):
    panels: list[Panel]
    notices: list[Notice]

    @property
    def legend(self) -> str:
        """What the marks are, ready to stand beneath the figure."""
        clauses = "; ".join(dict.fromkeys(clause for panel in self.panels for clause in panel.legend))
        return f"{clauses[0].upper()}{clauses[1:]}."


def plot_of(result: Fit | GroupedFit, sample: Sample, analysed: Mapping[str, Fitted], figure: Figure) -> Plot:
    """The picture of the fit, among those that its fitter and analyses add. Groups share the latter."""
    added: dict[str, Panel] = {}
    for fitted in analysed.values():
        points = max(POINTS * fitted.sample.rows.size // sample.rows.size, 1)
        for panel in (panel for make in fitted.drawings for panel in make(points)):
            if earlier := added.get(panel.title):
                panel = earlier._replace(series=earlier.series + panel.series, marks=())
            if isinstance(result, Fit) or not panel.leads:
                added[panel.title] = panel
    if isinstance(result, Fit):
        views = {"": _view(result, sample, POINTS, analysed.get(""), figure)}
        of_result, notices = _of_one_fit(views[""], has_room=True), list[Notice]()
    else:
        views, of_result, notices = _of_groups(result, sample, analysed, figure)
    kinds = {series.kind for panel in of_result for series in panel.series}
    drawn, size = (
        sum(counts)
        for counts in zip(*((view.rows.size, view.sample.rows.size) for view in views.values()), strict=True)
    )
    if drawn < size and "points" in kinds:
        notices.append(
            Notice(
                "plot_sampled",
                f"The plot shows about {round(drawn, -3) or drawn:,} of {size:,} rows; its curves use all.",
            )
        )
    if figure.draw and figure.draw not in kinds:
        message = (
            f"--draw {figure.draw} needs groups, or rows that repeat a few values of one predictor, "
            "so it was not used."
        )
        notices.append(Notice("not_drawn", message))
    if figure.xlabel is not None:
        of_result = [panel._replace(x_label=figure.xlabel) for panel in of_result]
    if figure.ylabel is not None:
        of_result = [panel._replace(y_label=figure.ylabel) for panel in of_result]
    return Plot(sorted([*of_result, *added.values()], key=lambda panel: not panel.leads), notices)


def _view(fit: Fit, sample: Sample, points: int, fitted: Fitted | None, figure: Figure) -> View:
    has_every_column = fitted and not (fitted.solved and fitted.solved.eliminated)
    return View(fit, sample, points, fitted.estimates if fitted and has_every_column else None, figure.draw)


def _of_one_fit(view: View, has_room: bool) -> list[Panel]:
    formula = view.formula
    compared = view.fit.story.compared
    has_diagnostics = bool(view.fit.diagnostics)
    if compared and compared.are_means:
        return [treatments(view, compared)]
    if not formula.leaves and len(view.cells(list(view.factors.values()))) <= limits.MAX_COMPARED:
        return [treatments(view, Compared(list(formula.factors)))]
    if found := curve_for_each(view):
        panel = curves(view, *found)
        return [panel._replace(caption=()) if has_diagnostics else panel]
    is_drawable = has_room and not has_diagnostics and len(formula.leaves) <= effects.MAX_LEAVES
    return (effects.partial_effects(view) if is_drawable else []) or [effects.against_fitted(view)]


def _of_groups(
    result: GroupedFit, sample: Sample, analysed: Mapping[str, Fitted], figure: Figure
) -> tuple[dict[str, View], list[Panel], list[Notice]]:
    wells, key = wells_of(result.groups), sample.formula.labels["by"]
    every_fit = ((name, fit) for name, fit in result.groups.items() if isinstance(fit, Fit))
    fits = dict(islice(every_fit, None if wells else limits.DRAWN_GROUPS))
    drawn = list(fits)
    blocks = (rows.take(rows.level_index(key, drawn) >= 0) for rows in sample.rows.stored())
    replay = Replay(sample.rows.schema, (rows for rows in blocks if rows.size), part_of=sample.rows)
    names, views = replay.level_names(key), {}
    for wave in waves(replay, key):
        for group in wave.groups:
            name, rows = names[group], wave.alone(group)
            points = max((_PLATE_POINTS if wells else POINTS) * rows.size // replay.size, _LEAST_POINTS)
            views[name] = _view(fits[name], Sample(sample.formula, rows), points, analysed.get(name), figure)
    by_name = {name: _of_one_fit(views[name], has_room=False)[0] for name in fits}
    if wells:
        return views, [plate(by_name, wells)], []
    panels = []
    for name, panel in by_name.items():
        title = told(result.by, name)
        has_caption = panel.caption and any(series.kind == "guide" for series in panel.series)
        panels.append(
            panel._replace(title=title, caption=(title + ":", *panel.caption) if has_caption else ())
        )
    spans = [ends(np.concatenate([each.y.ravel() for each in panel.series])) for panel in panels]
    is_alike = not result.groups.responses or _LIKE_SIZE * min(map(np.ptp, spans)) >= np.ptp(spans)
    has_one_x = len({(panel.x_ticks, panel.x_kind, panel.zero_at) for panel in panels}) == 1
    message = f"The plot shows the first {limits.DRAWN_GROUPS} groups. Choose with --where."
    notices = [Notice("groups_not_drawn", message)] * (len(result.groups) > limits.DRAWN_GROUPS)
    return views, [panel._replace(shares="x" * has_one_x + "y" * bool(is_alike)) for panel in panels], notices
