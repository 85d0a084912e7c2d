"""What an option is, and the options that belong to no part of a model and no analysis.

The API takes each as a keyword, and the command line as a flag of the same name.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from regfit.settings import parse_line_range, parse_plot_size

Texts = str | Sequence[str]
Rule = tuple[Callable[[Any], bool], str]  # a test of a value, and what it asks for in words

# Keys that only some results have. In Python they read as None on the others.
OPTIONAL_KEYS: set[str] = set()


class Option(NamedTuple):
    usage: str  # the flag and its placeholder, as in "--x TERMS"; a switch has none
    help: str
    type: Callable[[str], Any] = str
    repeats: bool = False
    choices: tuple[str, ...] = ()
    rule: Rule | None = None
    # A feature is an option's name, "name=value", a command's name, or what an estimator implies.
    needs: tuple[str, ...] = ()  # any one of these features will do
    conflicts: tuple[str, ...] = ()
    instead: tuple[str, str] | None = None  # one of those, and the advice for it
    asks_for: str = ""  # what the estimator must offer
    short: str = ""
    only_for: str = ""  # fit or select, if not both

    @property
    def name(self) -> str:
        return self.usage.split()[0][2:].replace("-", "_")

    @property
    def names_columns(self) -> bool:
        return self.usage.split()[-1] in ("TERM", "TERMS", "COLUMN", "FACTOR", "CURVE")

    @property
    def is_switch(self) -> bool:
        return " " not in self.usage


def flag(feature: str) -> str:
    if " " in feature:  # already in words
        return feature
    name, _, value = feature.partition("=")
    return f"--{name.replace('_', '-')} {value}".strip()


def as_list(value: Texts | None) -> list[str]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [] if value is None else [str(value)]
    return [str(item) for item in value]


def as_number(value: Any) -> float:
    return float(value) if hasattr(value, "__float__") else math.nan


def whole(least: int, most: int) -> Rule:
    def is_allowed(value: Any) -> bool:
        return hasattr(value, "__index__") and bool(least <= value <= most)

    return is_allowed, f"a whole number from {least} to {most:,}"


FOLDED = "a penalty of auto or 1se"
_LEVEL: Rule = (lambda value: 0 < as_number(value) < 1, "between 0 and 1, such as 0.95")
WHERE = Option(
    "--where TEST", "Keep rows that pass, such as 'dose>0' or 'site==Kyoto'. Repeat for 'and'.", repeats=True
)


def _as_given(value: Any) -> Any:
    return value


JOINING = (
    Option(
        "--join FILE",
        "Add a second table's columns: a layout, or daily weather for terms such as mean(temp,02-01..03-31). "
        "Also a pattern, or book.xlsx#Sheet.",
        _as_given,
        repeats=True,
    ),
    Option(
        "--on COLUMN",
        "Match on these, as in site,year or pot=id. Default: all that both have.",
        needs=("join",),
    ),
)
MODEL = (
    Option(
        "--y TERM", "The response: a column, arithmetic such as log(y), or several: a,b or a..z.", short="-y"
    ),
    Option(
        "--x TERMS",
        "Terms, such as 'a,b', 'group*log10(dose)' or 'poly(x,2)'. Default: every other numeric column.",
        repeats=True,
        short="-x",
    ),
    Option(
        "--stack NAME",
        "The columns in --y are one response, and their headings a new column NAME. a,b takes two rows.",
    ),
    *JOINING,
    WHERE,
    Option(
        "--by COLUMN", "One fit for each group: a column, a term such as year(date), or a,b.", only_for="fit"
    ),
    Option("--exclude TERMS", "Leave these out.", repeats=True),
    Option("--no-intercept", "Fit through the origin.", conflicts=("curve",)),
    Option("--weights TERM", "Precision weights, such as '1/conc^2'.", asks_for="weights"),
    Option("--frequency TERM", "Each row stands for this many rows.", conflicts=("robust=hac",)),
)
LEVEL = (
    Option("--level P", "Level of all intervals. Default 0.95.", float, rule=_LEVEL, asks_for="intervals"),
)
FOLDS: tuple[Option, ...] = (
    Option(
        "--folds K",
        "Cross-validate in K folds.",
        int,
        rule=whole(2, 10**6),
        only_for="fit",
    ),
    Option(
        "--seed N", "Seed for the folds. Default 0.", int, rule=whole(0, 2**63 - 1), needs=("folds", FOLDED)
    ),
    Option(
        "--fold-column COLUMN",
        "Take the folds from a column.",
        conflicts=("folds", "seed"),
        only_for="fit",
    ),
)
FOLDS += tuple(
    each._replace(only_for="select", conflicts=(*each.conflicts, "curve", "family", "random"))
    for each in FOLDS
    if each.only_for
)
_SUBSETS = ("method=all-subsets",)
SEARCH = (
    Option(
        "--method NAME",
        "stepwise (default), forward, backward or all-subsets.",
        choices=("stepwise", "forward", "backward", "all-subsets"),
        conflicts=("curve",),
    ),
    Option(
        "--criterion NAME",
        "aic, aicc, bic, ebic or cp. Default: aic, or ebic with more candidates than rows.",
        choices=("aic", "cp", "aicc", "bic", "ebic"),
    ),
    Option("--keep TERMS", "Terms that every model has.", repeats=True, conflicts=("curve",)),
    Option(
        "--max-terms K",
        "The most terms that a model may have.",
        int,
        rule=whole(0, 10**6),
        conflicts=("curve",),
    ),
    Option(
        "--top N", "Runners-up to list, for all-subsets. Default 5.", int, rule=whole(0, 1000), needs=_SUBSETS
    ),
    Option("--each-size", "Also the best model found of each size.", conflicts=("curve",)),
    Option(
        "--time-limit SECONDS",
        "Then all-subsets gives the best so far. Default 60.",
        float,
        rule=(lambda value: as_number(value) > 0, "a positive number of seconds"),
        needs=_SUBSETS,
    ),
)
FILES = (
    Option(
        "--show TABLE",
        "Only this table, such as anova, means or statistics; correlations; or rows, for each row's fit.",
    ),
    Option("--save MODEL", "Write the model for predict."),
    Option("--plot FILE", "Draw to a .png, .svg or .pdf, or - for the terminal."),
    Option(
        "--draw MARKS",
        "points, means (± SEM), bars or boxes. Default: points, or means where they would overprint.",
        choices=("points", "means", "bars", "boxes"),
        needs=("plot",),
    ),
    Option("--xlabel TEXT", "The plot's x label.", needs=("plot",)),
    Option("--ylabel TEXT", "The plot's y label.", needs=("plot",)),
    Option("--title TEXT", "The plot's title. Default: none.", needs=("plot",)),
    Option(
        "--size WxH",
        "The plot's size in mm, such as 85x60.",
        rule=(
            lambda value: bool(parse_plot_size(value)),
            "WIDTHxHEIGHT in mm, each from 30 to 600, such as 85x60",
        ),
        needs=("plot",),
    ),
)
PREDICTION = (
    *JOINING,
    WHERE,
    Option(
        "--score",
        "In place of the rows, how well their known responses are predicted.",
        conflicts=("inverse",),
    ),
    Option(
        "--interval KIND",
        "prediction (default), confidence (default for a GLM) or none.",
        choices=("prediction", "confidence", "none"),
    ),
    Option("--level P", "Level of the intervals. Default: that of the fit.", float, rule=_LEVEL),
    Option(
        "--scale NAME",
        "response (default): a fit of log(y) answers in y; or model.",
        choices=("response", "model"),
    ),
    Option("--inverse", "From the response to the predictor, as on a standard curve.", conflicts=("scale",)),
    Option(
        "--replicates COLUMN",
        "With --inverse: average the readings that share this column.",
        needs=("inverse",),
    ),
    Option("--dilution TERM", "With --inverse: multiply the answers by this.", needs=("inverse",)),
)
READING = (
    Option("--encoding NAME", "Such as utf-8 or cp932."),
    Option("--delimiter CHAR", "The separator: a character, tab or space."),
    Option("--decimal MARK", "The decimal mark: . or ,", choices=(".", ",")),
    Option("--header-line N", "The line that holds the names.", int, rule=whole(1, 10**12)),
    Option(
        "--lines A-B",
        "Read just these lines, as they stand; A- reads to the end. The first is the header.",
        rule=(lambda value: bool(parse_line_range(value)), "FIRST-LAST or FIRST-, such as 5-40"),
        conflicts=("header_line",),
    ),
    Option("--fill COLUMN", "Carry a label down into the empty cells beneath it.", repeats=True),
    Option("--no-header", "There are no names; use @1, @2 and so on.", conflicts=("header_line",)),
    Option("--sheet NAME", "A workbook's sheet, by name or number."),
    Option("--na TEXT", "Also read this as missing. May be repeated.", repeats=True),
    Option("--date-format PATTERN", "How dates or durations are written, such as %d/%m/%Y or %M:%S."),
)
OPTIONAL_KEYS.update(["selection", "df", "level", "test", "baselines"])
