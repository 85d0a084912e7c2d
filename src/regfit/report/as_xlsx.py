"""A workbook with a sheet for each table. Text stays text: nothing becomes a formula or a date."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from xlsxwriter import Workbook

from regfit.errors import DataError
from regfit.report.formats import Style
from regfit.results.stream import RowStream

# An input cell that means the same as a number. 007 and identifiers of many digits do not.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?", re.ASCII)
_SHEET_ROWS = 1 << 20
_TOO_MUCH = "this is more than an Excel sheet or cell can hold. Write a .csv instead."


def write(result: Any, style: Style) -> Iterator[bytes]:
    tables = {key: result.table(key) for key in result.table_keys}
    yield _workbook(
        {
            key: chain([list(table.data)], zip(*table.lists.values(), strict=True))
            for key, table in tables.items()
            if len(table)
        }
    )


def write_rows(stream: RowStream, style: Style) -> Iterator[bytes]:
    size = len(stream.header)
    parts = []
    count = 0
    for part in stream.scan(lambda part: part):  # writing is slow, so count first
        parts.append(part)
        if (count := count + len(part.block.lines)) >= _SHEET_ROWS:
            raise DataError(_TOO_MUCH)
    rows = (
        [*(float(cell) if _PLAIN_NUMBER.fullmatch(cell) else cell for cell in row[:size]), *row[size:]]
        for columns in map(stream.columns, parts)
        for row in zip(*columns, strict=True)
    )
    yield _workbook({stream.key: chain([stream.headings], rows)})


def _workbook(sheets: dict[str, Iterable[Sequence[Any]]]) -> bytes:
    content = io.BytesIO()
    with Workbook(content, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same input gives the same bytes
        bold = book.add_format({"bold": True})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for i, row in enumerate(rows):
                if not i:
                    sheet.set_column(0, len(row) - 1, 16)
                for j, value in enumerate(row):
                    value = ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
                    put = sheet.write_string if isinstance(value, str) else sheet.write
                    if value not in (None, "") and put(i, j, value, None if i else bold):
                        raise DataError(_TOO_MUCH)
    return content.getvalue()
