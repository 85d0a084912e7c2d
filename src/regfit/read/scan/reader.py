"""One text file or sheet, from its bytes to typed blocks."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.errors import DataError, Notice, RegfitError, counted, listing, quoted
from regfit.read.cells.fields import Unsettled
from regfit.read.layout.body import Body, Sifted
from regfit.read.layout.first_rows import read_layout
from regfit.read.layout.shape import Row
from regfit.read.layout.summaries import Summaries
from regfit.read.layout.tally import Tally
from regfit.read.scan.parser import ChunkParser, ForeignRow
from regfit.read.table import Block, Request
from regfit.read.text import syntax
from regfit.read.text.head import Head
from regfit.read.text.syntax import Chunk, Records
from regfit.runtime.threads import ordered_map
from regfit.settings import Reading
lazy from regfit.read.layout.remainder import Remainder

_LISTED = 5


class FileReader:
    def __init__(self, head: Head, names: Collection[str], settings: Reading, notices: list[Notice]) -> None:
        self._source = head.source
        self._names = names
        self._settings = settings
        self._notices = notices
        self._head = head
        self.layout = read_layout(head.whole_lines, head.first_line, head.source, names, settings, notices)
        self.columns, self.header = self.layout.columns, self.layout.header
        self.place = partial("{}, line {}".format, self.columns.source)  # it must not hold the file open

    def scan[T](
        self, request: Request, work: Callable[[Block], T], order: list[int], base: int
    ) -> Iterator[T]:
        """`order` arranges a block's cells, and `base` is added to its lines."""
        layout = self.layout
        parser = ChunkParser(layout, request, self._settings, order, use_arrow=not self._head.is_small)
        fields = parser.converter.fields
        # Each column and each level of a chunk has a cost, so tables with many take larger chunks.
        self._source.read_size = limits.CHUNK_BYTES * (2 if request.labels or layout.width >= 100 else 1)
        pieces = self._head.pieces_from(layout.first_line)
        unlabelled = [field.column.position for field in fields[: len(request.numbers)]]
        unlabelled += [field.column.position for field in fields if parser.converter.is_filled(field)]
        body = Body(layout, unlabelled, self._settings.lines is not None, request.keep_incomplete)
        scan = _Scan(
            self, request, parser, body, lambda block: work(block._replace(lines=block.lines + base))
        )
        chunks = syntax.chunks(pieces, self._source, layout.first_line, layout.delimiter)
        yield from scan.run(body.whole_blocks(chunks))
        self._notices += scan.finish()

    def rival_names(self, request: Request) -> list[str]:
        """A second table that holds all of these leaves it open which one is meant."""
        if self._settings.header_line is not None:
            return []
        typed = [name for name in self._names if name in self.columns and not re.match(r"@\d", name)]
        keys = typed or [*(key for key, _ in request.numbers), *(each.key for each in request.labels)]
        return [self.header[column.position] for key in keys for column in self.columns.matches(key)[:1]]


class _Attempt[T](NamedTuple):
    """A chunk as far as it could be read without knowing the chunks before it."""

    chunk: Chunk
    sifted: Sifted | None = None
    done: tuple[Tally, T] | None = None


class _Scan[T]:
    """Chunks are read on all cores. One that depends on those before it is read again in its turn."""

    def __init__(
        self, file: FileReader, request: Request, parser: ChunkParser, body: Body, work: Callable[[Block], T]
    ) -> None:
        self._layout = file.layout
        self._parser = parser
        self._body = body
        self._work = work
        self._plain = [i for i, (_, measure) in enumerate(request.numbers) if measure == "column"]
        self._are_all_plain = len(self._plain) == len(request.numbers)
        self._summaries = Summaries(file.layout, [parser.converter.fields[i].column for i in self._plain])
        self._rival_names = partial(file.rival_names, request)
        self._remainder: Remainder | None = None
        self._last_line = file.layout.header_line
        self._comments: list[int] = []
        self._footnotes: list[Row] = []

    def run(self, chunks: Iterator[Chunk]) -> Iterator[T]:
        for attempt in ordered_map(self._attempt, chunks):
            if attempt.sifted or self._remainder:
                yield from self._take(*attempt)
            else:
                for part in self._body.whole_blocks(self._body.growing_parts(attempt.chunk)):
                    yield from self._take(part, None, None)

    def _take(self, chunk: Chunk, sifted: Sifted | None, done: tuple[Tally, T] | None) -> Iterator[T]:
        if self._remainder is None:
            sifted = sifted or self._body.sift(chunk, self._summaries.retired)
            if done:
                self._summaries.add(done[0])
                results = [done[1]]
            else:
                sifted, results = self._in_turn(sifted)
            self._note(sifted)
            yield from results
        if self._remainder:
            self._remainder.take(chunk)

    def _attempt(self, chunk: Chunk) -> _Attempt[T]:
        sifted = None
        try:
            if self._remainder is None:
                sifted = self._body.sift(chunk, self._summaries.retired, may_give_up=True)
                if len(sifted.rows.lines) and not sifted.candidates:
                    block = self._parser.block(sifted.rows, may_settle=False)
                    return _Attempt(chunk, sifted, (self._tally(block), self._work(block)))
        except Unsettled, RegfitError:  # a fault is none if the table proves to end above it
            pass
        return _Attempt(chunk, sifted)

    def _tally(self, block: Block) -> Tally:
        return Tally.of(block.numbers if self._are_all_plain else block.numbers[self._plain])

    def _in_turn(self, sifted: Sifted) -> tuple[Sifted, list[T]]:
        rows = sifted.rows
        candidates = [each for each in sifted.candidates if each.meaning.key not in self._summaries.retired]
        if candidates:
            others = rows.take(~np.isin(rows.lines, [each.row.line for each in candidates]))
            numbers, lines = self._parser.trial(others)
            verdict = self._summaries.judge(
                candidates, numbers[self._plain], lines, self._last_line, self._parser.keeps
            )
            is_data = ~np.isin(rows.lines, verdict.summaries) & (rows.lines < (verdict.end or np.inf))
            sifted = sifted._replace(rows=rows.take(is_data), end=verdict.end or sifted.end)
        if not len(sifted.rows.lines):
            return sifted, []
        try:
            block = self._parser.block(sifted.rows, may_settle=True)
        except ForeignRow as foreign:
            rest = sifted.rows.take(sifted.rows.lines >= foreign.line)
            if _are_filler(rest, self._layout.delimiter):
                above = sifted.rows.take(sifted.rows.lines < foreign.line)
                return self._in_turn(sifted._replace(rows=above, candidates=[], end=foreign.line))
            last_line = _last_line(sifted.rows.take(sifted.rows.lines < foreign.line)) or self._last_line
            option = self._summaries.taking_rows_to(last_line)
            advice = (
                f"If the table ends above it, add {option}." if option else "If it is no data, delete it."
            )
            raise DataError(f"{foreign} {advice}") from None
        if not candidates:
            self._summaries.add(self._tally(block))
        return sifted, [self._work(block)]

    def _note(self, sifted: Sifted) -> None:
        end = sifted.end or np.inf
        self._comments += [line for line in sifted.comments if line < end]
        self._footnotes += [row for row in sifted.footnotes if row.line < end]
        self._last_line = _last_line(sifted.rows) or self._last_line
        if sifted.end:
            self._remainder = Remainder(self._layout, self._rival_names(), sifted.end, self._last_line)

    def finish(self) -> list[Notice]:
        source, notices = self._layout.columns.source, []
        after = (
            [self._remainder.finish(self._summaries.taking_rows_to(self._last_line))]
            if self._remainder
            else []
        )
        if self._comments:
            skipped = f"{counted(len(self._comments), 'row')} starting with # skipped"
            notices.append(
                Notice("comment_rows", f"{source}: {skipped} (line {listing(self._comments, _LISTED)}).")
            )
        notices += self._summaries.finish(self._last_line)
        if self._footnotes:
            lines = listing((row.line for row in self._footnotes), _LISTED)
            message = f"{source}, line {lines}: set aside as a footnote: {quoted(self._footnotes[0].text)}."
            notices.append(Notice("closing_row", message))
        return notices + after


def _last_line(records: Records) -> int | None:
    return int(records.lines[-1]) + records.text(-1).count("\n") if len(records.lines) else None


def _are_filler(records: Records, delimiter: str) -> bool:
    """One lone cell over and over, as an instrument writes for the readings of a run that was stopped."""
    texts = set(records.texts())
    return len(records.lines) > 1 and len(texts) == 1 and delimiter not in texts.pop()
