"""The functions as Python sees them: `help()` lists their options, and errors name keywords, not flags."""

import re
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any

from regfit.catalogue import option_groups, options_of
from regfit.errors import RegfitError

_COMMANDS = ("fit", "select", "predict")
_OF_OUTPUT = ("format", "digits", "at", "output", "get")


def with_keywords(message: str) -> str:
    known = {name: option for command in _COMMANDS for name, option in options_of(command).items()}

    def keyword(match: re.Match[str]) -> str:
        if match[1] is None:  # the user's own text
            return match[0]
        name, value = match[1].replace("-", "_"), match[2] or ""
        if name not in known and name not in _OF_OUTPUT:
            return match[0]
        if name in known and known[name].is_switch:
            return f"{name}=True{value}"
        word = value.strip()
        if word[:1] == "'" or word.isdigit():
            return f"{name}={word}"
        is_value = word[:1].isdigit() or (name in known and word in known[name].choices)
        return f"{name}={word!r}" if is_value else f"{name}={value}"

    return re.sub(
        r"(?<!\w)'[^'\n]*'|--([a-z][a-z0-9-]*)( '[^'\n]*'| [\w-]+| [.,](?=\s|$))?", keyword, message
    )


def for_python(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except RegfitError as error:
            error.args = (with_keywords(str(error)),)
            raise

    if function.__name__ in _COMMANDS:
        lines = [
            textwrap.fill(
                f"{option.name}: {with_keywords(option.help)}",
                96,
                initial_indent=" " * 8,
                subsequent_indent=" " * 12,
            )
            for group in option_groups(function.__name__).values()
            for option in group
        ]
        call.__doc__ = "\n".join([(function.__doc__ or "").rstrip(), "", "    Options:", *lines])
    return call
