"""CSV syntax: where records end, and what cells a record holds."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError
from regfit.read.text.source import Source

SPACES = " "  # as a separator: any run of spaces or tabs
LF, CR, QUOTE = b'\n\r"'
_QUOTED = r'"((?:[^"]++|"")*+)'


class Chunk(NamedTuple):
    """Whole records, with LF or CRLF after each."""

    data: bytes
    encoding: str
    first_line: int
    line_ends: Array
    quotes: Array  # where quoted cells open and close, in turn
    is_regular: bool  # every quote is where RFC 4180 allows one


class Records(NamedTuple):
    chunk: Chunk
    starts: Array
    ends: Array  # just past the line end
    lines: Array

    def take(self, which: Array | slice) -> Records:
        return Records(self.chunk, self.starts[which], self.ends[which], self.lines[which])

    def joined(self) -> bytes:
        if not len(self.starts):
            return b""
        gaps = np.flatnonzero(self.starts[1:] != self.ends[:-1])
        starts, ends = self.starts[np.append(0, gaps + 1)], self.ends[np.append(gaps, -1)]
        return b"".join([self.chunk.data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)])

    def text(self, i: int) -> str:
        """Bytes that the encoding lacks become U+FFFD, an error in any cell that is used."""
        return (
            self.chunk.data[self.starts[i] : self.ends[i]]
            .decode(self.chunk.encoding, "replace")
            .rstrip("\r\n")
        )

    def texts(self) -> Iterator[str]:
        data, encoding = self.chunk.data, self.chunk.encoding
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            yield data[start:end].decode(encoding, "replace").rstrip("\r\n")


def with_plain_line_ends(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """A lone CR becomes LF. CRLF stays, as every reader takes it. Some programs double its CR."""
    held = b""
    for piece in pieces:
        piece, held = held + piece, b""
        if b"\r" in piece:
            if piece.endswith(b"\r"):  # its LF may open the next piece
                held = b"\r\r" if piece.endswith(b"\r\r") else b"\r"
                piece = piece.removesuffix(held)
            view = np.frombuffer(piece, np.uint8)
            lone = view == CR
            lone[:-1] &= view[1:] != LF
            if lone.any():
                piece = re.sub(rb"\r\r\n|\r(?!\n)", b"\n", piece)
        yield piece


def only_lines(pieces: Iterable[bytes], first: int, last: int | None) -> Iterator[bytes]:
    """Lines are counted from 1. Whatever follows `last` is not read."""
    line = 1
    for piece in pieces:
        if line < first or last is not None:
            start, line = line, line + piece.count(b"\n")
            if last is not None and line > last:
                yield piece[line_offset(piece, first - start) : line_offset(piece, last + 1 - start)]
                return
            piece = piece[line_offset(piece, first - start) :]
        if piece:
            yield piece


def make_chunk(data: bytes, encoding: str, first_line: int, delimiter: str) -> Chunk:
    if delimiter not in ",;\t " and encoding != "utf-8":  # a cp932 character can end in the byte for |
        data, encoding = data.decode(encoding, "replace").encode(), "utf-8"
    return Chunk(data, encoding, first_line, _positions(data, LF), *_quotes(data, delimiter))


def _positions(data: bytes, byte: int) -> Array:
    return positions(np.frombuffer(data, np.uint8) == byte)


def positions(mask: Array) -> Array:
    """Where it is true. Packed into bits first, because `flatnonzero` crawls over long gaps."""
    return set_bits(np.packbits(mask))


def set_bits(bits: Array) -> Array:
    groups = np.flatnonzero(bits != 0)
    within = np.flatnonzero(np.unpackbits(bits.take(groups)).view(bool))
    return np.asarray(groups.take(within >> 3) << 3 | within & 7)


def _quotes(data: bytes, delimiter: str) -> tuple[Array, bool]:
    if b'"' not in data:
        return np.empty(0, np.intp), True
    view, quotes = np.frombuffer(data, np.uint8), _positions(data, QUOTE)
    is_edge = np.zeros(256, bool)
    is_edge[[LF, CR, QUOTE, ord(delimiter)]] = True
    before, after = view.take(quotes[::2] - 1, mode="clip"), view.take(quotes[1::2] + 1, mode="clip")
    if is_edge.take(before).all() and is_edge.take(after).all():
        return quotes, len(quotes) % 2 == 0
    edge, pad = _edges(delimiter)
    found = []
    for match in re.finditer(rf'(?<![^{edge}\n]){pad}(){_QUOTED}("?)'.encode(), data):
        found += [match.start(1), match.start(3)] if match[3] else [match.start(1)]
    return np.array(found, np.intp), False


def index(chunk: Chunk, last: int | None = None) -> Records:
    """The chunk's records, or only those within its last so many lines."""
    skipped = 0 if last is None else max(len(chunk.line_ends) - last, 0)
    edges = chunk.line_ends[skipped - 1 :] + 1 if skipped else np.append(0, chunk.line_ends + 1)
    lines = np.arange(chunk.first_line + skipped, chunk.first_line + skipped + len(edges))
    if len(chunk.quotes):
        outside = np.searchsorted(chunk.quotes, edges) % 2 == 0
        outside[-1] = True  # an unclosed quote runs to the end
        edges, lines = edges[outside], lines[outside]
    return Records(chunk, edges[:-1], edges[1:], lines[:-1])


def blank_rows(records: Records, delimiter: str) -> list[int]:
    """Which records have only empty cells."""
    chunk = records.chunk
    view = np.frombuffer(chunk.data, np.uint8)
    firsts = view[records.starts]
    suspects = (firsts <= ord(" ")) | (firsts == ord(delimiter))
    if len(chunk.quotes):
        suspects |= (firsts == QUOTE) & (view.take(records.starts + 1, mode="clip") == QUOTE)
    which = np.flatnonzero(suspects)
    is_blank = re.compile(rf'(?:[\s\0{re.escape(delimiter)}]++|"")*+'.encode()).fullmatch
    spans = zip(which.tolist(), records.starts[which].tolist(), records.ends[which].tolist(), strict=True)
    return [i for i, start, end in spans if is_blank(chunk.data, start, end)]


def chunks(pieces: Iterable[bytes], source: Source, line: int, delimiter: str) -> Iterator[Chunk]:
    """Regroup pieces so that no record, quoted line breaks and all, is cut in two."""
    rest = b""
    for piece in pieces:
        data = rest + piece
        if len(data) > limits.MAX_LINE_BYTES:
            too_long = np.diff(_positions(data, LF), prepend=0) > limits.MAX_LINE_BYTES
            if too_long.any():
                raise line_too_long(source, line + int(too_long.argmax()))
        end = data.rfind(b"\n") + 1
        chunk, rest = make_chunk(data[:end], source.piece_encoding, line, delimiter), data[end:]
        if len(chunk.quotes) % 2:
            end = line_offset(data, int(index(chunk).lines[-1]) - line)
            chunk, rest = make_chunk(data[:end], source.piece_encoding, line, delimiter), data[end:]
        line += len(chunk.line_ends)
        if chunk.data:
            yield chunk
        if len(rest) > limits.MAX_LINE_BYTES:
            raise line_too_long(source, line)
    if rest:
        yield make_chunk(rest + b"\n", source.piece_encoding, line, delimiter)


def line_offset(data: bytes, lines: int) -> int:
    """Where `data` goes on after that many lines."""
    ends = _positions(data, LF) + 1
    if lines <= 0:
        return 0
    return int(ends[lines - 1]) if lines <= len(ends) else len(data)


def line_too_long(source: Source, line: int) -> DataError:
    return DataError(
        f"{source.name}, line {line}: the line is longer than the limit of 16 MB, or a quote is never closed."
    )


def _edges(delimiter: str) -> tuple[str, str]:
    """Patterns for the characters that separate cells, and for the padding allowed around quotes."""
    if delimiter == SPACES:
        return r" \t", ""
    return re.escape(delimiter), " *+"


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    edge, pad = _edges(delimiter)
    # A quote that does not open the cell, or closes before the cell does, is an ordinary character.
    bare = rf'(?:(?!{pad}")|{pad}"[^"{edge}\n]*+")[^{edge}\n]*+'
    end = rf"[{edge}]++" if delimiter == SPACES else f"[{edge}]"
    return re.compile(rf'(?:{pad}{_QUOTED}"{pad}|({bare}))(?:({end})|\Z)')


def split(text: str, delimiter: str) -> list[str] | None:
    """A record's cells, or None if a quote is not closed where its cell ends."""
    if delimiter == SPACES:
        text = text.strip(" \t")
    if '"' not in text:
        return re.split(r"[ \t]+", text) if delimiter == SPACES else text.split(delimiter)
    cells = []
    position = 0
    next_cell = _cell_pattern(delimiter).match
    while match := next_cell(text, position):
        inside, bare, separator = match.groups()
        cells.append(bare if inside is None else inside.replace('""', '"'))
        if not separator:
            return cells
        position = match.end()
    return None
