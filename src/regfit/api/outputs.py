"""The files that a fit is asked to write: its model and its plot."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from regfit.errors import UsageError
from regfit.inference.fitted import Fitted
from regfit.options import Options
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.runtime.files import check_target, write_atomically
from regfit.sample.sample import Sample

if TYPE_CHECKING:
    from regfit.results.panels import Panel

Result = TypeVar("Result", Fit, GroupedFit)

PLOT_FORMATS = ("png", "svg", "pdf")


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def check_targets(options: Options, in_use: list[str]) -> None:
    """Before any work is done."""
    if "save" in options:
        from regfit.prediction.model_file import check_replaceable

        if options["save"] == "-":
            raise UsageError("--save needs a file name.")
        check_target(options["save"], in_use)
        check_replaceable(options["save"])
        in_use = [*in_use, options["save"]]
    if (plot := options.get("plot", "-")) != "-":
        if _suffix(plot) not in PLOT_FORMATS:
            raise UsageError("--plot takes a file ending in .png, .svg or .pdf, or - for the terminal.")
        check_target(plot, in_use)


def write_files(result: Result, sample: Sample, plotted: Sequence[Fitted], options: Options) -> Result:
    if (plot := options.get("plot")) == "-":
        from regfit.report.plots.braille import drawing

        result = result._replace(drawing=drawing(_panels(result, sample, plotted)))
    elif plot is not None:
        from regfit.report.plots.picture import picture

        content, warnings = picture(_panels(result, sample, plotted), _suffix(plot))
        write_atomically(plot, [content])
        result = result._replace(notices=result.notices + warnings)
    if "save" in options:
        from regfit.prediction.model_file import save

        save(result, options["save"])
    return result


def _panels(result: Fit | GroupedFit, sample: Sample, plotted: Sequence[Fitted]) -> "list[Panel]":
    """The picture of the fit, among those that its kind and analyses add. Groups share the latter."""
    from regfit.report.plots.scatter import POINTS, fit_panel

    added: dict[str, Panel] = {}
    for fitted in plotted:
        points = max(POINTS * fitted.sample.rows.size // sample.rows.size, 1)
        for panel in (panel for make in fitted.panels for panel in make(points)):
            if earlier := added.get(panel.title):
                panel = earlier._replace(series=earlier.series + panel.series, marks=())
            if isinstance(result, Fit) or not panel.leads:
                added[panel.title] = panel
    panels = [fit_panel(sample.rows, result.model), *added.values()]
    return sorted(panels, key=lambda panel: not panel.leads)
