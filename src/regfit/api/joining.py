"""--join: open the second table, and set it beside the first."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from glob import glob

from regfit.api.inputs import open_table, paths_of
from regfit.errors import DataError, Notice, UsageError, counted, listing, quoted
from regfit.formula.scanner import likely_names
from regfit.read.cells.dates import calendar_part
from regfit.read.cells.values import is_number
from regfit.read.sources.files import path_and_sheet
from regfit.read.table import Block, Request, Table
from regfit.settings import Joining, Reading
from regfit.tables.joined import FOR_DAYS, JoinedTable
from regfit.tables.keys import keys_of
from regfit.tables.view import TableView
from regfit.tables.windows.days import Span
from regfit.tables.windows.terms import calls_in, parse_window
lazy from regfit.tables.windows.table import WindowedTable

_MAIN_FILE_ONLY = r"--(?:encoding|delimiter|header-line|lines|no-header|fill|where|sheet)\b"


def joined_paths(joining: Joining) -> list[str]:
    """With patterns matched, as no shell does that for an option."""
    paths = []
    for path in paths_of(joining.join):
        pattern, mark, sheet = (
            (path, "", "") if os.path.exists(path_and_sheet(path)[0]) else path.partition("#")
        )
        paths += [match + mark + sheet for match in sorted(glob(os.path.expanduser(pattern)))] or [path]
    return paths


def with_joined(
    table: Table,
    texts: Sequence[str],
    names: Collection[str],
    joining: Joining,
    reading: Reading,
    is_needed: bool,
) -> tuple[Table, Mapping[str, Span]]:
    """`texts` are the call's terms, and `names` whatever in them might be a column's."""
    calls = list(dict.fromkeys(text for text in calls_in(texts) if text not in table.columns))
    if joining.join is None:
        for text in (text for text in calls if "," in text.replace("、", ",")):
            raise UsageError(f"{quoted(text)} needs the daily table. Name it with --join FILE.")
        return table, {}
    windows = list(map(parse_window, calls))
    names = {*names, *(name for window in windows for name in likely_names(window.daily))}
    # A mark such as 0 would take the joined table's real values, but n.d. could only be an error there.
    marks = tuple(mark for mark in reading.na if not is_number(mark))
    borrowed = Reading(decimal=reading.decimal, date_format=reading.date_format, na=marks, is_borrowed=True)
    with _without_hints():
        paths = joined_paths(joining)
        other = _Second(open_table(paths or joining.join, names, borrowed, grids=None), len(paths))
    if windows:
        windowed = WindowedTable(table, other, windows, joining.on, texts)
        return windowed, windowed.spans
    has_dates = any(column.kind == "date" or calendar_part(column.name) == "day" for column in other.columns)
    if has_dates and not is_needed:  # as for a search that chose no window
        table.notices.append(Notice("joined", f"The model needs nothing of {other.columns.source}."))
        return table, {}
    if not (keys := keys_of(table.columns, other.columns, joining.on)):
        raise DataError(
            f"{table.columns.source} and {other.columns.source} share no column. Name the pair, as in "
            f"--on pot=id. The second has: {listing(other.header)}.{f' {FOR_DAYS}' * has_dates}"
        )
    return JoinedTable(table, other, keys), {}


def _unhinted(message: str) -> str:
    """Without the sentences that advise an option which applies to the main file alone."""
    first, *later = re.split(r"(?<=[.…])(?=\s)", message)
    return first + "".join(sentence for sentence in later if not re.search(_MAIN_FILE_ONLY, sentence))


@contextmanager
def _without_hints() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if (message := _unhinted(str(error))) == str(error):
            raise
        raise DataError(
            f"{message} Reading options are the main file's, so mend this one or save it anew."
        ) from error


class _Second(TableView):
    """The joined table, with only such advice as can be followed for it."""

    def __init__(self, table: Table, files: int) -> None:
        super().__init__(table)
        self.columns = copy(table.columns)
        self.columns.source = self.columns.source if files else "the joined data"
        self.columns.source += f" and {counted(files - 1, 'more file')}" * (files > 1)

    def scan[T](self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        with _without_hints():
            yield from self._table.scan(request, work)
        for i, (code, message) in enumerate(self.notices):
            other_sheet = " FILE#SHEET picks another." * (code == "sheet")
            self.notices[i] = Notice(code, _unhinted(message) + other_sheet)
