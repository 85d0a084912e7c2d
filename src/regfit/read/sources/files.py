"""One or more files as a table."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from regfit import limits
from regfit.errors import DataError, Notice, UsageError, counted, listing, visible
from regfit.read.cells.values import fold
from regfit.read.layout.shape import TWO_THEN_THREE
from regfit.read.scan.reader import FileReader
from regfit.read.table import Block, Request
from regfit.read.text.containers import PARQUET
from regfit.read.text.head import Head
from regfit.read.text.source import Source
from regfit.settings import Reading
lazy from regfit.read.layout.grids import Grid, grids_in
lazy from regfit.read.sources.memory import MemoryTable, ParquetTable
lazy from regfit.read.sources.plates import PlateTable

type File = FileReader | MemoryTable


_FILE_SHIFT = 40  # a row's line number carries its file's number above this bit


class FileTable:
    computed: Sequence[int] = ()

    def __init__(
        self,
        paths: Sequence[str],
        names: Collection[str],
        settings: Reading,
        grids: Collection[str] | None = (),
    ) -> None:
        """`names` are those that the caller will ask for; they point out the header.

        A file is read as a plate if it has one of those `grids`, or with None any grid at all.
        """
        if paths.count("-") > 1:
            raise UsageError("standard input (-) can be read only once.")
        _refuse_repeats(paths)
        self.notices: list[Notice] = []
        self._paths = paths
        self._names = names
        self._settings = settings
        self._grids = grids
        self._first = self._open(paths[0], self.notices)
        self.columns, self.header = self._first.columns, self._first.header
        self._places = {0: self._first.place}  # by file; the others' are known once they are opened

    def _open(self, path: str, notices: list[Notice]) -> File:
        path, sheet = path_and_sheet(path)
        settings = self._settings._replace(sheet=sheet) if sheet else self._settings
        source = Source(path, settings, notices)
        if source.container == PARQUET:
            return ParquetTable(source, settings)
        head = Head(source, settings)
        if plate := self._plate(head, settings, notices):
            return plate
        of_source, reader = len(notices), FileReader(head, self._names, settings, notices)
        # A plate reader puts its grids after a kinetic run, which may be long.
        may_have_more = self._grids != () and not any(
            name in reader.columns for name in self._grids or self._names
        )
        is_whole = may_have_more and not head.is_small and head.read_to(limits.MAX_PLATE_BYTES)
        if is_whole and (plate := self._plate(head, settings, notices)):
            del notices[of_source:-1]  # of the table that is not read after all
            return plate
        return reader

    def _plate(self, head: Head, settings: Reading, notices: list[Notice]) -> File | None:
        if self._grids == () or not _may_have_grids(head.whole_lines):
            return None
        source = head.source
        with_delimiter = settings._replace(delimiter=",") if source.sheet else settings

        def grids_so_far() -> list[Grid]:
            return grids_in(
                head.whole_lines, source.piece_encoding, head.first_line, self._names, with_delimiter
            )

        if not (grids := grids_so_far()):
            return None
        size, is_whole = len(head.whole_lines), head.read_to(limits.MAX_PLATE_BYTES)
        grids = grids if len(head.whole_lines) == size else grids_so_far()
        asked = {fold(grid.name) for grid in grids} & set(map(fold, self._grids or ()))
        if not (grids if self._grids is None else asked):
            return None
        if not is_whole:
            raise DataError(
                f"{source.name} has plates, and is past their limit of {limits.MAX_PLATE_BYTES:,} bytes."
            )
        plate = PlateTable(
            grids, source.name, settings._replace(decimal=settings.decimal or (source.sheet and ".") or None)
        )
        notices.append(Notice("plate", plate.description))
        return plate

    def locate(self, line: int) -> tuple[str | None, int]:
        number, line = divmod(line, 1 << _FILE_SHIFT)
        return visible(self._paths[number]) if len(self._paths) > 1 else None, line

    def place(self, line: int) -> str:
        number, line = divmod(line, 1 << _FILE_SHIFT)
        return self._places[number](line)

    def scan[T](self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        later: list[tuple[str, list[Notice]]] = []
        for number, path in enumerate(self._paths):
            notices: list[Notice] = []
            file = self._open(path, notices) if number else self._first
            later += [(file.columns.source, notices)] if number else []
            self._places[number] = file.place
            yield from file.scan(request, work, self._align(file), number << _FILE_SHIFT)
        if later:
            self.notices[:] = _said_once([(self.columns.source, self.notices), *later])

    def _align(self, file: File) -> list[int]:
        """Where each of the first file's columns stands in this one; -1 for a blank one that it lacks."""
        ours, theirs = self.columns, file.columns
        if file is self._first:
            return list(range(len(theirs)))
        pairs = [
            (column, other)
            for columns_of_one, other in ((ours, theirs), (theirs, ours))
            for column in columns_of_one
        ]
        if odd := [column.name for column, other in pairs if column.key not in other and not column.is_blank]:
            raise DataError(
                f"{theirs.source} and {ours.source} must have the same columns, "
                f"but only one has {listing(odd)}."
            )
        return [theirs.find(column.key).position if column.key in theirs else -1 for column in ours]


def path_and_sheet(path: str) -> tuple[str, str | None]:
    """As in book.xlsx#Layout, unless a file has that very name."""
    name, mark, sheet = (
        path.partition("#") if not os.path.exists(path.rpartition("#")[0]) else path.rpartition("#")
    )
    return (
        (name, sheet)
        if mark and sheet and not os.path.exists(path) and os.path.exists(name)
        else (path, None)
    )


def _may_have_grids(text: bytes) -> bool:
    """Whether a row lettered B stands below one that counts to 3. A long file of numbers costs little."""
    if b"B" not in text and b"b" not in text[text.find(b"\n") :]:
        return False
    lettered = re.compile(rb'(?:[,;|\t \r]*+\n)*+(?:.*[,;|\t ])??"?[ABab]"?[,;|\t ]')
    # Each match takes the rest of its line, so that a line of many numbers is looked at only once.
    counting = re.finditer(TWO_THEN_THREE.encode() + rb".*\n?", text)
    return any(lettered.match(text, line.end()) for line in counting)


def _refuse_repeats(paths: Sequence[str]) -> None:
    """A file that a pattern and a name both match would count each of its rows twice."""
    seen: dict[tuple[int, int], str] = {}
    for path in filter(os.path.isfile, paths):
        status = os.stat(path)
        identity = (status.st_dev, status.st_ino or hash(os.path.realpath(path)))
        if identity in seen:
            raise UsageError(
                f"{visible(seen[identity])} and {visible(path)} are the same file, "
                "so its rows would count twice. Name it once."
            )
        seen[identity] = path


def _said_once(by_file: Sequence[tuple[str, list[Notice]]]) -> list[Notice]:
    """Notices are the same if they differ only in their file, and in numbers such as lines and dates."""
    alike: dict[tuple[str, str], dict[str, Notice]] = {}
    for source, notices in by_file:
        for notice in notices:
            gist = re.sub(r"(?<![A-Za-z0-9])[0-9]+", "", notice.message.replace(source, ""))
            while source in alike.setdefault((notice.code, gist), {}):  # a file's own are all different
                gist += "+"
            alike[notice.code, gist][source] = notice
    return [
        Notice(
            first.code, first.message + f" Likewise in {counted(len(others), 'more file')}." * bool(others)
        )
        for first, *others in map(dict.values, alike.values())
    ]
