"""What a file is packed in, known by its first bytes."""

import io
from importlib import import_module
from typing import IO, Any

from regfit.errors import DataError

MAGIC_BYTES = 262  # a tar archive names itself this far in
WORKBOOK, PARQUET = "a workbook", "a Parquet file"
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
    b"PK\x03\x04": WORKBOOK,
    b"\xd0\xcf\x11\xe0": WORKBOOK,
    b"PAR1\x15": PARQUET,
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!\x1a": "a RAR archive",
    b"\x04\x22\x4d\x18": "an LZ4 archive",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"SQLite format 3\0": "an SQLite database",
    b"\x89HDF": "an HDF5 file",
    b"ARROW1\0": "an Arrow or Feather file",
    b"\x93NUMPY": "a NumPy array",
    b"X\n\0\0\0": "an R data file",
    b"RDX2\n": "an R data file",
    b"RDX3\n": "an R data file",
    b"$FL2@": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"MATLAB 5.0 MAT": "a MATLAB file",
}
COMPRESSIONS = ("gzip", "bz2", "xz", "zstd")


class _Rewound(io.RawIOBase):
    """A stream with the bytes already read from it put back: a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # One system call at a time, so that Ctrl-C is heard while a pipe is idle.
        return self._head.readinto(buffer) or int(self._rest.readinto1(buffer))


def identify(file: IO[bytes]) -> tuple[str | None, IO[bytes]]:
    """The container, or None for text, and the stream from its start."""
    magic = file.read(MAGIC_BYTES)
    kind = next((kind for start, kind in _SIGNATURES.items() if magic.startswith(start)), None)
    if magic[257:] == b"ustar" and b"\0" in magic:
        kind = "a tar archive"
    return kind, io.BufferedReader(_Rewound(magic, file))


def decompressed(stream: IO[bytes], compression: str) -> Any:
    return import_module(f"compression.{'lzma' if compression == 'xz' else compression}").open(stream)


def unreadable(name: str, kind: str) -> DataError:
    advice = "Unpack it first" if kind.endswith("archive") else "Save its table as CSV"
    return DataError(f"{name} is {kind}, which regfit does not read. {advice}.")
