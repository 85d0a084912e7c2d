"""Every option, its legal values, and which options go together.

The API takes these as keywords and the command line as flags of the same names.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar, cast

from regfit.errors import UsageError, listing

Texts = str | Sequence[str]
Strength = float | Literal["auto", "1se"]


class ReadOptions(TypedDict, total=False):
    encoding: str
    delimiter: str
    decimal: str
    header_line: int
    no_header: bool
    sheet: str
    lines: str
    fill: Texts
    na: Texts
    date_format: str


class ModelOptions(ReadOptions, total=False):
    exclude: Texts
    where: Texts
    no_intercept: bool
    weights: str
    frequency: str
    level: float
    family: str
    link: str
    trials: str
    offset: str
    robust: str
    cluster: str
    anova: bool
    diagnostics: bool
    folds: int
    seed: int
    fold_column: str
    save: Any
    plot: Any


class SingleFitOptions(ModelOptions, total=False):
    ridge: Strength
    lasso: Strength
    elastic_net: Strength
    l1_ratio: float
    no_standardize: bool
    bayes: bool
    prior: Texts


class FitOptions(SingleFitOptions, total=False):
    by: str


class SelectOptions(ModelOptions, total=False):
    method: str
    criterion: str
    keep: Texts
    max_terms: int
    top: int
    each_size: bool
    time_limit: float


class Options(FitOptions, SelectOptions, total=False):
    """What the layers below the API see of a call to `fit` or `select`."""


class PredictOptions(ReadOptions, total=False):
    interval: str
    level: float
    scale: str
    inverse: bool
    replicates: str


DEFAULT_LEVEL = 0.95
DEFAULT_FOLDS = 10
DEFAULT_TOP = 5
DEFAULT_TIME_LIMIT = 60.0
FORMATS = ("table", "json", "csv", "markdown", "latex")
PENALTIES = ("ridge", "lasso", "elastic_net")
LINKS = {  # a family's default comes first
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log", "identity", "sqrt"),
    "gamma": ("log", "inverse", "identity"),
}
CHOICES: dict[str, tuple[str, ...]] = {
    "decimal": (".", ","),
    "family": tuple(LINKS),
    "link": tuple(dict.fromkeys(link for links in LINKS.values() for link in links)),
    "robust": ("hc0", "hc1", "hc2", "hc3", "hac"),
    "method": ("stepwise", "forward", "backward", "all-subsets"),
    "criterion": ("aic", "cp", "aicc", "bic", "ebic"),
    "interval": ("prediction", "confidence", "none"),
    "scale": ("response", "model"),
}
_WHOLE_NUMBERS = {
    "header_line": (1, 10**12),
    "folds": (2, 10**6),
    "seed": (0, 2**63 - 1),
    "max_terms": (0, 10**6),
    "top": (0, 1000),
}

# A feature is an option's name, "option=value", "penalty" (any of the three), "auto" (a penalty
# chosen by cross-validation) or "select" (the command).
CONFLICTS: dict[str, tuple[str, ...]] = {
    "penalty": ("family", "bayes", "robust", "cluster", "anova", "diagnostics", "level"),
    "ridge": ("lasso", "elastic_net"),
    "lasso": ("elastic_net",),
    "bayes": ("family", "weights", "robust", "cluster", "anova", "diagnostics"),
    "family": ("folds", "fold_column", "method=all-subsets", "criterion=cp"),
    "cluster": ("robust=hc0", "robust=hc2", "robust=hc3", "robust=hac"),
    "robust=hac": ("frequency",),
    "fold_column": ("folds", "seed"),
    "no_header": ("header_line",),
    "lines": ("header_line",),
    "inverse": ("scale",),
}
NEEDS: dict[str, tuple[str, ...]] = {  # any one of them will do
    "elastic_net": ("l1_ratio",),
    "l1_ratio": ("elastic_net",),
    "no_standardize": ("penalty",),
    "folds": ("penalty", "select"),
    "fold_column": ("penalty", "select"),
    "seed": ("folds", "auto"),
    "link": ("family",),
    "offset": ("family",),
    "trials": ("family=binomial",),
    "prior": ("bayes",),
    "top": ("method=all-subsets",),
    "each_size": ("method=all-subsets",),
    "time_limit": ("method=all-subsets",),
    "replicates": ("inverse",),
}
_PHRASES = {
    "penalty": "--ridge, --lasso or --elastic-net",
    "auto": "a penalty of auto or 1se",
    "select": "the select command",
}

Given = TypeVar("Given", bound=Mapping[str, Any])


def flag(feature: str) -> str:
    name, _, value = feature.partition("=")
    return _PHRASES.get(feature) or f"--{name.replace('_', '-')} {value}".strip()


def as_list(value: Texts | None) -> list[str]:
    return [value] if isinstance(value, str) else [str(item) for item in value or ()]


def _line_range(text: str) -> tuple[int, int | None] | None:
    if not (match := re.fullmatch(r"([1-9]\d{0,11})-(\d{0,12})", text.strip())):
        return None
    first, last = int(match[1]), int(match[2]) if match[2] else None
    return (first, last) if last is None or last >= first else None


def line_range(options: ReadOptions) -> tuple[int, int | None]:
    """The first and the last line of a file to be read."""
    return _line_range(options.get("lines", "")) or (options.get("header_line", 1), None)


def checked(options: Given, known: type) -> Given:
    """The options that were really given, or a refusal that names the one at fault."""
    if unknown := sorted(options.keys() - known.__annotations__.keys()):
        raise UsageError(f"there is no option {listing(unknown)} here.")
    switches = {name for name, kind in known.__annotations__.items() if kind is bool}
    for name in switches & options.keys():
        if options[name] is not None and options[name] not in (True, False):
            raise UsageError(f"{flag(name)} must be True or False, not {options[name]!r}.")
    given = {
        name: value for name, value in options.items() if (value if name in switches else _is_given(value))
    }
    for name, value in given.items():
        if expected := _expectation(name, value):
            raise UsageError(f"{flag(name)} must be {expected}, not {value!r}.")
    _check_combination(given, selecting=known is SelectOptions)
    return cast(Given, given)


def _is_given(value: object) -> bool:
    return value is not None and value is not False and not (isinstance(value, tuple | list) and not value)


def _expectation(name: str, value: Any) -> str | None:
    """What the value should have been, if it is not that."""
    number = float(value) if hasattr(value, "__float__") else math.nan
    if name in CHOICES and value not in CHOICES[name]:
        return "one of " + " ".join(CHOICES[name])
    if name in _WHOLE_NUMBERS:
        least, most = _WHOLE_NUMBERS[name]
        if not (hasattr(value, "__index__") and least <= value <= most):
            return f"a whole number from {least} to {most:,}"
    if name in PENALTIES and value not in ("auto", "1se") and not 0 <= number < math.inf:
        return "a number from 0 up, auto or 1se"
    if name == "lines" and not _line_range(str(value)):
        return "FIRST-LAST or FIRST-, such as 5-40"
    if name == "level" and not 0 < number < 1:
        return "between 0 and 1, such as 0.95"
    if name == "l1_ratio" and not 0 <= number <= 1:
        return "from 0 to 1"
    if name == "time_limit" and not number > 0:
        return "a positive number of seconds"
    return None


def _check_combination(given: Mapping[str, Any], selecting: bool) -> None:
    features = {name: flag(name) for name in given}
    features |= {f"{name}={given[name]}": flag(f"{name}={given[name]}") for name in CHOICES if name in given}
    if selecting:
        features["select"] = flag("select")
    for name in PENALTIES:
        if name in given:
            features["penalty"] = flag(name)
            if isinstance(given[name], str):
                features["auto"] = flag(name)
    for feature, written in features.items():
        for other in CONFLICTS.get(feature, ()):
            if other in features:
                raise UsageError(f"{features[other]} cannot be used with {written}.")
        if feature in NEEDS and not features.keys() & NEEDS[feature]:
            raise UsageError(f"{written} needs {', or '.join(map(flag, NEEDS[feature]))}.")
    if "link" in given and given["link"] not in (links := LINKS[given["family"]]):
        raise UsageError(f"--link {given['link']} cannot be used with this --family; use {listing(links)}.")


def check_format(format: str, digits: int | None, verbatim: bool) -> None:
    if format not in FORMATS:
        raise UsageError(f"--format must be one of {' '.join(FORMATS)}, not {format!r}.")
    if digits is not None and format in ("json", "csv"):
        raise UsageError(f"--digits cannot be used with --format {format}, which keeps full precision.")
    if digits is not None and not 1 <= digits <= 17:
        raise UsageError("--digits must be from 1 to 17.")
    if verbatim and format != "csv":
        raise UsageError("--verbatim needs --format csv.")
