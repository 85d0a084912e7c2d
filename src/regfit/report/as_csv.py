"""One table of a result, or a stream of rows, as CSV, at full precision."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from types import NoneType
from typing import Any

import numpy as np
import orjson

from regfit.arrays import Array
from regfit.read.cells.values import MissingMarks, is_number
from regfit.report.formats import Style
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.results.stream import FLAGS, RowBlock, RowStream
from regfit.results.table import OneTable, ResultTable

_MARKS = MissingMarks()
_FLAGS = (b"false", b"true", b"")
_MINUS_TEXT = rb'-(?<![^,\n" \t]-)(?!\d+(?:\.\d*)?(?:[eE][-+]?\d+)?[,\r\n])'
_PLUS_TEXT = rb'\+(?<![^,\n" \t]\+)'


def guarded(cell: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    if cell.lstrip()[:1] in ("=", "+", "-", "@") and not (is_number(cell) or _MARKS.in_numbers(cell)):
        return "'" + cell
    return cell


def csv_cell(cell: str, separator: str = ",") -> str:
    if separator in cell or '"' in cell or "\n" in cell or "\r" in cell:
        return '"' + cell.replace('"', '""') + '"'
    return cell


def csv_numbers(values: Array) -> list[bytes]:
    """Each row's cells, at full precision and empty for NaN."""
    if not values.size:
        return []
    # orjson writes floats far faster than `repr`.
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return (text if np.isfinite(values).all() else text.replace(b"null", b""))[2:-2].split(b"],[")


def table_lines(table: ResultTable, verbatim: bool) -> list[bytes]:
    """Without the header."""

    def cell(value: Any) -> bytes:
        value = ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
        if isinstance(value, str):
            return csv_cell(value if verbatim else guarded(value)).encode(errors="replace")
        return orjson.dumps(value).replace(b"null", b"")

    def cells(values: Sequence[Any]) -> list[bytes]:
        if not set(map(type, values)) <= {str, NoneType}:
            return list(map(cell, values))
        distinct = list(set(values) - {None})  # text repeats
        text = "\n".join(distinct)
        are_plain = text.count("\n") == len(distinct) - 1 and not re.search(r'[,"\r=+@-]', text)
        encoded = text.encode(errors="replace").split(b"\n") if are_plain else map(cell, distinct)
        return list(map({None: b"", **dict(zip(distinct, encoded, strict=True))}.__getitem__, values))

    columns = []
    for kind, run in groupby(
        table.data.values(),
        lambda column_values: column_values.dtype.kind if isinstance(column_values, np.ndarray) else "O",
    ):
        if kind in "fi":
            columns.append(csv_numbers(np.column_stack(list(run))))
        else:
            columns += [
                cells(column_values.tolist() if isinstance(column_values, np.ndarray) else column_values)
                for column_values in run
            ]
    return columns[0] if len(columns) == 1 else list(map(b",".join, zip(*columns, strict=True)))


def write(result: Fit | GroupedFit | OneTable, style: Style) -> Iterator[bytes]:
    table = result.table("coefficients")
    yield b"\n".join([_csv_line(list(table.data), style.verbatim), *table_lines(table, style.verbatim), b""])


def write_rows(stream: RowStream, style: Style) -> Iterator[bytes]:
    header = _csv_line(stream.headings, style.verbatim) + b"\n"
    for text in stream.scan(lambda part: _lines(stream, part, style.verbatim)):
        yield header + text if header else text  # an error in the first block leaves no output at all
        header = b""
    yield header


def _csv_line(cells: Sequence[str], verbatim: bool) -> bytes:
    return ",".join(map(csv_cell, cells if verbatim else map(guarded, cells))).encode(errors="replace")


def _may_need_care(text: bytes, all_numeric: bool, verbatim: bool) -> bool:
    """Whether some cell may need a guard or have lost bytes. A false alarm only costs time."""
    if not text.isascii() and "\ufffd" in text.decode(errors="replace"):
        return True
    if verbatim or all_numeric:
        return False
    return b"=" in text or b"@" in text or bool(re.search(_PLUS_TEXT, text) or re.search(_MINUS_TEXT, text))


def _input_lines(stream: RowStream, part: RowBlock, verbatim: bool) -> list[bytes]:
    block = part.block
    if block.as_csv is not None:
        all_numeric = stream.has_only_numbers
        if not _may_need_care(block.as_csv, all_numeric, verbatim):
            lines = block.as_csv.splitlines()
            if len(lines) == len(block.lines):
                return lines
    rows = stream.cells(part)
    text = "\n".join([*map(",".join, rows), ""]).encode(errors="replace")
    is_plain = text.count(b",") + text.count(b"\n") == len(rows) * len(rows[0]) and b'"' not in text
    if is_plain and b"\r" not in text and not _may_need_care(text, False, verbatim):
        return text.splitlines()
    return [_csv_line(row, verbatim) for row in rows]


def _lines(stream: RowStream, part: RowBlock, verbatim: bool) -> bytes:
    columns = [_input_lines(stream, part, verbatim)]
    for is_flag, names in groupby(part.results, FLAGS.__contains__):
        results = {name: part.results[name] for name in names}
        if is_flag:
            columns += [
                [_FLAGS[i] for i in np.nan_to_num(each, nan=2).astype(int).tolist()]
                for each in results.values()
            ]
        else:
            columns.append(table_lines(ResultTable(results), verbatim))
    return b"\n".join([*map(b",".join, zip(*columns, strict=True)), b""])
