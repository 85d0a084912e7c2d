"""`regfit predict`."""

from collections.abc import Iterator, Sequence
from typing import Any

import click
lazy import numpy as np

from regfit.cli.delivery import Delivery, number_lines
from regfit.cli.flags import Command, files, or_piped
from regfit.cli.output import emit, progress_bar, terminal_width
from regfit.errors import UsageError, listing, quoted
from regfit.options import Option
lazy from regfit.api.predicting import prepare
lazy from regfit.prediction.score import score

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
        name, sign, value = pair.replace("＝", "=").partition("=")
        if not sign or not name.strip() or name.strip() in values:
            raise UsageError(
                f"--at {quoted(pair)} must be NAME=VALUE, each name once. For several, write NAME=1,2,3."
            )
        values[name.strip()] = value
    return values


def _run(model: str, files: list[str], at: tuple[str, ...], **options: Any) -> None:
    """Predict from a saved model, a row out for each row in.

    The output is a table on a terminal, and CSV elsewhere.
    """
    on_terminal = terminal_width() is not None
    files = files if at else or_piped(files)
    delivery = Delivery(options, "table" if on_terminal else "csv", [model, *files])
    if delivery.wanted and delivery.path:
        raise UsageError("--get cannot be used with --output here: the rows are read only once.")
    with np.errstate(all="ignore"), progress_bar(wanted=not on_terminal):
        result: Any = (job := prepare(model, files or None, _values(at), options))
        if options["score"]:
            result = score(job)
        delivery.send(result)
        emit(_numbers(result, delivery.wanted), is_data=True)
    delivery.notify(job.all_notices())


def _numbers(result: Any, names: Sequence[str]) -> Iterator[bytes]:
    known = result.content.lists if result.key == "score" else result.names
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"--get: there is no {quoted(unknown[0])}. There are: {listing(known)}.")
    if names and result.key == "score":
        yield number_lines([[known[name][0] for name in names]])
    elif names:
        yield from result.scan(lambda part: number_lines(zip(*map(part.listed, names), strict=True)))


_MODEL = click.Argument(["model"], type=click.Path(readable=False))
predict = Command("predict", _run, [_MODEL, files()], EXAMPLES, first=[AT])
