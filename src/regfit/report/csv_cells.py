"""Cells for CSV output."""

import numpy as np
import orjson

from regfit.numerics.double import Array
from regfit.table.cells import MissingMarks, is_number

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
