"""The files that a fit is asked to write: its model and its plot."""

import os
from collections.abc import Mapping

from regfit.errors import UsageError, weightiest_first
from regfit.inference.fitted import Fitted
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.runtime.files import all_or_none, check_target, write_atomically
from regfit.sample.sample import Sample
from regfit.settings import Figure, Outputs
lazy from regfit.prediction.model_file import check_replaceable, save
lazy from regfit.report.plots.braille import drawing
lazy from regfit.report.plots.choice import plot_of
lazy from regfit.report.plots.picture import picture

PLOT_FORMATS = ("png", "svg", "pdf")


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def check_targets(outputs: Outputs, figure: Figure, in_use: list[str]) -> None:
    """Before any work is done."""
    if outputs.save is not None:
        if outputs.save == "-":
            raise UsageError("--save needs a file name.")
        check_target(outputs.save, in_use)
        check_replaceable(outputs.save)
        in_use = [*in_use, outputs.save]
    if (plot := outputs.plot) is not None and plot != "-":
        if _suffix(plot) not in PLOT_FORMATS:
            raise UsageError("--plot takes a file ending in .png, .svg or .pdf, or - for the terminal.")
        check_target(plot, in_use)
    elif figure.size:
        raise UsageError("--size cannot be used with --plot -.")


@all_or_none()
def write_files[Result: (Fit, GroupedFit)](
    result: Result, sample: Sample, plotted: Mapping[str, Fitted], outputs: Outputs, figure: Figure
) -> Result:
    if outputs.plot is not None:
        panels, notices = plot = plot_of(result, sample, plotted, figure)
        if outputs.plot == "-":
            result = result._replace(drawing=drawing(panels, figure.title))
        else:
            content, faults = picture(panels, _suffix(outputs.plot), figure)
            write_atomically(outputs.plot, [content])
            notices += faults
        result = result._replace(notices=weightiest_first(result.notices + notices), legend=plot.legend)
    if outputs.save is not None:
        save(result, outputs.save)
    return result
