"""A document as Markdown or LaTeX, for pasting into a paper."""

import re
from collections.abc import Iterable, Iterator

from regfit.errors import visible
from regfit.report.document import Grid, Section
from regfit.report.text import NOTHING

_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: "{" + char + "}" for char in "[]*"}  # these would be read as arguments of a preceding \\
    | {
        char: f"${name}$"
        for char, name in zip(
            "σλχ×−·±Δ",
            [r"\sigma", r"\lambda", r"\chi", r"\times", r"-", r"\cdot", r"\pm", r"\Delta"],
            strict=True,
        )
    }
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "²": "$^2$"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "μ": r"$\mu$",
        NOTHING: "--",
        "`": r"\textasciigrave{}",
    }
)


def _markdown_text(text: str) -> str:
    # An underscore within a word is no emphasis, and reads better left alone.
    return re.sub(
        r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)[.)](?= )", r"\\\g<0>", visible(text)
    )


def markdown(sections: Iterable[Section]) -> str:
    blocks = []
    for item in (item for section in sections for item in section):
        if isinstance(item, Grid):
            blocks += [f"**{_markdown_text(item.title)}**"] * bool(item.title)
            blocks.append("\n".join(_markdown_table(item)))
        else:
            text = _markdown_text((item.gap if item.gap == " " else "; ").join(item.phrases).strip())
            blocks.append(f"**{text}**" if item.style == "bold" else text)
    return "\n\n".join(blocks) + "\n"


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
    return visible(text).translate(_LATEX)


def _latex_number(text: str) -> str:
    if not text or text == NOTHING:
        return _latex_text(text)
    mantissa, _, exponent = text.replace("%", r"\%").partition("e")
    return f"${mantissa} \\times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"


def latex(sections: Iterable[Section]) -> str:
    blocks = []
    for item in (item for section in sections for item in section):
        if isinstance(item, Grid):
            blocks += [rf"\noindent\textbf{{{_latex_text(item.title)}}}"] * bool(item.title)
            blocks.append("\n".join(_latex_table(item)))
        else:
            blocks.append(
                r"\noindent " + _latex_text((item.gap if item.gap == " " else "; ").join(item.phrases))
            )
    return "\n\n".join(blocks) + "\n"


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
