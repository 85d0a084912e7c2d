"""A document as Markdown, for pasting into a paper."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from regfit.errors import visible
from regfit.report.formats import Style
from regfit.results.document import Grid, Section, as_blocks

# An underscore within a word is no emphasis, and reads better left alone.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)[.)](?= )")
_PLAIN = re.compile(r"(?:(?:[A-Za-z\d][A-Za-z\d :/-]*+)?+\0)*+", re.ASCII)  # cells that hold none


def draw(sections: Iterable[Section], style: Style) -> str:
    return as_blocks(sections, lambda text, is_bold: f"**{_text(text)}**" if is_bold else _text(text), _table)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", visible(text))


def _texts(cells: Sequence[str]) -> Iterable[str]:
    return cells if _PLAIN.fullmatch("\0".join([*cells, ""])) else map(cache(_text), cells)


def _table(grid: Grid) -> Iterator[str]:
    columns = [
        [_text(header), "---:", *cells] if is_numeric else [_text(header), ":---", *_texts(cells)]
        for header, cells, is_numeric in zip(grid.headers, grid.columns, grid.is_numeric, strict=True)
    ]
    return map("| {} |".format, map(" | ".join, zip(*columns, strict=True)))
