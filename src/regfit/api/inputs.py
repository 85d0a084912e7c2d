"""Open whatever was passed as data."""

import os
from collections.abc import Collection, Sequence

from regfit.read.table import ColumnMapping, Table
from regfit.runtime.files import FilePath
from regfit.settings import Reading
lazy from regfit.read.sources.files import FileTable
lazy from regfit.read.sources.memory import MemoryTable

Data = FilePath | Sequence[FilePath] | ColumnMapping


def paths_of(data: Data) -> list[str]:
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if not isinstance(data, list | tuple):
        return []
    return (
        [os.fspath(path) for path in data]
        if all(isinstance(item, str | os.PathLike) for item in data)
        else []
    )


def open_table(
    data: Data, names: Collection[str], settings: Reading, grids: Collection[str] | None = ()
) -> Table:
    """See `FileTable` for the `names` and the `grids`."""
    if paths := paths_of(data):
        return FileTable(paths, names, settings, grids)
    return MemoryTable(data, settings)
