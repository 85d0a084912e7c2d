"""Which panels a result gets."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from regfit import limits
from regfit.errors import Notice
from regfit.formula.rows import join
from regfit.inference.fitted import Fitted
from regfit.report.plots import effects
from regfit.report.plots.curves import curves
from regfit.report.plots.treatments import treatments
from regfit.report.plots.view import MAX_SERIES, View, told
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.results.panels import Panel, ends
from regfit.sample.replay import Replay
from regfit.sample.sample import Sample
from regfit.settings import Figure

POINTS = 3000
MAX_GROUPS = 36
_LIKE_SIZE = 4  # responses share a y axis if none would fill less than this fraction of it


def panels_of(
    result: Fit | GroupedFit, sample: Sample, analysed: Sequence[Fitted], figure: Figure
) -> tuple[list[Panel], list[Notice]]:
    """The picture of the fit, among those that its fitter and analyses add. Groups share the latter."""
    added: dict[str, Panel] = {}
    for fitted in analysed:
        points = max(POINTS * fitted.sample.rows.size // sample.rows.size, 1)
        for panel in (panel for make in fitted.drawings for panel in make(points)):
            if earlier := added.get(panel.title):
                panel = earlier._replace(series=earlier.series + panel.series, marks=())
            if isinstance(result, Fit) or not panel.leads:
                added[panel.title] = panel
    notices = []
    if isinstance(result, Fit):
        of_result, size = (
            _of_one_fit(View(result, sample.rows.some(POINTS)), has_room=True),
            sample.rows.size,
        )
    else:
        of_result, size = _of_groups(result, sample)
        if len(result.groups) > MAX_GROUPS:
            notices.append(
                Notice(
                    "groups_not_drawn", f"The plot shows the first {MAX_GROUPS} groups. Choose with --where."
                )
            )
    if size > POINTS:
        notices.append(
            Notice("plot_sampled", f"The plot shows about {POINTS:,} of {size:,} rows; its curves use all.")
        )
    if figure.xlabel is not None:
        of_result = [panel._replace(x_label=figure.xlabel) for panel in of_result]
    if figure.ylabel is not None:
        of_result = [panel._replace(y_label=figure.ylabel) for panel in of_result]
    return sorted([*of_result, *added.values()], key=lambda panel: not panel.leads), notices


def _of_one_fit(view: View, has_room: bool) -> list[Panel]:
    formula, keys, has_diagnostics = view.formula, list(view.formula.factors), bool(view.fit.diagnostics)
    if (compared := view.fit.story.compared) and compared.are_means:
        return [treatments(view, compared.factors, compared.within)]
    if not formula.leaves and len(view.cells(keys)) <= limits.MAX_COMPARED:
        is_paired = len(keys) > 1 and len(view.predictor.levels[keys[0]]) <= MAX_SERIES
        return [treatments(view, keys[:1], keys[1:]) if is_paired else treatments(view, keys, [])]
    if len(formula.leaves) == 1 and "offset" not in formula.roles and len(view.cells(keys)) <= MAX_SERIES:
        return [curves(view)._replace(caption=()) if has_diagnostics else curves(view)]
    is_drawable = has_room and not has_diagnostics and len(formula.leaves) <= effects.MAX_LEAVES
    return (effects.partial_effects(view) if is_drawable else []) or [effects.against_fitted(view)]


def _of_groups(result: GroupedFit, sample: Sample) -> tuple[list[Panel], int]:
    """Also how many rows they stand for."""
    fits = dict(
        islice(((name, fit) for name, fit in result.groups.items() if isinstance(fit, Fit)), MAX_GROUPS)
    )
    key, names = sample.formula.labels["by"], list(fits)
    blocks = (rows.take(rows.level_index(key, names) >= 0) for rows in sample.rows.stored())
    replay = Replay(sample.rows.schema, (rows for rows in blocks if rows.size))
    rows = replay.some(POINTS)
    places, panels = rows.level_index(key, names), []
    for i, (name, fit) in enumerate(fits.items()):
        group_rows = rows.take(places == i)
        if group_rows.size < min(fit.n, 10):  # a small group beside large ones
            group_rows = join(
                [block.take(block.level_index(key, [name]) == 0) for block in replay.stored()]
            ).take(slice(POINTS))
        (panel,), name = _of_one_fit(View(fit, group_rows), has_room=False), told(result.by, name)
        panels.append(
            panel._replace(
                title=name,
                caption=(name + ":", *panel.caption) if fit.story.half_doses and panel.caption else (),
            )
        )
    spans = [ends(np.concatenate([each.y.ravel() for each in panel.series])) for panel in panels]
    is_alike = not result.groups.responses or _LIKE_SIZE * min(map(np.ptp, spans)) >= np.ptp(spans)
    has_one_x = len({(panel.x_ticks, panel.x_kind, panel.zero_at) for panel in panels}) == 1
    return [panel._replace(shares="x" * has_one_x + "y" * bool(is_alike)) for panel in panels], replay.size
