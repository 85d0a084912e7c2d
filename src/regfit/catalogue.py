"""Each command's options, gathered from their owners, and the check that a call makes sense."""

from functools import cache
from typing import Any

from regfit import options as general
from regfit.analyses import ANALYSES
from regfit.errors import UsageError, listing
from regfit.kinds import KINDS
from regfit.kinds.kind import Kind
from regfit.options import OPTIONAL_KEYS, Option, Options, flag

OPTIONAL_KEYS.update(
    *(kind.keys.split() for kind in KINDS.values()), *(each.keys.split() for each in ANALYSES)
)


@cache
def option_groups(command: str) -> dict[str, tuple[Option, ...]]:
    """Under the titles that `--help` shows."""
    reading = {"Reading (seldom needed)": general.READING}
    if command == "predict":
        return {"Prediction": general.PREDICTION, **reading}
    groups = {
        "Model": general.MODEL,
        "Search": general.SEARCH if command == "select" else (),
        "Tests and checks": (*(each for analysis in ANALYSES for each in analysis.options), *general.ERRORS),
        **{
            kind.title: kind.options for kind in KINDS.values() if command == "fit" or "select" in kind.offers
        },
        "Cross-validation": general.FOLDS,
        "Files": general.FILES,
        **reading,
    }
    groups = {
        title: tuple(each for each in own if each.only_for in ("", command)) for title, own in groups.items()
    }
    return {title: own for title, own in groups.items() if own}


@cache
def options_of(command: str) -> dict[str, Option]:
    return {each.name: each for group in option_groups(command).values() for each in group}


def kind_of(options: Options) -> Kind:
    """The first kind is the default."""
    chosen: list[tuple[str, Kind]] = [
        (name, kind) for kind in KINDS.values() for name in kind.chosen_by if name in options
    ]
    if len(chosen) > 1:
        advice = "".join(f" {kind.instead}" for _, kind in chosen if kind.instead)
        raise UsageError(f"{flag(chosen[0][0])} cannot be used with {flag(chosen[1][0])}.{advice}")
    return chosen[0][1] if chosen else next(iter(KINDS.values()))


def checked(options: Options, command: str) -> dict[str, Any]:
    """The options that were really given, or a refusal that names the one at fault."""
    known = options_of(command)
    if unknown := sorted(options.keys() - known.keys()):
        raise UsageError(f"there is no option {listing(unknown)} here.")
    given = {name: value for name, value in options.items() if _is_given(known[name], value)}
    for name, value in given.items():
        option = known[name]
        if option.choices and value not in option.choices:
            raise UsageError(f"{flag(name)} must be one of {' '.join(option.choices)}, not {value!r}.")
        if option.rule and not option.rule[0](value):
            raise UsageError(f"{flag(name)} must be {option.rule[1]}, not {value!r}.")
    _check_combination(given, known)
    return given


def _is_given(option: Option, value: Any) -> bool:
    if not option.is_switch:
        return (
            value is not None and value is not False and not (isinstance(value, tuple | list) and not value)
        )
    if value is not None and value not in (True, False):
        raise UsageError(f"{flag(option.name)} must be True or False, not {value!r}.")
    return bool(value)


def _check_combination(given: Options, known: dict[str, Option]) -> None:
    kind = kind_of(given)
    features = {
        *given,
        *(f"{name}={given[name]}" for name in given if known[name].choices),
        *kind.implies(given),
    }
    trigger = next((flag(name) for name in kind.chosen_by if name in given), "least squares")
    for option in (known[name] for name in given):
        for other in features.intersection(option.conflicts):
            raise UsageError(f"{flag(other)} cannot be used with {flag(option.name)}.")
        if option.asks_for and option.asks_for not in kind.offers:
            raise UsageError(f"{flag(option.name)} cannot be used with {trigger}.")
        if option.needs and not features.intersection(option.needs):
            raise UsageError(f"{flag(option.name)} needs {', or '.join(map(flag, option.needs))}.")
