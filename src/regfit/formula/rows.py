"""Blocks of rows, holding just the values and levels that a model needs."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.formula.expressions import Expr
from regfit.formula.terms import Numeric
from regfit.read.cells.fields import Levels
from regfit.read.cells.values import number_level, to_number
from regfit.read.table import Request, Table


class Label(str):
    """The key of a column whose values name groups, or of several columns whose combinations do."""

    parts: tuple[str, ...]

    @staticmethod
    def of(keys: Iterable[str]) -> Label:
        parts = tuple(dict.fromkeys(keys))
        label = Label(":".join(parts))
        label.parts = parts
        return label


class Computed(Levels):
    """The levels of a term such as year(date): its distinct values."""

    def __init__(self, key: str, value: Numeric | None = None) -> None:
        super().__init__(key, is_numeric=True)
        self.value = value

    def codes(self, leaves: Rows) -> Array:
        assert self.value is not None
        values = np.broadcast_to(self.value.expr.evaluate(leaves.of), leaves.size)
        distinct, which = np.unique(values, return_inverse=True)
        codes = [-1 if np.isnan(value) else self.code(number_level(value)) for value in distinct.tolist()]
        return np.array(codes, np.int32).take(which)


class Lines(Computed):
    """The lines of the file as levels. Under --stack, the readings from one line are a group."""

    KEY = "line()"

    def codes(self, leaves: Rows) -> Array:
        distinct, which = np.unique(leaves.lines, return_inverse=True)
        return np.array([self.code(str(line)) for line in distinct.tolist()], np.int32).take(which)


class EachRow(Computed):
    """A level for each row, with no name. `Sample.read` numbers them, as only it sees the rows in order."""

    KEY = "row()"

    def codes(self, leaves: Rows) -> Array:
        return np.zeros(leaves.size, np.int32)


class Combinations(Levels):
    """The levels of several columns together, named like "A, low"."""

    def __init__(self, key: str, parts: Sequence[Levels]) -> None:
        super().__init__(key, is_numeric=True)
        self.parts, self.members = parts, dict[str, list[str]]()

    def codes(self, rows: Rows) -> Array:
        by_part = [rows.codes_of(part.key) for part in self.parts]
        cells = by_part[0].astype(np.int64)
        for codes in by_part[1:]:
            cells = cells * (int(codes.max(initial=0)) + 2) + codes + 1
        _, firsts, cells = np.unique(cells, return_index=True, return_inverse=True)
        combinations = zip(*(codes[firsts].tolist() for codes in by_part), strict=True)
        combined = [self._code(codes) if min(codes) >= 0 else -1 for codes in combinations]
        return np.array(combined, np.int32).take(cells)

    def _code(self, codes: Sequence[int]) -> int:
        names = [part.names[code] for part, code in zip(self.parts, codes, strict=True)]
        name = ", ".join(f'"{part_names}"' if ", " in part_names else part_names for part_names in names)
        self.members[name] = names
        return self.code(name)


class Schema:
    """Which row of `Rows.values` holds each expression, and which row of `Rows.codes` each label."""

    def __init__(
        self,
        table: Table | None,
        parts: Iterable[Numeric],
        labels: Iterable[Levels] = (),
        combined: Iterable[Label] = (),
    ) -> None:
        """With a `table`, it reads what the labels need. Without one, all their codes are given."""
        self.table = table
        if table:
            labels = sorted(labels, key=lambda levels: isinstance(levels, Computed))
            parts = [
                *parts,
                *(levels.value for levels in labels if isinstance(levels, Computed) and levels.value),
            ]
        names = {part.base: part.label for part in reversed(list(parts))}
        self.leaves = list(dict.fromkeys(leaf for expr in reversed(names) for leaf in expr.leaves()))
        self.slots = {leaf: i for i, leaf in enumerate(self.leaves)}
        self.derived = {expr: label for expr, label in reversed(names.items()) if expr not in self.slots}
        self.slots |= {expr: i for i, expr in enumerate(self.derived, len(self.leaves))}
        self.labels = {levels.key: levels for levels in labels}
        self._read_labels = [
            levels for levels in self.labels.values() if not isinstance(levels, Combinations | Computed)
        ]
        for label in (label for label in combined if len(label.parts) > 1):
            self.labels[label] = Combinations(label, [self.labels[key] for key in label.parts])
        self.label_slots = {key: i for i, key in enumerate(self.labels)}

    def with_label(self, levels: Computed) -> Schema:
        schema = copy(self)
        schema.labels = {**self.labels, levels.key: levels}
        schema.label_slots = {**self.label_slots, levels.key: len(self.labels)}
        return schema

    def with_value(self, expr: Expr) -> Schema:
        schema = copy(self)
        schema.slots = {**self.slots, expr: len(self.slots)}
        return schema

    def request(self, keep_incomplete: bool = False) -> Request:
        return Request([leaf.reading for leaf in self.leaves], self._read_labels, keep_incomplete)

    def place(self, line: int) -> str:
        return self.table.place(int(line)) if self.table else f"row {line}"

    def leaf_rows(self, numbers: Array, codes: Array, lines: Array) -> Rows:
        """From the leaves' values, and the codes of the labels that are read. The other labels are added."""
        rows = Rows(self, numbers, codes, lines)
        for levels in list(self.labels.values())[len(codes) :]:
            assert isinstance(levels, Combinations | Computed)
            rows = rows._replace(codes=np.vstack([rows.codes, levels.codes(rows)]))
        return rows

    def rows(self, numbers: Array, codes: Array, lines: Array) -> Rows:
        """The same with the derived values, which are NaN where they are undefined."""
        leaves = self.leaf_rows(numbers, codes, lines)
        if not self.derived:
            return leaves
        derived = [np.broadcast_to(expr.evaluate(leaves.of), lines.shape) for expr in self.derived]
        return Rows(self, np.vstack([numbers, *derived]), leaves.codes, lines)


class Rows(NamedTuple):
    schema: Schema
    values: Array
    codes: Array
    lines: Array

    @property
    def size(self) -> int:
        return len(self.lines)

    def of(self, expr: Expr) -> Array:
        return self.values[self.schema.slots[expr], :]

    def codes_of(self, key: str) -> Array:
        return np.asarray(self.codes[self.schema.label_slots[key]])

    def level_index(self, key: str, levels: Sequence[str]) -> Array:
        """Each row's position among `levels`; -1 if it is missing or none of them."""
        return np.asarray(self.schema.labels[key].positions_among(levels).take(self.codes_of(key)))

    def take(self, which: Array | slice) -> Rows:
        if isinstance(which, slice):
            return Rows(self.schema, self.values[:, which], self.codes[:, which], self.lines[which])
        which = np.flatnonzero(which) if which.dtype == bool else which
        return Rows(
            self.schema, self.values.take(which, axis=1), self.codes.take(which, axis=1), self.lines[which]
        )

    def refuse(self, faulty: Array, what: str, values: Array | None = None) -> None:
        """An error about the first faulty row, if there is one. `what` may quote its value as {}."""
        if faulty.any():
            row = int(faulty.argmax())
            what = what if values is None else what.replace("{}", number_level(float(values[row])))
            raise DataError(f"{self.schema.place(self.lines[row])}: {what}")

    def refuse_undefined(self, advice: str) -> None:
        """An error where every input is present and yet an expression has no value, as for log(0)."""
        for expr, label in self.schema.derived.items():
            undefined = np.isnan(self.of(expr))
            for leaf in expr.leaves() if undefined.any() else ():
                undefined &= ~np.isnan(self.of(leaf))
            if undefined.any():
                row = undefined.argmax()
                inputs = {leaf.args[0]: number_level(float(self.of(leaf)[row])) for leaf in expr.leaves()}
                given = ", ".join(f"{key} is {value}" for key, value in inputs.items())
                self.refuse(undefined, f"{quoted(label)} has no value where {given}. {advice}".strip())


def join(blocks: Sequence[Rows]) -> Rows:
    if len(blocks) == 1:
        return blocks[0]
    values, codes, lines = (np.concatenate(arrays, axis=-1) for arrays in list(zip(*blocks, strict=True))[1:])
    return Rows(blocks[0].schema, values, codes, lines)


def ranking(orders: Iterable[Sequence[str]]) -> Callable[[Sequence[str]], list[int]]:
    """A key that sorts combinations of levels by each factor's order in turn."""
    ranks = [{name: rank for rank, name in enumerate(order)} for order in orders]
    return lambda levels: [of_factor[name] for of_factor, name in zip(ranks, levels, strict=True)]


def in_order(names: Iterable[str], levels: Levels) -> list[str]:
    """As the author declared them; combinations by each of their parts in turn."""
    if isinstance(levels, Combinations):
        members = {name: levels.members[name] for name in names}
        orders = [
            in_order({member[i] for member in members.values()}, part) for i, part in enumerate(levels.parts)
        ]
        rank = ranking(orders)
        return sorted(members, key=lambda name: rank(members[name]))
    declared = {name: i for i, name in enumerate(levels.declared)}
    return (
        sorted(_sorted(names), key=lambda name: declared.get(name, len(declared)))
        if declared
        else _sorted(names)
    )


def _sorted(names: Iterable[str]) -> list[str]:
    """By value if all are numbers, or else by code point."""
    names = sorted(names)
    if names and to_number(names[-1], ".") is None:
        return names
    values = [float(name) if name.isascii() and name.isdigit() else to_number(name, ".") for name in names]
    return names if None in values else [name for _, name in sorted(zip(values, names, strict=True))]
