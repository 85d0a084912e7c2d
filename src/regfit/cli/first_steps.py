"""Calls that people try first. Each gets the command that they meant."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any
lazy import shlex

from regfit.errors import RegfitError, UsageError, visible
from regfit.settings import Given, Reading
lazy from regfit.api.inputs import open_table
lazy from regfit.results.styles import width

_KINDS = {"number": "numbers", "mixed": "text and numbers", "date": "dates", "duration": "durations"}
_LISTED = 40


def _command(words: list[str]) -> str:
    return "\n  " + shlex.join(["regfit", *words])


def _apart(word: str, skipped: int = 0) -> UsageError:
    """`skipped` words before it go too."""
    words, (y, _, x) = sys.argv[1:], map(str.strip, word.partition("~"))
    at = next(i for i, typed in enumerate(words) if typed.endswith(word))
    before = words[: at - (skipped if words[at] == word else 0)]
    return UsageError(
        "give the two sides of a formula apart:" + _command([*before, "--y", y, "--x", x, *words[at + 1 :]])
    )


@contextmanager
def mending_formula(y: str) -> Iterator[None]:
    """A name may hold a tilde, so --y 'y~x' is taken for a formula only once it has failed."""
    try:
        yield
    except RegfitError as error:
        if (
            "~" in y[1:]
            and "has no column" in str(error)
            and y in (*sys.argv, *(argument[4:] for argument in sys.argv))
        ):
            raise _apart(y, skipped=1) from error
        raise


def check_arguments(files: list[str], options: dict[str, Any]) -> None:
    words, strays = sys.argv[1:], [word for word in files if word != "-" and not os.path.exists(word)]
    strays = [
        word
        for word in strays
        if word in words and not re.search(r"\.(csv|tsv|txt|xlsx?|gz|parquet)(#.*)?$", word)
    ]
    for word in (word for word in strays if "~" in word[1:]):
        raise _apart(word)
    if options["y"] is None and 0 < len(strays) < len(files):
        named = ["--y", strays[0], *(["--x", ",".join(strays[1:])] if strays[1:] else [])]
        raise UsageError(
            "name columns with --y and --x:"
            + _command([word for word in words if word not in strays] + named)
        )
    for last in options["join"][-1:]:
        after = list(takewhile(files.__contains__, words[words.index(last) + 1 :] if last in words else ()))
        if after and len(after) < len(files):  # the shell has matched a pattern
            joins = [word for path in after for word in ("--join", path)]
            raise UsageError(
                "put quotes around a pattern, as in --join 'daily_*.csv', or repeat the option:"
                + _command([word for word in words if word not in after] + joins)
            )
    mended: list[str] = []
    for word in words:
        follows_list = len(mended) > 1 and mended[-2] in ("--x", "-x", "--y", "-y", "--exclude", "--keep")
        if word in strays and follows_list and len(strays) < len(files):
            mended[-1] = f"{mended[-1].rstrip(',+')},{word}".rstrip(",+")
        else:
            mended.append(word)
    if mended != words:
        raise UsageError("put commas between terms, not spaces:" + _command(mended))


def missing_response(files: list[str], options: dict[str, Any]) -> UsageError:
    """What the file holds, and something to try."""
    table = open_table(
        files, (), Given({name: value for name, value in options.items() if value}).settings(Reading)
    )
    columns = [column for column in table.columns if not column.is_blank]
    names = [visible(column.name) for column in columns[:_LISTED]]
    room = max(map(width, names), default=0)
    lines = [
        f"  {name}{' ' * (room - width(name))}  {_KINDS.get(column.kind, column.kind):<9}  "
        + visible(", ".join([cell[:20] for cell in dict.fromkeys(column.sample) if cell][:3]))
        for name, column in zip(names, columns, strict=False)
    ]
    lines += [f"  and {len(columns) - _LISTED:,} more"] if len(columns) > _LISTED else []
    usable = [column for column in columns if not column.is_auxiliary]
    numbers = [column.name for column in usable if column.kind == "number"]
    groups = [column.name for column in usable if column.kind == "text" and not column.identifies_rows]
    rest = ["--x", numbers[0]] if len(numbers) > 1 else ["--compare", groups[0]] if groups else ["--x", "1"]
    advice = f"\nTry:{_command([*sys.argv[1:], '--y', numbers[-1], *rest])}" if numbers else ""
    return UsageError(
        "\n".join([f"name the response with --y. {table.columns.source} has:", *lines]) + advice
    )
