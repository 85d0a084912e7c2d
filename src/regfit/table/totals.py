"""Tell rows such as Total and Mean from observations, by their labels."""

import re
from collections import Counter

from regfit.table.cells import fold
from regfit.table.header import Row

# From labels that are never a level of the data, to those that more often are.
_SURE = re.compile(r"(?:grand|sub)totals?|sum|mean|avg|[合総小]?計|平均値?")
_LIKELY = re.compile(
    r"totals?|average|s\.?d|std(?:\.?d?ev)?|s\.?e\.?m|median|min|max|count|標準[偏誤]差|中央値|最[大小]値?"
)
_POSSIBLE = re.compile(r"n|se|cv|var|variance")


class Labels:
    """Each row's label: its first cell, or a later one that is surely a summary's."""

    def __init__(self, rows: list[Row]) -> None:
        self._by_line: dict[int, str] = {}
        for row in rows:
            words = [fold(cell[:40]).partition("(")[0].rstrip(":.") for cell in row.cells[:4] if cell]
            self._by_line[row.line] = next(filter(_SURE.fullmatch, words), words[0] if words else "")
        self._counts = Counter(self._by_line.values())

    def _stands_alone(self, label: str) -> bool:
        """A label that several rows share, such as SD for short days, is a level."""
        return bool(_SURE.fullmatch(label) or (_LIKELY.fullmatch(label) and self._counts[label] == 1))

    def is_summary(self, row: Row) -> bool:
        label, *above = (self._by_line.get(row.line - back, "") for back in range(6))
        may_follow = _LIKELY.fullmatch(label) or _POSSIBLE.fullmatch(label)
        return self._stands_alone(label) or bool(may_follow and any(map(self._stands_alone, above)))

    def totals_before(self, end: int | None) -> list[int]:
        totals = {label for label in self._counts if label == "total" or _SURE.fullmatch(label)}
        return sorted(
            line for line, label in self._by_line.items() if label in totals and (end is None or line < end)
        )
