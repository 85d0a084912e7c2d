"""What CSV would hold, with tabs between the cells."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from regfit import limits
from regfit.report import as_csv
from regfit.report.formats import Style
from regfit.results.stream import RowStream


def _with_tabs(pieces: Iterable[bytes]) -> Iterator[bytes]:
    csv.field_size_limit(limits.MAX_LINE_BYTES)
    for piece in pieces:
        if b'"' not in piece and b"\t" not in piece:
            yield piece.replace(b",", b"\t")
            continue
        rows = csv.reader(io.StringIO(piece.decode(), newline=""))
        yield "".join("\t".join(as_csv.csv_cell(cell, "\t") for cell in row) + "\n" for row in rows).encode()


def write(result: Any, style: Style) -> Iterator[bytes]:
    return _with_tabs(as_csv.write(result, style))


def write_rows(stream: RowStream, style: Style) -> Iterator[bytes]:
    return _with_tabs(as_csv.write_rows(stream, style))
