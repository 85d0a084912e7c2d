"""A document as aligned text. No cell is ever shortened: a table too wide continues below."""

from collections.abc import Iterable, Iterator, Sequence

lazy from rich.style import Style as Look

from regfit.errors import visible
from regfit.report.formats import Style
from regfit.results.document import Grid, Section, Sentence
from regfit.results.styles import width

Line = tuple[str, str]  # the text, and its rich style
PROSE_WIDTH = 80


def draw(sections: Iterable[Section], style: Style) -> str:
    lines = _lay_out(sections, style.width)
    if not style.styled:
        return "".join([text + "\n" for text, _ in lines])
    return "".join([(Look.parse(look).render(text) if look else text) + "\n" for text, look in lines])


def _lay_out(sections: Iterable[Section], columns: int | None) -> Iterator[Line]:
    """With no number of `columns`, as in a pipe, tables keep a row to a line."""
    for i, section in enumerate(sections):
        if i:
            yield "", ""
        for item in section:
            yield from (
                _grid(item, columns) if isinstance(item, Grid) else _sentence(item, columns or PROSE_WIDTH)
            )


def _sentence(sentence: Sentence, columns: int) -> Iterator[Line]:
    line, indent = "", "  " if sentence.style == "bold" else ""
    for phrase in map(visible, sentence.phrases):
        if line and width(line + sentence.gap + phrase) > columns:
            yield line, sentence.style
            line = indent + phrase
        else:
            line += sentence.gap + phrase if line else phrase
    yield line, sentence.style


def _on_points(cells: Sequence[str]) -> list[str]:
    """Padded so that the decimal points line up."""
    points = [len(cell.partition(".")[0].partition("e")[0]) for cell in cells]
    before = max(points, default=0)
    cells = [" " * (before - point) + cell for cell, point in zip(cells, points, strict=True)]
    size = max(map(len, cells), default=0)
    return [cell.ljust(size) for cell in cells]


def _column(header: str, cells: Sequence[str], is_numeric: bool) -> list[str]:
    cells = [visible(header), *(_on_points(cells) if is_numeric else map(visible, cells))]
    widths = list(map(len if is_numeric and header.isascii() else width, cells))
    size = max(widths)
    if is_numeric:
        return [" " * (size - cell_width) + cell for cell, cell_width in zip(cells, widths, strict=True)]
    return [cell + " " * (size - cell_width) for cell, cell_width in zip(cells, widths, strict=True)]


def _grid(grid: Grid, columns: int | None) -> Iterator[Line]:
    if grid.title:
        yield from _sentence(Sentence(grid.title.split(" "), "bold"), columns or PROSE_WIDTH)
    first, *others = map(_column, grid.headers, grid.columns, grid.is_numeric, strict=True)
    # Closer columns read better than a table in two parts.
    cells = sum(width(column[0]) for column in (first, *others))
    gutter = " " if columns and cells + len(others) <= columns < cells + 2 * len(others) else "  "
    panels: list[list[list[str]]] = [[first]]
    for column in others:
        used = sum(width(each[0]) + len(gutter) for each in panels[-1])
        if columns and len(panels[-1]) > 1 and used + width(column[0]) > columns:
            is_pair = "upper" in column[0] and len(panels[-1]) > 2  # an interval's ends stay together
            panels.append([first, *([panels[-1].pop()] if is_pair else [])])
        panels[-1].append(column)
    for i, panel in enumerate(panels):
        header, *rows = map(gutter.join, zip(*panel, strict=True))
        if i:
            yield "", ""
        yield header.rstrip(), "bold cyan"
        yield "─" * min(width(header), columns or 10**6), "dim"
        yield from [(row.rstrip(), "") for row in rows]
