"""Which rows below the header are the table's, and where it ends.

Blank rows and remarks break a file into blocks. The table takes in each block that has its shape, and ends
at the first that has not. Array operations pick out the few rows that need a closer look.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.read.cells.fields import Unsettled
from regfit.read.cells.values import fold, is_number
from regfit.read.layout.first_rows import Layout, is_comment
from regfit.read.layout.shape import OPENING_ROWS, Row
from regfit.read.layout.vocabulary import (
    LETTER,
    SET_APART,
    UNLABELLED,
    Meaning,
    eight_bytes,
    meaning,
    word_ends,
)
from regfit.read.text.syntax import CR, Chunk, Records, blank_rows, index, make_chunk, split
lazy from regfit.read.text.spans import with_empty_cell

CLOSING_ROWS = 200  # the most footnotes that may close a block
_SHORT_BLOCK = 3
_BOM = int.from_bytes(b"\xef\xbb\xbf", "little")


class Candidate(NamedTuple):
    """A row that may be a summary. Its numbers will decide."""

    row: Row
    meaning: Meaning
    opens_results: bool  # it stands after a gap, among other rows named after statistics


class Sifted(NamedTuple):
    rows: Records  # the table's, candidates included
    candidates: list[Candidate]
    comments: list[int]
    footnotes: list[Row]
    end: int | None  # the line on which something else begins


class Body:
    def __init__(
        self, layout: Layout, numeric: Collection[int], is_exact: bool, keep_incomplete: bool
    ) -> None:
        """`numeric` are the columns read as numbers, or filled: a blank there is no missing label.

        With `is_exact`, every row is data. With `keep_incomplete`, so is a last row that only lacks numbers.
        """
        self._layout, self._shape = layout, layout.shape
        self._is_exact, self._keep_incomplete = is_exact, keep_incomplete
        self._label_columns = [i for i in self._shape.label_columns if i not in numeric]

    @cached_property
    def _headers(self) -> list[list[str]]:
        layout = self._layout
        rows = [row.cells for row in layout.header_rows[:10] if not row.has_number]
        return [list(map(fold, cells)) for cells in (*rows, layout.header)] if layout.header_rows else []

    def whole_blocks(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The same rows, cut so that each chunk can be judged alone: none ends in a gap or a remark."""
        held: Chunk | None = None
        delimiter = self._layout.delimiter
        for chunk in chunks:
            if held:
                data = (
                    held.data.decode(held.encoding, "replace").encode(chunk.encoding, "replace") + chunk.data
                )
                chunk = make_chunk(data, chunk.encoding, held.first_line, delimiter)
            held = None
            if not self._is_exact and (cut := self._loose_end(chunk)):
                offset, line = cut
                held = make_chunk(chunk.data[offset:], chunk.encoding, line, delimiter)
                chunk = make_chunk(chunk.data[:offset], chunk.encoding, chunk.first_line, delimiter)
            if chunk.data:
                yield chunk
        if held:
            yield held

    def _loose_end(self, chunk: Chunk) -> tuple[int, int] | None:
        """The offset and line from which the chunk's last rows depend on what follows them."""
        records = index(chunk, last=CLOSING_ROWS)
        cut = None
        for i in reversed(range(len(records.lines))):
            row = Row.at(records, i, self._layout.delimiter)
            is_blank = not any(row.cells)
            if not (is_blank or row.statistic or self._is_comment(row) or self._shape.is_remark(row)):
                break
            cut = int(records.starts[i]), row.line
            if is_blank:
                return cut
        # A block that has only just begun is too short to be judged.
        gaps = blank_rows(records.take(slice(-OPENING_ROWS, None)), self._layout.delimiter)
        if gaps and cut is None:
            last = max(len(records.lines) - OPENING_ROWS, 0) + gaps[-1]
            return int(records.starts[last]), int(records.lines[last])
        return cut

    def _is_comment(self, row: Row) -> bool:
        return self._layout.has_comments and is_comment(row.text)

    def growing_parts(self, chunk: Chunk) -> Iterator[Chunk]:
        """A chunk in parts that double, so that what the first rows show saves work on the others."""
        records = index(chunk)
        start = 0
        size = limits.CROWDED_ROWS
        while start < len(records.lines):
            part = records.take(slice(start, start + size))
            yield make_chunk(part.joined(), chunk.encoding, int(part.lines[0]), self._layout.delimiter)
            start, size = start + size, 2 * size

    def sift(self, chunk: Chunk, retired: Collection[str], may_give_up: bool = False) -> Sifted:
        """`retired` are words that this table has shown to be levels, and no summaries."""
        records, gaps, comments = self._without_gaps(chunk)
        if self._is_exact or not len(records.lines):
            return Sifted(records, [], comments, [], None)
        if chunk.first_line == self._layout.first_line:
            gaps.discard(0)  # a gap below the header ends nothing
        row = cache(lambda i: Row.at(records, i, self._layout.delimiter, i in gaps))

        def block(start: int) -> list[Row]:
            stop = min(start + OPENING_ROWS, len(records.lines))
            return [
                row(i) for i in range(start, next((j for j in range(start + 1, stop) if j in gaps), stop))
            ]

        # Most chunks of a large file hold only digits, and so no title, header or label.
        has_letters = np.frombuffer(chunk.data, np.uint8).max() >= LETTER
        headers = {i for i in self._like_headers(records, has_letters) if self._repeats_header(row(i))}
        lone = self._lone_cells(records) if has_letters else []
        end, doubtful = len(records.lines), self._among_odd_rows(gaps, records, headers)
        for i in sorted({*doubtful, *lone}):
            if self._ends_before(block(i)):
                end = i
                break
            if i in gaps and self._are_results(block(i)):
                others = [j for j, each in enumerate(block(i), i) if not each.statistic]
                if others and not self._shape.is_familiar(row(others[0])):
                    end = others[0]
                    break
        footnotes: set[int] = set()
        for stop in (gap for gap in {*doubtful, end} if gap <= end):
            while stop and stop - 1 not in headers and self._is_footnote(row(stop - 1)):
                stop -= 1
                footnotes.add(stop)

        waiting = {*doubtful, *(gap - 1 for gap in doubtful), end - 1, *(i - 1 for i in footnotes)}
        if has_letters:
            waiting.update(_rows_at(records, word_ends(chunk.data, chunk.encoding, retired)))
        if UNLABELLED.key not in retired:
            waiting.update(self._unlabelled(records))
        set_apart = set() if self._label_columns or SET_APART.key in retired else _in_short_blocks(gaps, end)
        waiting |= set_apart
        if may_give_up and len(waiting) > limits.CROWDED_ROWS:
            raise Unsettled  # so many suspects are most likely a level
        candidates: dict[int, Candidate] = {}
        seen = headers | footnotes
        while waiting:
            if 0 <= (i := waiting.pop()) < end and i not in seen:
                seen.add(i)
                meaning = self._meaning(row(i)) or (SET_APART if i in set_apart else None)
                if meaning and meaning.key not in retired:
                    candidates[i] = Candidate(row(i), meaning, i in gaps and self._are_results(block(i)))
                    waiting.update((i - 1, i + 1) if meaning.word else ())
        kept = records.take(slice(end))
        if skipped := [i for i in headers | footnotes if i < end]:
            kept = kept.take(np.delete(np.arange(end), skipped))
        return Sifted(
            kept,
            [candidates[i] for i in sorted(candidates)],
            comments,
            [row(i) for i in sorted(footnotes)],
            int(records.lines[end]) if end < len(records.lines) else None,
        )

    def _among_odd_rows(self, gaps: set[int], records: Records, headers: set[int]) -> list[int]:
        """The gaps that need a look. Some files have one after every few rows, and most mean nothing."""
        if len(gaps) < limits.MANY_GAPS or not (pattern := self._shape.plain_row(self._layout.delimiter)):
            return list(gaps)
        matches = map(pattern.fullmatch, records.texts())
        is_odd = np.array([not match or any(map(meaning, match.groups())) for match in matches])
        is_odd[list(headers)] = True
        odd_before, starts = np.append(0, is_odd.cumsum()), np.array(list(gaps))
        around = odd_before.take([starts - 1, starts + OPENING_ROWS], mode="clip")
        return list(starts[around[0] < around[1]].tolist())

    def _without_gaps(self, chunk: Chunk) -> tuple[Records, set[int], list[int]]:
        """The rows without blanks and comments, which of them follow a blank, and the comments' lines."""
        records = index(chunk)
        if len(records.lines) < len(chunk.line_ends):
            self._refuse_swallowed_rows(records)
        blanks, comments = blank_rows(records, self._layout.delimiter), []
        if self._layout.has_comments and b"#" in chunk.data:
            marked = np.flatnonzero(np.frombuffer(chunk.data, np.uint8)[records.starts] == ord("#"))
            comments = [i for i in marked.tolist() if is_comment(records.text(i))]
        if not blanks + comments:
            return records, set(), []
        kept = np.delete(np.arange(len(records.lines)), blanks + comments)
        gaps = set(np.searchsorted(kept, blanks).tolist()) - {len(kept)}
        return records.take(kept), gaps, records.lines[comments].tolist()

    def _refuse_swallowed_rows(self, records: Records) -> None:
        """Two stray quotes make valid CSV of the rows between them, as one cell."""
        layout, end = self._layout, records.chunk.first_line + len(records.chunk.line_ends)
        broken = records.take(np.diff(records.lines, append=end) > 1)
        numeric = [column.position for column in layout.columns if column.kind == "number"]
        for line, text in zip(broken.lines.tolist(), broken.texts(), strict=True):
            rows = [
                split(swallowed, layout.delimiter) or []
                for swallowed in text.replace('"', "").split("\n", 2)[:2]
            ]
            if numeric and all(len(cells) == layout.width and is_number(cells[numeric[0]]) for cells in rows):
                raise DataError(
                    f"{layout.columns.source}, line {line}: a quote is not closed on this line, "
                    f"and takes in the rows below: {quoted(text)}."
                )

    def _ends_before(self, block: list[Row]) -> bool:
        """Whether the table ends before this block, which follows a gap or opens with a lone cell."""
        shape, first = self._shape, block[0]
        if not first.after_gap:
            rest = block[1:]
            is_labelled = bool(rest) and self._meaning(rest[0]) is not UNLABELLED
            return shape.is_remark(first) and bool(rest) and not (is_labelled and shape.goes_on(rest))
        if self._repeats_header(first):
            return True
        if shape.is_remark(first):  # unless the next rows show it to be a level that lacks its readings
            return not any(row.cells[0] == first.cells[0] and shape.fits(row) for row in block[1:])
        return not first.statistic and not shape.goes_on(block)

    def _is_footnote(self, row: Row) -> bool:
        if not self._shape.is_remark(row) or split(row.text, self._layout.delimiter) is None:
            return False  # the reader reports a broken quote
        only_lacks_numbers = len(row.cells) >= self._shape.count and not self._shape.census(row)[1]
        return not (self._keep_incomplete and only_lacks_numbers)

    def _meaning(self, row: Row) -> Meaning | None:
        lacks_label = any(not cell for i in self._label_columns for cell in row.cells[i : i + 1])
        return row.statistic or (UNLABELLED if lacks_label else None)

    def _are_results(self, block: list[Row]) -> bool:
        """Rows that all share a label are a level, such as a treatment named AVG."""
        named = [meaning for row in block if (meaning := row.statistic)]
        if not named or not block[0].statistic or 2 * len(named) < len(block):
            return False
        if len(block) == 1:
            return len(named[0].label) > 2 or named[0].is_firm or not self._shape.fits(block[0])
        is_summed_up = any(meaning.label == named[0].label + meaning.word for meaning in named[1:])
        return not is_summed_up and all(meaning.label != named[0].label for meaning in named[1:])

    def _repeats_header(self, row: Row) -> bool:
        return [fold(cell) for cell in row.cells] in self._headers

    def _like_headers(self, records: Records, has_letters: bool) -> list[int]:
        """The rows that open as a row of the header does, or with a byte-order mark."""
        texts = [row.text.encode(records.chunk.encoding, "replace") for row in self._layout.header_rows[:10]]
        texts = [text[:8] for text in texts if has_letters or max(text) < LETTER]
        if not texts:
            return []
        openings = eight_bytes(records.chunk.data, records.starts)
        alike = (openings & np.uint64(0xFFFFFF)) == _BOM
        for text in texts:
            alike |= (openings & np.uint64(256 ** len(text) - 1)) == int.from_bytes(text, "little")
        return list(np.flatnonzero(alike).tolist())

    def _last_bytes(self, records: Records, back: int) -> Array:
        """Each row's byte that far before its line end."""
        view = np.frombuffer(records.chunk.data, np.uint8)
        ends = records.ends - 1
        if b"\r" in records.chunk.data:
            ends = ends - (view.take(ends - 1, mode="clip") == CR)
        return np.asarray(view.take(ends - back, mode="clip"))

    def _lone_cells(self, records: Records) -> list[int]:
        """The rows that may have one cell and then only separators, as a title in a spreadsheet has."""
        separator, others = ord(self._layout.delimiter), self._layout.width - 1
        if not others:
            return []
        some = np.flatnonzero(self._last_bytes(records, 1) == separator)
        for back in {min(2, others), others}:
            some = some[self._last_bytes(records.take(some), back) == separator]
        return list(some.tolist())

    def _unlabelled(self, records: Records) -> list[int]:
        """The rows that may have an empty cell where other rows have a label."""
        view, separator = np.frombuffer(records.chunk.data, np.uint8), ord(self._layout.delimiter)
        found: list[int] = []
        if 0 in self._label_columns:
            found += np.flatnonzero(view[records.starts] == separator).tolist()
        for position in filter(None, self._label_columns):
            if position == self._layout.width - 1:
                found += np.flatnonzero(self._last_bytes(records, 1) == separator).tolist()
            elif ((is_separator := view == separator)[1:] & is_separator[:-1]).any():
                found += with_empty_cell(records, self._layout.delimiter, position).tolist()
        return found


def _in_short_blocks(gaps: set[int], end: int) -> set[int]:
    """The rows below a gap that are so few that they may be a mean and an SD."""
    blocks = pairwise([*sorted(gap for gap in gaps if gap < end), end])
    return {i for start, stop in blocks if stop - start <= _SHORT_BLOCK for i in range(start, stop)}


def _rows_at(records: Records, offsets: Array) -> list[int]:
    return list(np.searchsorted(records.ends, offsets, "right").tolist())
