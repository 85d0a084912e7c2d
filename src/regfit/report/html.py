"""A document as HTML, for notebooks and for pasting into a word processor."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from regfit.errors import visible
from regfit.report.formats import Style
from regfit.results.document import Grid, Section, as_blocks


def draw(sections: Iterable[Section], style: Style) -> str:
    return as_blocks(sections, _paragraph, _table)


def _text(text: str) -> str:
    return escape(visible(text)).replace("$", "<span>$</span>")  # a notebook would start math there


def _texts(cells: Sequence[str]) -> Iterable[str]:
    whole = "".join(cells)
    return cells if _text(whole) == whole else map(_text, cells)


def _paragraph(text: str, is_bold: bool) -> str:
    return f"<p><b>{_text(text)}</b></p>" if is_bold else f"<p>{_text(text)}</p>"


def _table(grid: Grid) -> Iterator[str]:
    def row(tag: str) -> str:
        sides = ("right" if is_numeric else "left" for is_numeric in grid.is_numeric)
        return "<tr>" + "".join(f'<{tag} style="text-align:{side}">%s</{tag}>' for side in sides) + "</tr>"

    yield f"<table>\n<thead>{row('th') % tuple(map(_text, grid.headers))}</thead>\n<tbody>"
    yield from map(row("td").__mod__, zip(*map(_texts, grid.columns), strict=True))
    yield "</tbody>\n</table>"
