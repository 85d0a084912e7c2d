"""The formats. One for programs is a module with `write(result, style)` and `write_rows(stream, style)`.
One for people has `draw(sections, style)`."""

import os
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple
lazy from itertools import chain

from regfit.errors import UsageError, listing
lazy from regfit.results.fit import Fit
lazy from regfit.results.grouped import GroupedFit
lazy from regfit.results.narrative import narrate, narrate_table, row_grid
lazy from regfit.results.stream import RowStream
lazy from regfit.results.table import OneTable
lazy from regfit.runtime.files import FilePath, write_atomically

FOR_PEOPLE = {"table": "terminal", "markdown": "markdown", "latex": "latex", "html": "html"}
FOR_PROGRAMS = {"json": "as_json", "csv": "as_csv", "tsv": "as_tsv"}
FORMATS = FOR_PEOPLE | FOR_PROGRAMS
_MODULES = FORMATS | {"xlsx": "as_xlsx"}  # that one is only for files
SUFFIXES = {".txt": "table", ".md": "markdown", ".tex": "latex"}
SUFFIXES |= {f".{name}": name for name in ("html", *FOR_PROGRAMS, "xlsx")}
_OPENINGS = {"csv": "\ufeff", "html": '<!doctype html>\n<meta charset="utf-8">\n'}  # or Excel reads Shift_JIS


class Style(NamedTuple):
    format: str = "table"
    digits: int | None = None
    verbatim: bool = False
    show: str | None = None
    width: int | None = None  # of the terminal, if there is one
    styled: bool = False

    def checked(self) -> Style:
        if self.digits is not None and self.format not in FOR_PEOPLE:
            raise UsageError(
                f"--digits cannot be used with --format {self.format}, which keeps full precision."
            )
        if self.digits is not None and not 1 <= self.digits <= 17:
            raise UsageError("--digits must be from 1 to 17.")
        if self.verbatim and self.format not in ("csv", "tsv"):
            raise UsageError("--verbatim needs --format csv.")
        return self


def format_of(path: FilePath) -> str:
    if (suffix := os.path.splitext(path)[1].lower()) not in SUFFIXES:
        raise UsageError(f"--output takes a file ending in {listing(SUFFIXES)}.")
    return SUFFIXES[suffix]


def pieces(result: Any, style: Style) -> Iterator[bytes]:
    """Of a fit, its groups, one table, or a stream of rows."""
    module = import_module(f"regfit.report.{_MODULES[style.format]}")
    if style.show == "rows" and result.rows:
        result = result.rows
    elif style.show and style.format not in FOR_PEOPLE:
        result = OneTable(style.show, result.table(style.show), result.is_record(style.show))
    if style.format not in FOR_PEOPLE:
        yield from (module.write_rows if isinstance(result, RowStream) else module.write)(result, style)
        return
    if isinstance(result, RowStream):
        for i, part in enumerate(result.scan(lambda part: part)):  # as text, one block fills enough memory
            yield (b"\n" if i else b"") + module.draw(
                [[row_grid(result, part, style.digits)]], style
            ).encode()
        return
    sections = (
        narrate_table(result, style.show, style.digits) if style.show else narrate(result, style.digits)
    )
    yield module.draw(sections, style).encode()
    if style.format == "table" and getattr(result, "drawing", None) and not style.show:
        yield f"\n{result.drawing}\n".encode()


def render(
    result: Fit | GroupedFit,
    format: str = "table",
    *,
    digits: int | None = None,
    verbatim: bool = False,
    show: str | None = None,
    width: int | None = None,
    styled: bool = False,
) -> str:
    """The text that the command line prints. `width` and `styled` describe the terminal, if any."""
    if format not in FORMATS:
        raise UsageError(f"--format must be one of {' '.join(FORMATS)}, not {format!r}.")
    return b"".join(pieces(result, Style(format, digits, verbatim, show, width, styled).checked())).decode()


def write(
    result: Any,
    path: FilePath,
    *,
    digits: int | None = None,
    verbatim: bool = False,
    show: str | None = None,
) -> None:
    """Write a result whole or not at all, in the format of the path's suffix."""
    style = Style(format_of(path), digits, verbatim, show).checked()
    write_atomically(path, chain([_OPENINGS.get(style.format, "").encode()], pieces(result, style)))
