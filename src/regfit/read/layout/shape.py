"""What the table's rows are like, so that a title, a footnote or another table can be told from them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from regfit.read.cells.columns import Kind, kind_of
from regfit.read.cells.dates import is_date, is_duration
from regfit.read.cells.values import PADDING, MissingMarks, is_number
from regfit.read.layout.vocabulary import Meaning, meaning
from regfit.read.text.syntax import Records, split

FAILED_READING = r"(?i)[<>≤≥] ?-?[\d.,]+|#[A-Z/0]+[!?]|[-+]?inf|n[./]?[dtm]\.?|ovrflw|over|undetermined"
# As whole cells, which head the columns of a plate's grid
TWO_THEN_THREE = r'2(?<![1-9.]2)(?:\.0)?[,;|\t "]+0?3(?:\.0)?(?![\d.])'
OPENING_ROWS = 10  # a block is judged by its first rows
_JUDGED_COLUMNS = 200  # and a row by its first cells
_MARK = r"[(\[].{1,3}[)\]]|[\W_]+|[xX]|(?i:n[./]?[ams]\.?)"
_MEASURED = ("number", "date", "duration")


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]
    after_gap: bool = False  # a blank row stands above it

    @staticmethod
    def of(line: int, text: str, delimiter: str, after_gap: bool = False) -> Row:
        cells = split(text, delimiter) or text.split("\n")[0].split(delimiter)
        may_be_padded = len(cells) < 10 or any(space in text for space in PADDING)
        return Row(line, text, [cell.strip(PADDING) for cell in cells] if may_be_padded else cells, after_gap)

    @staticmethod
    def at(records: Records, i: int, delimiter: str, after_gap: bool = False) -> Row:
        return Row.of(int(records.lines[i]), records.text(i), delimiter, after_gap)

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells))

    @property
    def filled(self) -> int:
        """How many of its cells are not empty."""
        return sum(map(bool, self.cells))

    @property
    def last_line(self) -> int:
        return self.line + self.text.count("\n")

    @property
    def statistic(self) -> Meaning | None:
        """The statistic that the row is named after, in any of its cells."""
        cells = self.cells if len(self.cells) < 20 else self.cells[:10] + self.cells[-10:]
        found = [each for cell in cells if cell and not cell[-1].isdigit() and (each := meaning(cell))]
        found += filter(None, map(meaning, cells[:1]))
        return max(found, key=lambda each: each.is_firm, default=None)


def in_blocks(rows: Sequence[Row]) -> list[list[Row]]:
    blocks: list[list[Row]] = []
    for row in rows:
        if row.after_gap or not blocks:
            blocks.append([])
        blocks[-1].append(row)
    return blocks


@lru_cache(maxsize=1024)
def _pattern(label: str) -> str:
    """Labels that differ only in their digits, as s7 and s12 do, are of one series."""
    return re.sub(r"\d+", "0", label)


class Shape:
    def __init__(
        self, rows: Sequence[Row], count: int, marks: MissingMarks, first_block: Shape | None = None
    ) -> None:
        """`rows` are a sample of the table, and `count` is its number of columns."""
        self.count, self._marks, self._first_block = count, marks, first_block
        whole = [row for row in rows if len(row.cells) >= count]
        self.sample = [row for row in whole if row.has_number] or whole
        columns = zip(*(row.cells[:count] for row in self.sample), strict=True)
        self.by_column: list[Sequence[str]] = list(columns) or [()] * count
        self.kinds: list[Kind] = [kind_of(cells, marks) for cells in self.by_column]

    @cached_property
    def _labels(self) -> dict[int, Counter[str]]:
        texts = (i for i, kind in enumerate(self.kinds[:_JUDGED_COLUMNS]) if kind == "text")
        return {i: Counter(map(_pattern, self.by_column[i])) for i in texts}

    @cached_property
    def label_columns(self) -> list[int]:
        """Those that name the rows: the first, and the first of text, if most rows have a value there."""
        if self._first_block and self._first_block.label_columns:  # scratch work below has no say
            return self._first_block.label_columns
        candidates = dict.fromkeys([0, *list(self._labels)[:1]]) if self.count else {}
        return [i for i in candidates if 2 * sum(map(bool, self.by_column[i])) > len(self.sample)]

    def has_known_label(self, row: Row) -> bool:
        """Whether other rows have its label, or one of the same series."""
        is_sampled = any(other.line == row.line for other in self.sample) if row.line <= self._end else False
        return any(
            any(map(str.isalnum, row.cells[i])) and patterns[_pattern(row.cells[i])] > is_sampled
            for i, patterns in self._labels.items()
            if i < len(row.cells)
        )

    @cached_property
    def _end(self) -> int:
        return self.sample[-1].line if self.sample else 0

    def census(self, row: Row) -> tuple[int, list[int]]:
        """How many readings it has, failed ones included, and where it has words in their place."""
        readings, words = 0, []
        for i, (cell, kind) in enumerate(zip(row.cells[:_JUDGED_COLUMNS], self.kinds, strict=False)):
            if kind == "text" or not cell:
                continue
            is_time = kind in ("date", "duration") and (is_date(cell) or is_duration(cell))
            if is_time or is_number(cell) or re.fullmatch(FAILED_READING, cell):
                readings += 1
            elif kind in _MEASURED and not self._marks.in_numbers(cell):
                words.append(i)
        return readings, words

    def is_remark(self, row: Row) -> bool:
        """A title, a row of units or a footnote: no reading, and no label like the other rows'."""
        readings, words = self.census(row)
        if readings or self.has_known_label(row) or (self.count > _JUDGED_COLUMNS and row.has_number):
            return False
        is_lone = row.filled == 1 < self.count and not all(map(self._marks.in_numbers, row.cells))
        return bool(words) or is_lone or len(row.cells) < self.count

    def fits(self, row: Row) -> bool:
        """Whether it has the table's shape: the same cells, with readings where readings belong."""
        if len(row.cells) < self.count or not all(map(self._marks.in_numbers, row.cells[self.count :])):
            return False
        readings, words = self.census(row)
        if words:
            # One mark in many cells, or marks such as (X) and *, only say that those were not measured.
            wording = {row.cells[i] for i in words if not re.fullmatch(_MARK, row.cells[i])}
            return (readings > len(wording) and words[0] > 0) or self.has_known_label(row)
        return not self.is_remark(row)

    def plain_row(self, delimiter: str) -> re.Pattern[str] | None:
        """Matches only rows that fit, with a bare reading wherever one belongs.
        Its groups are their labels."""
        label, time = f'([^"{re.escape(delimiter)}]*[^"\\s{re.escape(delimiter)}])', r"\d+[-/:][\d/:. T-]+"
        forms = {"number": r"-?\d+(?:\.\d+)?" if delimiter == "," else r"-?\d+(?:[.,]\d+)?"}
        cells = [(forms | {"date": time, "duration": time}).get(kind, label) for kind in self.kinds]
        is_usable = "number" in self.kinds and self.count <= _JUDGED_COLUMNS
        return re.compile(re.escape(delimiter).join(cells)) if is_usable else None

    def is_familiar(self, row: Row) -> bool:
        return self.fits(row) and (not self._labels or self.has_known_label(row))

    def goes_on(self, block: Sequence[Row]) -> bool:
        """Whether a block that follows the table is more of it, rather than a title or something else."""
        rows = [row for row in block[:OPENING_ROWS] if not self.is_remark(row)]
        if not rows or rows[0] is not block[0]:
            return False
        return 2 * sum(self.fits(row) or row.statistic is not None for row in rows) >= len(rows)


def shape_of_table(rows: Sequence[Row], count: int, marks: MissingMarks) -> Shape:
    """From the rows below a header: the first block with numbers, and the blocks that go on from it."""
    blocks = in_blocks(rows)
    first = next((i for i, block in enumerate(blocks) if any(row.has_number for row in block)), 0)
    shape = Shape(blocks[first] if blocks else [], count, marks)
    more: list[Row] = []
    for block in blocks[first + 1 :]:
        if not shape.goes_on(block):
            break
        more += filter(shape.fits, block[:OPENING_ROWS])
        more += block[OPENING_ROWS:]
    return Shape([*blocks[first], *more], count, marks, shape) if more else shape
