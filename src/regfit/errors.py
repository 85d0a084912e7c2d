"""What regfit tells its user: errors, which stop a run, and notices, which do not."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# Terminal controls, line separators, direction overrides and undecodable bytes
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


class RegfitError(Exception):
    """A fault that the user can mend. The message says what is wrong, where, and how."""

    exit_code = 1


class DataError(RegfitError):
    """The data or the model is at fault."""


class TooLittleData(DataError):
    """The rows that were used are too few, or too much alike."""


class UsageError(RegfitError):
    """The call is at fault."""

    exit_code = 2


class Notice(NamedTuple):
    code: str
    message: str


# They tell how a file was read, and seldom bear on a conclusion.
_ROUTINE = (
    "encoding",
    "sheet",
    "title_rows",
    "sub_header",
    "comment_rows",
    "plate",
    "joined",
    "rows_filtered",
)


def weightiest_first(notices: Iterable[Notice]) -> list[Notice]:
    return sorted(notices, key=lambda notice: notice.code in _ROUTINE)


def visible(text: str) -> str:
    """Text that cannot act on a terminal: control characters are spelt out."""
    if text.isprintable():
        return text
    return re.sub(_UNSAFE, lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str, limit: int = 60) -> str:
    """A user's text, short enough for one line of a message."""
    text = visible(" ".join(text[: limit + 1].splitlines()))
    return f"'{text}'" if len(text) <= limit else f"'{text[:limit]}…'"


def listing(items: Iterable[object], limit: int = 12) -> str:
    names = [str(item)[:80] for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def stated_p(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value > 1e-4 else "p < 0.0001"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
