"""Curves that are not linear in their parameters: named ones, and any formula.

choice, request, doses    from the options to the curves that are meant
named, function           what is fitted
mean                      a curve as the core sees it
problem, descent          least squares itself
guesses, search, minima   where to start, and the best of the starts
doubts, misfit, report    what the data leave open or contradict, and the tables
batches                   many groups at once
"""

from typing import NamedTuple

from regfit.options import Option

OPTIONS = (
    Option(
        "--curve CURVE",
        "4pl, 5pl, hormesis, michaelis-menten, exponential, logistic, growth, gompertz, peak, "
        "broken-line, or a formula such as 'vm*conc/(k+conc)'. For select, repeat it.",
        repeats=True,
        conflicts=("criterion=cp", "criterion=ebic"),
        asks_for="parts",
    ),
    Option("--fix NAME=VALUE", "Hold a parameter at this value.", repeats=True, needs=("curve",)),
    Option(
        "--share NAMES",
        "Parameters that all levels of the factor have in common.",
        repeats=True,
        needs=("curve",),
    ),
    Option(
        "--start NAME=VALUE",
        "One more place to start from. Never required.",
        repeats=True,
        needs=("curve",),
    ),
)
KEYS = "curve fixed derived"


class CurveSettings(NamedTuple):
    curve: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()
    share: tuple[str, ...] = ()
    start: tuple[str, ...] = ()
