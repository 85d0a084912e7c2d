"""Predictions for each row of a table, block by block."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import Any

import numpy as np

from regfit.formula.terms import Factor, Numeric, Term
from regfit.model.predictor import Model
from regfit.model.scale import Band
from regfit.prediction.job import Job
from regfit.read.table import Block, Table
from regfit.results.stream import RowBlock
from regfit.settings import Prediction


class Forward(Job):
    def __init__(self, model: Model, table: Table, settings: Prediction) -> None:
        super().__init__(model, table, settings)
        formula = self.formula
        self._in_measured_units = settings.scale != "model"
        self._weights, self._leaves = self.weights(set()), formula.leaves
        outcome = [formula.response, *(part for role, part in formula.roles.items() if role == "trials")]
        is_comparable = self._in_measured_units or model.scale.has_normal_errors
        self._has_response = is_comparable and all(map(self.provides, Term(tuple(outcome)).keys))
        optional = [*(outcome if self._has_response else ()), *filter(None, [self._weights])]
        # Only their columns are read: log(y) of a zero must not stop a prediction.
        leaves = [
            Numeric("", leaf) for part in optional if isinstance(part, Numeric) for leaf in part.base.leaves()
        ]
        self._schema = self.schema(
            formula.predictors, [*leaves, *(part for part in optional if isinstance(part, Factor))]
        )
        self._inputs = [self._schema.slots[part.base] for part in formula.predictors]
        self.names = ["predicted", *self.ends, "extrapolated", *(["residual"] if self._has_response else [])]
        if isinstance(formula.response, Numeric) and formula.response.base.op == "doy":
            self.names.append("month_day")
        self.has_only_numbers = (
            len(self._schema.leaves) == len(self.header) and not table.columns.has_extra_marks
        )

    def scan[T](self, finish: Callable[[RowBlock], T]) -> Iterator[T]:
        return self.table.scan(
            self._schema.request(keep_incomplete=True), lambda block: finish(self._predict(block))
        )

    def _predict(self, block: Block) -> RowBlock:
        rows, scale = self._schema.rows(block.numbers, block.codes, block.lines), self.model.scale
        rows.refuse_undefined("")
        results = np.full((4, rows.size), np.nan)
        complete = np.asarray(~np.isnan(rows.values)[self._inputs].any(axis=0))
        for stack, numbers, places in self.stacks.batches(rows, complete):
            some, predictor = rows if len(numbers) == rows.size else rows.take(numbers), stack.at(places)
            weights = self._weights.base.evaluate(some.of) if self._weights else None
            results[:3, numbers] = predictor.band(some, self.level, self.noise(predictor, weights))
            results[3, numbers] = predictor.is_outside(some, self._leaves)
        if offset := self.formula.roles.get("offset"):
            results[:3] += rows.of(offset.base)
        band = (
            scale.band_in_measured_units(Band(*results[:3]))
            if self._in_measured_units
            else Band(*results[:3])
        )
        found: dict[str, Any] = {
            "predicted": band.centre,
            "lower": band.lower,
            "upper": band.upper,
            "extrapolated": results[3],
        }
        if self._has_response:
            found["residual"] = scale.observed(rows, self._in_measured_units) - band.centre
        if "month_day" in self.names:
            found["month_day"] = list(map(_month_and_day, band.centre.tolist()))
        return RowBlock(block, {name: found[name] for name in self.names})


def _month_and_day(day_of_year: float) -> str:
    """In a year that is not a leap year."""
    if not -366 < day_of_year < 732:
        return ""
    day = date(2002, 1, 1) + timedelta(round(day_of_year) - 1)
    return f"{day:%b} {day.day}"
