"""One scan of a table, keeping the rows that a formula can use and counting the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from regfit.design.conditions import Condition
from regfit.design.formula import Formula
from regfit.design.rows import Rows, Schema
from regfit.design.terms import Factor, Numeric
from regfit.errors import DataError, Notice, counted, listing, quoted
from regfit.numerics.double import Array
from regfit.table.base import Block, Table
from regfit.table.fields import Levels

T = TypeVar("T")


class _Tally(NamedTuple):
    read: int
    filtered: int
    weightless: int
    missing: Rows | None


class Intake:
    def __init__(self, table: Table, formula: Formula, conditions: Sequence[Condition]) -> None:
        self.table, self.formula, self._conditions = table, formula, conditions
        parts = [*formula.predictors, *formula.roles.values()]
        factors = list(formula.factors.values())
        if isinstance(formula.response, Factor):
            factors.append(formula.response)
        else:
            parts.append(formula.response)
        keys = list(formula.labels.values())
        for condition in conditions:
            if isinstance(condition.value, str):
                keys.append(condition.subject.args[0])
            else:
                parts += [Numeric(leaf.args[0], leaf) for leaf in condition.subject.leaves()]
        unasked = {factor.key for factor in factors if factor.label == factor.name}
        keys += [factor.key for factor in factors]
        labels = [Levels(key, table.columns.find(key).kind == "number", key in unasked) for key in keys]
        self.schema = Schema(table, parts, labels)
        self.read = self.filtered = self.weightless = self.dropped = 0
        self.dropped_by_group: Counter[str] = Counter()
        self._missing_in: Counter[str] = Counter()

    def scan(self, work: Callable[[Rows], T]) -> Iterator[T]:
        def take(block: Block) -> tuple[_Tally, list[T]]:
            tally, rows = self._usable(block)
            return tally, [work(rows)] if rows.size else []

        for tally, results in self.table.scan(self.schema.request(), take):
            self._count(tally)
            yield from results
        if self.read == self.filtered + self.dropped + self.weightless:
            reasons = (
                " ".join(notice.message for notice in self.notices()) or "There are none below the header."
            )
            raise DataError(f"{self.table.columns.source} has no rows to fit. {reasons}")

    def _usable(self, block: Block) -> tuple[_Tally, Rows]:
        rows = Rows(self.schema, block.numbers, block.codes, block.lines)
        read = rows.size
        if self._conditions:
            rows = rows.take(~np.logical_or.reduce([self._fails(rows, each) for each in self._conditions]))
        filtered, missing = read - rows.size, None
        incomplete = np.asarray(np.isnan(rows.values).any(axis=0) | (rows.codes < 0).any(axis=0))
        if incomplete.any():
            missing, rows = rows.take(incomplete), rows.take(~incomplete)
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
                    rows = rows.take(values != 0)
        rows.refuse_undefined("Leave such rows out with --where.")
        return _Tally(read, filtered, complete - rows.size, missing), rows

    def _fails(self, rows: Rows, condition: Condition) -> Array:
        """A row whose value is missing does not fail here: it is counted as missing."""
        if isinstance(condition.value, str):
            key = condition.subject.args[0]
            matches = rows.level_index(key, [condition.value]) == 0
            return np.asarray(~condition.compare(matches, True) & (rows.codes_of(key) >= 0))
        fails = ~condition.compare(condition.subject.evaluate(rows.of), condition.value) & np.ones(
            rows.size, bool
        )
        for leaf in condition.subject.leaves():
            fails &= ~np.isnan(rows.of(leaf))
        return np.asarray(fails)

    def _count(self, tally: _Tally) -> None:
        self.read += tally.read
        self.filtered += tally.filtered
        self.weightless += tally.weightless
        if (missing := tally.missing) is None:
            return
        self.dropped += missing.size
        keys = [leaf.args[0] for leaf in self.schema.leaves] + list(self.schema.labels)
        counts = np.append(np.isnan(missing.values).sum(axis=1), (missing.codes < 0).sum(axis=1))
        self._missing_in += Counter(dict(zip(keys, counts.tolist(), strict=True)))
        if by := self.formula.labels.get("by"):
            names = self.schema.labels[by].names
            self.dropped_by_group.update(names[code] for code in missing.codes_of(by).tolist() if code >= 0)

    def notices(self) -> list[Notice]:
        notices = []
        if self.filtered:
            notices.append(Notice("rows_filtered", f"--where left out {counted(self.filtered, 'row')}."))
        if self.dropped:
            where = listing(f"{key}: {count:,}" for key, count in sorted(self._missing_in.items()))
            notices.append(
                Notice(
                    "rows_dropped", f"{counted(self.dropped, 'row')} with missing values left out ({where})."
                )
            )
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
        return notices


def _alike(names: list[str]) -> list[str]:
    spellings = defaultdict(list)
    for name in names:
        spellings[name.casefold().rstrip(".").replace(" ", "")].append(name)
    return sorted(" and ".join(map(quoted, sorted(same))) for same in spellings.values() if len(same) > 1)
