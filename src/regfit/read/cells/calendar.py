"""The calendar on arrays. A day is counted from 1 January 1970, and NaN is a missing one."""

import numpy as np

from regfit.arrays import Array
from regfit.read.cells.dates import SECONDS_IN


def day_number(year: Array | int, month: Array | int, day: Array | int) -> Array:
    """A day past its month's end runs on into the next month."""
    months = (np.asarray(year) - 1970) * 12 + month - 1
    return np.asarray(months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) + day - 1)


def checked_day_number(year: Array, month: Array, day: Array) -> Array:
    """NaN where there is no such date."""
    parts = np.array([year, month, day], float)
    is_whole = ((parts >= 1) & (parts <= [[9999], [12], [31]]) & (parts % 1 == 0)).all(axis=0)
    year, month, day = np.where(is_whole, parts, 1).astype(np.int64)
    number = day_number(year, month, day)
    return np.where(is_whole & (number < day_number(year, month + 1, 1)), number, np.nan)


def year_month_day(days: Array) -> tuple[Array, Array, Array]:
    whole_days = np.floor(np.nan_to_num(days)).astype(np.int64)
    months = whole_days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    year, month = months // 12 + 1970, months % 12 + 1
    return year, month, whole_days - day_number(year, month, 1) + 1


def is_from(season_start: str, month: Array, day: Array) -> Array:
    """Whether a date belongs to the next year's season, which starts on a day such as 10-01."""
    start = int(season_start.replace("-", "") or 101)
    return np.asarray((start > 101) & (100 * month + day >= start))


def measure(seconds: Array, name: str) -> Array:
    """What the function of that name, such as "hours" or "doy 10-01", makes of seconds since 1970."""
    name, _, season_start = name.partition(" ")
    if name == "clock" or name in SECONDS_IN:
        return seconds / SECONDS_IN.get(name, SECONDS_IN["days"])
    days = np.floor(seconds / SECONDS_IN["days"])
    year, month, day = year_month_day(days)
    year = year + is_from(season_start, month, day)
    values = {"doy": days - day_number(year, 1, 1) + 1, "year": year, "month": month}[name]
    return np.where(np.isnan(seconds), np.nan, values)


def date_text(day: float) -> str:
    return (
        str(np.datetime64(round(day * SECONDS_IN["days"]), "s")).replace("T", " ").removesuffix(" 00:00:00")
    )
