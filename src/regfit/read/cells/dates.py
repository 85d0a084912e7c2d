"""Dates and durations as people write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from regfit.read.cells.values import narrow

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}

_MONTHS = "january february march april may june july august september october november december"
_PART_NAMES = {
    "year": "year years yr yyyy calendaryear yearad yearce jahr année año 年 年度 年次 西暦",
    "month": "month mon mo mm monat mois mes 月",
    "day": "day dy dd tag jour día 日",
    "doy": "doy yday dayofyear 通日",
    "date": "date yyyymmdd datum fecha 日付 年月日",
}
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867}  # the year before the first
_ERAS |= dict(zip("RHSTM", _ERAS.values(), strict=True))
_ERA = f"(?P<era>{'|'.join(_ERAS)})"
_CLOCK = r"(?:[ T]*(?<!\d)(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?)?"
_FORMS = (  # compiled on first use
    r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
    r"(?P<a>\d\d?)([-/.])(?P<b>\d\d?)\2(?P<y>\d{4})",
    r"(?P<y>(?:1[6-9]|2[01])\d\d)(?:/|-(?=\d\d))(?P<m>\d\d?)",
    rf"{_ERA}?(?P<y>(?(era)(?:\d\d?|元)|\d{{4}}))年 ?(?P<m>\d\d?)月(?: ?(?P<d>\d\d?)日)?",
    rf"{_ERA}(?P<y>\d\d?)([./])(?P<m>\d\d?)\3(?P<d>\d\d?)",
    r"(?P<d>\d\d?)\.?[- ](?P<name>[A-Za-z]{3,9})\.?[- ](?P<y>\d{4})",
    r"(?P<name>[A-Za-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})",
)
_DURATION = (
    r"(?P<sign>-)?(?:(?P<days>\d{1,9}) days?,? \+?)?"
    r"(?P<first>\d{1,12}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r"(?: ?(?P<half>[AaPp][Mm]))?"
)


def calendar_part(name: str) -> str | None:
    """What a column of that name holds: a year, month, day, doy or date."""
    plain = "".join(filter(str.isalnum, narrow(name).casefold()))
    return next((part for part, names in _PART_NAMES.items() if plain in names.split()), None)


def _parts(text: str) -> dict[str, str] | None:
    if 6 <= len(text) <= 40 and sum(map(str.isdigit, text)) >= 1:
        for form in _FORMS:
            if match := re.fullmatch(form + _CLOCK, text):
                return {name: value for name, value in match.groupdict().items() if value}
    return None


def to_date(text: str, order: str) -> datetime | None:
    """`order` matters only for dates such as 03/04/2024. A month alone stands for its first day."""
    text = narrow(text)
    if text[4:5] == text[7:8] in ("-", "/"):
        with suppress(ValueError):
            return datetime.fromisoformat(text.replace("/", "-", 2))
    try:
        return _assemble(parts, order) if (parts := _parts(text)) else None
    except ValueError, OverflowError:
        return None


def _assemble(parts: dict[str, str], order: str) -> datetime:
    if "a" in parts:
        parts["d"], parts["m"] = (parts["a"], parts["b"]) if order == DAY_FIRST else (parts["b"], parts["a"])
    month = month_named(parts["name"]) if "name" in parts else int(parts["m"])
    year = int(parts["y"].replace("元", "1")) + _ERAS.get(parts.get("era", ""), 0)
    hour = _hour(int(parts.get("H", 0)), parts.get("half"))
    day = datetime(year, month, int(parts.get("d", 1)))
    return day + timedelta(hours=hour, minutes=int(parts.get("M", 0)), seconds=float(parts.get("S", 0)))


def month_named(text: str) -> int:
    """From its first three letters or more; 0 if it is none."""
    names = enumerate(_MONTHS.split(), 1)
    return next((month for month, name in names if len(text) >= 3 and name.startswith(text.lower())), 0)


def _hour(hour: int, half: str | None) -> int:
    if half is None:
        return hour
    return hour % 12 + (12 if half.lower() == "pm" else 0)


def is_date(text: str) -> bool:
    return bool(to_date(text, DAY_FIRST) or to_date(text, MONTH_FIRST))


def depends_on_order(text: str) -> bool:
    opens_with_day_or_month = bool(re.match(r"\d\d?[-/.]", narrow(text)))
    return opens_with_day_or_month and to_date(text, DAY_FIRST) != to_date(text, MONTH_FIRST)


def proven_order(texts: Iterable[str]) -> str | None:
    for text in filter(depends_on_order, texts):
        readable = [order for order in (DAY_FIRST, MONTH_FIRST) if to_date(text, order)]
        if len(readable) == 1:
            return readable[0]
    return None


def lacks_year(pattern: str) -> bool:
    """Whether it gives a month and a day alone, as %m%d does."""
    return "%d" in pattern and bool(re.search("%[mbB]", pattern)) and not re.search("%[yY]", pattern)


def is_duration(text: str) -> bool:
    return ":" in (text := narrow(text)) and bool(re.fullmatch(_DURATION, text))


def to_seconds(text: str, pattern: str | None) -> float | None:
    """A duration's length. None also for one such as 01:30, unless `pattern` says what it counts."""
    if not (match := re.fullmatch(_DURATION, narrow(text))):
        return None
    first, second = _hour(int(match["first"]), match["half"]), int(match["second"])
    fraction = float((match["fraction"] or "0").replace(",", "."))
    if match["third"]:
        clock = 3600 * first + 60 * second + int(match["third"]) + fraction
    elif match["half"] or pattern == "%H:%M":
        clock = 3600 * first + 60 * (second + fraction)
    elif match["fraction"] or (pattern or "").startswith("%M:%S"):
        clock = 60 * first + second + fraction
    else:
        return None
    sign = -1 if match["sign"] else 1
    # Python writes minus one hour as "-1 day, 23:00:00".
    return sign * 86400 * int(match["days"]) + clock if match["days"] else sign * clock


def duration_text(seconds: float) -> str:
    minutes, micro = divmod(round(abs(seconds) * 10**6), 60 * 10**6)
    text = f"{minutes // 60}:{minutes % 60:02}:{micro / 1e6:09.6f}".rstrip("0").removesuffix(".")
    return f"-{text}" if seconds < 0 else text


def since_1970(moment: datetime, by_its_own_clock: bool) -> float:
    """In seconds."""
    moment = moment.replace(tzinfo=None) if by_its_own_clock else moment
    return (moment - datetime(1970, 1, 1, tzinfo=moment.tzinfo and UTC)).total_seconds()
