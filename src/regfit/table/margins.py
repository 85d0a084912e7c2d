"""The rows that are not data: blank rows and comments anywhere, totals and footnotes at the end."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from regfit.errors import DataError, Notice, listing, quoted
from regfit.table.cells import PADDING, MissingMarks, is_number
from regfit.table.header import Row
from regfit.table.layout import COMMENT, Layout, holds_data
from regfit.table.syntax import QUOTE, Array, Chunk, Records, index, make_chunk, split
from regfit.table.totals import Labels

# How far from the end totals and footnotes are looked for
CLOSING_ROWS = 200
CLOSING_BYTES = 1 << 17


@cache
def _blank(delimiter: str) -> re.Pattern[bytes]:
    return re.compile(rf'(?:[\s\0{re.escape(delimiter)}]++|"")*+'.encode())


def data_records(chunk: Chunk, layout: Layout) -> tuple[Records, Array]:
    """The chunk without blank rows and comments, and the lines of those comments."""
    records = index(chunk)
    if len(records.lines) < len(chunk.line_ends):
        _refuse_swallowed_rows(records, layout)
    view = np.frombuffer(chunk.data, np.uint8)
    firsts = view[records.starts]
    may_be_blank = np.zeros(256, bool)
    may_be_blank[list(f" \t\r\n\0{layout.delimiter}".encode())] = True
    suspects = may_be_blank[firsts]
    if len(chunk.quotes):
        suspects |= (firsts == QUOTE) & (view.take(records.starts + 1, mode="clip") == QUOTE)
    blanks = _matching(records, suspects, _blank(layout.delimiter))
    comment = re.compile(f"{COMMENT}.*".encode(), re.DOTALL)
    comments = _matching(records, (firsts == ord("#")) & layout.has_comments, comment)
    if not blanks + comments:
        return records, records.lines[:0]
    return records.take(np.delete(np.arange(len(firsts)), blanks + comments)), records.lines[comments]


def _refuse_swallowed_rows(records: Records, layout: Layout) -> None:
    """Two stray quotes make valid CSV of the rows between them, as one cell."""
    end = records.chunk.first_line + len(records.chunk.line_ends)
    broken = records.take(np.diff(records.lines, append=end) > 1)
    numeric = [column.position for column in layout.columns if column.kind == "number"]
    for line, text in zip(broken.lines.tolist(), broken.texts(), strict=True):
        rows = [split(own, layout.delimiter) or [] for own in text.replace('"', "").split("\n", 2)[:2]]
        if numeric and all(len(cells) == layout.width and is_number(cells[numeric[0]]) for cells in rows):
            raise DataError(
                f"{layout.columns.source}, line {line}: a quote is not closed on this line, "
                f"and takes in the rows below: {quoted(text)}."
            )


def _matching(records: Records, suspects: Array, pattern: re.Pattern[bytes]) -> list[int]:
    which, data = np.flatnonzero(suspects), records.chunk.data
    spans = zip(which.tolist(), records.starts[which].tolist(), records.ends[which].tolist(), strict=True)
    return [i for i, start, end in spans if pattern.fullmatch(data, start, end)]


class Closing:
    """Holds back the last rows of a file until it is known that they are the last."""

    def __init__(
        self, layout: Layout, marks: MissingMarks, keep_incomplete: bool, notices: list[Notice]
    ) -> None:
        """With `keep_incomplete`, a last row that merely lacks its numbers is data, not a footnote."""
        self._layout, self._marks, self._keep_incomplete = layout, marks, keep_incomplete
        self._notices = notices
        self._kinds = [column.kind for column in layout.columns]

    def trim(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        held: deque[Chunk] = deque()
        for chunk in chunks:
            if _blank(self._layout.delimiter).fullmatch(chunk.data):
                continue
            held.append(chunk)
            while sum(len(later.data) for later in held) - len(held[0].data) > CLOSING_BYTES:
                yield held.popleft()
        rows: list[Row] = []
        count = min(CLOSING_ROWS, max(40, 10_000 // self._layout.width))
        for chunk in reversed(held):
            if len(rows) < count:
                rows = self._last_rows(chunk, count - len(rows)) + rows
        end = self._first_closing_line(rows)
        for chunk in held:
            if end is None:
                yield chunk
            elif chunk.first_line < end:
                records = index(chunk)
                size = int(records.ends[records.lines < end][-1])
                yield make_chunk(chunk.data[:size], chunk.encoding, chunk.first_line, self._layout.delimiter)

    def _last_rows(self, chunk: Chunk, count: int) -> list[Row]:
        records = data_records(chunk, self._layout)[0].take(slice(-count, None))
        return [
            Row(line, text, [cell.strip(PADDING) for cell in split(text, self._layout.delimiter) or []])
            for line, text in zip(records.lines.tolist(), records.texts(), strict=True)
        ]

    def _first_closing_line(self, rows: list[Row]) -> int | None:
        labels = Labels([*self._layout.sample, *rows])
        start = len(rows)
        while start and (labels.is_summary(rows[start - 1]) or self._is_footnote(rows, start - 1)):
            start -= 1
        name = self._layout.columns.source
        for row in rows[start:]:
            what = "a summary row" if labels.is_summary(row) else "a footnote"
            self._notices.append(
                Notice("closing_row", f"{name}, line {row.line}: set aside as {what}: {quoted(row.text)}.")
            )
        end = rows[start].line if start < len(rows) else None
        if inner := labels.totals_before(end):
            message = (
                f"{name}: rows labelled like totals stand among the data and were kept "
                f"(line {listing(inner, 5)}). --where can leave them out."
            )
            self._notices.append(Notice("inner_total", message))
        return end

    def _is_footnote(self, rows: list[Row], i: int) -> bool:
        row = rows[i]
        has_broken_quote = not row.cells  # the reader reports that
        if has_broken_quote or holds_data(row, self._kinds, self._layout.sample):
            return False
        if len(row.cells) < len(self._kinds):
            return True
        pairs = zip(row.cells, self._kinds, strict=False)
        measured = [cell for cell, kind in pairs if kind in ("number", "date")]
        has_words = not all(map(self._marks.in_numbers, measured))
        is_lone_text = sum(map(bool, row.cells)) == 1 < len(row.cells) and (has_words or not any(measured))
        if self._keep_incomplete:
            follows_gap = i > 0 and row.line > rows[i - 1].line + 1
            return is_lone_text and (has_words or follows_gap)
        return has_words or (is_lone_text and bool(measured))
