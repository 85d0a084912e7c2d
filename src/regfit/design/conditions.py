"""--where: which rows to keep."""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from regfit.design.expressions import Expr
from regfit.design.parser import parse_value
from regfit.errors import UsageError, quoted
from regfit.table import dates
from regfit.table.cells import proven_point, to_level, to_number
from regfit.table.columns import Columns

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_FORM = rf"((?:`[^`]*`|[^`])+?)({'|'.join(_COMPARISONS)})(.+)"


class Condition(NamedTuple):
    text: str
    subject: Expr
    compare: Callable[[Any, Any], Any]
    value: float | str  # text is a level of the subject, which is then a plain column


def split_condition(text: str) -> tuple[str, str, str]:
    if not (match := re.fullmatch(_FORM, text, re.DOTALL)) or match[3].strip() in ("", "="):
        raise UsageError(
            f"--where {quoted(text)} needs a column, one of == != < <= > >=, and a value: 'dose>0'."
        )
    return match[1].strip(), match[2], match[3].strip()


def parse_condition(text: str, columns: Columns) -> Condition:
    left, sign, right = split_condition(text)
    subject, compare = parse_value(left, columns).base, _COMPARISONS[sign]
    is_quoted = len(right) > 1 and right[0] == right[-1] and right[0] in "'\"`"
    if not is_quoted and re.search(r"(?:&|\||\s(?:and|or)\s).*[<>=]", right):
        raise UsageError(f"--where {quoted(text)}: give one comparison, and repeat --where for 'and'.")
    right = right[1:-1] if is_quoted else right
    kind = columns.find(subject.args[0]).kind if subject.op == "column" else "number"
    moment = None if dates.depends_on_order(right) else dates.to_date(right, dates.DAY_FIRST)
    if moment and (kind == "date" or subject.op == "days"):
        return Condition(text, Expr("days", subject.args), compare, dates.days_since_1970(moment))
    is_ordering = compare not in (operator.eq, operator.ne)
    number = to_number(right, proven_point([right]) or ".")
    if number is not None and (is_ordering or kind in ("number", "empty")):
        return Condition(text, subject, compare, number)
    if is_ordering or subject.op != "column":
        raise UsageError(
            f"--where {quoted(text)}: {sign} needs a number, or a date such as 2024-03-29, on its right."
        )
    return Condition(text, subject, compare, to_level(right))
