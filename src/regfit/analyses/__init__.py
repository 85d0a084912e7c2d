"""What can be asked of a fit. Each is a module whose `run(fitted, refit, settings)` returns a `Finding`."""

from typing import NamedTuple

from regfit.options import Option
from regfit.settings import Folding, Given


class NoSettings(NamedTuple):
    pass


class CompareSettings(NamedTuple):
    compare: str = ""
    control: str | None = None
    slope: str | None = None
    relative: tuple[str, ...] = ()


class EstimateSettings(NamedTuple):
    estimate: tuple[str, ...] = ()


class Analysis(NamedTuple):
    module: str
    options: tuple[Option, ...]  # the first asks for it
    keys: str  # those that it adds to a result
    settings: type[NamedTuple] = NoSettings
    needs_rows: bool = False
    # Its module then has `terms`, for before the rows are read, and `revised`, for after.
    implies_terms: bool = False
    may_take_batches: bool = False  # its module's `takes_batches` says whether it does
    asked_by: tuple[str, ...] = ()  # unless its first option alone does
    is_part_of_search: bool = False  # which then repeats itself in each fold


ANALYSES = (
    Analysis(
        "anova",
        (Option("--anova", "A type II test for each term.", asks_for="tests"),),
        "anova variation",
        may_take_batches=True,
    ),
    Analysis(
        "compare.analysis",
        (
            Option(
                "--compare FACTOR",
                "Each level's mean, and which differ. 'a|b' compares a within each level of b.",
                asks_for="intervals",
            ),
            Option("--control LEVEL", "Compare each level with this one only.", needs=("compare",)),
            Option(
                "--slope TERM", "Compare the slopes on this term.", needs=("compare",), conflicts=("curve",)
            ),
            Option(
                "--relative SETTING",
                "Means and figures in per cent of each level's own control, such as dose=0.",
                repeats=True,
                conflicts=("slope",),
                asks_for="intervals",
            ),
        ),
        "means comparisons",
        CompareSettings,
        needs_rows=True,
        implies_terms=True,
        may_take_batches=True,
        asked_by=("compare", "relative"),
    ),
    Analysis(
        "diagnostics.checks",
        (
            Option(
                "--diagnostics",
                "Check the residuals, collinearity and influential rows.",
                asks_for="residuals",
            ),
        ),
        "diagnostics vif",
        needs_rows=True,
    ),
    Analysis(
        "estimate",
        (
            Option(
                "--estimate NAME=EXPR",
                "A function of the coefficients, with its interval, such as 'ratio=@2/@3'.",
                repeats=True,
                asks_for="intervals",
            ),
        ),
        "derived",
        EstimateSettings,
    ),
    Analysis(
        "versus",
        (
            Option(
                "--versus TERMS",
                "Compare with the model that has these terms, on the same rows. May be repeated.",
                repeats=True,
                conflicts=("curve", "robust", "cluster"),
                instead=("curve", "To choose among curves, run regfit select with a --curve for each."),
                asks_for="tests",
                only_for="fit",
            ),
        ),
        "models",
        needs_rows=True,
    ),
    Analysis(
        "validation",
        (),
        "cross_validation",
        Folding,
        needs_rows=True,
        asked_by=("folds", "fold_column"),
        is_part_of_search=True,
    ),
    Analysis("correlations", (), "correlations", needs_rows=True, asked_by=("show=correlations",)),
    Analysis(
        "calibration",
        (
            Option(
                "--calibration",
                "For a standard curve: limits of detection and quantification, and recovery.",
                conflicts=("family", "random", "frequency"),
                asks_for="intervals",
            ),
        ),
        "calibration",
        needs_rows=True,
    ),
)


def asked_for(given: Given) -> list[Analysis]:
    return [
        analysis
        for analysis in ANALYSES
        if any(name in given for name in analysis.asked_by or [analysis.options[0].name])
    ]
