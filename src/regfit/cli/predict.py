"""`regfit predict`."""

from typing import Any

import click

from regfit.cli.flags import Command, files
from regfit.cli.output import emit, notify, progress_bar, terminal, terminal_width
from regfit.errors import UsageError, quoted
from regfit.options import Option
from regfit.report.formats import FOR_PROGRAMS, Style

AT = Option(
    "--at NAME=VALUE",
    "New values in place of a file, such as dose=1,3,10. Repeat for each column.",
    repeats=True,
)
EXAMPLES = """
regfit predict model.json sample_data/cherry_blossom_new.csv
regfit predict curve.json --at conc=400 --interval confidence
regfit predict curve.json sample_data/unknowns.csv --inverse --replicates sample
"""


def _values(pairs: tuple[str, ...]) -> dict[str, str]:
    values = {}
    for pair in pairs:
        name, sign, value = pair.partition("=")
        if not sign or not name.strip() or name.strip() in values:
            raise UsageError(
                f"--at {quoted(pair)} must be NAME=VALUE, each name once. For several, write NAME=1,2,3."
            )
        values[name.strip()] = value
    return values


def _run(
    model: str,
    files: list[str],
    at: tuple[str, ...],
    format: str | None,
    digits: int | None,
    verbatim: bool,
    **options: Any,
) -> None:
    """Predict from a saved model, a row out for each row in.

    The output is a table on a terminal, and CSV elsewhere.
    """
    on_terminal = terminal_width() is not None
    style = Style(format or ("table" if on_terminal else "csv"), digits, verbatim, **terminal()).checked()
    import numpy as np

    from regfit.api.predicting import prepare
    from regfit.report.predictions import write_predictions

    with np.errstate(all="ignore"), progress_bar(wanted=not on_terminal):
        job = prepare(model, files or None, _values(at), options)
        emit(write_predictions(job, style), is_data=style.format in FOR_PROGRAMS)
    notify([*job.table.notices, *job.notices])


_MODEL = click.Argument(["model"], type=click.Path(readable=False))
predict = Command("predict", _run, [_MODEL, files(required=False)], EXAMPLES, first=[AT])
