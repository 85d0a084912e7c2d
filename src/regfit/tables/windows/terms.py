"""mean(), sum(), reach() and windows(), as they are written."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regfit.errors import UsageError, quoted
from regfit.formula.expressions import WINDOW_FUNCTIONS
from regfit.formula.scanner import plain_signs, split_outside_brackets
from regfit.read.cells.dates import is_date, month_named
from regfit.read.cells.values import narrow, to_number

MonthDay = tuple[int, int]
END_OF_MONTH = 32
_FORMS = {
    "mean": "mean(temp,02-14..03-25) or mean(temp,feb)",
    "sum": "sum(rain,02-14..03-25) or sum(rain,feb..mar)",
    "reach": "reach(temp,600,02-01)",
    "windows": "windows(temp,12-01..03-31)",
}


class Window(NamedTuple):
    text: str
    function: str
    daily: str  # the arithmetic on the joined table's columns
    first: MonthDay
    last: MonthDay  # of reach(), its first day again
    amount: float
    # From the row's year to the one in which it ends, or reach() starts; if that is written.
    years: int | None

    @property
    def start_year(self) -> int:
        """Counted from the row's."""
        return (self.years or 0) - (self.first > self.last)


def calls_in(texts: Iterable[str]) -> Iterator[str]:
    """Whatever in the arguments looks like a window."""
    for text in texts:
        plain = plain_signs(text)
        for call in re.finditer(rf"(?<![\w.`])(?:{'|'.join(WINDOW_FUNCTIONS)})\s*\(", plain):
            depth = 0
            for sign in re.compile(r"`[^`]*`|[()]").finditer(plain, call.start()):
                depth += (sign[0] == "(") - (sign[0] == ")")
                if not depth:
                    yield text[call.start() : sign.end()]
                    break


def parse_window(text: str) -> Window:
    opening = plain_signs(text).index("(")
    function, arguments = text[:opening].strip(), split_outside_brackets(text[opening + 1 : -1], ",")
    needed = 3 if function == "reach" else 2
    has_years = len(arguments) > needed and re.fullmatch(r"[-+]?[0-9]{1,2}", narrow(arguments[-1]))
    years = int(narrow(arguments.pop())) if has_years else None
    ends = re.split(r"\.\.|[~〜]", narrow(plain_signs(arguments[-1])))
    first, last = _day(ends[0], 1), _day(ends[-1], END_OF_MONTH)
    amount = to_number(arguments[-2], ".") if function == "reach" and len(arguments) >= needed else 0.0
    if (
        len(arguments) < needed
        or len(ends) > 2 - (function == "reach")
        or not first
        or not last
        or amount is None
    ):
        raise UsageError(f"cannot read the window {quoted(text)}. Write it as in {_FORMS[function]}.")
    if first == (2, 29):
        raise UsageError(f"{quoted(text)} cannot start on 29 February, which most years lack.")
    last = first if function == "reach" else (2, END_OF_MONTH) if last == (2, 29) else last
    return Window(text, function, ",".join(arguments[: 1 - needed]), first, last, amount, years)


def _day(text: str, of_whole_month: int) -> MonthDay | None:
    """02-14, 2/14 or 2月14日; or a month, such as feb or 2月."""
    if match := re.fullmatch(r"([0-9]{1,2})[-/月]([0-9]{1,2})日?", text := text.strip()):
        return (int(match[1]), int(match[2])) if is_date(f"2000-{match[1]}-{match[2]}") else None
    month = int(text[:-1]) if re.fullmatch(r"(?:0?[1-9]|1[0-2])月", text) else month_named(text)
    return (month, of_whole_month) if month else None


def with_years(text: str, years: int) -> str:
    return f"{text[:-1]},{years})"
