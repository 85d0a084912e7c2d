"""The files that a fit is asked to write: its model and its plot."""

import os
from collections.abc import Sequence

from regfit.errors import UsageError
from regfit.inference.fitted import Fitted
from regfit.options import Options
from regfit.results.grouped import Result
from regfit.runtime.files import all_or_none, check_target, write_atomically
from regfit.sample.sample import Sample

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
    elif "size" in options:
        raise UsageError("--size cannot be used with --plot -.")


@all_or_none()
def write_files(result: Result, sample: Sample, plotted: Sequence[Fitted], options: Options) -> Result:
    if "plot" in options:
        from regfit.report.plots.choice import panels_of

        panels, notices = panels_of(result, sample, plotted, options)
        if options["plot"] == "-":
            from regfit.report.plots.braille import drawing

            result = result._replace(drawing=drawing(panels, options.get("title")))
        else:
            from regfit.report.plots.picture import picture

            content, faults = picture(panels, _suffix(options["plot"]), options)
            write_atomically(options["plot"], [content])
            notices += faults
        result = result._replace(notices=result.notices + notices)
    if "save" in options:
        from regfit.prediction.model_file import save

        save(result, options["save"])
    return result
