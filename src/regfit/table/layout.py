"""What the first rows say about a whole file: its columns, their types and where the data starts."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from regfit.errors import DataError, Notice, counted, quoted
from regfit.options import ReadOptions
from regfit.table.cells import MissingMarks, is_number, proven_point
from regfit.table.columns import Columns, Kind, kind_of
from regfit.table.header import Reading, Row, find_header, usual_width
from regfit.table.source import Source

_SPOKEN = {"\t": "tab", " ": "spaces"}
_FAILED_READING = r"(?i)[<>≤≥] ?-?[\d.,]+|#[A-Z/0]+[!?]|[-+]?inf|n\.?d\.?|ovrflw|over"
COMMENT = r"#(?!N/A|[A-Z/0]+[!?])"  # #N/A and #DIV/0! are cells


class Layout(NamedTuple):
    delimiter: str
    columns: Columns
    header: list[str]  # as written
    width: int  # cells in a usual row: more than the columns if rows end in separators
    first_line: int
    has_comments: bool  # false where # starts the rows' labels, as in #1 and #2
    points: dict[int, str | None]  # each numeric column's decimal mark, if its first cells prove one
    sample: list[Row]


def holds_data(row: Row, kinds: Sequence[Kind], sample: Sequence[Row]) -> bool:
    """Whether a row at the table's edge is an observation, rather than units or a footnote.

    It is if it has a reading, even a failed one, where readings belong, or a level that other rows have.
    """
    for i, (cell, kind) in enumerate(zip(row.cells, kinds, strict=False)):
        if kind in ("number", "mixed", "empty") and (is_number(cell) or re.fullmatch(_FAILED_READING, cell)):
            return True
        if kind == "date" and kind_of([cell], MissingMarks()) == "date":
            return True
        is_word = kind == "text" and any(map(str.isalnum, cell))
        if is_word and any(other.cells[i] == cell for other in sample if other.line != row.line):
            return True
    return False


def read_layout(
    head: bytes,
    source: Source,
    names: Collection[str],
    options: ReadOptions,
    marks: MissingMarks,
    notices: list[Notice],
) -> Layout:
    reading = find_header(
        head, source.piece_encoding, names, {"delimiter": ",", **options} if source.sheet else options
    )
    if reading.header is None and not reading.below:
        raise DataError(f"{source.name} is empty.")
    marked = [row for row in reading.below if re.match(COMMENT, row.text)]
    has_comments = 2 * sum(row.has_number and row.text[1:2] != " " for row in marked) <= len(reading.below)
    skipped = {row.line for row in marked if has_comments}
    rows = [row for row in reading.below if row.line not in skipped]
    header, width = _fit_header(reading, rows)
    numeric = [row for row in rows if row.has_number]
    if reading.is_named and numeric and all(len(row.cells) < len(header) for row in numeric):
        raise wrong_width(
            f"{source.name}, line {numeric[0].line}", numeric[0].text, len(numeric[0].cells), width
        )
    rows = [row for row in rows if len(row.cells) >= len(header) or not row.has_number]
    sample = [row for row in rows if row.has_number] or [row for row in rows if len(row.cells) >= len(header)]
    by_column = [[row.cells[i] for row in sample] for i in range(len(header))]
    kinds = [kind_of(cells, marks) for cells in by_column]
    if reading.header and not reading.is_named and _looks_like_data(header, kinds):
        raise DataError(
            f"{source.name}, line {reading.header.line}: the first row looks like data, not names. "
            f"Add --no-header and use @1, @2…, or --header-line {reading.header.line} if it is the header."
        )

    sub_headers = _sub_headers(rows, kinds, sample, marks)
    if reading.above:
        message = (
            f"{counted(len(reading.above), 'row')} above the header set aside: "
            f"{quoted(reading.above[0].text)}."
        )
        notices.append(Notice("title_rows", f"{source.name}: {message}"))
    for row in sub_headers:
        message = f"{source.name}, line {row.line}: set aside as units or a sub-header: {quoted(row.text)}."
        notices.append(Notice("sub_header", message))
    last = sub_headers[-1] if sub_headers else reading.header
    labels, flags = _tell_apart(header, sub_headers)
    return Layout(
        reading.delimiter,
        Columns(labels, kinds, source.name, flags, _how(source, reading)),
        header,
        width,
        last.line + last.text.count("\n") + 1 if last else rows[0].line if rows else 1,
        has_comments,
        {i: proven_point(cells) for i, cells in enumerate(by_column) if kinds[i] == "number"},
        sample,
    )


def wrong_width(place: str, text: str, cells: int, width: int) -> DataError:
    return DataError(
        f"{place}: {counted(cells, 'cell')} where the table has {width}: {quoted(text)}. "
        "Mend the row, or check --delimiter and --header-line."
    )


def _how(source: Source, reading: Reading) -> str:
    """How the file was read, and the flags that change it."""
    header = f" and the header on line {reading.header.line}" if reading.header else ""
    if source.sheet:
        return f"\nRead {source.sheet}{header}. If that is wrong, use --sheet or --header-line."
    separator = _SPOKEN.get(reading.delimiter, quoted(reading.delimiter))
    return (
        f"\nRead as {source.encoding or 'ASCII'} with separator {separator}{header}. "
        "If that is wrong, use --encoding, --delimiter or --header-line."
    )


def _fit_header(reading: Reading, rows: list[Row]) -> tuple[list[str], int]:
    """A name for each column, and the number of cells in a usual row."""
    header = reading.header.cells if reading.header else []
    width = usual_width(rows, len(header))
    if reading.header is None:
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
    if width == len(header) + 1 and are_names and (reading.delimiter != "," or reading.header.text[0] == '"'):
        return ["", *header], width
    return header, len(header)


def _looks_like_data(header: list[str], kinds: list[Kind]) -> bool:
    numeric = [name for name, kind in zip(header, kinds, strict=True) if kind == "number"]
    return bool(numeric) and all(map(is_number, numeric))


def _sub_headers(rows: list[Row], kinds: list[Kind], sample: list[Row], marks: MissingMarks) -> list[Row]:
    """Rows before the first observation that have words where numbers belong."""
    count = 0
    for i, row in enumerate(rows):
        if holds_data(row, kinds, sample):
            return rows[:count]
        measured = [cell for cell, kind in zip(row.cells, kinds, strict=False) if kind in ("number", "date")]
        is_unitless = set(measured) == {"-"} and set(row.cells) == {"-", ""}
        if is_unitless or not all(map(marks.in_numbers, measured)):
            count = i + 1
    return []


def _tell_apart(header: list[str], sub_headers: list[Row]) -> tuple[list[str], list[int]]:
    """Add sub-labels to repeated names. Beside a column that has none, they mark its flags."""
    header = [" ".join(name.splitlines()) for name in header]
    counts = Counter(header)
    subs = [
        " ".join(filter(None, (row.cells[i] for row in sub_headers if i < len(row.cells))))
        for i in range(len(header))
    ]
    with_value = {name for name, sub in zip(header, subs, strict=True) if not sub}
    variants = Counter(name for name, _ in set(zip(header, subs, strict=True)))
    names, flags = list(header), []
    for i, (name, sub) in enumerate(zip(header, subs, strict=True)):
        if name and sub and counts[name] > 1 and variants[name] > 1:
            names[i] = f"{name} {sub}"
            if name in with_value:
                flags.append(i)
    return names, flags
