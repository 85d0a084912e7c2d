"""Curves that are not linear in their parameters: named ones, and any formula.

named, function           what is fitted
problem, descent          least squares itself
guesses, search, minima   where to start, and the best of the starts
doubts, report            what the data leave open, and the tables
"""

from regfit.kinds.kind import Kind
from regfit.options import Option

KIND = Kind(
    "curve",
    title="Curves",
    options=(
        Option(
            "--curve CURVE",
            "4pl, 5pl, hormesis, michaelis-menten, exponential, logistic, growth, gompertz, peak, "
            "broken-line, or a formula such as 'vm*conc/(k+conc)'. For select, repeat it.",
            repeats=True,
            conflicts=("criterion=cp", "criterion=ebic"),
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
    ),
    chosen_by=("curve",),
    offers=("weights", "intervals", "robust errors", "tests", "residuals", "select"),
    keys="curve fixed derived",
)
