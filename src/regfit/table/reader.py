"""One file, from its bytes to typed blocks."""

import codecs
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from regfit.errors import DataError, Notice, counted, listing, quoted
from regfit.options import ReadOptions, as_list
from regfit.table import syntax
from regfit.table.base import Block, Request, convert, read_blocks
from regfit.table.cells import MissingMarks, is_number
from regfit.table.columns import Column
from regfit.table.date_field import DateField
from regfit.table.fields import Cells, Field, LevelField, NumberField, Texts
from regfit.table.layout import read_layout, wrong_width
from regfit.table.margins import Closing, data_records
from regfit.table.source import HEAD_BYTES, Source
from regfit.table.syntax import Array, Chunk, Records

if TYPE_CHECKING:
    from regfit.table.arrow import ArrowReader

T = TypeVar("T")

CHUNK_BYTES = 1 << 21


class FileReader:
    def __init__(
        self, path: str, names: Collection[str], options: ReadOptions, notices: list[Notice]
    ) -> None:
        self._options, self._notices = options, notices
        self._marks = MissingMarks(as_list(options.get("na")))
        self._source = Source(path, options, notices)
        self._pieces = syntax.with_plain_line_ends(self._source.pieces())
        self._head, self._is_small = self._read_head()
        whole_lines = self._head + b"\n" if self._is_small else self._head[: self._head.rfind(b"\n") + 1]
        self.layout = read_layout(whole_lines, self._source, names, options, self._marks, notices)

    def _read_head(self) -> tuple[bytes, bool]:
        """Enough whole lines to see the layout, and whether they are the whole file."""
        head = b""
        for piece in self._pieces:
            head += piece
            if len(head) - head.rfind(b"\n") - 1 > syntax.MAX_LINE_BYTES:
                raise syntax.line_too_long(self._source, head.count(b"\n") + 1)
            if len(head) >= HEAD_BYTES and head.count(b"\n") >= (3 if len(head) > 1 << 22 else 40):
                return head.removeprefix(codecs.BOM_UTF8), False
            self._source.read_size = max(HEAD_BYTES, len(head) // 2)
        return head.removeprefix(codecs.BOM_UTF8), True

    def scan(self, request: Request, work: Callable[[Block], T], order: list[int], base: int) -> Iterator[T]:
        layout = self.layout
        fields = self._fields(request)
        arrow = None
        if not self._is_small:
            from regfit.table.arrow import ArrowReader

            arrow = ArrowReader(layout, fields, self._marks)

        def read(chunk: Chunk, may_settle: bool) -> tuple[list[T], Array]:
            records, comments = data_records(chunk, layout)
            if not len(records.lines):
                return [], comments
            block = self._block(records, fields, None if may_settle else arrow, order, may_settle)
            return [work(block._replace(lines=block.lines + base))], comments

        # Each column and each level of a chunk costs a few calls, so tables with many take larger chunks.
        self._source.read_size = CHUNK_BYTES * min(3, 1 + bool(request.labels) + layout.width // 100)
        body = self._head[syntax.line_offset(self._head, layout.first_line - 1) :]
        chunks = syntax.chunks(
            chain([body + next(self._pieces, b"")], self._pieces),
            self._source,
            layout.first_line,
            layout.delimiter,
        )
        closing = Closing(layout, self._marks, request.keep_incomplete, self._notices)
        count, shown = 0, list[int]()
        for results, comments in read_blocks(read, closing.trim(chunks)):
            yield from results
            count, shown = count + len(comments), (shown + comments[:5].tolist())[:5]
        if count:
            lines = listing(shown) + ("…" if count > len(shown) else "")
            message = f"{self._source.name}: {counted(count, 'row')} starting with # skipped (line {lines})."
            self._notices.append(Notice("comment_rows", message))

    def _fields(self, request: Request) -> list[Field]:
        find, marks = self.layout.columns.find, self._marks
        fields: list[Field] = []
        has_commas = "," in self.layout.points.values()
        for key, measure in request.numbers:
            column = find(key)
            if measure == "column":
                fields.append(NumberField(column, marks, self._point(column), has_commas))
            else:
                fields.append(DateField(column, marks, measure, self._options.get("date_format")))
        for levels in request.labels:
            column = find(levels.key)
            fields.append(LevelField(column, marks, levels, self._point(column), has_commas))
        return fields

    def _point(self, column: Column) -> str | None:
        """The column's own decimal mark, or else the one on which the other columns agree."""
        if own := self._options.get("decimal") or self.layout.points.get(column.position):
            return own
        if self._source.sheet:
            return "."
        others = set(self.layout.points.values()) - {None}
        texts = [text for row in self.layout.sample if not (text := row.cells[column.position]).isdigit()]
        grouped = next(
            (text for text in texts if ("." if "," in others else ",") in text and is_number(text)), None
        )
        if len(others) != 1 or (grouped and "," in others):
            return None
        if grouped:
            message = (
                f"In column {quoted(column.name)}, the comma of {quoted(grouped)} was read as a thousands "
                "separator, because other columns have decimal points. --decimal decides otherwise."
            )
            self._notices.append(Notice("thousands", message))
        return others.pop()

    def _block(
        self,
        records: Records,
        fields: list[Field],
        arrow: "ArrowReader | None",
        order: list[int],
        may_settle: bool,
    ) -> Block:
        data = records.joined()
        columns = arrow.read(records, data) if arrow else None
        is_plain_csv = (
            columns is not None
            and self.layout.delimiter == ","
            and order == list(range(self.layout.width))
            and records.lines[-1] - records.lines[0] + 1 == len(records.lines)
            and (data.isascii() or records.chunk.encoding == "utf-8")
        )
        if columns is None:
            rows = self._rows(records)
            columns = list[Cells](Texts([row[field.column.position] for row in rows]) for field in fields)
        numbers, codes = convert(fields, columns, records.lines, self._place, may_settle)

        def cells() -> list[list[str]]:
            rows = self._rows(records)
            if order == list(range(self.layout.width)):
                return rows
            return [[row[position] if position >= 0 else "" for position in order] for row in rows]

        return Block(numbers, codes, records.lines, cells, data if is_plain_csv else None)

    def _place(self, line: int) -> str:
        return f"{self._source.name}, line {line}"

    def _rows(self, records: Records) -> list[list[str]]:
        """The plain reader: the reference for what a chunk's cells are."""
        width, count = self.layout.width, len(self.layout.columns)
        rows = []
        for line, text in zip(records.lines.tolist(), records.texts(), strict=True):
            cells = syntax.split(text, self.layout.delimiter)
            if cells is None:
                raise DataError(
                    f"{self._place(line)}: a quote opens a cell and is never closed: {quoted(text)}."
                )
            if not len(cells) == width == count:
                # A row may lack or add empty cells at its end, but must not shift a value.
                is_short = len(cells) < count or (len(cells) < width and not cells[-1].strip())
                if is_short or not all(map(self._marks.in_numbers, cells[count:])):
                    raise wrong_width(self._place(line), text, len(cells), width)
                cells = (cells + [""] * width)[:width]
            rows.append(cells)
        return rows
