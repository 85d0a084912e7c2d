"""What one cell means: a number, a missing value, a level or a name."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

PADDING = " \t\r\n\0\u00a0\u3000\ufeff\u200b"
MISSING_NUMBERS = ("", "NA", "N/A", "#N/A", "NaN", "null", ".", "-", "---", "***", "///", "欠測")
MISSING_LEVELS = ("", "NA")

# Not NFKC, which would turn 10² into 102 and leave the minus sign U+2212 alone.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    0x2212: ord("-"),
    0x2013: ord("-"),
    0x2019: ord("'"),
    0x00A0: ord(" "),
    0x2009: ord(" "),
    0x202F: ord(" "),
    0x3000: ord(" "),
}
_NUMBERS = {
    point: re.compile(
        rf"[+-]?(?=[{point}]?\d)(?:\d*|[1-9]\d{{0,2}}([{grouping} '])\d{{3}}(?:\1\d{{3}})*)"
        rf"(?:[{point}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for point, grouping in (".,", ",.")
}
_ENOUGH_VOTES = 5
_PLAINLY_POINTED = re.compile(rf"(?:-?\d+\.(?:\d\d?|\d{{4,}})\0){{{_ENOUGH_VOTES}}}", re.ASCII)
_TO_FLOAT = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def narrow(text: str) -> str:
    """Without padding, and with full-width digits and signs as ASCII."""
    text = text.strip(PADDING)
    return text if text.isascii() else text.translate(_NARROW)


def to_number(text: str, point: str) -> float | None:
    text = narrow(text)
    if not _NUMBERS[point].fullmatch(text):
        return None
    value = float(text.translate(_TO_FLOAT[point]))
    return value if math.isfinite(value) else None


def is_number(text: str) -> bool:
    """Whether it is a number in either style."""
    text = narrow(text)
    return bool(_NUMBERS["."].fullmatch(text) or _NUMBERS[","].fullmatch(text))


def last_place(number: str, point: str) -> float:
    """The place value of its last digit: 0.01 for 2.50."""
    digits, _, exponent = narrow(number).lower().partition("e")
    return 10.0 ** max(min(int(exponent or 0) - len(digits.partition(point)[2]), 300), -300)


def proven_point(texts: Sequence[str]) -> str | None:
    """The decimal mark that these cells prove: 2.5 and 1,000,000 do, 1,234 and 12 do not."""
    if _PLAINLY_POINTED.fullmatch("\0".join(texts[:_ENOUGH_VOTES]) + "\0"):  # the usual case, in one call
        return "."
    votes = 0
    for text in map(narrow, texts):
        if "." in text or "," in text:
            votes += bool(_NUMBERS["."].fullmatch(text)) - bool(_NUMBERS[","].fullmatch(text))
            if abs(votes) >= _ENOUGH_VOTES:
                break
    return None if votes == 0 else "." if votes > 0 else ","


class MissingMarks:
    def __init__(self, extra: Iterable[str] = ()) -> None:
        self.extra = tuple(extra)
        self._numbers = {narrow(mark).casefold() for mark in (*MISSING_NUMBERS, *self.extra)}
        self._levels = {to_level(mark) for mark in (*MISSING_LEVELS, *self.extra)}

    def values(self, point: str) -> list[float]:
        """The marks that are numbers in a column with that decimal mark: --na -999 also means -999.0."""
        readings = ((to_number(mark, point), to_number(mark, ".")) for mark in self.extra)
        return [
            value
            for reading, usual in readings
            if (value := usual if reading is None else reading) is not None
        ]

    def in_numbers(self, text: str) -> bool:
        return narrow(text).casefold() in self._numbers

    def in_levels(self, level: str) -> bool:
        return level in self._levels


def to_level(text: str) -> str:
    """One spelling for what differs only in padding, width or Unicode form."""
    text = text.strip(PADDING)
    if text.isascii():
        return text
    # Superscripts, fractions and circled digits tell levels apart, so only width is folded.
    plain = (
        unicodedata.normalize("NFKC", char)
        if "\uff00" <= char <= "\uffef" or char in "µ\u3000\u00a0"
        else char
        for char in text
    )
    return unicodedata.normalize("NFC", "".join(plain))


def number_level(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def fold(name: str) -> str:
    """A name without its case, spacing (underscores too), width or Unicode form."""
    if name.isascii() and name.isalnum():
        return name.lower()
    return "".join(unicodedata.normalize("NFKC", name.strip(PADDING)).casefold().replace("_", " ").split())
