"""The ways to estimate a model, with the options that choose and tune each."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from regfit.fitting import bayes, family, penalised, scatter
from regfit.fitting.mean import curve
from regfit.options import Option
from regfit.settings import Given


class Estimator(NamedTuple):
    module: str  # has `fitter(request)`
    option_groups: dict[str, tuple[Option, ...]]  # under their titles in --help
    chosen_by: tuple[str, ...]  # any one of these options
    offers: tuple[str, ...]  # what other options ask for, such as "residuals"
    keys: str  # those that only its results have
    implies: Callable[[Given], Iterable[str]] = lambda _: ()  # further features, for options that need them


LIKELIHOOD = Estimator(
    "regression",
    {
        "Curves": curve.OPTIONS,
        "Plates, blocks and scatter": scatter.OPTIONS,
        "Counts and proportions": family.OPTIONS,
    },
    chosen_by=(),
    offers=("weights", "intervals", "tests", "residuals", "select", "parts"),
    keys=f"{curve.KEYS} {scatter.KEYS} {family.KEYS}",
)
PENALISED = Estimator(
    "penalised.fitter",
    {"Penalties (L is a number, auto or 1se)": penalised.OPTIONS},
    chosen_by=penalised.PENALTIES,
    offers=("weights",),
    keys=penalised.KEYS,
    implies=penalised.implied_features,
)
BAYES = Estimator("bayes.fitter", {"Bayes": bayes.OPTIONS}, ("bayes",), ("intervals",), bayes.KEYS)
ESTIMATORS = (LIKELIHOOD, PENALISED, BAYES)
