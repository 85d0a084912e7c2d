"""Numbers at a sensible length, and text at its true width."""

import math

DEFAULT_DIGITS = 4
NOTHING = "–"


def width(text: str) -> int:
    if text.isascii() or max(text.replace(NOTHING, "-").replace("−", "-")) < "\u0300":
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def number(value: float | None, digits: int) -> str:
    """That many significant digits, but never fewer than the whole part of an everyday number."""
    if not value:
        return NOTHING if value is None else "0"
    text = f"{value:#.{digits}g}"
    if "e" in text:
        return f"{value:.0f}" if 1 <= abs(value) < 1e7 else text.replace(".e", "e")
    return text.removesuffix(".")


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
