"""Each command's options, gathered from their owners, and the check that a call makes sense."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from regfit import options as general
from regfit.analyses import ANALYSES
from regfit.errors import UsageError, listing
from regfit.fitting.estimators import ESTIMATORS, LIKELIHOOD, Estimator
from regfit.options import OPTIONAL_KEYS, Option, as_list, flag
from regfit.settings import Given

OPTIONAL_KEYS.update(*(owner.keys.split() for owner in (*ESTIMATORS, *ANALYSES)))


@cache
def option_groups(command: str) -> dict[str, tuple[Option, ...]]:
    """Under the titles that `--help` shows."""
    reading = {"Reading (seldom needed)": general.READING}
    if command == "predict":
        return {"Prediction": general.PREDICTION, **reading}
    estimators = [estimator for estimator in ESTIMATORS if command == "fit" or "select" in estimator.offers]
    groups = {
        "Model": general.MODEL,
        "Search": general.SEARCH if command == "select" else (),
        "Tests and checks": (
            *(option for analysis in ANALYSES for option in analysis.options),
            *general.LEVEL,
        ),
        **{title: group for estimator in estimators for title, group in estimator.option_groups.items()},
        "Cross-validation": general.FOLDS,
        "Files": general.FILES,
        **reading,
    }
    groups = {
        title: tuple(option for option in group if option.only_for in ("", command))
        for title, group in groups.items()
    }
    return {title: group for title, group in groups.items() if group}


@cache
def options_of(command: str) -> dict[str, Option]:
    return {each.name: each for group in option_groups(command).values() for each in group}


def estimator_of(given: Given) -> Estimator:
    chosen = {_trigger(estimator, given): estimator for estimator in ESTIMATORS if _trigger(estimator, given)}
    if len(chosen) > 1:
        raise UsageError(" cannot be used with ".join(chosen) + ".")
    return next(iter(chosen.values()), LIKELIHOOD)


def _trigger(estimator: Estimator, given: Given) -> str:
    return next((flag(name) for name in estimator.chosen_by if name in given), "")


def checked(options: Mapping[str, Any], command: str) -> Given:
    """The options that were really given, or a refusal that names the one at fault."""
    known = options_of(command)
    if unknown := sorted(options.keys() - known.keys()):
        raise UsageError(f"there is no option {listing(unknown)} here.")
    values = {name: value for name, value in options.items() if _is_given(known[name], value)}
    for name, value in values.items():
        option = known[name]
        if option.choices and value not in option.choices:
            raise UsageError(f"{flag(name)} must be one of {' '.join(option.choices)}, not {value!r}.")
        if option.rule and not option.rule[0](value):
            raise UsageError(f"{flag(name)} must be {option.rule[1]}, not {value!r}.")
    given = Given({name: _typed(known[name], value) for name, value in values.items()})
    _check_combination(given, [known[name] for name in values])
    return given


def _typed(option: Option, value: Any) -> Any:
    """As its settings hold it. In Python, a text may come as a number, a path or a list."""
    if option.is_switch or option.type is not str:
        return bool(value) if option.is_switch else value
    texts = as_list(os.fspath(value) if isinstance(value, os.PathLike) else value)
    return tuple(texts) if option.repeats else ",".join(texts)


def _is_given(option: Option, value: Any) -> bool:
    if not option.is_switch:
        return (
            value is not None and value is not False and not (isinstance(value, tuple | list) and not value)
        )
    if value is not None and value not in (True, False):
        raise UsageError(f"{flag(option.name)} must be True or False, not {value!r}.")
    return bool(value)


def _check_combination(given: Given, options: list[Option]) -> None:
    estimator = estimator_of(given)
    features = {
        *(option.name for option in options),
        *(
            f"{option.name}={text}"
            for option in options
            if option.type is str
            for text in given.texts(option.name)
        ),
        *estimator.implies(given),
    }
    for option in options:
        for other in features.intersection(option.conflicts):
            advice = f" {option.instead[1]}" if option.instead and option.instead[0] == other else ""
            raise UsageError(f"{flag(other)} cannot be used with {flag(option.name)}.{advice}")
        if option.asks_for and option.asks_for not in estimator.offers:
            raise UsageError(f"{flag(option.name)} cannot be used with {_trigger(estimator, given)}.")
        if option.needs and not features.intersection(option.needs):
            raise UsageError(f"{flag(option.name)} needs {', or '.join(map(flag, option.needs))}.")
