"""Ridge, lasso and elastic net."""

import math
from typing import NamedTuple

from regfit.options import FOLDED, Option, Rule, as_number
from regfit.settings import Given

PENALTIES = ("ridge", "lasso", "elastic_net")
_STRENGTH: Rule = (
    lambda value: value in ("auto", "1se") or 0 <= as_number(value) < math.inf,
    "a number from 0 up, auto or 1se",
)


def strength(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # auto, 1se, or a mistake that the rule names


OPTIONS = (
    Option(
        "--ridge L", "Minimise RSS + L |b|².", strength, rule=_STRENGTH, conflicts=("lasso", "elastic_net")
    ),
    Option("--lasso L", "Minimise RSS/2n + L |b|₁.", strength, rule=_STRENGTH, conflicts=("elastic_net",)),
    Option("--elastic-net L", "A mix of the two.", strength, rule=_STRENGTH, needs=("l1_ratio",)),
    Option(
        "--l1-ratio A",
        "The lasso's share of the elastic net.",
        float,
        rule=(lambda value: 0 <= as_number(value) <= 1, "from 0 to 1"),
        needs=("elastic_net",),
    ),
    Option("--no-standardize", "Penalise raw coefficients.", needs=("a penalty",)),
)
KEYS = "penalty"


class PenaltySettings(NamedTuple):
    ridge: float | str | None = None
    lasso: float | str | None = None
    elastic_net: float | str | None = None
    l1_ratio: float = 1.0
    no_standardize: bool = False

    @property
    def chosen(self) -> tuple[str, float | str]:
        """Which penalty was given, and its strength."""
        return next((name, getattr(self, name)) for name in PENALTIES if getattr(self, name) is not None)


def implied_features(given: Given) -> list[str]:
    is_chosen_by_folds = isinstance(given.settings(PenaltySettings).chosen[1], str)
    return ["a penalty", FOLDED] if is_chosen_by_folds else ["a penalty"]
