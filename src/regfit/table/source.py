"""Bytes from a path, a pipe, a gzip archive or a workbook, and the encoding they are in."""

import codecs
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

from regfit.errors import DataError, Notice, UsageError, visible
from regfit.options import ReadOptions
from regfit.runtime import progress

HEAD_BYTES = 1 << 18  # a file within this size is read sooner than pyarrow is imported
ENCODINGS = ["utf_8", "utf_16", "cp932", "cp1252"]
# In these a comma, quote or line end is always itself, so they are split without being decoded.
_SPLITTABLE = ("utf-8", "cp932", "cp1252")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class _Rewound(io.RawIOBase):
    """A stream with the bytes already read from it put back: a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # One system call at a time, so that Ctrl-C is heard while a pipe is idle.
        return self._head.readinto(buffer) or int(self._rest.readinto1(buffer))


class Source:
    def __init__(self, path: str, options: ReadOptions, notices: list[Notice]) -> None:
        self.name = "standard input" if path == "-" else visible(path)
        self.encoding = _codec(options["encoding"]) if "encoding" in options else None
        self.sheet = ""  # of a workbook, in words
        self.read_size = HEAD_BYTES  # small at first: the reader sets it once it knows the table's width
        self._path, self._options, self._notices = path, options, notices

    @property
    def piece_encoding(self) -> str:
        """The encoding of what `pieces` has yielded."""
        return self.encoding if self.encoding and self.encoding in _SPLITTABLE else "utf-8"

    def pieces(self) -> Iterator[bytes]:
        decoder = None
        for piece in self._raw_pieces():
            # ASCII reads alike in every candidate, so the choice waits for bytes that can decide it.
            if self.encoding is None and not piece.isascii():
                self.encoding = self._detect(piece)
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
        from charset_normalizer import from_bytes

        if len(piece) >= self.read_size:  # end between two characters, in UTF-16 too
            end = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
            piece = piece[: end + end % 2] if end > 0 else piece
        best = from_bytes(piece, cp_isolation=ENCODINGS).best()
        if best is None:
            raise DataError(
                f"{self.name} is not text in UTF-8, UTF-16, cp932 or cp1252. "
                "Name its encoding with --encoding."
            )
        return _codec(best.encoding)

    def _raw_pieces(self) -> Iterator[bytes]:
        try:
            with ExitStack() as stack:
                file = sys.stdin.buffer if self._path == "-" else stack.enter_context(open(self._path, "rb"))
                size = os.path.getsize(self._path) if self._path != "-" else 0
                stream = self._unpack(file)
                while piece := stream.read(self.read_size):
                    yield piece + stream.readline(1 << 16)
                    progress.report(f"Reading {self.name}", file.tell() / size if size else None)
        except (EOFError, zlib.error) as error:
            raise DataError(f"{self.name} is a cut-off or damaged gzip archive: {error}.") from error
        except OSError as error:
            raise DataError(f"cannot read {self.name}: {error.strerror or error}.") from error

    def _unpack(self, file: IO[bytes]) -> IO[bytes] | io.BufferedIOBase:
        magic = file.read(4)
        if magic in _WORKBOOKS:
            from regfit.table.workbook import sheet_as_csv

            self.encoding = "utf-8"
            text, self.sheet = sheet_as_csv(magic + file.read(), self.name, self._options, self._notices)
            return io.BytesIO(text)
        if "sheet" in self._options:
            raise UsageError(f"--sheet applies to workbooks, and {self.name} is not one.")
        stream = io.BufferedReader(_Rewound(magic, file))
        if magic.startswith(b"\x1f\x8b"):
            import gzip

            return gzip.GzipFile(fileobj=stream)
        return stream


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise UsageError(f"--encoding {name} is not an encoding. Try utf-8, cp932 or cp1252.") from None
    # Windows programs that say Shift JIS write its superset.
    return {"shift_jis": "cp932", "ascii": "utf-8"}.get(codec := codecs.lookup(name).name, codec)
