"""Bytes from a path or a pipe, unpacked, and the encoding they are in."""

import codecs
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

lazy import chardet

from regfit import limits
from regfit.errors import DataError, Notice, RegfitError, UsageError, visible
from regfit.read.text import containers
from regfit.runtime import progress
from regfit.settings import Reading
lazy from regfit.read.text.workbook import sheet_as_csv

ENCODINGS = ["utf-8", "utf-16", "cp932", "cp1252"]
# In these a comma, quote or line end is always itself, so they are split without being decoded.
_SPLITTABLE = ("utf-8", "cp932", "cp1252")
_ASCII = bytes(range(128))


class Source:
    def __init__(self, path: str, settings: Reading, notices: list[Notice]) -> None:
        self.name = "standard input" if path == "-" else visible(path)
        self.encoding = _codec(settings.encoding) if settings.encoding is not None else None
        self.is_guess = False  # of the encoding
        self.sheet = ""  # of a workbook, in words
        self.read_size = limits.HEAD_BYTES  # until the reader knows the table's width
        self._settings, self._notices = settings, notices
        self._compression: str | None = None
        self._open = ExitStack()
        with self._reading():
            self._file = sys.stdin.buffer if path == "-" else self._open.enter_context(open(path, "rb"))  # noqa: SIM115
            self.container, self.stream = self._unpack()

    def __del__(self) -> None:
        if hasattr(self, "_open"):
            self._open.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except RegfitError, MemoryError:
            raise
        except Exception as error:  # each decompressor has errors of its own
            if self._compression:
                message = f"{self.name} is a cut-off or damaged {self._compression} archive: {error}."
                raise DataError(message) from error
            raise DataError(
                f"cannot read {self.name}: {getattr(error, 'strerror', None) or error}."
            ) from error

    def _unpack(self) -> tuple[str | None, IO[bytes]]:
        kind, stream = containers.identify(self._file)
        if kind in containers.COMPRESSIONS:
            self._compression = kind
            kind, stream = containers.identify(containers.decompressed(stream, kind))
        if kind == containers.WORKBOOK:
            self.encoding = "utf-8"
            stream, self.sheet = sheet_as_csv(stream.read(), self.name, self._settings, self._notices)
        elif kind not in (None, containers.PARQUET):
            raise containers.unreadable(self.name, kind if " " in kind else f"a nested {kind} archive")
        elif self._settings.sheet is not None:
            raise UsageError(f"--sheet applies to workbooks, and {self.name} is not one.")
        return kind, stream

    def whole(self) -> IO[bytes] | bytes:
        """For a format that is read from its end: the file itself if it can seek, or else all its bytes."""
        with self._reading():
            return self._file if self._size() and not self._compression else self.stream.read()

    def _size(self) -> int:
        """Zero unless it is a plain file. On macOS a pipe has a size too, but no position."""
        try:
            status = os.fstat(self._file.fileno())
        except OSError:  # a notebook's standard input has no descriptor
            return 0
        return status.st_size if stat.S_ISREG(status.st_mode) else 0

    @property
    def piece_encoding(self) -> str:
        """The encoding of what `pieces` has yielded."""
        return self.encoding if self.encoding and self.encoding in _SPLITTABLE else "utf-8"

    def pieces(self) -> Iterator[bytes]:
        decoder = None
        for piece in self._raw_pieces():
            # ASCII reads alike in every candidate, so the choice waits for bytes that can decide it.
            if self.encoding is None and not piece.isascii():
                ascii_lines = piece.rfind(b"\n", 0, len(piece) - len(piece.lstrip(_ASCII))) + 1
                self.encoding = self._detect(piece[ascii_lines:])
            if self.encoding and self.encoding not in _SPLITTABLE:
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)("replace")
                try:
                    piece = decoder.decode(piece).encode(errors="replace")
                except UnicodeError as error:
                    raise DataError(
                        f"{self.name} is not {self.encoding}: {error}. Check --encoding."
                    ) from error
            yield piece

    def _detect(self, piece: bytes) -> str:
        found = chardet.detect(
            piece, include_encodings=ENCODINGS, no_match_encoding="cp932", max_bytes=len(piece)
        )
        if found["encoding"] is None:
            raise DataError(
                f"{self.name} is not text in UTF-8, UTF-16, cp932 or cp1252. "
                "If it is text, name its encoding with --encoding."
            )
        encoding = _codec(found["encoding"])
        self.is_guess = not encoding.startswith("utf")
        if self.is_guess:
            message = f"{self.name} was read as {encoding}. If its text looks wrong, use --encoding."
            self._notices.append(Notice("encoding", message))
        return encoding

    def _raw_pieces(self) -> Iterator[bytes]:
        size = self._size()
        while True:
            with self._reading():
                piece = self.stream.read(self.read_size)
                piece += self.stream.readline(1 << 16)
                progress.report(f"Reading {self.name}", self._file.tell() / size if size else None)
            if not piece:
                return
            yield piece


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except LookupError, ValueError:
        raise UsageError(f"--encoding {name} is not an encoding. Try utf-8, cp932 or cp1252.") from None
    # Windows programs that say Shift JIS write its superset.
    aliases = {"shift_jis": "cp932", "ascii": "utf-8", "utf-8-sig": "utf-8"}
    return aliases.get(codec := codecs.lookup(name).name, codec)
