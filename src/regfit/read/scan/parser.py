"""A chunk's rows as a typed block, or an error that says what is wrong with one of them."""

import re

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.read.cells.fields import Cells, Texts
from regfit.read.cells.values import MissingMarks
from regfit.read.layout.first_rows import Layout, wrong_width
from regfit.read.layout.names import UNIT
from regfit.read.layout.shape import FAILED_READING, Row
from regfit.read.table import BadCell, Block, Converter, Request, bad_cell_error
from regfit.read.text import syntax
from regfit.read.text.syntax import Records
from regfit.settings import Reading
lazy from regfit.read.scan import arrow
lazy from regfit.read.scan.arrow import ArrowReader


class _Misfit(Exception):
    """A bad cell, on its way to where the rows around it are known."""

    def __init__(self, bad: BadCell) -> None:
        self.bad = bad


class ForeignRow(DataError):
    """A row that may lie below the table's end. Whoever knows the rows above it adds the advice."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class ChunkParser:
    def __init__(
        self, layout: Layout, request: Request, settings: Reading, order: list[int], use_arrow: bool
    ) -> None:
        self._layout, self._order = layout, order
        self._is_in_order = order == list(range(layout.width))
        self._marks = MissingMarks(settings.na)
        self.converter = Converter(layout.columns, request, settings, _Misfit)
        self._arrow: ArrowReader | None = None
        if use_arrow:
            self._arrow = arrow.ArrowReader(layout, self.converter, self._marks)

    def block(self, records: Records, may_settle: bool) -> Block:
        data = records.joined()
        numbers, codes, is_regular = self._convert(records, data, may_settle, is_trial=False)
        is_plain_csv = (
            is_regular
            and self._layout.delimiter == ","
            and self._is_in_order
            and records.lines[-1] - records.lines[0] + 1 == len(records.lines)
            and (records.chunk.encoding == "utf-8" or data.isascii())
        )

        def cells() -> list[list[str]]:
            rows = self._rows(records, is_trial=False)
            if self._is_in_order:
                return rows
            return [[row[position] if position >= 0 else "" for position in self._order] for row in rows]

        return Block(numbers, codes, records.lines, cells, data if is_plain_csv else None)

    def trial(self, records: Records) -> tuple[Array, Array]:
        """The rows' numbers and lines, with NaN for whatever cannot be read."""
        return self._convert(records, records.joined(), True, is_trial=True)[0], records.lines

    def keeps(self, row: Row) -> bool:
        """Whether the row would be used, rather than left out by a filter."""
        cells = row.cells + [""] * self._layout.width
        columns = self._as_texts([cells])
        try:
            return bool(self.converter.keeps(*self.converter.convert(columns, np.zeros(1), True, True))[0])
        except _Misfit:
            return True

    def _convert(
        self, records: Records, data: bytes, may_settle: bool, is_trial: bool
    ) -> tuple[Array, Array, bool]:
        try:
            if self._arrow and data and (fast := self._arrow.read(records, data)) is not None:
                return *self.converter.convert(
                    fast.columns, records.lines, may_settle, is_trial, fast.numbers
                ), True
            columns = self._as_texts(self._rows(records, is_trial))
            return *self.converter.convert(columns, records.lines, may_settle, is_trial), False
        except _Misfit as misfit:
            raise self._explain(misfit.bad, records) from None

    def _as_texts(self, rows: list[list[str]]) -> dict[int, Cells]:
        positions = (field.column.position for field in self.converter.fields)
        return {i: Texts([row[position] for row in rows]) for i, position in enumerate(positions)}

    def _place(self, line: int) -> str:
        return f"{self._layout.columns.source}, line {line}"

    def _foreign(self, line: int, message: str) -> DataError:
        return ForeignRow(message, line) if line > self._layout.first_line else DataError(message)

    def _explain(self, bad: BadCell, records: Records) -> DataError:
        """--na is offered only for a stray cell in a real row. Elsewhere it would let in what is no data."""
        shape, i = self._layout.shape, int(np.searchsorted(records.lines, bad.line))
        row = Row.at(records, i, self._layout.delimiter)
        following = [
            Row.at(records, j, self._layout.delimiter) for j in range(i + 1, min(i + 4, len(records.lines)))
        ]
        if bad.column.position == 0:  # where a block of results has its labels
            is_real = bool(following) and 2 * sum(map(shape.fits, following)) > len(following)
        else:
            is_real = not shape.is_remark(row) and 0 not in shape.census(row)[1]
        is_result = bool(re.fullmatch(UNIT, bad.text.strip())) or row.cells[0].endswith(("=", ":"))
        is_real = is_real and (not is_result or shape.has_known_label(row))
        is_real = is_real or bool(re.fullmatch(FAILED_READING, bad.text.strip()))
        if not bad.fault.is_stray or (is_real and not Row(0, "", [bad.text]).statistic):
            return bad_cell_error(self._place(bad.line), bad)
        advice = f"The row is unlike the table's: {quoted(row.text)}."
        return self._foreign(bad.line, str(bad_cell_error(self._place(bad.line), bad, advice)))

    def _rows(self, records: Records, is_trial: bool) -> list[list[str]]:
        """The plain reader: the reference for what a chunk's cells are."""
        width, count = self._layout.width, len(self._layout.columns)
        rows = []
        for line, text in zip(records.lines.tolist(), records.texts(), strict=True):
            cells = syntax.split(text, self._layout.delimiter)
            if cells is None and not is_trial:
                raise DataError(
                    f"{self._place(line)}: a quote opens a cell and is never closed: {quoted(text)}."
                )
            if not cells or not len(cells) == width == count:
                # A row may lack or add empty cells at its end, but must not shift a value.
                cells = cells or [""]
                is_short = len(cells) < count or (len(cells) < width and not cells[-1].strip())
                if (is_short or not all(map(self._marks.in_numbers, cells[count:]))) and not is_trial:
                    raise self._wrong_width(Row(line, text, cells))
                cells = (cells + [""] * width)[:width]
            rows.append(cells)
        return rows

    def _wrong_width(self, row: Row) -> DataError:
        width, advice = self._layout.width, "Mend the row."
        if row.line == self._layout.first_line:
            advice = "Mend the row, check --delimiter and --header-line, or add --no-header if there is none."
            if len(row.cells) == width + 1:
                advice += " If the first cells are row names, give them a heading."
        return self._foreign(row.line, f"{self._place(row.line)}: {wrong_width(row, width)} {advice}")
