"""doy() jumps from 365 to 1, so dates on both sides of New Year would lie a year apart."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice, quoted
from regfit.formula.expressions import Expr
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.formula.terms import Numeric
from regfit.numerics.grouping import members_of_groups

_DAYS = 367  # more than any day of the year
_OFF_SEASON = 120  # days without a date, at the least, between the two ends of one season
_OCTOBER = 274


class DaysSeen:
    """The days of the year that each doy() of a formula takes, in each group of --by."""

    def __init__(self, formula: Formula) -> None:
        self._by = formula.labels.get("by")
        self._responses = (
            list(formula.response.base.leaves()) if isinstance(formula.response, Numeric) else []
        )
        # Under sin() or cos() the year is a circle already.
        straight = [part.base for part in formula.predictors if part.base.op == "doy"]
        self._seen: dict[Expr, set[int]] = {
            leaf: set() for leaf in (*self._responses, *straight) if leaf.reading[1] == "doy"
        }

    def add(self, rows: Rows) -> None:
        for leaf, seen in self._seen.items():
            groups = rows.codes_of(self._by).astype(int) if self._by else 0
            seen.update(np.unique(groups * _DAYS + rows.of(leaf).astype(int)).tolist())

    def _straddling(self, leaves: list[Expr]) -> Iterator[str]:
        for leaf in (leaf for leaf in leaves if self._seen.get(leaf)):
            groups, days = np.divmod(np.array(sorted(self._seen[leaf])), _DAYS)
            starts = (_season_start(days[members]) for members in members_of_groups(groups))
            if start := next(filter(None, starts), None):
                column = leaf.args[0]
                yield (
                    f"the dates of {quoted(column)} lie on both sides of New Year, so doy() puts December "
                    f"a year after January. Write {quoted(f'doy({column},{start})', 200)}, "
                    "which counts 31 December as 0. "
                    f"If they do belong to one calendar year, write doy({column},01-01)."
                )

    def check_response(self) -> None:
        for message in self._straddling(self._responses):
            raise DataError(message)

    def notices(self) -> list[Notice]:
        predictors = [leaf for leaf in self._seen if leaf not in self._responses]
        return [Notice("new_year", "T" + message[1:]) for message in self._straddling(predictors)]


def _season_start(days: Array) -> str | None:
    """A month and day in the off season, if that lies within the year and not across its end."""
    gaps = np.diff(days)
    if not len(gaps) or gaps.max() < max(_OFF_SEASON, 2 * (365 - np.ptp(days))):
        return None
    last, first = days[gaps.argmax() :][:2].tolist()
    inside = _OCTOBER if last < _OCTOBER - 1 < first - 2 else (last + first) // 2
    return f"{date(2001, 1, 1) + timedelta(inside - 1):%m}-01"
