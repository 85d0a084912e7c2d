"""What the first rows say about a whole file: its columns, their types and where the data starts."""

import re
from collections.abc import Collection
from itertools import takewhile
from typing import NamedTuple

from regfit.errors import DataError, Notice, counted, quoted
from regfit.read.cells.columns import Columns, Traits
from regfit.read.cells.values import MissingMarks, is_number, proven_point
from regfit.read.layout.header import Top, find_header, first_block, usual_width
from regfit.read.layout.names import column_names
from regfit.read.layout.shape import Row, Shape, shape_of_table
from regfit.read.text.source import Source
from regfit.settings import Reading

_SPOKEN = {"\t": "tab", " ": "spaces"}
_ROWS_ABOVE = 2  # of the names, that may be part of the header


class Layout(NamedTuple):
    delimiter: str
    columns: Columns
    header: list[str]  # as written
    header_rows: list[Row]  # the names, with their sub-labels and units
    header_line: int  # of the names, or of the first row if there are none
    width: int  # cells in a usual row: more than the columns if rows end in separators
    first_line: int
    has_comments: bool  # false where # starts the rows' labels, as in #1 and #2
    shape: Shape


def is_comment(text: str) -> bool:
    """#N/A and #DIV/0! are cells."""
    return text.startswith("#") and not re.match(r"#(?:N/A|[A-Z/0]+[!?])", text)


def read_layout(
    head: bytes,
    first_line: int,
    source: Source,
    names: Collection[str],
    settings: Reading,
    notices: list[Notice],
) -> Layout:
    """`head` is whole lines, the first of which has that number in the file."""
    with_delimiter = settings._replace(delimiter=",") if source.sheet else settings
    top = find_header(head, source.piece_encoding, first_line, names, with_delimiter)
    _require_rows(top, source, settings)
    marks = MissingMarks(settings.na)
    has_comments = _has_comments(top.below)
    rows = [row for row in top.below if not (has_comments and is_comment(row.text))]
    cells, width = _fit_header(top, first_block(rows))
    shape = shape_of_table(rows, len(cells), marks)
    _check_header(top, rows, shape, names, source.name)

    upper, lower = _rows_above(top, shape), _rows_below(rows, shape)
    if top.header and not lower and len(rows) > 1 and _numbers_the_columns(rows[0], cells, upper, settings):
        lower, shape = rows[:1], shape_of_table(rows[1:], len(cells), marks)
    header_rows = [*upper, top.header, *lower] if top.header else []
    grid = [*(_padded(row, cells) for row in upper), cells, *(_padded(row, cells) for row in lower)]
    is_fixed = settings.header_line or settings.lines or settings.no_header
    found = column_names(grid, 0 if is_fixed else None)
    main = header_rows[found.main] if header_rows else None
    notices += _set_aside(source.name, [*top.above, *header_rows[len(upper) :]], main)
    traits = [
        Traits(kind, shape.by_column[i], found.aliases[i], i in found.flags, headings=found.headings[i])
        for i, kind in enumerate(shape.kinds)
    ]
    points = _points(shape, found.names, source, settings, notices)
    columns = Columns(
        found.names,
        traits,
        points,
        source.name,
        "" if settings.is_borrowed else _how(source, top.delimiter, main),
        has_extra_marks=bool(marks.extra),
    )
    last = [*header_rows, *lower][-1:]
    start = last[0].last_line + 1 if last else rows[0].line if rows else first_line
    header = grid[found.main]
    return Layout(
        top.delimiter,
        columns,
        header,
        header_rows,
        main.line if main else start,
        width,
        start,
        has_comments,
        shape,
    )


def _require_rows(top: Top, source: Source, settings: Reading) -> None:
    if settings.header_line is not None and (not top.header or top.header.line != settings.header_line):
        raise DataError(f"--header-line {settings.header_line}: no row of names starts on that line.")
    if top.header is None and not top.below:
        where = f" on --lines {settings.lines}" if settings.lines is not None else ""
        raise DataError(f"{source.name} is empty{where}.")


def _has_comments(rows: list[Row]) -> bool:
    labelled = [row for row in rows if is_comment(row.text) and row.text[1:2] != " " and row.has_number]
    return 2 * len(labelled) <= len(rows)


def _fit_header(top: Top, rows: list[Row]) -> tuple[list[str], int]:
    """A cell for each column, and the number of cells in a usual row."""
    header = top.header.cells if top.header else []
    width = usual_width(rows, len(header))
    if top.header is None:
        return [""] * width, width
    if width <= len(header):
        named = max((i + 1 for i, name in enumerate(header) if name), default=1)
        return header[: max(named, width)], max(named, width)
    usual = [row for row in rows if len(row.cells) == width]
    if not any(any(row.cells[len(header) :]) for row in usual):
        return header, width
    # R leaves the row names without a heading. Unquoted decimal commas look the same, so ask for proof.
    firsts = [row.cells[0] for row in usual]
    are_names = len(set(firsts)) == len(firsts) and all(
        cell.isdigit() or not is_number(cell) for cell in firsts
    )
    if width == len(header) + 1 and are_names and (top.delimiter != "," or top.header.text[0] == '"'):
        return ["", *header], width
    return header, len(header)


def _check_header(top: Top, rows: list[Row], shape: Shape, names: Collection[str], source: str) -> None:
    if top.header is None:
        return
    block = first_block(rows)
    is_too_wide = top.is_named and not any(len(row.cells) >= shape.count and row.has_number for row in block)
    if is_too_wide and (numeric := [row for row in block if row.has_number]):
        raise DataError(
            f"{source}, line {numeric[0].line}: {wrong_width(numeric[0], shape.count)} "
            "Mend the header, check --delimiter and --header-line, or add --no-header if there is none."
        )
    asked = {int(name[1:]) - 1 for name in names if re.fullmatch(r"@\d{1,9}", name)}
    measured = {i for i, kind in enumerate(shape.kinds) if kind == "number"}
    cells = [cell for i, cell in enumerate(top.header.cells) if i in (asked & measured or measured)]
    if not top.is_named and cells and all(map(is_number, cells)):
        line = top.header.line
        raise DataError(
            f"{source}, line {line}: the first row looks like data, not names. "
            f"Add --no-header and use @1, @2…, or --header-line {line} if it is the header."
        )


def wrong_width(row: Row, width: int) -> str:
    return f"{counted(len(row.cells), 'cell')} where the table has {width}: {quoted(row.text)}."


def _rows_above(top: Top, shape: Shape) -> list[Row]:
    """Those that adjoin the header and are as wide as it, such as a row of stations above their measures."""
    rows: list[Row] = []
    below = top.header
    for row in reversed(top.above[-_ROWS_ABOVE:]):
        is_part = len(row.cells) >= shape.count and not row.text.startswith("#") and not row.has_number
        if below is None or below.after_gap or not is_part or any(row.cells[shape.count :]):
            break
        rows.insert(0, below := row)
    return rows


def _rows_below(rows: list[Row], shape: Shape) -> list[Row]:
    """Sub-labels and units: those before the first observation that have words where readings belong."""

    def is_unitless(row: Row) -> bool:
        return set(row.cells) == {"-", ""} and not row.cells[0]

    opening = list(takewhile(lambda row: is_unitless(row) or shape.is_remark(row), rows))
    worded = [
        i for i, row in enumerate(opening) if is_unitless(row) or any(row.cells[1:]) or not row.cells[1:]
    ]
    return opening[: worded[-1] + 1] if worded and len(opening) < len(rows) else []


def _numbers_the_columns(row: Row, names: list[str], upper: list[Row], settings: Reading) -> bool:
    """Whether a first row of numbers is a second row of headings, as 1, 2, 3 are under each genotype."""
    if settings.stack is None or any(any(above.cells[1:]) for above in upper):
        return False
    if len(settings.stacked_names) > 1:
        return True
    runs: list[list[str]] = []
    for i, (name, cell) in enumerate(zip(names, row.cells, strict=False)):
        if not runs or name not in ("", names[i - 1]):
            runs.append([])
        runs[-1] += filter(None, [cell])
    counting = [run == [str(i + 1) for i in range(len(run))] and len(run) > 1 for run in runs if run]
    return len(counting) > 1 and all(counting)


def _padded(row: Row, header: list[str]) -> list[str]:
    return (row.cells + [""] * len(header))[: len(header)]


def _set_aside(source: str, rows: list[Row], main: Row | None) -> list[Notice]:
    notices = []
    if titles := [row for row in rows if not main or row.line < main.line]:
        span = f"line {titles[0].line}" if len(titles) == 1 else f"lines {titles[0].line}-{titles[-1].line}"
        start = "header" if main else "table"
        message = f"{source}, {span}: set aside, above the {start}: {quoted(titles[0].text)}."
        notices.append(Notice("title_rows", message))
    for row in rows:
        if main and row.line > main.line:
            message = f"{source}, line {row.line}: set aside as units or a sub-header: {quoted(row.text)}."
            notices.append(Notice("sub_header", message))
    return notices


def _points(
    shape: Shape, names: list[str], source: Source, settings: Reading, notices: list[Notice]
) -> list[str | None]:
    """Each column's own decimal mark, or else the one on which the other columns agree."""
    if source.sheet:
        return [settings.decimal or "."] * shape.count
    points = [
        proven_point(cells) if kind == "number" else None
        for cells, kind in zip(shape.by_column, shape.kinds, strict=True)
    ]
    if settings.decimal:
        return list(map(settings.point, points))
    if len(agreed := set(points) - {None}) != 1:
        return points
    (common,) = agreed
    for i in (i for i, point in enumerate(points) if point is None):
        separator = "." if common == "," else ","
        grouped = next((text for text in shape.by_column[i] if separator in text and is_number(text)), None)
        if grouped and common == ".":
            message = (
                f"In column {quoted(names[i])}, the comma of {quoted(grouped)} was read as a thousands "
                "separator, because other columns have decimal points. --decimal decides otherwise."
            )
            notices.append(Notice("thousands", message))
        points[i] = None if grouped and common == "," else common
    return points


def _how(source: Source, delimiter: str, header: Row | None) -> str:
    """How the file was read, and the flags that change it."""
    place = f" and the header on line {header.line}" if header else ""
    unheaded = " If the table has no names, add --no-header and use @1, @2…" if header else ""
    if source.sheet:
        return f"\nRead {source.sheet}{place}. If that is wrong, use --sheet or --header-line.{unheaded}"
    separator = _SPOKEN.get(delimiter, quoted(delimiter))
    guess, flag = (f"as {source.encoding} ", "--encoding, ") if source.is_guess else ("", "")
    advice = f"If that is wrong, use {flag}--delimiter or --header-line."
    return f"\nRead {guess}with separator {separator}{place}. {advice}{unheaded}"
