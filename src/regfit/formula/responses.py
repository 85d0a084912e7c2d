"""What --y names: one response, or several columns across the page."""

import re
from typing import NamedTuple

from regfit.errors import Notice, UsageError, counted, quoted
from regfit.formula.parser import parse_value
from regfit.formula.scanner import split_outside_brackets
from regfit.read.cells.columns import Column, Columns, is_position
from regfit.read.cells.values import fold


class Responses(NamedTuple):
    columns: list[Column]
    around: tuple[str, str] = ("", "")  # the transform that they share, as in "log(" and ")"
    by_position: bool = False  # as in @2..@4, which names just those columns

    def label(self, name: str) -> str:
        return name.join(self.around)


def several_responses(text: str, columns: Columns, is_stacked: bool) -> Responses | None:
    """None for one response, which may then be any arithmetic."""
    pieces = [text] if text in columns else split_outside_brackets(text, ",")
    if len(pieces) == 1 and not is_stacked and not any(_span(inner, columns) for inner, _ in _readings(text)):
        return None
    found = [_piece(piece, columns, is_stacked) for piece in pieces]
    if len({each.around for each in found}) > 1:
        raise UsageError("several responses must have the same transform, as in 'log(a),log(b)'.")
    distinct = {column.key: column for piece in found for column in piece.columns}
    return Responses(list(distinct.values()), found[0].around, all(piece.by_position for piece in found))


def _readings(text: str) -> list[tuple[str, tuple[str, str]]]:
    """The text as it stands, and what is inside it if it is a function's call."""
    call = text.endswith((")", "）")) and re.fullmatch(r"(\w+)[(（](.*)[)）]", text)
    if not call:
        return [(text, ("", ""))]
    first, *settings = split_outside_brackets(call[2], ",")  # as in doy(1953..2022,10-01)
    with_settings = (first, (call[1] + "(", ",".join(["", *settings]) + ")"))
    has_settings = settings and call[1] in ("doy", "number")
    return [(text, ("", "")), (call[2], (call[1] + "(", ")")), *([with_settings] if has_settings else [])]


def _under_heading(name: str, columns: Columns) -> list[Column]:
    """A merged heading stands over each of its replicates."""
    folded, merged = fold(name), (column for column in columns if len(column.headings) > 1)
    covered = [column for column in merged if folded in map(fold, filter(None, column.headings[:-1]))]
    return [column for column in covered if not column.is_auxiliary] or columns.matches(name)


def _span(text: str, columns: Columns) -> list[Column]:
    """Empty unless it is a range. R writes names such as Mass..g., and those are none."""
    names = [end.strip(" `") for end in text.split("..")]
    if len(names) != 2 or text in columns or not all(name in columns for name in names):
        return []
    first, last = (_under_heading(name, columns) for name in names)
    return columns.between(first[0], last[-1], is_position(names[0]))


def _piece(text: str, columns: Columns, is_stacked: bool) -> Responses:
    for inner, around in _readings(text):
        if inner in columns:
            found = _under_heading(inner, columns) if is_stacked else [columns.find(inner)]
            return Responses(found, around, is_position(inner))
        if span := _span(inner, columns):
            if is_position(inner.partition("..")[0]):
                return Responses(span, around, by_position=True)
            return Responses([column for column in span if column.is_named or not is_stacked], around)
    value = parse_value(text, columns)
    if len(leaves := list(value.base.leaves())) != 1:
        raise UsageError(f"each of several responses must use one column, and {quoted(text)} does not.")
    column = columns.find(leaves[0].args[0])
    before, _, after = value.label.rpartition(column.name)
    return Responses([column], (before, after))


def unused_replicates(used: list[Column], columns: Columns) -> list[Notice]:
    keys = {column.key for column in used}
    before_unnamed = {column.position - 1 for column in columns if not column.is_named}
    for column in (column for column in used if column.position in before_unnamed):
        if spare := [other for other in columns.replicates(column) if other.key not in keys]:
            message = (
                f"{quoted(column.name)} has {counted(len(spare), 'unnamed column')} of numbers beside it, "
                "not used. If they are replicates, add --stack NAME."
            )
            return [Notice("unused_replicates", message)]
    return []
