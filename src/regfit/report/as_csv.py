"""A result's table as CSV, at full precision."""

from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
import orjson

from regfit.numerics.double import Array
from regfit.read.cells import MissingMarks, is_number
from regfit.report.formats import Style
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.results.table import ResultTable

_MARKS = MissingMarks()


def guarded(cell: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    if cell.lstrip()[:1] in ("=", "+", "-", "@") and not (is_number(cell) or _MARKS.in_numbers(cell)):
        return "'" + cell
    return cell


def csv_cell(cell: str) -> str:
    if "," in cell or '"' in cell or "\n" in cell or "\r" in cell:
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

    @cache
    def text(cell: str) -> bytes:
        return csv_cell(cell if verbatim else guarded(cell)).encode(errors="replace")

    def cell(value: Any) -> bytes:
        if isinstance(value, list | tuple):
            return text(", ".join(map(str, value)))
        return text(value) if isinstance(value, str) else orjson.dumps(value).replace(b"null", b"")

    columns = []
    for are_floats, run in groupby(
        table.data.values(), lambda own: isinstance(own, np.ndarray) and own.dtype == float
    ):
        if are_floats:
            columns.append(csv_numbers(np.column_stack(list(run))))
        else:
            lists = (own.tolist() if isinstance(own, np.ndarray) else own for own in run)
            columns += [
                [
                    b"" if value is None else text(value) if type(value) is str else cell(value)
                    for value in own
                ]
                for own in lists
            ]
    return list(map(b",".join, zip(*columns, strict=True)))


def write(result: Fit | GroupedFit, style: Style) -> str:
    table = result.table("coefficients")
    return b"\n".join([",".join(table.data).encode(), *table_lines(table, style.verbatim), b""]).decode()
