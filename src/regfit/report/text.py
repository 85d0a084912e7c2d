"""Users' text stays text, and numbers get a sensible length."""

import math

from regfit.table.cells import MissingMarks, is_number

DEFAULT_DIGITS = 4
NOTHING = "–"
_MARKS = MissingMarks()


def width(text: str) -> int:
    if text.isascii() or max(text.replace(NOTHING, "-").replace("−", "-")) < "\u0300":
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def guarded(cell: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula."""
    if cell.lstrip()[:1] in ("=", "+", "-", "@") and not (is_number(cell) or _MARKS.in_numbers(cell)):
        return "'" + cell
    return cell


def csv_cell(cell: str) -> str:
    return (
        '"' + cell.replace('"', '""') + '"'
        if "," in cell or '"' in cell or "\n" in cell or "\r" in cell
        else cell
    )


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
