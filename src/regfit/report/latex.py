"""A document as LaTeX, for pasting into a paper."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

lazy from pylatexenc import latexencode

from regfit.errors import visible
from regfit.report.formats import Style
from regfit.results.document import Grid, Section, as_blocks
from regfit.results.styles import NOTHING

_ONLY_IN_T1 = (
    r"\\(?:k|DH|dh|DJ|dj|NG|ng|TH|th|guil\w+|quote(?:dbl|singl)base|textquotedbl|Hwithstroke|hwithstroke)\b"
)


@lru_cache(1 << 12)
def _text(text: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9 .,:()-]*", text):
        return _without_ligatures(text)
    # Brackets and stars would be read as arguments of a preceding \\.
    return re.sub(r"[\[\]*]|[^\[\]*]+", _run, visible(text))


def _run(run: re.Match[str]) -> str:
    if run[0] in "[]*":
        return f"{{{run[0]}}}"
    text = re.sub(r"(?<=\w)'(?=\w)", "’", run[0])  # an apostrophe, where any other is a straight quote
    return "".join(map(_character, unicodedata.normalize("NFC", _without_ligatures(text, "\0"))))


def _without_ligatures(text: str, gap: str = "{}") -> str:
    """TeX would make -- a dash, and ,, a quotation mark."""
    return re.sub(r"([-,])(?=\1)", lambda sign: sign[0] + gap, text)


@lru_cache(1 << 12)
def _character(character: str) -> str:
    macro = "{}" if character == "\0" else str(_encoder().unicode_to_latex(character))
    if re.search(_ONLY_IN_T1, macro):  # LaTeX has that font encoding at hand, without a package
        return rf"{{\fontencoding{{T1}}\selectfont{macro}}}"
    return macro


@cache
def _encoder() -> Any:
    """Its macros need no package. Characters that have none, such as kanji, stay as they are."""
    lowered = {
        ord(char): rf"\textsubscript{{{plain}}}"
        for char, plain in zip("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-", strict=True)
    }
    raised = {
        ord(char): rf"\textsuperscript{{{plain}}}"
        for char, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)
    }
    others = {ord("|"): r"\textbar{}", ord("`"): r"\textasciigrave{}", ord(NOTHING): "--"}
    others |= {ord('"'): r"\textquotedbl{}", ord("'"): r"\textquotesingle{}", ord("’"): "'"}
    rule = latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, lowered | raised | others)
    return latexencode.UnicodeToLatexEncoder(conversion_rules=[rule, "defaults"], unknown_char_warning=False)


def _number(text: str) -> str:
    if not text or text == NOTHING:
        return _text(text)
    mantissa, _, exponent = text.replace("%", r"\%").partition("e")
    return f"${mantissa} \\times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"


def draw(sections: Iterable[Section], style: Style) -> str:
    def paragraph(text: str, bold: bool) -> str:
        return r"\noindent " + (rf"\textbf{{{_text(text)}}}" if bold else _text(text))

    return as_blocks(sections, paragraph, _table)


def _table(grid: Grid) -> list[str]:
    """Plain `tabular`, so that no package is needed."""
    columns = [
        map(_number if is_numeric else _text, cells)
        for cells, is_numeric in zip(grid.columns, grid.is_numeric, strict=True)
    ]
    header, *rows = (
        " & ".join(row) + r" \\" for row in (map(_text, grid.headers), *zip(*columns, strict=True))
    )
    alignment = "".join("r" if is_numeric else "l" for is_numeric in grid.is_numeric)
    return [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        header,
        r"\hline",
        *rows,
        r"\hline",
        r"\end{tabular}",
    ]
