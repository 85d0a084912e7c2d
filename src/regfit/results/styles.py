"""Numbers at a sensible length, and text at its true width."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
lazy from rich.cells import cell_len

from regfit.arrays import Array

DEFAULT_DIGITS = 4
NOTHING = "–"


def width(text: str) -> int:
    # Latin and Greek need no table.
    if text.isascii() or all(
        " " <= letter <= "˿" or "Α" <= letter <= "ω" or letter in "–−" for letter in text
    ):
        return len(text)
    return cell_len(text)


def number(value: float | None, digits: int) -> str:
    """That many significant digits, but never fewer than the whole part of an everyday number."""
    if not value:
        return NOTHING if value is None else "0"
    text = f"{value:#.{digits}g}"
    if "e" in text:
        return f"{value:.0f}" if 1 <= abs(value) < 1e7 else text.replace(".e", "e")
    return text.removesuffix(".")


def numbers(values: Array, digits: int) -> list[str]:
    """`number` of each, and nothing for NaN. All but the odd ones are formatted in one call."""
    texts = (f"%#.{digits}g " * len(values) % tuple(values.tolist())).replace(". ", " ").split()
    sizes = np.abs(values)
    for i in np.flatnonzero(~((sizes >= 1e-4) & (sizes < 0.9 * 10**digits))).tolist():
        texts[i] = number(float(values[i]), digits) if np.isfinite(values[i]) else ""
    return texts


def p_value(value: float | None, digits: int) -> str:
    if value is not None and value < 1e-300:
        return "<1e-300"
    return f"{value:.{min(digits, 3) - 1}e}" if value and value < 1e-3 else number(value, min(digits, 3))


def digits_to_resolve(value: float | None, error: float | None) -> int:
    """Enough digits to show the value as far as its error's first two."""
    if not value or not error:
        return DEFAULT_DIGITS
    return max(
        DEFAULT_DIGITS, min(math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2, 12)
    )


def fixed(value: float | None, decimals: int, sign: str = "") -> str:
    if value is None:
        return NOTHING
    return f"{value:{sign}z.{decimals}f}" if abs(value) < 1e9 else f"{value:{sign}.3e}"


def _near_one(value: float | None, digits: int) -> str:
    """A standard curve's 0.99996 must not read as 1.000."""
    if value and abs(value) < 1:
        digits += digits_to_resolve(value, 1 - abs(value)) - DEFAULT_DIGITS
    return number(value, digits)


def _probability(value: float | None, _digits: int) -> str:
    if value is not None and not 0.001 <= value <= 0.999:
        return "<0.001" if value < 0.5 else ">0.999"
    return fixed(value, 3)


STYLES: dict[str, Callable[[Any, int], str]] = {
    "text": lambda value, _: "" if value is None else str(value),
    "terms": lambda value, _: NOTHING if value is None else ", ".join(map(str, value)) or "(no terms)",
    "count": lambda value, _: NOTHING if value is None else f"{value:.0f}",
    "number": number,
    "resolved": number,  # as many digits as its row's standard error calls for
    "near_one": _near_one,
    "p": p_value,
    "probability": _probability,
    "fixed": lambda value, _: fixed(value, 2),
    "change": lambda value, _: "" if value is None else fixed(value, 2, "+"),
    "df": lambda value, _: fixed(value, 1).removesuffix(".0"),
    "thousands": lambda value, _: f"{value:,}",
    "share": lambda value, _: f"{value:.0%}",
}
WORDS = ("text", "terms")  # the styles that are not numbers


def phrases(source: Any, templates: Iterable[str], digits: int | None) -> list[str]:
    """Fills templates such as "σ = {sigma:number}" from attributes. One that lacks a value is left out."""
    filled = []
    for template in templates:
        parts = re.split(r"\{([\w.]+):(\w+)\}", template)  # text, path, style, text…
        values = [_at(source, path) for path in parts[1::3]]
        if None not in values:
            cells = [
                STYLES[style](value, digits or DEFAULT_DIGITS)
                for value, style in zip(values, parts[2::3], strict=True)
            ]
            filled.append(
                "".join(map("".join, zip(parts[::3], [*cells, ""], strict=True))).replace("= <", "< ")
            )
    return filled


def _at(node: Any, path: str) -> Any:
    for step in path.split("."):
        if node is not None:
            node = node[int(step)] if step.isdigit() else getattr(node, step)
    return node
