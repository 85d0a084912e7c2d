"""A document as Markdown or LaTeX, for pasting into a paper."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from regfit.errors import visible
from regfit.report.document import Grid, Section
from regfit.report.text import NOTHING


def _markdown_text(text: str) -> str:
    # An underscore within a word is no emphasis, and reads better left alone.
    return re.sub(
        r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)[.)](?= )", r"\\\g<0>", visible(text)
    )


def _document(
    sections: Iterable[Section], paragraph: Callable[[str, bool], str], table: Callable[[Grid], Iterable[str]]
) -> str:
    """`paragraph` takes plain text and whether it is bold."""
    blocks = []
    for item in (item for section in sections for item in section):
        if isinstance(item, Grid):
            blocks += [paragraph(item.title, True)] * bool(item.title) + ["\n".join(table(item))]
        elif text := (" " if item.gap == " " else "; ").join(item.phrases):
            blocks.append(paragraph(text, item.style == "bold"))
    return "\n\n".join(blocks) + "\n"


def markdown(sections: Iterable[Section]) -> str:
    return _document(
        sections, lambda text, bold: "**" * bold + _markdown_text(text) + "**" * bold, _markdown_table
    )


def _markdown_table(grid: Grid) -> Iterator[str]:
    columns = [
        [
            _markdown_text(header),
            "---:" if is_numeric else ":---",
            *(cells if is_numeric else map(_markdown_text, cells)),
        ]
        for header, cells, is_numeric in zip(grid.headers, grid.columns, grid.is_numeric, strict=True)
    ]
    return (f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _latex_text(text: str) -> str:
    # Brackets and stars would be read as arguments of a preceding \\.
    return re.sub(r"[\[\]*]|[^\[\]*]+", _latex_run, visible(text))


def _latex_run(run: re.Match[str]) -> str:
    return f"{{{run[0]}}}" if run[0] in "[]*" else str(_encoder().unicode_to_latex(run[0]))


@cache
def _encoder() -> Any:
    """Its macros need no package. Characters that have none, such as kanji, stay as they are."""
    from pylatexenc import latexencode

    lowered = {
        ord(char): rf"\textsubscript{{{plain}}}"
        for char, plain in zip("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-", strict=True)
    }
    raised = {
        ord(char): rf"\textsuperscript{{{plain}}}"
        for char, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)
    }
    others = {ord("|"): r"\textbar{}", ord("`"): r"\textasciigrave{}", ord(NOTHING): "--"}
    rule = latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, lowered | raised | others)
    return latexencode.UnicodeToLatexEncoder(conversion_rules=[rule, "defaults"], unknown_char_warning=False)


def _latex_number(text: str) -> str:
    if not text or text == NOTHING:
        return _latex_text(text)
    mantissa, _, exponent = text.replace("%", r"\%").partition("e")
    return f"${mantissa} \\times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"


def latex(sections: Iterable[Section]) -> str:
    def paragraph(text: str, bold: bool) -> str:
        return r"\noindent " + (rf"\textbf{{{_latex_text(text)}}}" if bold else _latex_text(text))

    return _document(sections, paragraph, _latex_table)


def _latex_table(grid: Grid) -> list[str]:
    """Plain `tabular`, so that no package is needed."""
    columns = [
        map(_latex_number if is_numeric else _latex_text, cells)
        for cells, is_numeric in zip(grid.columns, grid.is_numeric, strict=True)
    ]
    header, *rows = (
        " & ".join(row) + r" \\" for row in (map(_latex_text, grid.headers), *zip(*columns, strict=True))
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
