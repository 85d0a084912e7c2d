"""What can be asked of any kind of fit that offers enough. Each is a module with `run(fitted, options)`."""

from importlib import import_module
from typing import Any, NamedTuple

from regfit.options import Option, Options


class Analysis(NamedTuple):
    module: str
    options: tuple[Option, ...]  # the first asks for it
    keys: str  # those that it adds to a result
    needs_rows: bool = False
    implies_terms: bool = False  # its module has `default_terms(options, columns)`, for a call without --x

    asked_by: tuple[str, ...] = ()  # if it has no options of its own

    @property
    def code(self) -> Any:
        return import_module(f"regfit.analyses.{self.module}")


ANALYSES = (
    Analysis(
        "anova", (Option("--anova", "A type II test for each term.", asks_for="tests"),), "anova variation"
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
        ),
        "means comparisons",
        needs_rows=True,
        implies_terms=True,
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
    ),
    Analysis(
        "versus",
        (
            Option(
                "--versus TERMS",
                "Compare with the model that has these terms, on the same rows. May be repeated.",
                repeats=True,
                conflicts=("curve", "robust", "cluster"),
                asks_for="tests",
                only_for="fit",
            ),
        ),
        "models",
        needs_rows=True,
    ),
    Analysis("validation", (), "cross_validation", needs_rows=True, asked_by=("folds", "fold_column")),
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


def asked_for(options: Options) -> list[Analysis]:
    return [
        analysis
        for analysis in ANALYSES
        if options.keys() & (analysis.asked_by or {analysis.options[0].name})
    ]
