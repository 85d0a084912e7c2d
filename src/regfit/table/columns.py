"""A table's columns, and which of them a name means."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from regfit.errors import DataError, listing, quoted
from regfit.table.cells import MissingMarks, fold, is_number, narrow
from regfit.table.dates import is_date

# "mixed" is mostly text, yet holds numbers or quantities such as 5 mg: never a factor unasked.
Kind = Literal["number", "mixed", "date", "text", "empty"]

_ROW_NAMES = ("", "rownames", "row.names", "Unnamed: 0")
_QUANTITY = r"[<>≤≥$€£¥] ?-?[\d.,]+|-?[\d.,]+(?: ?[%°℃]C?| [^\W\d]\S{0,7})"


class Column(NamedTuple):
    position: int  # from 0
    name: str
    key: str  # finds this column and no other, here or in another file with these columns
    kind: Kind
    is_auxiliary: bool  # row names or flags: used only when asked for

    @property
    def is_blank(self) -> bool:
        """No name and no values, as a separator at the end of each line makes."""
        return self.kind == "empty" and self.name == f"@{self.position + 1}"


def kind_of(cells: Sequence[str], marks: MissingMarks) -> Kind:
    if cells and re.fullmatch(r"(?:-?+\d++(?:\.\d++)?+\0)*+", "\0".join([*cells, ""]), re.ASCII):
        return "number"  # the usual case, in one call
    present = [cell for cell in cells if not marks.in_numbers(cell)]
    if not present:
        return "empty"
    if numbers := sum(map(is_number, present)):
        return "number" if 2 * numbers >= len(present) else "mixed"
    with_digits = [narrow(cell) for cell in present[:50] if re.search(r"\d", cell)]
    if 2 * len(with_digits) <= min(len(present), 50):
        return "text"
    if 2 * sum(map(is_date, with_digits)) >= len(with_digits):
        return "date"
    return "mixed" if all(re.fullmatch(_QUANTITY, cell) for cell in with_digits) else "text"


class Columns:
    def __init__(
        self,
        names: Sequence[str],
        kinds: Sequence[Kind],
        source: str,
        flags: Sequence[int] = (),
        how: str = "",
    ) -> None:
        """`how` says how the file was read, for when a name cannot be found."""
        self.source, self._how = source, how
        counts = Counter(names)
        self._all: list[Column] = []
        self._exact: dict[str, list[Column]] = defaultdict(list)
        self._folded: dict[str, list[Column]] = defaultdict(list)
        for i, (name, kind) in enumerate(zip(names, kinds, strict=True)):
            key = name if name and counts[name] == 1 else f"{name}@{i + 1}"
            column = Column(i, name or key, key, kind, i in flags or (i == 0 and name in _ROW_NAMES))
            self._all.append(column)
            if name:
                self._exact[name].append(column)
                self._folded[fold(name)].append(column)
        self.longest_name = max(map(len, names), default=0)

    def __iter__(self) -> Iterator[Column]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def _matches(self, name: str) -> list[Column]:
        if found := self._exact.get(name) or self._folded.get(fold(name)):
            return found
        if not (match := re.fullmatch(r"(.*)@([1-9]\d{0,8})", name.strip())):
            return []
        stem, position = match[1], int(match[2]) - 1
        if not stem:
            return self._all[position : position + 1]
        named = self._matches(stem) if "@" not in stem else self._exact.get(stem, [])
        return [column for column in named if column.position == position or len(named) == 1]

    def find(self, name: str) -> Column:
        found = self._matches(name)
        if not found:
            raise self.not_found(name)
        if len(found) > 1:
            places = listing(f"@{column.position + 1}" for column in found)
            raise DataError(
                f"{self.source} has {len(found)} columns named {quoted(name)}. Choose one by position: "
                f"{places}."
            )
        return found[0]

    def not_found(self, name: str) -> DataError:
        from difflib import get_close_matches

        wanted = fold(name)[:200]
        near = get_close_matches(wanted, [key for key in self._folded if len(key) < 200], cutoff=0.6)
        near = near or [key for key in self._folded if wanted and key.startswith(wanted)][:3]
        guess = (
            f" Did you mean {' or '.join(quoted(self._folded[key][0].name) for key in near)}?" if near else ""
        )
        names = listing((column.name for column in self._all), limit=40)
        return DataError(
            f"{self.source} has no column {quoted(name)}.{guess}\nIts columns: {names}{self._how}"
        )
