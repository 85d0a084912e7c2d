"""--where: which rows to keep."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import Notice, UsageError, quoted
from regfit.formula.expressions import Expr
from regfit.formula.parser import parse_value
from regfit.formula.rows import Rows
from regfit.formula.scanner import plain_signs
from regfit.formula.terms import Numeric
from regfit.read.cells.columns import Column, Columns
from regfit.read.cells.fields import Ambiguous, Faults, Texts
from regfit.read.cells.values import is_number, proven_point, to_level, to_number
from regfit.read.table import number_field
from regfit.settings import Reading

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
    **dict.fromkeys("≤≦", operator.le),
    **dict.fromkeys("≥≧", operator.ge),
    "≠": operator.ne,
}
_SIGNS = rf"`[^`]*`|[()]|{'|'.join(_COMPARISONS)}"


class Condition(NamedTuple):
    text: str
    subject: Expr
    compare: Callable[[Any, Any], Any]
    value: float | str  # text is a level of the subject, which is then a plain column
    whole_days: bool = False  # a date without a time stands for all of its day
    as_written: bool = False  # the level is an identifier, such as 007
    notice: Notice | None = None

    def fails(self, rows: Rows) -> Array:
        """A row whose number is missing does not fail: it is counted as missing. Blank text is no level."""
        if isinstance(self.value, str):
            return np.asarray(~self.compare(rows.level_index(self.subject.args[0], [self.value]) == 0, True))
        values = np.broadcast_to(self.subject.evaluate(rows.of), rows.size)
        fails = ~self.compare(np.floor(values) if self.whole_days else values, self.value)
        for leaf in self.subject.leaves():
            fails &= ~np.isnan(rows.of(leaf))
        return np.asarray(fails)


def needs_of(conditions: Sequence[Condition]) -> tuple[list[Numeric], list[str]]:
    """The numbers that they read, and the keys of the labels."""
    leaves = [
        leaf for each in conditions if not isinstance(each.value, str) for leaf in each.subject.leaves()
    ]
    keys = [each.subject.args[0] for each in conditions if isinstance(each.value, str)]
    return [Numeric(leaf.args[0], leaf) for leaf in leaves], keys


def passing(conditions: Sequence[Condition], rows: Rows) -> Array:
    return np.asarray(~np.logical_or.reduce([each.fails(rows) for each in conditions]))


def split_condition(text: str) -> tuple[str, str, str]:
    depth, signs = 0, []
    for found in re.finditer(_SIGNS, plain_signs(text)):
        depth += (found[0] == "(") - (found[0] == ")")
        signs += [(depth > 0, found.start(), found)] if found[0] in _COMPARISONS and found.start() else []
    # The first outside brackets, as a term may hold a test of its own.
    if not signs or text[(sign := min(signs)[2]).end() :].strip() in ("", "=", "＝"):
        raise UsageError(
            f"--where {quoted(text)} needs a column, one of == != < <= > >=, and a value: 'dose>0'."
        )
    return text[: sign.start()].strip(), sign[0], text[sign.end() :].strip()


def parse_condition(text: str, columns: Columns, settings: Reading) -> Condition:
    left, sign, right = split_condition(text)
    subject, compare = parse_value(left, columns).base, _COMPARISONS[sign]
    is_quoted = len(right) > 1 and right[0] == right[-1] and right[0] in "'\"`"
    if not is_quoted and re.search(r"(?:&|\||\s(?:and|or)\s).*[<>=]", right):
        raise UsageError(f"--where {quoted(text)}: give one comparison, and repeat --where for 'and'.")
    right = right[1:-1] if is_quoted else right
    is_ordering = compare not in (operator.eq, operator.ne)
    keys = [leaf.args[0] for leaf in subject.leaves()]
    column = columns.find(keys[0]) if keys else None
    if column and subject.op in ("column", "days") and column.kind == "date":
        if (day := _as_cell(right, column, "clock", settings)) is not None:
            return Condition(text, Expr("clock", subject.args), compare, day, whole_days=":" not in right)
    elif column and subject.op == "column" and column.kind == "duration":
        seconds = _as_cell(right, column, "seconds", settings)
        if seconds is not None:
            return Condition(text, Expr("seconds", subject.args), compare, seconds)
    point = (column.point if column else None) or proven_point([right]) or "."
    number = to_number(right, point)
    if number is None and is_number(right):  # 4.5 means the same beside decimal commas
        number = to_number(right, "," if point == "." else ".")
    is_level = column is not None and subject.op == "column" and column.kind not in ("number", "empty")
    if column and number is not None and subject.op == "column" and not (is_ordering or is_level):
        return _equal_to_number(Condition(text, subject, compare, number), to_level(right), column)
    if number is not None and (is_ordering or not is_level):
        return Condition(text, subject, compare, number)
    if is_ordering or subject.op != "column":
        raise UsageError(
            f"--where {quoted(text)}: {sign} needs a number, a date such as 2024-03-29 or a duration such as "
            "1:30:00 on its right."
        )
    return Condition(text, subject, compare, to_level(right))


def _equal_to_number(condition: Condition, typed: str, column: Column) -> Condition:
    """Plain digits stay as written, as levels do, so 007 is not 7. Other spellings of a number are one."""
    cells = set(map(to_level, column.sample))
    spellings = sorted(cell for cell in cells if to_number(cell, column.point or ".") == condition.value)
    has_padded_twin = len(spellings) > 1 and all(map(str.isdigit, spellings))
    if typed.isdigit() and (has_padded_twin or (typed != "0" and typed.startswith("0") and column.sample)):
        return condition._replace(value=typed, as_written=True)
    if len(spellings) < 2:
        return condition
    message = (
        f"--where {quoted(condition.text)} takes {' and '.join(map(quoted, spellings))} as one number. "
        "If they are names, put a letter before them."
    )
    return condition._replace(notice=Notice("similar_levels", message))


def _as_cell(text: str, column: Column, measure: str, settings: Reading) -> float | None:
    """The date or duration that this text would be in that column."""
    try:
        (value,) = number_field(column, measure, settings).convert(Texts([text]), True, Faults())
    except Ambiguous as doubt:
        raise UsageError(f"--where: {quoted(text)} {doubt.why}") from None
    return None if np.isnan(value) else float(value)
