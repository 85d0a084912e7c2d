"""Options that commands share, in the groups that `--help` shows."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import click

from regfit.cli.output import emit, is_windows, notify, progress_bar, terminal
from regfit.errors import Notice, UsageError, quoted
from regfit.options import CHOICES, FORMATS, check_format

Groups = dict[str, list[click.Option]]

GROUP_NOTICES = 10


class _Option(click.Option):
    """Given twice, an option that takes one value is refused: click would keep the last in silence."""

    def __init__(self, name: str, is_single: bool, **settings: Any) -> None:
        super().__init__([name], **settings)
        self._is_single = is_single

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        values = super().process_value(ctx, value)
        if not self._is_single or not isinstance(values, tuple):
            return values
        if len(set(values)) > 1:
            raise click.UsageError(f"{self.opts[0]} takes one value, and was given {len(values)}.")
        return values[0] if values else None


def option(
    usage: str, help: str, type: Any = None, repeats: bool = False, required: bool = False
) -> click.Option:
    """`usage` is the flag and its placeholder, as in "--x TERMS"."""
    name, _, metavar = usage.partition(" ")
    if not metavar:
        return click.Option([name], is_flag=True, help=help)
    choices = FORMATS if name == "--format" else CHOICES.get(name[2:])
    kind = click.Choice(choices, case_sensitive=False) if choices else type
    return _Option(name, not repeats, metavar=metavar, help=help, type=kind, multiple=True, required=required)


class Command(click.Command):
    def __init__(
        self,
        name: str,
        run: Callable[..., None],
        arguments: list[click.Argument],
        groups: Groups,
        examples: str,
    ) -> None:
        options = [each for group in groups.values() for each in group]
        super().__init__(name, callback=run, params=[*arguments, *options], help=run.__doc__)
        self._groups, self._examples = groups, examples

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in self._groups.items():
            with formatter.section(title):
                formatter.write_dl([record for each in options if (record := each.get_help_record(ctx))])
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in self._examples.strip().splitlines()))


def files(required: bool) -> click.Argument:
    return click.Argument(
        ["files"],
        nargs=-1,
        required=required,
        type=click.Path(allow_dash=True, readable=False),
        metavar="FILE..." if required else "[FILE...]",
        callback=lambda _context, _argument, patterns: _expanded(patterns),
    )


def _expanded(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Windows shells leave wildcards to the program. Only FILE gets them: in a term, * is an interaction."""
    if not is_windows():
        return patterns
    from glob import glob

    return tuple(
        path
        for pattern in patterns
        for path in ([] if os.path.exists(pattern) else sorted(glob(os.path.expanduser(pattern))))
        or [pattern]
    )


LEVEL = option("--level P", "Level of all intervals. Default 0.95.", float)
MODEL = [
    option("--y TERM", "The response: a column, or arithmetic such as log(y).", required=True),
    option(
        "--x TERMS",
        "Terms, such as 'a,b', 'group*log10(dose)' or 'poly(x,2)'. Default: every other numeric column.",
        repeats=True,
    ),
    option("--exclude TERMS", "Leave these out.", repeats=True),
    option("--no-intercept", "Fit through the origin."),
    option(
        "--where TEST",
        "Keep rows that pass, such as 'dose>0' or 'site==Kyoto'. Repeat for 'and'.",
        repeats=True,
    ),
    option("--weights TERM", "Precision weights, such as '1/conc^2'."),
    option("--frequency TERM", "Each row stands for this many rows."),
]
INFERENCE = [
    LEVEL,
    option(
        "--robust KIND",
        "Standard errors for uneven scatter (hc3; also hc0, hc1, hc2) or for a time series (hac).",
    ),
    option("--cluster COLUMN", "Standard errors for rows that come in groups, such as plates."),
    option("--anova", "A type II test for each term."),
    option("--diagnostics", "Check the residuals, collinearity and influential rows."),
]
FAMILY = [
    option("--family NAME", "binomial, poisson or gamma."),
    option(
        "--link NAME",
        "logit, probit, cloglog; log, identity, sqrt, inverse. Default: logit for binomial, or else log.",
    ),
    option("--trials TERM", "The total that a binomial count is out of."),
    option("--offset TERM", "A term with its coefficient fixed at 1, such as log(area)."),
]
FOLDS = [
    option("--folds K", "Cross-validate in K folds.", int),
    option("--seed N", "Seed for the folds. Default 0.", int),
    option("--fold-column COLUMN", "Take the folds from a column."),
]
FORMAT = [
    option("--format NAME", "table, json, csv, markdown or latex."),
    option("--digits N", "Significant digits in tables.", int),
    option("--verbatim", "In CSV, do not guard text that starts with = + - or @."),
]
OUTPUT = [
    *FORMAT,
    option("--save MODEL", "Write the model for predict.", click.Path(readable=False)),
    option("--plot FILE", "Draw to a .png, .svg or .pdf, or - for the terminal.", click.Path(readable=False)),
]
READING = [
    option("--encoding NAME", "Such as utf-8 or cp932."),
    option("--delimiter CHAR", "The separator: a character, tab or space."),
    option("--decimal MARK", "The decimal mark: . or ,"),
    option("--header-line N", "The line that holds the names.", int),
    option(
        "--lines A-B", "Read just these lines, as they stand; A- reads to the end. The first is the header."
    ),
    option("--fill COLUMN", "Carry a label down into the empty cells beneath it.", repeats=True),
    option("--no-header", "There are no names; use @1, @2 and so on."),
    option("--sheet NAME", "A workbook's sheet, by name or number."),
    option("--na TEXT", "Also read this as missing. May be repeated.", repeats=True),
    option("--date-format PATTERN", "How dates or durations are written, such as %d/%m/%Y or %M:%S."),
]


def run_model(
    command: str, files: Iterable[str], format: str | None, digits: int | None, verbatim: bool, **options: Any
) -> None:
    format = format or "table"
    check_format(format, digits, verbatim)
    if options["plot"] == "-" and format != "table":
        raise UsageError(f"--plot - cannot be used with --format {format}.")
    from regfit.api import fitting
    from regfit.models.grouped import GroupedFit
    from regfit.report.render import render

    with progress_bar():
        result = getattr(fitting, command)(list(files), **options)
    notices = list(result.notices)
    if isinstance(result, GroupedFit):
        own = [
            Notice(code, f"In group {quoted(name)}: {message}")
            for name, (code, message) in result.groups.notices()
        ]
        rest = Notice("more", f"{len(own) - GROUP_NOTICES:,} more notices on groups are in --format json.")
        notices += own[:GROUP_NOTICES] + [rest] * (len(own) > GROUP_NOTICES)
    emit(
        [render(result, format, digits=digits, verbatim=verbatim, **terminal()).encode()],
        is_data=format in ("csv", "json"),
    )
    notify(notices)
