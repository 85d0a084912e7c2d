"""What stands below the table's end. It is set aside, unless it holds a second table with the same names."""

from collections.abc import Collection

import numpy as np

from regfit.errors import DataError, Notice, quoted
from regfit.read.cells.values import fold
from regfit.read.layout.first_rows import Layout
from regfit.read.layout.header import heads_a_table, hits, uncommented
from regfit.read.layout.shape import OPENING_ROWS, Row
from regfit.read.text.syntax import Chunk, Records, blank_rows, index

_RIVALS_LISTED = 5


class Remainder:
    def __init__(self, layout: Layout, names: Collection[str], start: int, table_end: int) -> None:
        """`names` make a table a rival if it holds them all. `table_end` is the last line that was used."""
        self._layout, self._names = layout, {fold(name) for name in names}
        self._start, self._last, self._opening = start, start, ""
        self._tables = [[layout.header_line, table_end]]  # each one's first and last line
        self._is_in_rival = False

    def take(self, chunk: Chunk) -> None:
        records = index(chunk)
        records = records.take(records.lines >= self._start)
        blanks = blank_rows(records, self._layout.delimiter)
        kept = np.delete(np.arange(len(records.lines)), blanks)
        if not len(kept):
            self._is_in_rival = False
            return
        records, gaps = records.take(kept), np.append(np.searchsorted(kept, blanks), len(kept))
        self._opening, self._last = self._opening or records.text(0), int(records.lines[-1])
        if self._is_in_rival:
            self._extend_rival(records, int(gaps[0]))
        for i in self._rival_headers(records):
            if len(self._tables) <= _RIVALS_LISTED:
                self._tables.append([int(records.lines[i])] * 2)
                self._extend_rival(records, int(gaps[gaps > min(i + 1, len(kept) - 1)][0]))

    def _extend_rival(self, records: Records, stop: int) -> None:
        """Up to the row before `stop`, less any closing remarks and summaries."""
        self._is_in_rival = stop == len(records.lines)
        for i in reversed(range(max(stop - OPENING_ROWS, 0), stop)):
            if (row := Row.at(records, i, self._layout.delimiter)).has_number and not row.statistic:
                self._tables[-1][1] = max(self._tables[-1][1], row.last_line)
                return

    def _rival_headers(self, records: Records) -> list[int]:
        probe = max(self._names, key=len, default="")
        if not probe or probe not in fold(records.joined().decode(records.chunk.encoding, "replace")):
            return []
        found = []
        for i in (i for i, text in enumerate(records.texts()) if probe in fold(text)):
            row = uncommented(Row.at(records, i, self._layout.delimiter))
            if hits(row, self._names) == len(self._names):
                below = range(i + 1, min(i + 1 + OPENING_ROWS, len(records.lines)))
                if heads_a_table(row, [Row.at(records, j, self._layout.delimiter) for j in below]):
                    found.append(i)
        return found

    def finish(self, first_table: str | None) -> Notice:
        """`first_table` is the option that reads just the first table's data, if there is one."""
        source = self._layout.columns.source
        if len(self._tables) > 1:
            spans = " and ".join(f"{first}-{last}" for first, last in self._tables)
            exactly = f", or give the exact lines, as in {first_table}" if first_table else ""
            raise DataError(
                f"{source} has more than one table with these names, on lines {spans}. Choose one by its "
                f"header, as in --header-line {self._layout.header_line}{exactly}."
            )
        span = f"line {self._start}" if self._last == self._start else f"lines {self._start}-{self._last}"
        return Notice(
            "after_table", f"{source}, {span}: set aside, below the table's end: {quoted(self._opening)}."
        )
