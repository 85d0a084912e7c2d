"""Find the separator and the header row together.

The header is the first row that holds the names asked for and has a table beneath it. Failing that,
it is the row above the largest block of numbers. The separator is the one under which it fits its rows.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from regfit.errors import UsageError
from regfit.read.cells.values import MissingMarks, fold, is_number
from regfit.read.layout.shape import Row, Shape, in_blocks
from regfit.read.text.syntax import SPACES, Records, blank_rows, index, make_chunk
from regfit.settings import Reading

DELIMITERS = (",", "\t", ";", "|", SPACES)
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
SAMPLE_ROWS = 1000
SAMPLE_CELLS = 12_000
_FEW_ROWS = 30  # enough to see a pattern
_HEADER_ROWS = 5  # names, sub-labels and units together
_LATER_BLOCKS = 20  # how many beyond the sample are searched for the names


class Top(NamedTuple):
    """The top of a file under one separator."""

    delimiter: str
    header: Row | None
    above: list[Row]
    below: list[Row]
    is_named: bool  # the header was asked for, by name or by line


def usual_width(rows: Sequence[Row], preferred: int = 0) -> int:
    rows = [row for row in rows[: 4 * _FEW_ROWS] if not row.text.startswith("# ")]
    counts = Counter(len(row.cells) for row in [row for row in rows if row.has_number] or rows)
    return max(counts, key=lambda width: (counts[width], width == preferred), default=preferred)


def first_block(rows: Sequence[Row]) -> list[Row]:
    """The first that holds numbers."""
    blocks = in_blocks(rows)
    return next((block for block in blocks if any(row.has_number for row in block)), list(rows))


def find_header(
    head: bytes, encoding: str, first_line: int, names: Collection[str], settings: Reading
) -> Top:
    wanted = {fold(name) for name in names} - {""}
    tops = []
    for delimiter in delimiters_of(head, settings):
        records = index(make_chunk(head, encoding, first_line, delimiter))
        tops.append(_read(_samples(records, delimiter), delimiter, wanted, settings))
    return max(tops, key=lambda top: _merit(top, wanted)) if tops[1:] else tops[0]


def delimiters_of(head: bytes, settings: Reading) -> list[str]:
    if settings.delimiter is not None:
        delimiter = _SPELLED.get(given := settings.delimiter, given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0' or delimiter.isalnum():
            raise UsageError("--delimiter takes one punctuation character, 'tab' or 'space'.")
        return [delimiter]
    if declared := re.match(rb'"?sep=([,;|\t ])', head, re.IGNORECASE):
        return [declared[1].decode()]
    return [delimiter for delimiter in DELIMITERS if delimiter == "," or delimiter.encode() in head]


def _samples(records: Records, delimiter: str) -> Iterator[list[Row]]:
    """The first rows, and then the first rows from each gap beyond them."""
    gaps, start = np.array(blank_rows(records, delimiter), int), 0
    while True:
        rows: list[Row] = []
        budget, after_gap = SAMPLE_CELLS, False
        some = records.take(slice(start, start + SAMPLE_ROWS))
        for line, text in zip(some.lines.tolist(), some.texts(), strict=True):
            row, start = Row.of(line, text, delimiter, after_gap), start + 1
            after_gap = not any(row.cells)
            if not after_gap and not (line == 1 and text.strip('"').lower().startswith("sep=")):
                rows.append(row)
                budget -= len(row.cells)
            if budget < 0 and len(rows) > _FEW_ROWS:
                break
        yield rows
        if not len(later := gaps[gaps >= start - _HEADER_ROWS]) or start >= len(records.lines):
            return
        start = int(later[0]) + 1


def uncommented(row: Row) -> Row:
    """A header may be written as a comment, as NumPy and gnuplot do."""
    if not row.text.startswith("#"):
        return row
    first = row.cells[0].lstrip("# ")
    if row.text.startswith("# ") and not first:
        return row._replace(cells=row.cells[1:])
    return row._replace(cells=[first, *row.cells[1:]])


def hits(row: Row, wanted: set[str]) -> int:
    numeric = set("-0123456789").difference(name[:1] for name in wanted)  # most cells, and they cannot match
    return len(
        wanted.intersection(fold(cell) for cell in row.cells if cell[:1] not in numeric and len(cell) < 500)
    )


def _read(samples: Iterator[list[Row]], delimiter: str, wanted: set[str], settings: Reading) -> Top:
    rows = next(samples)
    if settings.no_header or not rows:
        first = _first_observation(rows)[0] if rows and settings.lines is None else 0
        return Top(delimiter, None, rows[:first], rows[first:], False)
    position = (
        0 if settings.header_line is not None or settings.lines is not None else _by_names(rows, wanted)
    )
    for later in islice(samples, _LATER_BLOCKS) if position is None and wanted else ():
        if (position := _by_names(later, wanted)) is not None:
            rows, position = rows[:1] + later, position + 1
            break
    is_named = position is not None
    if position is None:
        position = _by_shape(rows)
    header = rows[position]
    if header.text.startswith("# ") or (
        (bare := uncommented(header)) is not header and hits(bare, wanted) > hits(header, wanted)
    ):
        header = uncommented(header)
    return Top(delimiter, header, rows[:position], rows[position + 1 :], is_named)


def heads_a_table(header: Row, below: Sequence[Row]) -> bool:
    """Whether rows of numbers as wide as it follow, and not just its columns' statistics."""
    first = next((i for i, row in enumerate(below[:_HEADER_ROWS]) if row.has_number), None)
    if first is None:
        return False
    rows = [row for row in first_block(below[first : first + _FEW_ROWS]) if row.has_number]
    statistics = takewhile(bool, (row.statistic for row in rows))
    are_statistics = len({each.label for each in statistics if each}) == len(rows)
    return abs(len(header.cells) - usual_width(rows, len(header.cells))) <= 1 and not are_statistics


def _by_names(rows: list[Row], wanted: set[str]) -> int | None:
    """A title or a row of settings may hold a name too, so what lies beneath each candidate counts."""
    best, best_rank = None, (0, False)
    for i, row in enumerate(rows if wanted else ()):
        if best is not None and best_rank[1] and i > best + _FEW_ROWS and not _opens_block(rows, i):
            continue
        count = max(hits(row, wanted), hits(uncommented(row), wanted) if row.text[0] == "#" else 0)
        if count and count >= best_rank[0]:
            below = rows[i + 1 : i + 1 + _FEW_ROWS]
            rank = (count, heads_a_table(row, below))
            if rank > best_rank:
                best, best_rank = i, rank
    return best


def _opens_block(rows: list[Row], i: int) -> bool:
    return any(row.after_gap for row in rows[i - _HEADER_ROWS : i + 1])


def _first_observation(rows: list[Row]) -> tuple[int, int]:
    """Where the readings begin that are like those of the largest block, and how many cells they have."""
    largest = max(in_blocks(rows), key=lambda block: sum(len(row.cells) for row in block if row.has_number))
    width = usual_width(largest[-4 * _FEW_ROWS :])
    shape = Shape([row for row in largest if len(row.cells) == width], width, MissingMarks())
    filled = sorted(row.filled for row in shape.sample) or [0]
    wide = [i for i, row in enumerate(rows) if len(row.cells) >= width - 1] or [0]
    # A title may hold a number, but leaves most of its cells empty.
    full = (i for i in wide if 2 * rows[i].filled > filled[len(filled) // 2])
    first = next((i for i in full if _is_observation(rows[i], shape)), wide[0])
    while first and not rows[first].after_gap and _is_observation(rows[first - 1], shape, leniently=True):
        first -= 1
    return first, width


def _by_shape(rows: list[Row]) -> int:
    """The row of names above the first observation."""
    first, width = _first_observation(rows)
    above = [i for i in range(first) if len(rows[i].cells) >= width - 1]
    above = [i for i in above if rows[i].text[0] != "#"] or above
    if not above:
        return first
    names = above[-1]
    # Sub-labels may stand below a row of empty cells. The fuller row above that has the names.
    if names and rows[names].after_gap and rows[names].line - rows[names - 1].last_line == 2:
        upper = rows[names - 1]
        if len(upper.cells) >= width and upper.filled > rows[names].filled and not rows[names].cells[0]:
            return names - 1
    return names


def _is_observation(row: Row, shape: Shape, leniently: bool = False) -> bool:
    readings, words = shape.census(row)
    if leniently:
        return readings > 0 and len(row.cells) == shape.count and 0 not in words
    return readings > 0 and shape.fits(row) and not row.text.startswith("# ")


def _merit(top: Top, wanted: set[str]) -> tuple[int, bool, float]:
    names = len(top.header.cells) if top.header else 0
    rows = first_block(top.below)
    width = usual_width(rows, names)
    fits = names >= width - 1 and (width > 1 or names == 1)
    cells = [cell for row in rows[:_FEW_ROWS] for cell in row.cells[:20]]
    aligned = [cell for row in rows[:_FEW_ROWS] if len(row.cells) == width for cell in row.cells[:20]]
    count = hits(top.header, wanted) if top.header and fits else 0
    return count, width > 1, sum(map(is_number, aligned)) / max(len(cells), 1)
