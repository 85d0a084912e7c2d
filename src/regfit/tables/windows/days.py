"""A joined table's days, and what a window makes of them in each series: one site's days for one year."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.read.cells.calendar import day_number, year_month_day
from regfit.tables.windows.terms import END_OF_MONTH, MonthDay, Window

_DAYS = 1 << 23  # more than those of the years 1 to 9999, on either side of 1970
_YEARS = 1 << 14
_LONGEST = 366
_ROUNDING = 1e-9  # 600.0 is reached, whichever way the tenths were rounded


def stamps_of(sites: Array, days: Array) -> Array:
    """One whole number for both, in which a site's next day is the next number."""
    return np.asarray(sites.astype(np.int64) * _DAYS + days.astype(np.int64) + _DAYS // 2)


class Series(NamedTuple):
    sites: Array
    years: Array

    @staticmethod
    def served_by(sites: Array, days: Array, windows: Sequence[Window]) -> Series:
        """All for which those days, in order, could hold the start of a window."""
        years = year_month_day(days)[0]
        is_first = np.append(True, (np.diff(years) != 0) | (np.diff(sites) != 0))
        present = sites[is_first].astype(np.int64) * _YEARS + years[is_first] + _YEARS // 8
        shifts = {1, *(-window.start_year for window in windows)}
        every = np.array(sorted({each + shift for each in present.tolist() for shift in shifts}), np.int64)
        return Series(every // _YEARS, every % _YEARS - _YEARS // 8)

    def day(self, years_on: int, month_day: MonthDay) -> Array:
        month, day = month_day
        month, day = (month + 1, 0) if day == END_OF_MONTH else (month, day)
        return day_number(self.years + years_on, month, day)


class Span(NamedTuple):
    """The days of a windows(), for the series that have them all."""

    window: Window
    days: list[tuple[int, int, int]]  # that can be an end: the years from the row's, the month and the day
    values: Array  # (series, days), without 29 February
    leap_day: int  # how many days lie before it; 0 unless it is inside the span
    leap_values: Array  # (series,): NaN in a year that has none

    def term(self, first: int, last: int) -> str:
        (_, *start), (years, *end) = self.days[first], self.days[last]
        dates = "{:02}-{:02}..{:02}-{:02}".format(*start, *end)
        return f"mean({self.window.daily},{dates}{f',{years}' if years else ''})"

    def means(self, first: int, last: int) -> Array:
        has_leap_day = (first < self.leap_day <= last) & ~np.isnan(self.leap_values)
        totals = self.values[:, first : last + 1].sum(axis=1) + np.where(has_leap_day, self.leap_values, 0.0)
        return np.asarray(totals / (last - first + 1 + has_leap_day))


class Daily:
    """One quantity, on the days that have it."""

    def __init__(self, stamps: Array, values: Array, series: Series) -> None:
        is_there = ~np.isnan(values)
        self._series = series
        # The last entry is no day, and stands for any that is not found.
        self._stamps, self._values = np.append(stamps[is_there], -1), np.append(values[is_there], np.nan)

    def _from(self, first: Array, length: int) -> Array:
        """(series, length): the values from each one's first day on, and NaN from its first gap on."""
        wanted = stamps_of(self._series.sites, first)[:, None] + np.arange(length)
        places = np.searchsorted(self._stamps[:-1], wanted[:, 0])[:, None] + np.arange(length)
        is_there = self._stamps.take(places, mode="clip") == wanted
        return np.where(
            np.logical_and.accumulate(is_there, axis=1), self._values.take(places, mode="clip"), np.nan
        )

    def _parts(self) -> list[Daily]:
        """A few series at a time, as a table with few days for each may have very many."""
        step, parts = limits.SLICE_CELLS // _LONGEST, []
        for start in range(0, len(self._series.years), step):
            parts.append(part := copy(self))
            part._series = Series(*(array[start : start + step] for array in self._series))
        return parts

    def _within(self, window: Window) -> tuple[Array, Array]:
        """The window's values, with zeros after its end, and its length in each series."""
        first = self._series.day(window.start_year, window.first)
        lengths = self._series.day(window.years or 0, window.last) - first + 1
        values = self._from(first, int(lengths.max()))
        return np.where(np.arange(values.shape[1]) < lengths[:, None], values, 0.0), lengths

    def summed(self, window: Window) -> Array:
        """Its mean or its sum; NaN unless every day is there."""
        found = (part._within(window) for part in self._parts())
        is_mean = window.function == "mean"
        return np.concatenate([values.sum(axis=1) / (lengths if is_mean else 1) for values, lengths in found])

    def reached(self, window: Window) -> Array:
        """The day of the row's year on which the running sum gets to the amount, within a year."""
        days, sign = [], -1 if window.amount < 0 else 1
        for part in self._parts():
            first = part._series.day(window.start_year, window.first)
            is_reached = sign * part._from(first, _LONGEST).cumsum(axis=1) >= abs(window.amount) * (
                1 - _ROUNDING
            )
            day = first + is_reached.argmax(axis=1) - part._series.day(0, (1, 1)) + 1
            days.append(np.where(is_reached.any(axis=1), day, np.nan))
        return np.concatenate(days)

    def span(self, window: Window) -> tuple[Span, Array]:
        """Also each series' place in it, or NaN."""
        is_whole = ~np.isnan(self.summed(window))
        usual = Series(np.zeros(1, int), np.array([2002 - (window.years or 0)]))  # no leap year is near
        first = usual.day(window.start_year, window.first)[0]
        last = usual.day(window.years or 0, window.last)[0]
        years, months, days = (part.tolist() for part in year_month_day(np.arange(first, last + 1)))
        dates = [(year - int(usual.years[0]), *rest) for year, *rest in zip(years, months, days, strict=True)]
        leap_day = next((i for i in range(1, len(dates)) if dates[i][1:] == (3, 1)), 0)
        whole = copy(self)
        whole._series = Series(*(array[is_whole] for array in self._series))
        values, lengths = whole._within(window) if is_whole.any() else (np.zeros((0, 0)), np.zeros(0))
        values = np.pad(values, ((0, 0), (0, len(dates) + 1 - values.shape[1])))
        is_leap = (lengths > len(dates)) & (leap_day > 0)
        without_leap_day = np.where(is_leap[:, None], np.delete(values, leap_day, axis=1), values[:, :-1])
        span = Span(window, dates, without_leap_day, leap_day, np.where(is_leap, values[:, leap_day], np.nan))
        return span, np.where(is_whole, is_whole.cumsum() - 1, np.nan)
