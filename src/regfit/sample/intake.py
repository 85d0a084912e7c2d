"""One scan of a table, keeping the rows that a formula can use and counting the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, Notice, counted, listing, quoted
from regfit.formula.conditions import Condition, needs_of, passing
from regfit.formula.parser import computed_levels
from regfit.formula.request import Formula
from regfit.formula.rows import Combinations, Rows, Schema
from regfit.formula.terms import Factor
from regfit.read.cells.fields import Levels
from regfit.read.table import Block, Table
from regfit.sample.new_year import DaysSeen
from regfit.sample.unused_labels import UnusedLabels
lazy from regfit.sample import spool
lazy from regfit.sample.spool import Spool


class _Tally(NamedTuple):
    read: int
    filtered: int
    weightless: int
    missing: Rows | None
    few: Rows | None  # the rows used, unless they are many
    unused: list[list[str]] | None = None  # their cells in the columns of labels that are not read


class Intake:
    def __init__(
        self, table: Table, formula: Formula, conditions: Sequence[Condition], keeps_cells: bool = False
    ) -> None:
        self.table, self.formula, self._conditions = table, formula, conditions
        self.cells: Spool | None = None
        if keeps_cells:
            self.cells = spool.Spool()
        widest = formula._replace(terms=sum(formula.rivals, formula.terms))
        parts = [*widest.predictors, *formula.roles.values()]
        factors = list(widest.factors.values())
        if isinstance(formula.response, Factor):
            factors.append(formula.response)
        else:
            parts.append(formula.response)
        tested, keys = needs_of(conditions)
        parts += tested
        keys = [key for label in formula.labels.values() for key in label.parts] + keys
        unasked = {factor.key for factor in factors if factor.label == factor.name}
        keys += [factor.key for factor in factors]
        written = formula.identifiers | {test.subject.args[0] for test in conditions if test.as_written}
        labels = [
            computed_levels(key, table.columns)
            or Levels(key, table.columns.find(key).kind == "number", key in unasked, key in written)
            for key in keys
        ]
        self.schema = Schema(table, parts, labels, formula.labels.values())
        needed = {
            *(key for label in formula.labels.values() for key in label.parts),
            *(factor.key for factor in factors),
        }
        self._needed = [slot for key, slot in self.schema.label_slots.items() if key in needed]
        self._used = self.read = self.filtered = self.weightless = self.dropped = 0
        self.few_rows: list[Rows] = []  # all that were used, if they are few
        self.dropped_by_group: Counter[str] = Counter()
        self._missing_in: Counter[str] = Counter()
        self._days = DaysSeen(formula)
        self.unused_labels = UnusedLabels(table, widest.keys)

    def scan[T](self, work: Callable[[Rows], T]) -> Iterator[T]:
        def take(block: Block) -> tuple[_Tally, list[T], bytes]:
            tally, rows, used = self._usable(block)
            cells = self.cells.packed(block.take(used)) if self.cells and rows.size else b""
            if tally.few and self._used <= limits.FEW_ROWS:
                tally = tally._replace(unused=self.unused_labels.cells_of(block.take(used)))
            return tally, [work(rows)] if rows.size else [], cells

        request = self.schema.request()._replace(
            keeps=self._passes if self._conditions else None, tested=frozenset(needs_of(self._conditions)[1])
        )
        for tally, results, cells in self.table.scan(request, take):
            self._count(tally)
            if self.cells and cells:
                self.cells.append(cells)
            yield from results
        if self.read == self.filtered + self.dropped + self.weightless:
            reasons = self.losses() or "There are none below the header."
            raise DataError(f"{self.table.columns.source} has no rows to fit. {reasons}")
        self._days.check_response()

    def _usable(self, block: Block) -> tuple[_Tally, Rows, Array]:
        """Last, the positions of the rows in the block."""
        rows = self.schema.leaf_rows(block.numbers, block.codes, block.lines)
        read, used = rows.size, np.arange(rows.size)
        if self._conditions:
            rows = rows.take(used := np.flatnonzero(self._passes(block.numbers, block.codes)))
        filtered, missing = read - rows.size, None
        incomplete = np.asarray(
            np.isnan(rows.values).any(axis=0) | (rows.codes[self._needed] < 0).any(axis=0)
        )
        if incomplete.any():
            missing = rows.take(incomplete)
            rows = rows.take(~incomplete)
            used = used[~incomplete]
        rows = self.schema.rows(*rows[1:])
        complete = rows.size
        for role in ("weights", "frequency", "trials"):
            if part := self.formula.roles.get(role):
                values = rows.of(part.base)
                rows.refuse(values < 0, f"--{role} must not be negative, but is {{}}.", values)
                if role != "weights":
                    is_count = ~(values > np.minimum(np.floor(values), 1e12))
                    rows.refuse(
                        ~is_count, f"--{role} must be a whole number up to 1e12, but is {{}}.", values
                    )
                if not values.all():
                    rows, used = rows.take(values != 0), used[values != 0]
        rows.refuse_undefined("Leave such rows out with --where.")
        self._days.add(rows)
        few = rows if rows.size <= limits.FEW_ROWS else None
        return _Tally(read, filtered, complete - rows.size, missing, few), rows, used

    def _passes(self, numbers: Array, codes: Array) -> Array:
        rows = Rows(self.schema, numbers, codes, np.zeros(numbers.shape[1], int))
        return passing(self._conditions, rows)

    def _count(self, tally: _Tally) -> None:
        self.read += tally.read
        self.filtered += tally.filtered
        self.weightless += tally.weightless
        self._used += limits.FEW_ROWS + 1 if tally.few is None else tally.few.size
        self.few_rows = [*self.few_rows, tally.few] if tally.few and self._used <= limits.FEW_ROWS else []
        if tally.few and tally.unused is not None:
            self.unused_labels.add(tally.few.lines, tally.unused)
        if (missing := tally.missing) is None:
            return
        self.dropped += missing.size
        keys = [leaf.args[0] for leaf in self.schema.leaves] + [
            list(self.schema.labels)[i] for i in self._needed
        ]
        counts = np.append(
            np.isnan(missing.values).sum(axis=1), (missing.codes[self._needed] < 0).sum(axis=1)
        )
        self._missing_in += Counter(dict(zip(keys, counts.tolist(), strict=True)))
        if by := self.formula.labels.get("by"):
            names = self.schema.labels[by].names
            self.dropped_by_group.update(names[code] for code in missing.codes_of(by).tolist() if code >= 0)

    def levels_in(self, role: str, part: int) -> dict[str, str]:
        """Each level of a label, with its level in one of the label's columns."""
        levels = self.schema.labels[self.formula.labels[role]]
        return {
            name: levels.members[name][part] if isinstance(levels, Combinations) else name
            for name in levels.names
        }

    def losses(self) -> str:
        """How many rows were left out, and why."""
        set_aside = [
            notice
            for notice in self.table.notices
            if notice.code in ("closing_row", "after_table", "unmatched")
        ]
        return " ".join(notice.message for notice in [*set_aside, *self.notices()])

    def notices(self) -> list[Notice]:
        notices = []
        if self.filtered:
            notices.append(Notice("rows_filtered", f"--where left out {counted(self.filtered, 'row')}."))
        if self.dropped:
            where = listing(f"{key}: {count:,}" for key, count in sorted(self._missing_in.items()))
            message = f"{counted(self.dropped, 'row')} with missing values left out ({where})."
            for column in (column for column in self.table.columns if column.key in self._missing_in):
                if column.is_typed_once_a_group:
                    message += (
                        f" If {quoted(column.name)} is typed only on each group's first row, "
                        f"add --fill {quoted(column.name)}."
                    )
            notices.append(Notice("rows_dropped", message))
        if self.weightless:
            notices.append(
                Notice("zero_weights", f"{counted(self.weightless, 'row')} of zero weight left out.")
            )
        for condition in self._conditions:
            if isinstance(condition.value, str):
                names = self.schema.labels[condition.subject.args[0]].names
                if names and condition.value not in names:
                    message = (
                        f"--where {quoted(condition.text)}: no row has that level. The levels: "
                        f"{listing(sorted(names))}."
                    )
                    notices.append(Notice("unknown_level", message))
        for key, levels in self.schema.labels.items():
            if not levels.is_numeric and (alike := _alike(levels.names)):
                message = (
                    f"Column {quoted(key)} has levels that differ only in case or punctuation, "
                    f"and were kept apart: {listing(alike)}."
                )
                notices.append(Notice("similar_levels", message))
            notices += _respelt(levels)
        notices += (condition.notice for condition in self._conditions if condition.notice)
        for leaf in (leaf for leaf in self.schema.leaves if leaf.unit):
            notices.append(Notice("unit", f"number({leaf.args[0]}) is in {leaf.unit}."))
        return notices + self._days.notices()


def _alike(names: list[str]) -> list[str]:
    plain = [name.casefold().rstrip(".").replace(" ", "") for name in names]
    spellings = defaultdict(list)
    for key, name in zip(plain, names, strict=True) if len(set(plain)) < len(names) else ():
        spellings[key].append(name)
    return sorted(" and ".join(map(quoted, sorted(same))) for same in spellings.values() if len(same) > 1)


def _respelt(levels: Levels) -> list[Notice]:
    """For a number that is written in more than one way."""
    notices = []
    respelt = [sorted(spellings) for spellings in levels.spellings.values() if len(spellings) > 1]
    names = set(levels.names) if respelt else set()
    for are_apart, outcome in ((True, "kept apart"), (False, "taken as one level")):
        found = [" and ".join(map(quoted, same)) for same in respelt if names.issuperset(same) == are_apart]
        if found:
            advice = "" if are_apart else " If they are names, put a letter before them."
            message = (
                f"Column {quoted(levels.key)} spells a number in more than one way, "
                f"and these were {outcome}: {listing(sorted(found), 4)}.{advice}"
            )
            notices.append(Notice("similar_levels", message))
    return notices
