"""`regfit fit` and `regfit select`."""

from typing import Any

from regfit.cli.flags import Command, files
from regfit.cli.output import emit, notify, progress_bar, terminal
from regfit.errors import Notice, UsageError, quoted
from regfit.report.formats import FOR_PROGRAMS, Style, render

GROUP_NOTICES = 10
FIT_EXAMPLES = """
regfit fit sample_data/cherry_blossom.csv --y bloom_doy --x temp_feb,temp_mar
regfit fit sample_data/auxin.csv --y elongation \\
    --x 'genotype*log10(dose)' --where 'dose>0' --anova
regfit fit sample_data/standard_curve.csv --y absorbance --save curve.json
regfit fit sample_data/cherry_blossom.csv --y bloom_doy --lasso auto
"""
SELECT_EXAMPLES = """
regfit select sample_data/cherry_blossom.csv --y bloom_doy --folds 10
regfit select sample_data/cherry_blossom.csv --y bloom_doy \\
    --method all-subsets --criterion bic --save model.json
"""


def _run(
    command: str, files: list[str], format: str | None, digits: int | None, verbatim: bool, **options: Any
) -> None:
    style = Style(format or "table", digits, verbatim, **terminal()).checked()
    if options["plot"] == "-" and style.format != "table":
        raise UsageError(f"--plot - cannot be used with --format {style.format}.")
    from regfit.api import fitting
    from regfit.results.grouped import GroupedFit

    with progress_bar():
        result = getattr(fitting, command)(files, **options)
    emit([render(result, **style._asdict()).encode()], is_data=style.format in FOR_PROGRAMS)
    notify(result.notices)
    if isinstance(result, GroupedFit):
        own = result.groups.notices()
        notify(
            Notice(code, f"In group {quoted(name)}: {message}")
            for name, (code, message) in own[:GROUP_NOTICES]
        )
        if len(own) > GROUP_NOTICES:
            notify(
                [Notice("more", f"{len(own) - GROUP_NOTICES:,} more notices on groups are in --format json.")]
            )


def _fit(**arguments: Any) -> None:
    """Fit a regression. FILE is CSV, a workbook or Parquet; - is standard input."""
    _run("fit", **arguments)


def _select(**arguments: Any) -> None:
    """Choose the best terms, then fit them. FILE is CSV, a workbook or Parquet; - is standard input."""
    _run("select", **arguments)


fit = Command("fit", _fit, [files(required=True)], FIT_EXAMPLES)
select = Command("select", _select, [files(required=True)], SELECT_EXAMPLES)
