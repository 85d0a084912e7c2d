"""A table's columns, and which of them a name means."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import takewhile
from typing import Literal, NamedTuple
lazy from difflib import get_close_matches

from regfit.errors import DataError, listing, quoted
from regfit.read.cells.dates import is_date, is_duration, proven_order
from regfit.read.cells.values import MissingMarks, fold, is_number, narrow

# "mixed" is mostly text, yet holds numbers or quantities such as 5 mg: never a factor unasked.
Kind = Literal["number", "mixed", "date", "duration", "text", "empty"]

_ROW_NAMES = ("", "rownames", "row.names", "Unnamed: 0")
_QUANTITY = r"[<>≤≥$€£¥] ?-?[\d.,]+|-?[\d.,]+(?: ?[%°℃]C?| [^\W\d]\S{0,7})"


class Traits(NamedTuple):
    """What a source knows of a column besides its name."""

    kind: Kind
    sample: Sequence[str] = ()
    aliases: Sequence[str] = ()
    is_flag: bool = False
    levels: list[str] | None = None
    headings: tuple[str, ...] = ()


class Column(NamedTuple):
    position: int  # from 0
    name: str
    key: str  # finds this column and no other, here or in another file with these columns
    kind: Kind
    is_auxiliary: bool  # row names or flags: used only when asked for
    point: str | None  # the decimal mark, if the first cells prove one
    sample: Sequence[str]  # those cells
    levels: list[str] | None  # of a categorical; empty if it declares no order
    headings: tuple[str, ...] = ()  # its cell in each row of the header, from the top

    @property
    def day_order(self) -> str | None:
        return proven_order(self.sample) if self.kind == "date" else None

    @property
    def is_typed_once_a_group(self) -> bool:
        """Whether its values stand only on their groups' first rows, with blanks beneath."""
        filled = [cell for cell in self.sample if cell]
        is_sparse = bool(filled) and bool(self.sample[0]) and 2 * len(filled) <= len(self.sample) + 1
        return is_sparse and (self.kind == "text" or self.position == 0)

    @property
    def is_blank(self) -> bool:
        """No name and no values, as a separator at the end of each line makes."""
        return self.kind == "empty" and not self.is_named

    @property
    def is_named(self) -> bool:
        return self.name != f"@{self.position + 1}"

    @property
    def identifies_rows(self) -> bool:
        return len(set(self.sample)) == len(self.sample) > 1


def is_position(name: str) -> bool:
    """As @3 is."""
    return "@" in name and bool(re.fullmatch(r"@\d{1,9}", name.strip(" `")))


def kind_of(cells: Sequence[str], marks: MissingMarks) -> Kind:
    if cells and re.fullmatch(r"(?:-?+\d++(?:\.\d++)?+\0)*+", "\0".join([*cells, ""]), re.ASCII):
        return "number"  # the usual case, in one call
    absent = set(filter(marks.in_numbers, set(cells)))  # labels repeat
    present = [cell for cell in cells if cell not in absent]
    if not present:
        return "empty"
    numbers = sum(map(is_number, present))
    # A time course may start at 0.
    is_timed = 2 * numbers < len(present) and any(map(is_duration, present[:3]))
    if numbers and not is_timed:
        return "number" if 2 * numbers >= len(present) else "mixed"
    with_digits = [narrow(cell) for cell in present[:50] if re.search(r"\d", cell)]
    if 2 * len(with_digits) <= min(len(present), 50):
        return "text"
    if 2 * sum(map(is_date, with_digits)) >= len(with_digits):
        return "date"
    if 2 * sum(map(is_duration, with_digits)) >= len(with_digits):
        return "duration"
    are_quantities = all(not cell[0].isalpha() and re.fullmatch(_QUANTITY, cell) for cell in with_digits)
    return "mixed" if are_quantities else "text"


class Columns:
    def __init__(
        self,
        names: Sequence[str],
        traits: Sequence[Traits],
        points: Sequence[str | None],
        source: str,
        how: str = "",
        noun: str = "column",
        has_extra_marks: bool = False,
    ) -> None:
        """`how` says how the file was read, for when a name cannot be found."""
        self.source, self._how, self._noun = source, how, noun
        self.has_extra_marks = has_extra_marks  # --na lets text stand in a column of numbers
        counts = Counter(names)
        self._all: list[Column] = []
        self._exact: dict[str, list[Column]] = defaultdict(list)
        self._folded: dict[str, list[Column]] = defaultdict(list)
        self._aliased: dict[str, list[Column]] = defaultdict(list)
        for i, (name, known, point) in enumerate(zip(names, traits, points, strict=True)):
            key = name if name and counts[name] == 1 else f"{name}@{i + 1}"
            is_auxiliary = known.is_flag or (i == 0 and name in _ROW_NAMES and any(names))
            column = Column(
                i,
                name or key,
                key,
                known.kind,
                is_auxiliary,
                point,
                known.sample,
                known.levels,
                known.headings,
            )
            self._all.append(column)
            if name:
                self._exact[name].append(column)
                self._folded[fold(name)].append(column)
            for alias in {fold(alias) for alias in known.aliases} - {""}:
                self._aliased[alias].append(column)
        self._replaced: set[str] = set()
        self._sources: list[str] = []  # of each column, once tables are joined
        self.longest_name = max(map(len, [*names, *self._aliased]), default=0)

    def __iter__(self) -> Iterator[Column]:
        return (column for column in self._all if column.key not in self._replaced)

    def __len__(self) -> int:
        return len(self._all)

    def __contains__(self, name: str) -> bool:
        return bool(self.matches(name))

    def matches(self, name: str) -> list[Column]:
        if (
            found := self._exact.get(name)
            or self._folded.get(folded := fold(name))
            or self._aliased.get(folded)
        ):
            return found
        if "@" not in name or not (match := re.fullmatch(r"(.*)@([1-9]\d{0,8})", name.strip())):
            return []
        stem, position = match[1], int(match[2]) - 1
        if not stem:
            return self._all[position : position + 1]
        named = self.matches(stem) if "@" not in stem else self._exact.get(stem, [])
        return [column for column in named if column.position == position or len(named) == 1]

    def find(self, name: str) -> Column:
        found = self.matches(name)
        if not found:
            raise self.not_found(name)
        if (
            len(found) > 1
            and len(sources := {self._sources[each.position] for each in found if self._sources}) > 1
        ):
            choices = (f"{quoted(column.key)} for {self._sources[column.position]}" for column in found)
            raise DataError(
                f"{' and '.join(sorted(sources))} both have {quoted(name)}. Write {', or '.join(choices)}."
            )
        if len(found) > 1:
            places = listing(
                quoted(column.name) if column.key == column.name else f"@{column.position + 1}"
                for column in found
            )
            raise DataError(
                f"{self.source} has {len(found)} columns named {quoted(name)}. Choose one: {places}."
            )
        return found[0]

    def between(self, first: Column, last: Column, by_position: bool) -> list[Column]:
        """Positions take every column. Names pass over flags, and numeric names over all but numbers."""
        start, end = sorted((first.position, last.position))
        span = [
            column
            for column in self._all[start : end + 1]
            if not column.is_blank and column.key not in self._replaced
        ]
        if by_position:
            return span
        if is_number(first.name) and is_number(last.name):
            return [column for column in span if is_number(column.name)]
        return [column for column in span if not column.is_auxiliary or column in (first, last)]

    def replicates(self, column: Column) -> list[Column]:
        """The unnamed columns of numbers that its heading covers, to its right."""
        later = (self._all[i] for i in range(column.position + 1, len(self._all) if column.is_named else 0))
        return [
            neighbour
            for neighbour in takewhile(lambda neighbour: not neighbour.is_named, later)
            if neighbour.kind == "number"
        ]

    def unused_name(self, name: str) -> str:
        return self.unused_name(name + "_") if name in self else name

    def replacing(self, old: Sequence[Column], new: dict[str, Traits]) -> Columns:
        """Positions stay as they were, and the old columns are still found by name."""
        columns = copy(self)
        columns._all = list(self._all)
        columns._exact = dict(self._exact)
        columns._folded = dict(self._folded)
        columns._replaced = self._replaced | {column.key for column in old}
        columns.longest_name = max([self.longest_name, *map(len, new)])
        for name, traits in new.items():
            columns._all.append(Column(len(columns), name, name, traits.kind, False, ".", traits.sample, []))
            columns._exact[name] = columns._folded[fold(name)] = columns._all[-1:]
        return columns

    def beside(self, other: Columns, added: Sequence[Column]) -> tuple[Columns, dict[str, tuple[bool, str]]]:
        """With some columns of another table. A name that both have finds neither, so none is hidden.

        Also, by each key that is new: whether its column was added, and the key that it had.
        """
        columns, origins = copy(self), {}
        shared = {column.name for column in self} & {column.name for column in added}
        moved = {}  # by table and position
        for is_added, group in ((False, self._all), (True, added)):
            for i, column in enumerate(group, len(self._all) * is_added):
                name = column.name if column.is_named else f"@{i + 1}"
                is_unique = (
                    column.is_named
                    and name not in shared
                    and not column.key.endswith(f"@{column.position + 1}")
                )
                key = column.key if is_unique else f"{name * column.is_named}@{i + 1}"
                moved[is_added, column.position] = column._replace(position=i, name=name, key=key)
                if is_added or key != column.key:
                    origins[key] = is_added, column.key
        columns._all = list(moved.values())
        columns._sources = [self.source] * len(self) + [other.source] * len(added)
        for index in ("_exact", "_folded", "_aliased"):
            merged: dict[str, list[Column]] = {}
            for is_added, table in ((False, self), (True, other)):
                for name, found in getattr(table, index).items():
                    places = ((is_added, column.position) for column in found)
                    merged[name] = merged.get(name, []) + [moved[place] for place in places if place in moved]
            setattr(columns, index, {name: found for name, found in merged.items() if found})
        columns.longest_name = max(self.longest_name, other.longest_name)
        columns.has_extra_marks |= other.has_extra_marks
        return columns, origins

    def also_named(self, key: str, name: str) -> None:
        """That column is found and shown by this name too, and keeps its key."""
        column = self._all[self.find(key).position] = self.find(key)._replace(name=name)
        for text in (key, name):
            self._exact[text] = self._folded[fold(text)] = [column]
        self.longest_name = max(self.longest_name, len(name))

    def not_found(self, name: str) -> DataError:
        wanted = fold(name)[:200]
        near = get_close_matches(wanted, [key for key in self._folded if len(key) < 200], cutoff=0.6)
        near = near or [key for key in self._folded if wanted and key.startswith(wanted)][:3]
        guess = (
            f" Did you mean {' or '.join(quoted(self._folded[key][0].name) for key in near)}?" if near else ""
        )
        names = listing((column.name for column in self._all), limit=40)
        return DataError(
            f"{self.source} has no {self._noun} {quoted(name)}.{guess}\nIts {self._noun}s: {names}{self._how}"
        )
