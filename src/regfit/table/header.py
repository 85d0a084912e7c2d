"""Find the separator and the header row together.

The header is the row that holds the names asked for. Failing that, it is the fullest row above
the first row of numbers. The separator is the one under which that row fits the rows below it.
"""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from regfit.errors import DataError, UsageError
from regfit.options import ReadOptions
from regfit.table.cells import PADDING, fold, is_number
from regfit.table.syntax import SPACES, index, make_chunk, split

DELIMITERS = (",", "\t", ";", "|", SPACES)
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
SAMPLE_ROWS = 1000
SAMPLE_CELLS = 12_000
_FEW_ROWS = 30  # enough to see a pattern


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells))

    @property
    def fullness(self) -> int:
        return len(set(self.cells) - {""})


class Reading(NamedTuple):
    """The top of a file under one separator."""

    delimiter: str
    header: Row | None
    above: list[Row]
    below: list[Row]
    is_named: bool  # the header was asked for, by name or by line


def sample_rows(head: bytes, encoding: str, delimiter: str) -> list[Row]:
    records = index(make_chunk(head, encoding, 1, delimiter)).take(slice(SAMPLE_ROWS))
    rows: list[Row] = []
    budget = SAMPLE_CELLS
    for line, text in zip(records.lines.tolist(), records.texts(), strict=True):
        cells = [
            cell.strip(PADDING) for cell in split(text, delimiter) or text.split("\n")[0].split(delimiter)
        ]
        if any(cells) and not (line == 1 and text.strip('"').lower().startswith("sep=")):
            rows.append(Row(line, text, cells))
            budget -= len(cells)
        if budget < 0 and len(rows) > _FEW_ROWS:
            break
    return rows


def usual_width(rows: list[Row], preferred: int = 0) -> int:
    rows = [row for row in rows[: 4 * _FEW_ROWS] if not row.text.startswith("# ")]
    counts = Counter(len(row.cells) for row in [row for row in rows if row.has_number] or rows)
    return max(counts, key=lambda width: (counts[width], width == preferred), default=preferred)


def find_header(head: bytes, encoding: str, names: Collection[str], options: ReadOptions) -> Reading:
    wanted = {fold(name) for name in names} - {""}
    readings = []
    for delimiter in _delimiters(head, options):
        rows = sample_rows(head, encoding, delimiter)
        readings.append(_read(rows, delimiter, wanted, options))
    best = max(readings, key=lambda reading: _merit(reading, wanted))
    if "header_line" in options and best.header is None:
        raise DataError(f"--header-line {options['header_line']}: no row of names starts on that line.")
    return best


def _delimiters(head: bytes, options: ReadOptions) -> list[str]:
    if "delimiter" in options:
        delimiter = _SPELLED.get(options["delimiter"], options["delimiter"])
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0' or delimiter.isalnum():
            raise UsageError("--delimiter takes one punctuation character, 'tab' or 'space'.")
        return [delimiter]
    if declared := re.match(rb'"?sep=([,;|\t ])', head, re.IGNORECASE):
        return [declared[1].decode()]
    return [delimiter for delimiter in DELIMITERS if delimiter == "," or delimiter.encode() in head]


def _uncommented(row: Row) -> Row:
    """A header may be written as a comment, as NumPy and gnuplot do."""
    if not row.text.startswith("#"):
        return row
    first = row.cells[0].lstrip("# ")
    return row._replace(
        cells=row.cells[1:] if row.text.startswith("# ") and not first else [first, *row.cells[1:]]
    )


def _hits(row: Row, wanted: set[str]) -> int:
    return len(wanted.intersection(fold(cell) for cell in row.cells if len(cell) < 500))


def _read(rows: list[Row], delimiter: str, wanted: set[str], options: ReadOptions) -> Reading:
    if options.get("no_header") or not rows:
        return Reading(delimiter, None, [], rows, False)
    if "header_line" in options:
        position = next((i for i, row in enumerate(rows) if row.line == options["header_line"]), None)
        if position is None:
            return Reading(delimiter, None, [], rows, False)
    else:
        position = _by_names(rows, wanted)
    is_named = position is not None
    if position is None:
        position = _by_shape(rows)
    header = rows[position]
    if header.text.startswith("# ") or _hits(_uncommented(header), wanted) > _hits(header, wanted):
        header = _uncommented(header)
    return Reading(delimiter, header, rows[:position], rows[position + 1 :], is_named)


def _by_names(rows: list[Row], wanted: set[str]) -> int | None:
    best, best_rank, data_rows = None, (1, False, 0), 0
    for i, row in enumerate(rows):
        hits = max(_hits(row, wanted), _hits(_uncommented(row), wanted) if row.text[0] == "#" else 0)
        if hits:
            # A title or a row of settings may hold a name too; the real header is as wide as the data.
            fits = abs(len(row.cells) - usual_width(rows[i + 1 : i + 6], len(row.cells))) <= 1
            rank = (hits, fits, row.fullness)
            if rank > best_rank if data_rows or row.has_number else rank >= best_rank:
                best, best_rank, data_rows = i, rank, 0
                continue
        if best is not None and len(row.cells) >= len(rows[best].cells) and row.has_number:
            data_rows += 1
            if data_rows > _FEW_ROWS:
                break
    return best


def _by_shape(rows: list[Row]) -> int:
    width = usual_width(rows[-4 * _FEW_ROWS :])
    fitting = [i for i, row in enumerate(rows) if len(row.cells) >= width - 1] or [0]
    counts = {i: sum(map(is_number, rows[i].cells[:100])) for i in fitting}
    usual = Counter(counts.values()).most_common(1)[0][0]
    first_data = next((i for i in fitting if 2 * counts[i] > usual), fitting[0])
    above = [i for i in fitting if i < first_data]
    return max(above, key=lambda i: (rows[i].text[0] != "#", rows[i].fullness), default=first_data)


def _merit(reading: Reading, wanted: set[str]) -> tuple[int, bool, float]:
    names = len(reading.header.cells) if reading.header else 0
    width = usual_width(reading.below, names)
    fits = names >= width - 1 and (width > 1 or names == 1)
    cells = [cell for row in reading.below[:_FEW_ROWS] for cell in row.cells[:20]]
    hits = _hits(reading.header, wanted) if reading.header and fits else 0
    return hits, width > 1, sum(map(is_number, cells)) / max(len(cells), 1)
