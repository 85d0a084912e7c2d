"""What can be asked of a fit of any kind that offers enough. Each analysis is a module with `run(fitted,
options)`."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from regfit.options import Option, Options

if TYPE_CHECKING:
    from regfit.inference.fitted import Fitted


class Analysis(NamedTuple):
    module: str
    options: tuple[Option, ...]  # the first asks for it
    keys: str  # those that it adds to a result
    needs_rows: bool = False

    def run(self, fitted: "Fitted", options: Options) -> None:
        import_module(f"regfit.analyses.{self.module}").run(fitted, options)


ANALYSES = (
    Analysis(
        "anova", (Option("--anova", "A type II test for each term.", asks_for="tests"),), "anova variation"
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
)


def asked_for(options: Options) -> list[Analysis]:
    return [analysis for analysis in ANALYSES if analysis.options[0].name in options]
