"""What --y names: one response, or several columns across the page."""

import re
from typing import NamedTuple

from regfit.errors import Notice, UsageError, counted, quoted
from regfit.formula.parser import parse_value
from regfit.formula.scanner import plain_signs
from regfit.read.columns import Column, Columns


class Responses(NamedTuple):
    columns: list[Column]
    around: tuple[str, str] = ("", "")  # the transform that they share, as in "log(" and ")"

    def label(self, name: str) -> str:
        return name.join(self.around)


def several_responses(text: str, columns: Columns, is_stacked: bool) -> Responses | None:
    """None for one response, which may then be any arithmetic."""
    pieces = _pieces(text, columns)
    if len(pieces) == 1 and not is_stacked and not any(_span(inner, columns) for inner, _ in _readings(text)):
        return None
    found = [_piece(piece, columns, is_stacked) for piece in pieces]
    if len({each.around for each in found}) > 1:
        raise UsageError("several responses must have the same transform, as in 'log(a),log(b)'.")
    return Responses(list({own.key: own for each in found for own in each.columns}.values()), found[0].around)


def _pieces(text: str, columns: Columns) -> list[str]:
    """Split at commas, except those within brackets, backticks or a column's name."""
    if text in columns:
        return [text]
    depth, cuts = 0, [-1]
    for match in re.finditer(r"`[^`]*`|[(),]", plain_signs(text)):
        depth += (match[0] == "(") - (match[0] == ")")
        cuts += [match.start()] if match[0] == "," and not depth else []
    return [text[start + 1 : end].strip() for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _readings(text: str) -> list[tuple[str, tuple[str, str]]]:
    """The text as it stands, and what is inside it if it is a function's call."""
    call = re.fullmatch(r"(\w+)[(（](.*)[)）]", text)
    return [(text, ("", "")), *([(call[2], (call[1] + "(", ")"))] if call else [])]


def _span(text: str, columns: Columns) -> list[Column]:
    """Empty unless it is a range. R writes names such as Mass..g., and those are none."""
    ends = [columns.matches(end.strip(" `")) for end in text.split("..")]
    return (
        columns.between(ends[0][0], ends[1][-1])
        if len(ends) == 2 and all(ends) and text not in columns
        else []
    )


def _piece(text: str, columns: Columns, is_stacked: bool) -> Responses:
    for inner, around in _readings(text):
        if inner in columns:  # a merged heading repeats over its replicates
            return Responses(columns.matches(inner) if is_stacked else [columns.find(inner)], around)
        if between := _span(inner, columns):
            return Responses([own for own in between if own.is_named or not is_stacked], around)
    value = parse_value(text, columns)
    if len(leaves := list(value.base.leaves())) != 1:
        raise UsageError(f"each of several responses must use one column, and {quoted(text)} does not.")
    found = columns.find(leaves[0].args[0])
    before, _, after = value.label.rpartition(found.name)
    return Responses([found], (before, after))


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
