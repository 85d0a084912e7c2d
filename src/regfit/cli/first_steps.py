"""Calls that people try first. Each gets the command that they meant."""

import os
import shlex
import sys
from typing import Any

from regfit.errors import UsageError, visible
from regfit.options import as_list

_KINDS = {"number": "numbers", "mixed": "text and numbers", "date": "dates", "duration": "durations"}
_LISTED = 40


def _command(words: list[str]) -> str:
    return "\n  " + shlex.join(["regfit", *words])


def check_arguments(files: list[str], options: dict[str, Any]) -> None:
    words, strays = sys.argv[1:], [word for word in files if word != "-" and not os.path.exists(word)]
    for word in (word for word in words if "~" in word[1:] and word in (*strays, *as_list(options["y"]))):
        y, _, x = (side.strip() for side in word.partition("~"))
        if (word in strays and "." not in y and "/" not in y) or " ~ " in word:
            at = words.index(word)
            before = words[: at - (word not in strays)]
            raise UsageError(
                "give the two sides of a formula apart:"
                + _command([*before, "--y", y, "--x", x, *words[at + 1 :]])
            )
    mended: list[str] = []
    for word in words:
        follows_list = len(mended) > 1 and mended[-2] in ("--x", "-x", "--y", "-y", "--exclude", "--keep")
        if word in strays and follows_list and len(strays) < len(files):
            mended[-1] = f"{mended[-1].rstrip(',+')},{word}".rstrip(",+")
        else:
            mended.append(word)
    if mended != words and set(strays) <= set(words) and not any(word.endswith(".csv") for word in strays):
        raise UsageError("put commas between terms, not spaces:" + _command(mended))


def missing_response(files: list[str], options: dict[str, Any]) -> UsageError:
    """What the file holds, and something to try."""
    from regfit.api.inputs import open_table
    from regfit.results.styles import width

    table = open_table(files, (), {name: value for name, value in options.items() if value})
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
