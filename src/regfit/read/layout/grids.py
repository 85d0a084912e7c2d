"""Find a plate's grids in a file: cells headed 1, 2, … across and A, B, … down."""

import re
from collections.abc import Collection, Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from regfit.read.cells.values import fold, narrow
from regfit.read.layout.header import delimiters_of
from regfit.read.layout.shape import TWO_THEN_THREE, Row
from regfit.read.text.syntax import SPACES, Records, index, make_chunk
from regfit.settings import Reading

ROW_NAMES = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]  # of 1,536 wells
_LEAST_ROWS, _LEAST_COLUMNS, _MOST_COLUMNS = 2, 3, 48
_TITLE_ROWS = 3  # how far above its grid a title may stand


class Grid(NamedTuple):
    name: str
    cells: dict[tuple[int, int], str]  # by the number of the row from 0, and that of the column
    line: int


class _Rows:
    """Each is split into cells when it is first asked for: most long files have no grid."""

    def __init__(self, records: Records, delimiter: str) -> None:
        self.texts = list(records.texts())
        self._lines = records.lines
        self._delimiter = delimiter
        self._split: dict[int, Row] = {}

    def __getitem__(self, i: int) -> Row:
        if i not in self._split:
            row = Row.of(int(self._lines[i]), self.texts[i], self._delimiter)
            # Between spaces, an empty corner leaves no cell.
            has_lost_corner = self._delimiter == SPACES and row.cells[:1] == ["1"]
            self._split[i] = row._replace(cells=["", *row.cells]) if has_lost_corner else row
        return self._split[i]


def grids_in(
    text: bytes, encoding: str, first_line: int, names: Collection[str], settings: Reading
) -> list[Grid]:
    """Where a grid has several names, such as a corner and a title, it gets one of `names`."""
    wanted = set(map(fold, names))
    found = []
    counts_up = re.compile(TWO_THEN_THREE).search
    for delimiter in delimiters_of(text, settings):
        rows = _Rows(index(make_chunk(text, encoding, first_line, delimiter)), delimiter)
        grids = (
            grid
            for i, line in enumerate(rows.texts)
            if counts_up(line)
            for start, numbers in _runs(rows[i].cells)
            for grid in _grids_at(rows, i, start, numbers, wanted)
        )
        found.append(list(grids))
    return max(found, key=len)


def _runs(cells: Sequence[str]) -> Iterator[tuple[int, range]]:
    """Where cells count up from 1, or from 2 as those of a plate's inner wells do, and their numbers."""
    numbers = [
        int(match[1]) if (match := re.fullmatch(r"(\d\d?)(?:\.0)?", narrow(cell))) else 0 for cell in cells
    ]
    start = 1
    while start < len(numbers):
        end = start + 1
        while numbers[start] and end < len(numbers) and numbers[end] == numbers[end - 1] + 1:
            end += 1
        if numbers[start] in (1, 2) and end - start >= _LEAST_COLUMNS and numbers[end - 1] <= _MOST_COLUMNS:
            yield start, range(numbers[start], numbers[end - 1] + 1)
        start = end


def _cell(row: Row, position: int) -> str:
    return row.cells[position] if position < len(row.cells) else ""


def _lettered(rows: _Rows, top: int, start: int, end: int) -> dict[int, list[Row]]:
    """Each letter's rows. A reader may write several results under one, each named at its right."""
    found: dict[int, list[Row]] = {}
    for row in (rows[i] for i in range(top + 1, len(rows.texts)) if any(rows[i].cells)):
        letter, last = narrow(_cell(row, start - 1)).upper(), next(reversed(found), None)
        may_skip = any(row.cells[start:end])  # an unused row may be left out, but a lone letter is a title
        if letter in (
            ROW_NAMES[:2] if last is None else ROW_NAMES[last + 1 : None if may_skip else last + 2]
        ):
            found[ROW_NAMES.index(letter)] = [row]
        elif last is not None and not letter and _cell(row, end) and _cell(found[last][0], end):
            found[last].append(row)
        else:
            break
    return found


def _grids_at(rows: _Rows, top: int, start: int, numbers: range, wanted: set[str]) -> Iterator[Grid]:
    end = start + len(numbers)
    lettered = _lettered(rows, top, start, end)
    if len(lettered) < _LEAST_ROWS:
        return
    endings = [[_cell(row, end) for row in group] for group in lettered.values()]
    has_endings = not _cell(rows[top], end) and all(each == endings[0] for each in endings)
    for place, ending in enumerate(endings[0] if has_endings else [""]):
        names = [_cell(rows[top], start - 1), _title(rows, top, start - 1, end), ending]
        names = [
            name for name in (names[2:] if len(endings[0]) > 1 else names) if any(map(str.isalnum, name))
        ]
        cells = {
            (letter, number): _cell(group[place], position)
            for letter, group in lettered.items()
            for position, number in enumerate(numbers, start)
        }
        name = next((name for name in names if fold(name) in wanted), names[0] if names else "value")
        yield Grid(name, cells, rows[top].line)


def _title(rows: _Rows, top: int, left: int, right: int) -> str:
    for row in (rows[i] for i in reversed(range(max(top - _TITLE_ROWS, 0), top))):
        if filled := list(filter(None, row.cells[left:right] or row.cells[:right])):
            # Cells merged across a workbook's grid all hold its title. More than two are the grid above.
            distinct = list(dict.fromkeys(filled))
            is_title = len(distinct) <= 2 and narrow(distinct[0]).upper() not in ROW_NAMES[1:] * (
                len(filled) > 1
            )
            return " ".join(distinct).rstrip(":：") if is_title else ""
    return ""
