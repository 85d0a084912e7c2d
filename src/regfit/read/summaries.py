"""Tell totals and means from observations. A label raises the question, and the numbers decide it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regfit.errors import DataError, Notice, counted, listing, quoted
from regfit.read.body import Candidate
from regfit.read.cells import narrow, to_number
from regfit.read.columns import Column
from regfit.read.layout import Layout
from regfit.read.shape import Row
from regfit.read.syntax import Array

BEYOND_CHANCE = 1e-3  # a match this unlikely makes a summary, even under a label that is also a level
_PROVEN = " "  # stands for the label of such a row
SURELY_A_LEVEL = 200  # a word on this many rows that summarise nothing is looked for no more


class Tally(NamedTuple):
    """Of some rows, with an entry for each column."""

    n: Array
    sum: Array
    squares: Array
    min: Array
    max: Array

    @staticmethod
    def of(numbers: Array) -> "Tally":
        """`numbers` has a row for each column, and NaN where a value is missing."""
        sums = numbers.sum(axis=1)
        if np.isnan(sums).any():
            missing = np.isnan(numbers)
            ends = np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)
            numbers = numbers.copy()
            numbers[missing] = 0.0
            return Tally(
                np.array([len(own) - np.count_nonzero(own) for own in missing]),
                numbers.sum(axis=1),
                np.vecdot(numbers, numbers),
                *ends,
            )
        ends = numbers.min(axis=1, initial=np.inf), numbers.max(axis=1, initial=-np.inf)
        return Tally(np.full(len(sums), numbers.shape[1]), sums, np.vecdot(numbers, numbers), *ends)

    def plus(self, other: "Tally") -> "Tally":
        sums = (ours + theirs for ours, theirs in zip(self[:3], other[:3], strict=True))
        return Tally._make([*sums, np.fmin(self.min, other.min), np.fmax(self.max, other.max)])

    def statistic(self, name: str) -> Array:
        if name in self._fields:
            return np.asarray(getattr(self, name))
        mean = self.sum / self.n
        if name == "mean":
            return np.asarray(mean)
        deviations = np.maximum(self.squares - self.sum * mean, 0.0)
        divisors = {"sd": self.n - 1, "population": self.n, "se": (self.n - 1) * self.n}
        return np.asarray(np.sqrt(deviations / divisors.get(name, np.nan)))


class _State(NamedTuple):
    whole: Tally  # every observation so far
    run: Tally  # those since the summary before
    after_summary: bool


class Verdict(NamedTuple):
    summaries: list[int]  # their lines
    end: int | None  # the line of a block of results, which ends the table


class Summaries:
    def __init__(self, layout: Layout, columns: Sequence[Column]) -> None:
        """`columns` are those that are read as plain numbers; tallies have an entry for each."""
        self._layout, self._columns = layout, columns
        self._nothing = Tally.of(np.zeros((len(columns), 0)))
        self._state = _State(self._nothing, self._nothing, False)
        self.retired: frozenset[str] = frozenset()
        self._hits: Counter[str] = Counter()  # by label: rows whose numbers bear it out
        self._misses: Counter[str] = Counter()
        self._misses_by_word: Counter[str] = Counter()
        self._doubts: dict[str, Row] = {}  # by label: the first row that was fitted in spite of it
        self._set_aside: dict[str, Row] = {}  # by label: the first row that was not
        self._closing_total: Row | None = None
        self._lines: list[int] = []

    def add(self, tally: Tally) -> None:
        """Hear of rows that are all observations."""
        if self._closing_total:
            raise self._doubt(self._closing_total)
        self._state = self._with(self._state, tally)

    def _with(self, state: _State, tally: Tally) -> _State:
        return _State(state.whole.plus(tally), tally if state.after_summary else state.run.plus(tally), False)

    def _is_level(self, label: str, hits: Counter[str], misses: Counter[str]) -> bool:
        return self._misses[label] + misses[label] > max(1, self._hits[label] + hits[label])

    def judge(
        self, candidates: list[Candidate], numbers: Array, lines: Array, is_used: Callable[[Row], bool]
    ) -> Verdict:
        """`numbers` and `lines` are those of the observations around the candidates."""
        if self._closing_total and len(lines):
            raise self._doubt(self._closing_total)
        places = np.searchsorted(lines, [each.row.line for each in candidates]).tolist()
        levels = {label for label in self._misses if self._is_level(label, Counter(), Counter())}
        while True:  # a label that proves to be a level changes the sums that the others must match
            state, taken, kept, end = self._walk(candidates, places, numbers, levels)
            hits, misses = (Counter(each.meaning.label for each in some) for some in (taken, kept))
            proven = {label for label in hits if self._is_level(label, hits, misses)}
            if proven <= levels:
                break
            levels |= proven
        self._state = state
        self._hits += hits
        self._misses += misses
        self._misses_by_word += Counter(each.meaning.word for each in kept)
        self.retired = frozenset(
            word for word, count in self._misses_by_word.items() if count > SURELY_A_LEVEL
        )
        for each in taken:
            self._set_aside.setdefault(each.meaning.label, each.row)
        for each in kept:
            is_suspect = each.meaning.is_firm or (each.row.after_gap and not each.meaning.word)
            if (is_suspect or each.meaning.label in self._hits) and is_used(each.row):
                self._doubts.setdefault(each.meaning.label, each.row)
        self._lines += [each.row.line for each in taken]
        return Verdict([each.row.line for each in taken], end)

    def _walk(
        self, candidates: list[Candidate], places: list[int], numbers: Array, levels: set[str]
    ) -> tuple[_State, list[Candidate], list[Candidate], int | None]:
        """The state after these rows, the summaries, the other candidates, and where the table ends."""
        state, done, end = self._state, 0, None
        taken: list[Candidate] = []
        kept: list[Candidate] = []
        labels = Counter(each.meaning.label for each in candidates)
        for i, (each, place) in enumerate(zip(candidates, places, strict=True)):
            if place > done:
                state, done = self._with(state, Tally.of(numbers[:, done:place])), place
            meaning, (values, units) = each.meaning, self._read(each.row)
            is_lone = labels[meaning.label] == 1 and not self._misses[meaning.label]
            chance = self._chance(each, values, units, state)
            if chance * (labels[meaning.label] + self._misses[meaning.label]) < BEYOND_CHANCE:
                is_summary = True
                each = each._replace(meaning=meaning._replace(label=_PROVEN))
            elif meaning.label in levels:
                is_summary = False
            elif chance <= 1:
                is_summary = True
            elif each.opens_results:
                end = each.row.line
                break
            elif meaning.is_total and is_lone and place == numbers.shape[1]:
                is_summary = all(later.meaning.word for later in candidates[i + 1 :])
                self._closing_total = each.row if is_summary else None
            else:
                is_summary = self._is_companion(each, state, candidates[i + 1 : i + 2], is_lone)
            (taken if is_summary else kept).append(each)
            state = (
                state._replace(after_summary=True)
                if is_summary
                else self._with(state, Tally.of(values[:, None]))
            )
        if done < numbers.shape[1] and end is None:
            state = self._with(state, Tally.of(numbers[:, done:]))
        return state, taken, kept, end

    def _is_companion(
        self, each: Candidate, state: _State, following: list[Candidate], is_lone: bool
    ) -> bool:
        """A statistic that cannot be checked, such as a median, beside one that was."""
        cannot_be_checked = each.meaning.statistics == ("other",)
        if not each.meaning.word or not (is_lone or cannot_be_checked):
            return False
        return state.after_summary or any(
            cannot_be_checked
            and later.row.line == each.row.line + 1
            and self._chance(later, *self._read(later.row), state) <= 1
            for later in following
        )

    def _read(self, row: Row) -> tuple[Array, Array]:
        """The row's numbers, and the place value of each one's last digit."""
        values, units = np.full((2, len(self._columns)), np.nan)
        for i, column in enumerate(self._columns):
            cell = narrow("".join(row.cells[column.position : column.position + 1]))
            if (value := to_number(cell, column.point or ".")) is not None:
                values[i], units[i] = value, _last_place(cell, column.point or ".")
        return values, units

    def _chance(self, each: Candidate, values: Array, units: Array, state: _State) -> float:
        """How likely an observation would be to match as this row does; infinite if it does not match."""
        is_labelled, present = bool(each.meaning.word), ~np.isnan(values)
        if not is_labelled:  # a summary has no fewer digits than its data, so 5 among tenths means 5.0
            units = np.minimum(units, [_usual_place(column) for column in self._columns])
        names = [*each.meaning.statistics, *(["population"] if "sd" in each.meaning.statistics else [])]
        for tally in (state.whole, state.run):
            agrees = np.zeros(len(values), bool)
            for name in names:
                room = 0.5001 * units + 1e-9 * np.abs(tally.statistic(name))
                if name == "sum" and is_labelled:  # a sheet sums the digits that it hides, too
                    room += np.where(units < 1, units * np.sqrt(tally.n), 0.0)
                agrees |= np.abs(values - tally.statistic(name)) <= room
            agrees &= tally.n >= (1 if is_labelled else 2)
            repeats_a_setting = (values == tally.min) & (values == tally.max)  # such as the group's dose
            is_telling = agrees if is_labelled else agrees & ~repeats_a_setting
            if is_telling.any() and (agrees | repeats_a_setting)[present].all():
                return float(np.prod(np.fmin(units / tally.statistic("sd"), 1.0)[agrees]))
        return np.inf

    def _doubt(self, row: Row) -> DataError:
        layout = self._layout
        label = next((i for i, cell in enumerate(row.cells) if cell and Row(0, "", [cell]).statistic), None)
        if label is None or label >= len(layout.columns):
            leave_out = "delete it"
        else:
            leave_out = (
                f"add --where {quoted(f'{list(layout.columns)[label].name}!={row.cells[label]}', 200)}"
            )
        return DataError(
            f"{layout.columns.source}, line {row.line}: cannot tell whether this row is data or a summary of "
            f"other rows: {quoted(row.text)}. To leave it out, {leave_out}. "
            f"To fit every row as it stands, add --lines {layout.header_line}-."
        )

    def finish(self) -> list[Notice]:
        """Refuses a table in which some label was neither borne out nor shown to be a level."""
        for label in self._misses:
            is_level = self._is_level(label, Counter(), Counter())
            if row := self._set_aside.get(label) if is_level else self._doubts.get(label):
                raise self._doubt(row)
        if not self._lines:
            return []
        first = min(self._set_aside.values())
        message = (
            f"{self._layout.columns.source}: {counted(len(self._lines), 'summary row')} set aside "
            f"(line {listing(self._lines, 5)}): {quoted(first.text)}."
        )
        return [Notice("closing_row", message)]


def _last_place(cell: str, point: str) -> float:
    digits, _, exponent = cell.lower().partition("e")
    return 10.0 ** max(min(int(exponent or 0) - len(digits.partition(point)[2]), 300), -300)


def _usual_place(column: Column) -> float:
    cells = [cell for cell in column.sample[:20] if re.fullmatch(r"-?[\d.,]+", cell)]
    return min((_last_place(cell, column.point or ".") for cell in cells), default=1.0)
