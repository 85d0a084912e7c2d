"""Ridge, lasso and elastic net."""

import math

from regfit.kinds.kind import Kind
from regfit.options import FOLDED, Option, Options, Rule, as_number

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


def _implied(options: Options) -> list[str]:
    is_chosen_by_folds = any(isinstance(options.get(name), str) for name in PENALTIES)
    return ["a penalty", FOLDED] if is_chosen_by_folds else ["a penalty"]


KIND = Kind(
    "penalised",
    title="Penalties (L is a number, auto or 1se)",
    options=(
        Option("--ridge L", "Minimise RSS + L |b|².", strength, rule=_STRENGTH),
        Option("--lasso L", "Minimise RSS/2n + L |b|₁.", strength, rule=_STRENGTH),
        Option("--elastic-net L", "A mix of the two.", strength, rule=_STRENGTH, needs=("l1_ratio",)),
        Option(
            "--l1-ratio A",
            "The lasso's share of the elastic net.",
            float,
            rule=(lambda value: 0 <= as_number(value) <= 1, "from 0 to 1"),
            needs=("elastic_net",),
        ),
        Option("--no-standardize", "Penalise raw coefficients.", needs=("a penalty",)),
    ),
    chosen_by=PENALTIES,
    offers=("terms", "weights"),
    keys="penalty",
    implies=_implied,
)
