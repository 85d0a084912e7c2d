"""One sheet of a workbook as CSV, a line for each row, so that every rule for text applies."""

import csv
import io
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError

from regfit.errors import DataError, Notice, UsageError, listing, quoted
from regfit.options import ReadOptions, flag
from regfit.table.cells import fold, number_level


def sheet_as_csv(content: bytes, name: str, options: ReadOptions, notices: list[Notice]) -> tuple[bytes, str]:
    """The text, and which sheet it is."""
    for option in ("encoding", "delimiter"):
        if option in options:
            raise UsageError(f"{flag(option)} applies to text files, and {name} is a workbook.")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for title in _candidates(book.sheet_names, options.get("sheet"), name):
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            if rows := sheet.to_python(skip_empty_area=False, preserve_errors=True):
                break
        else:
            return b"", "an empty sheet"
    except (CalamineError, ValueError) as error:
        raise DataError(f"{name} is not a readable workbook: {error}") from error
    which = f"sheet {quoted(title)} (of {listing(book.sheet_names)})"
    if "sheet" not in options and len(book.sheet_names) > 1:
        notices.append(Notice("sheet", f"Read {which}. --sheet picks another."))
    text = io.StringIO()
    point = options.get("decimal", ".")
    csv.writer(text, lineterminator="\n").writerows([_text(cell, point) for cell in row] for row in rows)
    return text.getvalue().encode(), which


def _candidates(titles: list[str], wanted: str | None, name: str) -> list[str]:
    if wanted is None:
        return titles
    wanted = str(wanted)
    named = [title for title in titles if fold(title) == fold(wanted)]
    numbered = [title for number, title in enumerate(titles, 1) if str(number) == wanted]
    if not named + numbered:
        raise DataError(f"{name} has no sheet {quoted(wanted)}. --sheet takes one of: {listing(titles)}.")
    return (named + numbered)[:1]


def _text(cell: Any, point: str) -> str:
    if isinstance(cell, float):
        return number_level(cell).replace(".", point)
    if isinstance(cell, bool):
        return str(cell).upper()
    return " ".join((cell.value if isinstance(cell, CellError) else str(cell)).splitlines())
