"""Inverse prediction: from a reading back to a numeric predictor, as on a standard curve."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.errors import UsageError, listing, quoted
from regfit.formula.expressions import Expr, undo
from regfit.formula.parser import parse_label, parse_value
from regfit.formula.rows import Rows, Schema, join
from regfit.formula.terms import Factor, Numeric
from regfit.model.predictor import Model, Predictor
from regfit.prediction import replicates
from regfit.prediction.crossings import NOTES, Crossings
from regfit.prediction.job import Job
from regfit.read.table import Block, Table
from regfit.results.stream import RowBlock
from regfit.settings import Prediction

BATCH = 20_000
_BELOW = ("", "below the limit of quantification", "below the limit of detection")


class Inverse(Job):
    def __init__(self, model: Model, table: Table, settings: Prediction) -> None:
        super().__init__(model, table, settings)
        formula, response, columns = self.formula, self.formula.response, table.columns
        self.unknown = self._unknown()
        self.held = [leaf for leaf in formula.leaves if leaf != self.unknown]
        self._response = (
            Numeric(response.name, Expr("column", (response.key,)))
            if isinstance(response, Factor)
            else response
        )
        self._weights = self.weights({self.unknown.args[0]})
        self._dilution = parse_value(settings.dilution, columns) if settings.dilution is not None else None
        self._settings = list(
            dict.fromkeys([*self.held, *(self._dilution.base.leaves() if self._dilution else ())])
        )
        extra = [
            leaf for leaf in (self._weights.base.leaves() if self._weights else ()) if leaf != self.unknown
        ]
        samples = parse_label(settings.replicates, columns).parts if settings.replicates is not None else ()
        self._given = self.schema(
            [self._response, *(Numeric("", leaf) for leaf in self._settings)],
            [*(Numeric("", leaf) for leaf in extra), *(Factor("", "", key) for key in samples)],
        )
        self._trial = Schema(None, formula.predictors, self._given.labels.values())
        self.names = ["predicted", *self.ends, "extrapolated", "note", *(["cv"] if samples else [])]
        self._labels = list(dict.fromkeys([*samples, *self._given.labels])) if samples else []
        if samples:
            shown = undo(self._response.base)[0]
            keys = [*self._labels, *(leaf.args[0] for leaf in self._settings)]
            names = [columns.find(key).name if key in columns else key for key in keys]
            self.header = [*names, shown.args[0] if shown.op == "column" else "reading", "replicates"]
            self.computed = [len(names)]

    def _unknown(self) -> Expr:
        """The one numeric predictor, or else the one that the rows do not give."""
        leaves = self.formula.leaves
        lacking = [leaf for leaf in leaves if len(leaves) == 1 or not self.provides(leaf.args[0])]
        if len(lacking) != 1:
            found = listing(leaf.args[0] for leaf in leaves) or "none"
            raise UsageError(
                "--inverse solves for exactly one numeric predictor, so the rows must give all the others "
                f"and not that one. The model has: {found}."
            )
        return lacking[0]

    def scan[T](self, finish: Callable[[RowBlock], T]) -> Iterator[T]:
        request = self._given.request(keep_incomplete=True)
        if not self._labels:
            yield from self.table.scan(
                request, lambda block: finish(RowBlock(block, self._solve(self._rows(block), None)))
            )
            return
        columns = self.table.columns
        read = [*self._given.labels, *(leaf.args[0] for leaf in self._given.leaves)]
        used = {columns.find(key).key for key in read if key in columns}
        others = [column for column in columns if column.key not in used and not column.is_auxiliary]
        if parts := list(
            self.table.scan(
                request,
                lambda of_readings: (self._rows(of_readings), replicates.fingerprints(of_readings, others)),
            )
        ):
            blocks, prints = zip(*parts, strict=True)
            samples = self._samples(join(blocks))
            self.notices += replicates.varying_columns(samples, others, np.hstack(prints))
            yield finish(self._of_samples(samples))

    def _rows(self, block: Block) -> Rows:
        rows = self._given.rows(block.numbers, block.codes, block.lines)
        rows.refuse_undefined("")
        return rows

    def _samples(self, readings: Rows) -> replicates.Samples:
        readings.refuse(
            readings.codes_of(self._labels[0]) < 0,
            f"--replicates needs a value of {quoted(self._labels[0])} in every row.",
        )
        return replicates.averaged(readings, self._response.base, self._settings)

    def _of_samples(self, samples: replicates.Samples) -> RowBlock:
        rows, results = samples.rows, self._solve(samples.rows, samples)
        names = {key: [*self._given.labels[key].names, ""] for key in self._labels}  # the last is for missing
        columns = [[names[key][code] for code in rows.codes_of(key).tolist()] for key in self._labels]
        means = undo(self._response.base)[1](rows.of(self._response.base))
        for values in (*map(rows.of, self._settings), means, samples.counts):
            columns.append(["" if np.isnan(value) else f"{value:.15g}" for value in values.tolist()])
        self.notices += replicates.scattered(samples, results.pop("variance"), results.pop("df"), columns[0])
        block = Block(rows.values[:0], rows.codes, rows.lines, lambda: list(zip(*columns, strict=True)))
        return RowBlock(block, results | {"cv": samples.cv})

    def _solve(self, rows: Rows, samples: replicates.Samples | None) -> dict[str, Any]:
        """For samples, also the variance that the fit expects of a reading, and its df."""
        targets = self.model.scale.from_readings(rows, rows.of(self._response.base))
        if offset := self.formula.roles.get("offset"):
            targets = targets - rows.of(offset.base)
        results, notes = np.full((6, rows.size), np.nan), np.zeros(rows.size, int)
        complete = ~np.isnan([targets, *map(rows.of, self.held)]).any(axis=0)
        for stack, members, places in self.stacks.batches(rows, np.asarray(complete)):
            for start in range(0, len(members), BATCH):
                numbers, which = members[start : start + BATCH], places[start : start + BATCH]
                copies = samples.counts[numbers] if samples else np.ones(len(numbers))
                batch = Crossings(self, stack, rows.take(numbers), which, targets[numbers], copies)
                results[:4, numbers], notes[numbers] = batch.solve()
                if (
                    samples
                    and self.interval == "prediction"
                    and (predictor := stack.at(which)).sigma is not None
                ):
                    noise = self.noise_at(predictor, rows, numbers, results[0, numbers])
                    found_rows = self.at(rows, numbers, results[0, numbers])
                    results[4, numbers], df = predictor.reading_variance(found_rows, targets[numbers], noise)
                    results[5, numbers] = np.inf if df is None else df
        said = zip(notes.tolist(), self._limits_missed(rows, results[0]).tolist(), strict=True)
        if self._dilution:
            factors = np.broadcast_to(self._dilution.base.evaluate(rows.of), rows.size)
            rows.refuse(factors <= 0, "--dilution must be positive, but is {}.", factors)
            results[:3] *= factors
        named = dict(zip(("predicted", "lower", "upper", "extrapolated"), results, strict=False))
        found = {name: named[name] for name in self.names if name in named}
        found["note"] = ["; ".join(filter(None, (NOTES[unknown], _BELOW[below]))) for unknown, below in said]
        return found | ({"variance": results[4], "df": results[5]} if samples else {})

    def _limits_missed(self, rows: Rows, answers: Array) -> Array:
        limits, by = self.model.limits or {}, self.formula.labels.get("by")
        groups = rows.level_index(by, list(limits)) if by else np.zeros(rows.size, int)
        table = np.array([*limits.values(), (None, None)], float)
        return np.asarray(np.where(answers < table[groups, 0], 2, answers < table[groups, 1]))

    def at(self, rows: Rows, numbers: Array, x: Array) -> Rows:
        """Those rows, with `x` as their unknown."""
        values = [x if leaf == self.unknown else rows.of(leaf)[numbers] for leaf in self._trial.leaves]
        return self._trial.rows(np.array(values), rows.codes[:, numbers], rows.lines[numbers])

    def noise_at(self, predictor: Predictor, rows: Rows, numbers: Array, x: Array) -> Array | float:
        weights = None
        if self._weights:
            weights = self._weights.base.evaluate(
                lambda leaf: x if leaf == self.unknown else rows.of(leaf)[numbers]
            )
        noise = self.noise(predictor, weights)
        return 0.0 if noise is None else noise
