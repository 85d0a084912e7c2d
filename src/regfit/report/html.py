"""A document as HTML, for notebooks and for pasting into a word processor."""

from collections.abc import Iterable, Iterator
from html import escape

from regfit.errors import visible
from regfit.report.formats import Style
from regfit.results.document import Grid, Section, as_blocks


def draw(sections: Iterable[Section], style: Style) -> str:
    return as_blocks(sections, _paragraph, _table)


def _text(text: str) -> str:
    return escape(visible(text)).replace("$", "<span>$</span>")  # a notebook would start math there


def _paragraph(text: str, is_bold: bool) -> str:
    return f"<p><b>{_text(text)}</b></p>" if is_bold else f"<p>{_text(text)}</p>"


def _table(grid: Grid) -> Iterator[str]:
    sides = ["right" if is_numeric else "left" for is_numeric in grid.is_numeric]

    def row(tag: str, cells: Iterable[str]) -> str:
        own = (
            f'<{tag} style="text-align:{side}">{_text(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(own)}</tr>"

    yield f"<table>\n<thead>{row('th', grid.headers)}</thead>\n<tbody>"
    yield from (row("td", cells) for cells in zip(*grid.columns, strict=True))
    yield "</tbody>\n</table>"
