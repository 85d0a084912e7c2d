"""Tell totals and means from observations. A label raises the question, and the numbers decide it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice, counted, listing, quoted
from regfit.read.cells.columns import Column
from regfit.read.cells.values import last_place, narrow, to_number
from regfit.read.layout.body import Candidate
from regfit.read.layout.first_rows import Layout
from regfit.read.layout.shape import Row
from regfit.read.layout.tally import Tally
from regfit.read.layout.vocabulary import SET_APART, UNLABELLED, Meaning

BEYOND_CHANCE = 1e-3  # a match this unlikely makes a summary, even under a label that is also a level
_PROVEN = " "  # stands for the label of such a row
SURELY_A_LEVEL = 200  # a word on this many rows that summarise nothing is looked for no more
_UNLIKELY = 0.02  # the likeliest match that counts, for a row that nothing but a gap sets apart
_MOST_FILTERS = 6  # in a hint


class _State(NamedTuple):
    whole: Tally  # every observation so far
    run: Tally  # those since the summary before
    after_summary: bool
    # The labels of the rows since the last plain observation, if a summary is among them.
    among_summaries: frozenset[str] | None = None


class _Walk(NamedTuple):
    """What became of a chunk's candidates."""

    state: _State
    summaries: list[Candidate]
    kept: list[Candidate]
    suspects: list[Candidate]  # those of the kept that stand where a summary would
    end: int | None  # the line of a block of results
    closing_total: Row | None  # a last row that nothing but its name makes a summary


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
        self._in_the_open: set[str] = set()  # labels with a row that stands among the observations
        self._doubts: dict[str, Row] = {}  # by label: the first row that was fitted in spite of it
        self._data_above: dict[str, int] = {}  # by label: the last observation's line above that row
        self._set_aside: dict[str, Row] = {}  # by label: the first row that was not
        self._closing_total: Row | None = None
        self._inner_total: Row | None = None  # one that proved not to be the last row
        self._summary_rows: list[Row] = []

    def add(self, tally: Tally) -> None:
        """Hear of rows that are all observations."""
        self._inner_total = self._inner_total or self._closing_total
        self._state = _with_observations(self._state, tally)

    def _is_level(self, label: str, hits: int = 0, misses: int = 0) -> bool:
        return self._misses[label] + misses > max(1, self._hits[label] + hits)

    def judge(
        self,
        candidates: list[Candidate],
        numbers: Array,
        lines: Array,
        line_before: int,
        is_used: Callable[[Row], bool],
    ) -> Verdict:
        """`numbers` and `lines` are those of the observations around the candidates.

        `line_before` is that of the last observation before all of these.
        """
        if len(lines):
            self._inner_total = self._inner_total or self._closing_total
        places = np.searchsorted(lines, [each.row.line for each in candidates]).tolist()
        levels = set(filter(self._is_level, self._misses))
        while True:  # a label that proves to be a level changes the sums that the others must match
            walk = self._walk(candidates, places, numbers, levels)
            hits = Counter(each.meaning.label for each in walk.summaries)
            misses = Counter(each.meaning.label for each in walk.kept)
            proven = {label for label in hits if self._is_level(label, hits[label], misses[label])}
            if proven <= levels:
                break
            levels |= proven
        self._state, self._closing_total = walk.state, walk.closing_total or self._closing_total
        self._hits += hits
        self._misses += misses
        self._misses_by_word += Counter(each.meaning.key for each in walk.kept)
        self.retired = frozenset(key for key, count in self._misses_by_word.items() if count > SURELY_A_LEVEL)
        for each in walk.summaries:
            self._set_aside.setdefault(each.meaning.label, each.row)
        suspect_lines = {each.row.line for each in walk.suspects}
        for each in walk.kept:
            label, is_suspect = each.meaning.label, each.row.line in suspect_lines
            if not is_suspect:
                self._in_the_open.add(label)
            if (is_suspect or each.meaning.is_firm or label in self._hits) and is_used(each.row):
                self._doubts.setdefault(label, each.row)
                self._data_above.setdefault(label, int(lines[lines < each.row.line].max(initial=line_before)))
        self._summary_rows += [each.row for each in walk.summaries]
        return Verdict([each.row.line for each in walk.summaries], walk.end)

    def _walk(
        self, candidates: list[Candidate], places: list[int], numbers: Array, levels: set[str]
    ) -> _Walk:
        """`places` say how many of the observations in `numbers` stand above each candidate."""
        state, done, closing_total = self._state, 0, None
        summaries: list[Candidate] = []
        kept: list[Candidate] = []
        suspects: list[Candidate] = []
        labels = Counter(each.meaning.label for each in candidates)
        for i, (each, place) in enumerate(zip(candidates, places, strict=True)):
            if place > done:
                state, done = _with_observations(state, Tally.of(numbers[:, done:place])), place
            meaning, (values, units) = each.meaning, self._read(each.row)
            rows_so_named = labels[meaning.label] + self._misses[meaning.label]
            chance = self._chance(each, values, units, state)
            if chance * rows_so_named < BEYOND_CHANCE:
                is_summary = True
                each = each._replace(meaning=meaning._replace(label=_PROVEN))
            elif meaning.label in levels:
                is_summary = False
            elif chance <= (_UNLIKELY if meaning is SET_APART else 1):
                is_summary = True
            elif each.opens_results:
                return _Walk(state, summaries, kept, suspects, each.row.line, closing_total)
            elif meaning.is_total and rows_so_named == 1 and place == numbers.shape[1]:
                is_summary = all(later.meaning.word for later in candidates[i + 1 :])
                closing_total = each.row if is_summary else None
            else:
                is_summary = state.after_summary and _is_single_result(meaning, values)
            if is_summary:
                summaries.append(each)
                state = state._replace(after_summary=True, among_summaries=frozenset())
                continue
            kept.append(each)
            neighbours = _summaries_around(each, state)
            state = _with_observations(state, Tally.of(values[:, None]))._replace(among_summaries=neighbours)
            present = np.count_nonzero(~np.isnan(values))
            if neighbours is not None and present > (0 if meaning.word else len(values) / 2):
                suspects.append(each)
        if done < numbers.shape[1]:
            state = _with_observations(state, Tally.of(numbers[:, done:]))
        return _Walk(state, summaries, kept, suspects, None, closing_total)

    def _read(self, row: Row) -> tuple[Array, Array]:
        """The row's numbers, and the place value of each one's last digit."""
        values, units = np.full((2, len(self._columns)), np.nan)
        for i, column in enumerate(self._columns):
            cell = narrow("".join(row.cells[column.position : column.position + 1]))
            if (value := to_number(cell, column.point or ".")) is not None:
                values[i], units[i] = value, last_place(cell, column.point or ".")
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
                if name == "median" and tally.values is None:  # it always lies within an SD of the mean
                    agrees |= np.abs(values - tally.statistic("mean")) <= tally.statistic("sd")
            agrees &= tally.n >= (1 if is_labelled else 2)
            repeats_a_setting = (values == tally.min) & (values == tally.max)  # such as the group's dose
            is_telling = agrees if is_labelled else agrees & ~repeats_a_setting
            if is_telling.any() and (agrees | repeats_a_setting)[present].all():
                return float(np.prod(np.fmin(units / tally.statistic("sd"), 1.0)[agrees]))
        return np.inf

    def _leaving_out(self, row: Row) -> str | None:
        """The option that does so, if the row has a label."""
        for column, cell in zip(self._layout.columns, row.cells, strict=False):
            if cell and Row(0, "", [cell]).statistic:
                return f"--where {quoted(f'{column.name}!={cell}', 200)}"
        return None

    def taking_rows_to(self, last_line: int, including: Row | None = None) -> str | None:
        """The options that read the table down to that line, without its summaries; None if there are none.

        --lines takes every row as it stands, so each summary among them needs a filter.
        """
        inner = [row for row in self._summary_rows if row.line < last_line and row != including]
        filters = list(dict.fromkeys(map(self._leaving_out, inner)))
        would_lose_it = including and self._leaving_out(including) in filters
        if None in filters or len(filters) > _MOST_FILTERS or would_lose_it:
            return None
        return " ".join([f"--lines {self._layout.header_line}-{last_line}", *map(str, filters)])

    def _doubt(self, row: Row, last_line: int) -> DataError:
        leaving_out, keeping = self._leaving_out(row), self.taking_rows_to(max(last_line, row.line), row)
        if not leaving_out and row == self._doubts.get(UNLABELLED.label):  # perhaps scratch work begins here
            above = self.taking_rows_to(self._data_above[UNLABELLED.label])
            leaving_out = above and f"{above}, if the table ends above it"
        return DataError(
            f"{self._layout.columns.source}, line {row.line}: cannot tell whether this row is data or "
            f"a summary of other rows: {quoted(row.text)}. "
            f"To leave it out, {f'add {leaving_out}' if leaving_out else 'delete it'}. "
            f"To fit it, {f'add {keeping}' if keeping else 'give it a label that names no statistic'}."
        )

    def finish(self, last_line: int) -> list[Notice]:
        """Refuses a table in which some label was neither borne out nor shown to be a level."""
        if self._inner_total:
            raise self._doubt(self._inner_total, last_line)
        for label in self._misses:
            is_level = self._is_level(label) and label in self._in_the_open
            if row := self._set_aside.get(label) if is_level else self._doubts.get(label):
                raise self._doubt(row, last_line)
        if not self._summary_rows:
            return []
        lines = [row.line for row in self._summary_rows]
        message = (
            f"{self._layout.columns.source}: {counted(len(lines), 'summary row')} set aside "
            f"(line {listing(lines, 5)}): {quoted(self._summary_rows[0].text)}."
        )
        return [Notice("closing_row", message)]


def _with_observations(state: _State, tally: Tally) -> _State:
    return _State(state.whole.plus(tally), tally if state.after_summary else state.run.plus(tally), False)


def _is_single_result(meaning: Meaning, values: Array) -> bool:
    """A statistic's name, and too few numbers for an observation: as in "r,0.98," or "CV,12%,8%"."""
    most = 1 if meaning.statistics == ("other",) and len(values) > 1 else 0
    return bool(meaning.word and np.count_nonzero(~np.isnan(values)) <= most)


def _summaries_around(each: Candidate, state: _State) -> frozenset[str] | None:
    """`_State.among_summaries` after a row that its numbers did not show to be a summary."""
    meaning = each.meaning
    if meaning is SET_APART:
        return None
    if not meaning.word:  # below a gap, as scratch work is, it stands apart like a summary
        return frozenset() if each.row.after_gap else state.among_summaries
    if state.among_summaries is None or meaning.label in state.among_summaries:  # no statistic stands twice
        return None
    return state.among_summaries | {meaning.label}


def _usual_place(column: Column) -> float:
    cells = [cell for cell in column.sample[:20] if re.fullmatch(r"-?[\d.,]+", cell)]
    return min((last_place(cell, column.point or ".") for cell in cells), default=1.0)
