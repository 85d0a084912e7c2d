"""What a table's own cells do not say. The code for it is imported only if a call needs it."""

from collections.abc import Collection, Mapping, Sequence

from regfit.api.inputs import Data, paths_of
from regfit.formula.expressions import WINDOW_FUNCTIONS
from regfit.read.cells.dates import lacks_year
from regfit.read.table import Table
from regfit.settings import Given, Joining, Reading
lazy from regfit.api.joining import joined_paths, with_joined
lazy from regfit.tables.windows.days import Span
lazy from regfit.tables.years import DatedTable


def completed(
    table: Table, texts: Sequence[str], names: Collection[str], given: Given, needs_join: bool = True
) -> tuple[Table, Mapping[str, Span]]:
    """With the years of dates that lack them, and a second table's columns.

    Also the days that each windows() searches.
    """
    reading = given.settings(Reading)
    if lacks_year(reading.date_format or ""):
        table = DatedTable(table)
    if "join" not in given and not any(name in text for text in texts for name in WINDOW_FUNCTIONS):
        return table, {}
    return with_joined(table, texts, names, given.settings(Joining), reading, needs_join)


def paths_read(data: Data, joining: Joining) -> list[str]:
    """Those that a call must not write to."""
    paths = paths_of(data)
    if joining.join is not None:
        paths += joined_paths(joining)
    return [*paths, *(path.rpartition("#")[0] for path in paths if "#" in path)]
