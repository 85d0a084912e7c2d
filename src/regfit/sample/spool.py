"""The cells of the rows that were used, kept in a temporary file until the fit is known."""

import csv
import io
import pickle
import tempfile
import weakref
from collections.abc import Iterator

import numpy as np

from regfit.read.table import Block


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 22)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0

    @staticmethod
    def packed(block: Block) -> bytes:
        text = block.as_csv
        return pickle.dumps(
            (block.lines, text if text and len(text.splitlines()) == len(block.lines) else block.cells())
        )

    def append(self, packed: bytes) -> None:
        self._file.write(packed)
        self._count += 1

    def __iter__(self) -> Iterator[Block]:
        self._file.seek(0)
        return (_unpacked(*pickle.load(self._file)) for _ in range(self._count))


def _unpacked(lines: np.ndarray, cells: bytes | list[list[str]]) -> Block:
    nothing = np.zeros((0, len(lines)))
    if not isinstance(cells, bytes):
        return Block(nothing, nothing, lines, lambda: cells)
    return Block(
        nothing,
        nothing,
        lines,
        lambda: list(csv.reader(io.StringIO(cells.decode(errors="replace"), newline=""))),
        cells,
    )
