"""A sheet is loaded as a full rectangle, so one note at Z1048576 would cost a gigabyte."""

import io
import re
import zipfile
from collections.abc import Iterable
from itertools import pairwise

from regfit.errors import DataError, Notice, listing
from regfit.read.text.containers import unreadable

SMALL_AREA = 2_000_000  # cells: any sheet within this loads at once
GAP = 1000  # so many empty rows or columns part the table from what lies beyond
_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*?(?:/>|>(.*?)</(?:\w+:)?c>)', re.DOTALL)
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"')


def without_far_cells(content: bytes, name: str, notices: list[Notice]) -> bytes:
    """The workbook, less any cells that lie far beyond all the others."""
    if not content.startswith(b"PK"):  # an .xls is no zip, though it may hold its theme as one
        return content
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        parts = archive.namelist()
        if not any(part.startswith("xl/") or part == "content.xml" for part in parts):
            raise unreadable(name, "a zip archive")
        sparse = [part for part in parts if part.startswith("xl/worksheets/") and _is_sparse(archive, part)]
        if not sparse:
            return content
        with zipfile.ZipFile(trimmed := io.BytesIO(), "w") as copy:
            for part in parts:
                xml = archive.read(part)
                copy.writestr(part, _trimmed(xml, name, notices) if part in sparse else xml)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise DataError(f"{name} is not a readable workbook: {error}") from error
    return trimmed.getvalue()


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _is_sparse(archive: zipfile.ZipFile, part: str) -> bool:
    """Whether it may span more cells than it has bytes."""
    with archive.open(part) as sheet:
        opening = sheet.read(4096)
    if corner := _DIMENSION.search(opening):
        return _column_number(corner[1]) * int(corner[2]) > max(SMALL_AREA, archive.getinfo(part).file_size)
    return part.endswith(".xml")


def _reach(numbers: Iterable[int]) -> int:
    """The last row or column before the first long gap."""
    ordered = sorted(set(numbers)) or [0]
    return next((number for number, following in pairwise(ordered) if following - number > GAP), ordered[-1])


def _trimmed(xml: bytes, name: str, notices: list[Notice]) -> bytes:
    filled = [(_column_number(cell[1]), int(cell[2])) for cell in _CELL.finditer(xml) if cell[3]]
    columns, rows = zip(*filled, strict=True) if filled else ((0,), (0,))
    room = max(SMALL_AREA, len(xml))
    if max(columns) * max(rows) <= room:
        return xml
    width, height = _reach(columns), _reach(rows)
    if width * height > room:
        raise DataError(
            f"{name} has a few cells scattered over {height:,} rows and {width:,} columns. "
            "Copy the table to a new workbook."
        )
    far = []

    def if_near(cell: re.Match[bytes]) -> bytes:
        if _column_number(cell[1]) <= width and int(cell[2]) <= height:
            return cell[0]
        if cell[3]:
            far.append((cell[1] + cell[2]).decode())
        return b""

    xml = _CELL.sub(if_near, xml)
    notices.append(Notice("far_cells", f"{name}: cells far from all others set aside: {listing(far, 5)}."))
    return xml
