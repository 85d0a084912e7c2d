"""Inverse prediction: from a reading back to the one numeric predictor, as on a standard curve."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from regfit.errors import UsageError, listing, quoted
from regfit.formula.expressions import Expr, undo
from regfit.formula.rows import Rows, Schema, join
from regfit.formula.terms import Factor, Numeric
from regfit.model.predictor import Model, Predictor
from regfit.numerics.double import Array
from regfit.options import Options
from regfit.prediction.crossings import NOTES, Crossings
from regfit.prediction.job import Job, Predicted
from regfit.read.base import Block, Table
from regfit.read.cells import number_level

T = TypeVar("T")

BATCH = 20_000


class Inverse(Job):
    def __init__(self, model: Model, table: Table, options: Options) -> None:
        super().__init__(model, table, options)
        formula, response = self.formula, self.formula.response
        if len(formula.leaves) != 1:
            found = listing(leaf.args[0] for leaf in formula.leaves) or "none"
            raise UsageError(
                f"--inverse needs a model with exactly one numeric predictor; this one has: {found}."
            )
        (self._unknown,) = formula.leaves
        self._response = (
            Numeric(response.name, Expr("column", (response.key,)))
            if isinstance(response, Factor)
            else response
        )
        self._weights = self.weights({self._unknown.args[0]})
        extra = [
            Numeric("", leaf)
            for leaf in (self._weights.base.leaves() if self._weights else ())
            if leaf != self._unknown
        ]
        self._sample = table.columns.find(options["replicates"]).key if "replicates" in options else None
        self._given = self.schema(
            [self._response], [*extra, *([Factor("", "", self._sample)] if self._sample else [])]
        )
        self._trial = Schema(table, formula.predictors, self._given.labels.values())
        self.names = [
            "predicted",
            *self.ends,
            "extrapolated",
            "note",
        ]
        if self._sample:
            self._shown, self._to_shown = undo(self._response.base)
            self._labels = list(dict.fromkeys([self._sample, *self._given.labels]))
            reading = self._shown.args[0] if self._shown.op == "column" else "reading"
            self.header = [*(table.columns.find(key).name for key in self._labels), reading, "replicates"]

    def scan(self, finish: Callable[[Predicted], T]) -> Iterator[T]:
        request = self._given.request(keep_incomplete=True)
        if not self._sample:
            yield from self.table.scan(
                request, lambda block: finish(self._solve(block, self._rows(block), None))
            )
        elif blocks := list(self.table.scan(request, self._rows)):
            yield finish(self._solve(*self._averaged(join(blocks))))

    def _rows(self, block: Block) -> Rows:
        rows = self._given.rows(block.numbers, block.codes, block.lines)
        rows.refuse_undefined("")
        return rows

    def _averaged(self, rows: Rows) -> tuple[Block, Rows, Array]:
        """A row for each sample, in order of first appearance, with the mean of its readings."""
        rows.refuse(
            rows.codes_of(self._labels[0]) < 0,
            f"--replicates needs a value of {quoted(self._labels[0])} in every row.",
        )
        _, firsts, samples = np.unique(rows.codes, axis=1, return_index=True, return_inverse=True)
        samples, firsts = firsts.argsort().argsort()[samples.ravel()], np.sort(firsts)
        is_read = ~np.isnan(rows.of(self._response.base))
        counts = np.bincount(samples, is_read)
        means = np.array(
            [np.bincount(samples, np.where(is_read, values, 0.0)) / counts for values in rows.values]
        )
        rows = rows.take(firsts)._replace(values=means)
        names = {key: [*self._given.labels[key].names, ""] for key in self._labels}  # the last is for missing
        columns = [[names[key][code] for code in rows.codes_of(key).tolist()] for key in self._labels]
        readings = self._to_shown(rows.of(self._response.base)).tolist()
        columns += [
            ["" if np.isnan(value) else f"{value:.15g}" for value in readings],
            list(map(number_level, counts.tolist())),
        ]
        return (
            Block(rows.values, rows.codes, rows.lines, lambda: list(zip(*columns, strict=True))),
            rows,
            counts,
        )

    def _solve(self, block: Block, rows: Rows, counts: Array | None) -> Predicted:
        targets = self.model.scale.from_readings(rows, rows.of(self._response.base))
        if offset := self.formula.roles.get("offset"):
            targets = targets - rows.of(offset.base)
        results, notes = np.full((4, rows.size), np.nan), np.zeros(rows.size, int)
        for stack, members, places in self.stacks.batches(rows, ~np.isnan(targets)):
            for start in range(0, len(members), BATCH):
                numbers, which = members[start : start + BATCH], places[start : start + BATCH]
                copies = np.ones(len(numbers)) if counts is None else counts[numbers]
                batch = Crossings(self, stack, rows.take(numbers), which, targets[numbers], copies)
                results[:, numbers], notes[numbers] = batch.solve()
        named = dict(zip(("predicted", "lower", "upper", "extrapolated"), results, strict=True))
        return Predicted(
            block, {name: named[name] for name in self.names[:-1]}, [NOTES[note] for note in notes.tolist()]
        )

    def at(self, rows: Rows, numbers: Array, x: Array) -> Rows:
        """Those rows, with `x` as their predictor."""
        return self._trial.rows(x[None], rows.codes[:, numbers], rows.lines[numbers])

    def noise_at(self, predictor: Predictor, rows: Rows, numbers: Array, x: Array) -> Array | float:
        weights = None
        if self._weights:
            weights = self._weights.base.evaluate(
                lambda leaf: x if leaf == self._unknown else rows.of(leaf)[numbers]
            )
        noise = self.noise(predictor, weights)
        return 0.0 if noise is None else noise
