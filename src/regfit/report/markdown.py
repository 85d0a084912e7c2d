"""A document as Markdown, for pasting into a paper."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from regfit.errors import visible
from regfit.report.formats import Style
from regfit.results.document import Grid, Section, as_blocks

# An underscore within a word is no emphasis, and reads better left alone.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)[.)](?= )")


def draw(sections: Iterable[Section], style: Style) -> str:
    return as_blocks(sections, lambda text, is_bold: f"**{_text(text)}**" if is_bold else _text(text), _table)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", visible(text))


def _table(grid: Grid) -> Iterator[str]:
    columns = [
        [_text(header), "---:", *cells] if is_numeric else [_text(header), ":---", *map(cache(_text), cells)]
        for header, cells, is_numeric in zip(grid.headers, grid.columns, grid.is_numeric, strict=True)
    ]
    return map("| {} |".format, map(" | ".join, zip(*columns, strict=True)))
