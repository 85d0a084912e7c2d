"""One sheet of a workbook as CSV, a line for each row, so that every rule for text applies."""

import csv
import io
from datetime import date, datetime, time, timedelta
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from regfit.errors import DataError, Notice, UsageError, listing, quoted
from regfit.options import flag
from regfit.read.cells.dates import duration_text
from regfit.read.cells.values import fold, number_level
from regfit.read.text.far_cells import without_far_cells
from regfit.settings import Reading

_EXCEL_DIGITS = 15
_DAY_ZEROS = (datetime(1899, 12, 31), datetime(1904, 1, 1))  # of Excel's two date systems
_LONGEST_ELAPSED = timedelta(days=60)
_CALENDAR_SPAN = timedelta(days=3653)


def sheet_as_csv(
    content: bytes, name: str, settings: Reading, notices: list[Notice]
) -> tuple[IO[bytes], str]:
    """The text, and which sheet it is."""
    for option in ("encoding", "delimiter"):
        if getattr(settings, option):
            raise UsageError(f"{flag(option)} applies to text files, and {name} is a workbook.")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(without_far_cells(content, name, notices)))
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
        for title in [_chosen(book, shown, settings.sheet, name)] if settings.sheet is not None else shown:
            if rows := _rows(book, title):
                break
        else:
            return io.BytesIO(), "an empty sheet"
    except OverflowError as error:
        raise DataError(f"{name} has a date or duration too large to be one: {error}.") from error
    except (CalamineError, ValueError) as error:
        raise DataError(f"{name} is not a readable workbook: {error}") from error
    which = f"sheet {quoted(title)} (of {listing(shown)})"
    if settings.sheet is None and len(shown) > 1:
        notices.append(Notice("sheet", f"Read {which}. --sheet picks another."))
    _restore_durations(rows)
    text = io.StringIO()
    point = settings.decimal or "."
    csv.writer(text, lineterminator="\n").writerows([_text(cell, point) for cell in row] for row in rows)
    return io.BytesIO(text.getvalue().encode()), which


def _chosen(book: CalamineWorkbook, shown: list[str], wanted: str, name: str) -> str:
    """A name may be a hidden sheet's. A number counts the tabs that can be seen."""
    named = [title for title in book.sheet_names if fold(title) == fold(wanted)]
    numbered = [title for number, title in enumerate(shown, 1) if str(number) == wanted]
    if not named + numbered:
        raise DataError(f"{name} has no sheet {quoted(wanted)}. --sheet takes one of: {listing(shown)}.")
    return (named + numbered)[0]


def _rows(book: CalamineWorkbook, title: str) -> list[list[Any]]:
    """With each merged cell's value in all the cells that it covers."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in an .ods
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in merged:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        # A title or a note merged across the sheet is still one remark, not a value for each column.
        is_remark = isinstance(rows[top][left], str) and sum(cell != "" for cell in rows[top]) == 1
        stop = left + 1 if is_remark and left == 0 else min(right + 1, len(rows[top]))
        for row in rows[top : bottom + 1]:
            row[left:stop] = [rows[top][left]] * (stop - left)
    return rows


def _text(cell: Any, point: str) -> str:
    if isinstance(cell, float):
        return number_level(float(f"{cell:.{_EXCEL_DIGITS}g}")).replace(".", point)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    if isinstance(cell, timedelta):
        return duration_text(cell.total_seconds())
    return " ".join((cell.value if isinstance(cell, CellError) else str(cell)).splitlines())


def _restore_durations(rows: list[list[Any]]) -> None:
    """Excel stores 36:30 as a moment on the second day of its calendar, which begins in 1900 or in 1904.

    Real dates can be as early, but then their column goes on through the years that follow.
    """
    for position, cells in enumerate(zip(*rows, strict=True)):
        early = {
            row: cell if isinstance(cell, datetime) else datetime.combine(cell, time())
            for row, cell in enumerate(cells)
            if isinstance(cell, date) and cell.year < 1920
        }
        for day_zero in _DAY_ZEROS:
            elapsed = {row: moment - day_zero for row, moment in early.items()}
            if any(_LONGEST_ELAPSED <= abs(length) < _CALENDAR_SPAN for length in elapsed.values()):
                continue
            for row, length in elapsed.items():
                if timedelta(0) <= length < _LONGEST_ELAPSED:
                    rows[row][position] = length
