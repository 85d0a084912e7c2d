"""`regfit predict`."""

from typing import Any, cast

import click

from regfit.cli import shared
from regfit.cli.output import emit, notify, progress_bar, terminal, terminal_width
from regfit.cli.shared import option
from regfit.errors import UsageError, quoted
from regfit.options import PredictOptions, check_format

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


def run(
    model: str,
    files: tuple[str, ...],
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
    format = format or ("table" if on_terminal else "csv")
    check_format(format, digits, verbatim)
    import numpy as np

    from regfit.api.predicting import prepare
    from regfit.report.predictions import write_predictions

    with np.errstate(all="ignore"), progress_bar(wanted=not on_terminal):
        predictor = prepare(model, list(files) or None, _values(at), cast(PredictOptions, options))
        emit(
            write_predictions(predictor, format, digits, verbatim, **terminal()),
            is_data=format in ("csv", "json"),
        )
    notify([*predictor.table.notices, *predictor.notices])


predict = shared.Command(
    "predict",
    run,
    [click.Argument(["model"], type=click.Path(readable=False)), shared.files(required=False)],
    {
        "Prediction": [
            option(
                "--at NAME=VALUE",
                "New values in place of a file, such as dose=1,3,10. Repeat for each column.",
                repeats=True,
            ),
            option("--interval KIND", "prediction (default), confidence (default for a GLM) or none."),
            option("--level P", "Level of the intervals. Default: that of the fit.", float),
            option("--scale NAME", "response (default): a fit of log(y) answers in y; or model."),
            option("--inverse", "From the response to the predictor, as on a standard curve."),
            option("--replicates COLUMN", "With --inverse: average the readings that share this column."),
        ],
        "Output": shared.FORMAT,
        "Reading (seldom needed)": shared.READING,
    },
    EXAMPLES,
)
