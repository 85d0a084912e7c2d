"""`regfit fit` and `regfit select`."""

from collections.abc import Iterator, Sequence
from typing import Any

from regfit.analyses import asked_for
from regfit.cli import first_steps
from regfit.cli.delivery import Delivery, number_lines
from regfit.cli.flags import Command, files, or_piped
from regfit.cli.output import emit, progress_bar
from regfit.errors import Notice, UsageError, quoted, weightiest_first
from regfit.settings import Given
lazy from regfit.api import fitting
lazy from regfit.results.lookup import get

GROUP_NOTICES = 10
FIT_EXAMPLES = """
regfit fit sample_data/cherry_blossom.csv --y bloom_doy --x temp_feb,temp_mar
regfit fit sample_data/auxin.csv --y elongation \\
    --x 'genotype*log10(dose)' --where 'dose>0' --anova
regfit fit sample_data/standard_curve.csv --y absorbance --save curve.json
regfit fit sample_data/auxin.csv --y elongation --compare 'genotype|dose' \\
    --relative dose=0 --plot auxin.pdf --draw bars
regfit fit sample_data/cherry_blossom.csv --y bloom_doy --lasso auto
"""
SELECT_EXAMPLES = """
regfit select sample_data/cherry_blossom.csv --y bloom_doy --folds 10
regfit select sample_data/cherry_blossom.csv --y bloom_doy \\
    --method all-subsets --criterion bic --save model.json
regfit select sample_data/cherry_blossom.csv --y bloom_doy \\
    --join sample_data/daily_weather.csv --x 'windows(temp,12-01..03-31)'
"""


def _run(command: str, files: list[str], **options: Any) -> None:
    first_steps.check_arguments(files, options)
    if not (files := or_piped(files)):
        raise UsageError(f"name a FILE to read, as in: regfit {command} data.csv --y growth")
    delivery = Delivery(options, "table", [*files, *filter(None, (options["save"], options["plot"]))])
    if options["plot"] == "-" and (delivery.style.format != "table" or delivery.wanted):
        other = "--get" if delivery.wanted else f"--format {delivery.style.format}"
        raise UsageError(f"--plot - cannot be used with {other}.")
    if options["y"] is None:
        raise first_steps.missing_response(files, options)
    with progress_bar(), first_steps.mending_formula(options["y"]):
        result = getattr(fitting, command)(files, **options)
    numbers = _numbers(result, delivery.wanted)
    delivery.send(result)
    emit(numbers, is_data=True)
    delivery.notify(weightiest_first([*result.notices, *_notices_of_groups(result)]))
    if delivery.style.format in ("csv", "tsv") and not (options["show"] or numbers):
        delivery.notify(_left_out({name: value for name, value in options.items() if value}))


def _numbers(result: Any, names: Sequence[str]) -> list[bytes]:
    if not names:
        return []
    found = [get(result, name) for name in names]
    if not isinstance(found[0], dict):
        return [number_lines([found])]
    return [number_lines([group, *(of_fit[group] for of_fit in found)] for group in found[0])]


def _notices_of_groups(result: Any) -> Iterator[Notice]:
    of_groups = result.groups.notices() if hasattr(result, "groups") else []
    for name, (code, message) in of_groups[:GROUP_NOTICES]:
        yield Notice(code, f"In group {quoted(name)}: {message}")
    if len(of_groups) > GROUP_NOTICES:
        yield Notice(
            "more", f"{len(of_groups) - GROUP_NOTICES:,} more notices on groups are in --show notices."
        )


def _left_out(options: dict[str, Any]) -> Iterator[Notice]:
    keys = [analysis.keys.split()[0] for analysis in asked_for(Given(options))]
    keys = ["comparisons" if key == "means" else key for key in keys]
    keys += [name for name in ("random", "each_size") if name in options]
    if keys:
        advice = " or ".join(f"--show {key}" for key in keys)
        yield Notice("one_table", f"CSV holds one table, the coefficients. For another, add {advice}.")


def _fit(**arguments: Any) -> None:
    """Fit a regression. FILE is CSV, a workbook or Parquet, or standard input."""
    _run("fit", **arguments)


def _select(**arguments: Any) -> None:
    """Choose the best terms, then fit them. FILE is CSV, a workbook or Parquet, or standard input."""
    _run("select", **arguments)


fit = Command("fit", _fit, [files()], FIT_EXAMPLES)
select = Command("select", _select, [files()], SELECT_EXAMPLES)
