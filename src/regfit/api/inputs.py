"""Open whatever was passed as data."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from regfit.formula.expressions import WINDOW_FUNCTIONS
from regfit.read.cells.dates import lacks_year
from regfit.read.table import ColumnMapping, Table
from regfit.runtime.files import FilePath
from regfit.settings import Given, Joining, Reading

if TYPE_CHECKING:
    from regfit.tables.windows.days import Span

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
        from regfit.read.sources.files import FileTable

        return FileTable(paths, names, settings, grids)
    from regfit.read.sources.memory import MemoryTable

    return MemoryTable(data, settings)


def completed(
    table: Table, texts: Sequence[str], names: Collection[str], given: Given
) -> tuple[Table, Mapping[str, "Span"]]:
    """With what its own cells do not say: the years of dates that lack them, and a second table's columns.

    Also the days that each windows() searches.
    """
    reading = given.settings(Reading)
    if lacks_year(reading.date_format or ""):
        from regfit.tables.years import DatedTable

        table = DatedTable(table)
    if "join" not in given and not any(name in text for text in texts for name in WINDOW_FUNCTIONS):
        return table, {}
    from regfit.api.joining import with_joined

    return with_joined(table, texts, names, given.settings(Joining), reading)


def paths_read(data: Data, joining: Joining) -> list[str]:
    """Those that a call must not write to."""
    paths = paths_of(data)
    if joining.join is not None:
        from regfit.api.joining import joined_paths

        paths += joined_paths(joining)
    return [*paths, *(path.rpartition("#")[0] for path in paths if "#" in path)]
