"""The start of a file, which is read ahead to see its layout, and the rest that follows it."""

import codecs
from collections.abc import Iterator
from itertools import chain

from regfit import limits
from regfit.read.text import syntax
from regfit.read.text.source import Source
from regfit.settings import Reading


class Head:
    def __init__(self, source: Source, settings: Reading) -> None:
        self.source, (self.first_line, last) = source, settings.line_range
        self._pieces = syntax.only_lines(syntax.with_plain_line_ends(source.pieces()), self.first_line, last)
        self._text, self._is_whole = b"", False
        self.read_to(limits.HEAD_BYTES)
        self.is_small = self._is_whole

    def read_to(self, size: int) -> bool:
        """At least that many bytes, and enough lines to see the layout. True if they are the whole file."""
        for piece in self._pieces:
            text = self._text = (self._text + piece).removeprefix(codecs.BOM_UTF8)
            if len(text) - text.rfind(b"\n") - 1 > limits.MAX_LINE_BYTES:
                raise syntax.line_too_long(self.source, text.count(b"\n") + self.first_line)
            if len(text) >= size and text.count(b"\n") >= (3 if len(text) > 1 << 22 else 40):
                return False
            self.source.read_size = max(limits.HEAD_BYTES, len(text) // 4)
        self._is_whole = True
        return True

    @property
    def whole_lines(self) -> bytes:
        return self._text + b"\n" if self._is_whole else self._text[: self._text.rfind(b"\n") + 1]

    def pieces_from(self, line: int) -> Iterator[bytes]:
        """To the end of the file. The head is then no longer held."""
        rest, self._text = self._text[syntax.line_offset(self._text, line - self.first_line) :], b""
        return chain(
            [rest + next(self._pieces, b"") if len(rest) < limits.CHUNK_BYTES else rest], self._pieces
        )
