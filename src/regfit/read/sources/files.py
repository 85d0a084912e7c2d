"""One or more files as a table."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from regfit.errors import DataError, Notice, UsageError, listing, visible
from regfit.read.scan.reader import FileReader
from regfit.read.table import Block, Request
from regfit.read.text.containers import PARQUET
from regfit.read.text.source import Source
from regfit.settings import Reading

if TYPE_CHECKING:
    from regfit.read.sources.memory import ParquetTable

T = TypeVar("T")

_FILE_SHIFT = 40  # a row's line number carries its file's number above this bit


class FileTable:
    def __init__(self, paths: Sequence[str], names: Collection[str], settings: Reading) -> None:
        """`names` are those that the caller will ask for; they point out the header."""
        if paths.count("-") > 1:
            raise UsageError("standard input (-) can be read only once.")
        _refuse_repeats(paths)
        self.notices: list[Notice] = []
        self._paths, self._names, self._settings = paths, names, settings
        self._first = self._open(paths[0])
        self.columns, self.header = self._first.columns, self._first.header

    def _open(self, path: str) -> "FileReader | ParquetTable":
        source = Source(path, self._settings, self.notices)
        if source.container != PARQUET:
            return FileReader(source, self._names, self._settings, self.notices)
        from regfit.read.sources.memory import ParquetTable

        return ParquetTable(source, self._settings)

    def locate(self, line: int) -> tuple[str | None, int]:
        number, line = divmod(line, 1 << _FILE_SHIFT)
        return visible(self._paths[number]) if len(self._paths) > 1 else None, line

    def place(self, line: int) -> str:
        path, line = self.locate(line)
        return f"{path or self.columns.source}, line {line}"

    def scan(self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        for number, path in enumerate(self._paths):
            file = self._open(path) if number else self._first
            yield from file.scan(request, work, self._align(file), number << _FILE_SHIFT)

    def _align(self, file: "FileReader | ParquetTable") -> list[int]:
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
