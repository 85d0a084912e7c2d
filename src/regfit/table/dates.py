"""Dates as people write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from regfit.table.cells import narrow

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"

_MONTHS = "january february march april may june july august september october november december"
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925}
_CLOCK = r"(?:[ T]*(?<!\d)(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?)?"
_FORMS = (  # compiled on first use
    r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
    r"(?P<a>\d\d?)([-/.])(?P<b>\d\d?)\2(?P<y>\d{4})",
    rf"(?P<era>{'|'.join(_ERAS)})?(?P<y>(?(era)\d\d?|\d{{4}}))年 ?(?P<m>\d\d?)月 ?(?P<d>\d\d?)日",
    r"(?P<d>\d\d?)\.?[- ](?P<name>[A-Za-z]{3,9})\.?[- ](?P<y>\d{4})",
    r"(?P<name>[A-Za-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})",
)


def _parts(text: str) -> dict[str, str] | None:
    if 8 <= len(text) <= 40 and sum(map(str.isdigit, text)) >= 3:
        for form in _FORMS:
            if match := re.fullmatch(form + _CLOCK, text):
                return {name: value for name, value in match.groupdict().items() if value}
    return None


def to_date(text: str, order: str) -> datetime | None:
    """`order` matters only for dates such as 03/04/2024."""
    text = narrow(text)
    if text[4:5] == text[7:8] in ("-", "/"):
        with suppress(ValueError):
            return datetime.fromisoformat(text.replace("/", "-", 2))
    try:
        return _assemble(parts, order) if (parts := _parts(text)) else None
    except (ValueError, OverflowError):
        return None


def _assemble(parts: dict[str, str], order: str) -> datetime:
    if "a" in parts:
        parts["d"], parts["m"] = (parts["a"], parts["b"])[:: 1 if order == DAY_FIRST else -1]
    if "name" in parts:
        month = [name.startswith(parts["name"].lower()) for name in _MONTHS.split()].index(True) + 1
    else:
        month = int(parts["m"])
    hour = int(parts.get("H", 0))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    day = datetime(int(parts["y"]) + _ERAS.get(parts.get("era", ""), 0), month, int(parts["d"]))
    return day + timedelta(hours=hour, minutes=int(parts.get("M", 0)), seconds=float(parts.get("S", 0)))


def is_date(text: str) -> bool:
    return bool(to_date(text, DAY_FIRST) or to_date(text, MONTH_FIRST))


def depends_on_order(text: str) -> bool:
    return bool(re.match(r"\d\d?[-/.]", narrow(text))) and to_date(text, DAY_FIRST) != to_date(
        text, MONTH_FIRST
    )


def proven_order(texts: Iterable[str]) -> str | None:
    for text in filter(depends_on_order, texts):
        readable = [order for order in (DAY_FIRST, MONTH_FIRST) if to_date(text, order)]
        if len(readable) == 1:
            return readable[0]
    return None


def day_of_year(moment: datetime) -> float:
    return moment.toordinal() - datetime(moment.year, 1, 1).toordinal() + 1


def days_since_1970(moment: datetime) -> float:
    return (moment - datetime(1970, 1, 1, tzinfo=moment.tzinfo and UTC)).total_seconds() / 86400
