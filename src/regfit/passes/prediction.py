"""Predictions for each row of a table, block by block."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from regfit.design.expressions import Expr, undo
from regfit.design.roles import observed
from regfit.design.rows import Rows, Schema
from regfit.design.terms import Factor, Numeric, Part, Term
from regfit.errors import DataError, Notice, UsageError, listing, quoted
from regfit.models.model import Model
from regfit.numerics.double import Array
from regfit.numerics.families import LINKS
from regfit.options import PredictOptions
from regfit.passes.curves import Band, Curves, refuse_unseen, stack
from regfit.table.base import Block, Table
from regfit.table.cells import to_number
from regfit.table.fields import Levels

T = TypeVar("T")

SLICE_CELLS = 1 << 21


class Predicted(NamedTuple):
    """A block's results. NaN is an empty cell; `extrapolated` is 0 or 1."""

    block: Block
    numbers: dict[str, Array]
    notes: list[str] | None = None


class Predictor(ABC):
    """What forward and inverse prediction share: the model's needs, met from a table."""

    def __init__(self, model: Model, table: Table, options: PredictOptions) -> None:
        self.model, self.formula, self.table, self.options = model, model.formula, table, options
        self.notices: list[Notice] = []
        self.header = table.header  # of the cells that go before the results
        self.names: list[str] = []
        self.level = options.get("level", model.level)
        self.stacks, self._stack_of, self._place_of = stack(model, self.level)
        self._keys = self.formula.keys
        self._groups = list(model.equations)
        has_intervals = self.stacks[0].equations[0].root is not None
        self.interval = options.get(
            "interval", "none" if not has_intervals else "confidence" if model.family else "prediction"
        )
        if not has_intervals and (self.interval != "none" or "level" in options):
            raise UsageError(
                "--interval and --level cannot be used with this model: penalised fits have no intervals."
            )
        if model.family and self.interval == "prediction":
            raise UsageError("--interval prediction cannot be used with a --family model. Use confidence.")

    @abstractmethod
    def scan(self, finish: Callable[[Predicted], T]) -> Iterator[T]:
        """`finish` runs on any thread; its results come in the order of the rows."""

    def provides(self, key: str) -> bool:
        """A loose match does not count if it is exactly another of the model's columns, as t is for T."""
        columns = self.table.columns
        return key in columns and ((found := columns.find(key).key) == key or found not in self._keys)

    def levels(self, key: str) -> Levels:
        known = (
            self._groups
            if key == self.formula.labels.get("by")
            else self.stacks[0].design.levels.get(key, self.model.outcomes)
        )
        return Levels(key, all(to_number(name, ".") is not None for name in known or [""]))

    def schema(self, needed: list[Numeric], optional: list[Part]) -> Schema:
        """Refuses a table that lacks a needed column."""
        needed = needed + [part for role, part in self.formula.roles.items() if role == "offset"]
        keys = [*self.formula.factors, *(key for role, key in self.formula.labels.items() if role == "by")]
        wanted = dict.fromkeys([*(leaf.args[0] for part in needed for leaf in part.base.leaves()), *keys])
        if lacking := [key for key in wanted if not self.provides(key)]:
            raise DataError(
                f"the model needs {listing(map(quoted, lacking))}, "
                f"but {self.table.columns.not_found(lacking[0])}"
            )
        keys += [part.key for part in optional if isinstance(part, Factor)]
        return Schema(
            self.table,
            needed + [part for part in optional if isinstance(part, Numeric)],
            map(self.levels, keys),
        )

    def weights(self, also_known: set[str]) -> Numeric | None:
        """The weights that a prediction interval needs, if the new rows can give them."""
        part = self.formula.roles.get("weights")
        if part is None or self.interval != "prediction":
            return None
        if all(key in also_known or self.provides(key) for key in Term((part,)).keys):
            return part
        lack = f"was weighted by {quoted(part.label)}, which these rows lack"
        if any(each.mean_weight is None for each in self.model.equations.values()):
            raise DataError(
                f"the fit {lack}, and this model file does not hold its mean weight. "
                "Give the weight's columns, save the model again, or use --interval confidence."
            )
        self.notices.append(
            Notice("mean_weight", f"The fit {lack}: intervals are for a reading of its mean weight.")
        )
        return None

    def by_stack(self, rows: Rows, complete: Array) -> Iterator[tuple[Curves, Array, Array]]:
        """The complete rows in batches: a stack, the rows' numbers, and each row's place in the stack."""
        groups = np.zeros(rows.size, np.intp)
        if by := self.formula.labels.get("by"):
            groups = rows.level_index(by, self._groups)
            refuse_unseen(rows, by, groups, self._groups)
            complete = complete & (groups >= 0)
        for key in self.formula.factors:
            complete = complete & (rows.codes_of(key) >= 0)
        numbers = np.flatnonzero(complete)
        numbers = numbers[self._stack_of[groups[numbers]].argsort(kind="stable")]
        cuts = np.flatnonzero(np.diff(self._stack_of[groups[numbers]])) + 1
        for members in filter(len, np.split(numbers, cuts)):
            curves = self.stacks[self._stack_of[groups[members[0]]]]
            size = SLICE_CELLS // curves.cells_per_row
            for some in np.array_split(members, -(-len(members) // size)):
                yield curves, some, self._place_of[groups[some]]


class Forward(Predictor):
    def __init__(self, model: Model, table: Table, options: PredictOptions) -> None:
        super().__init__(model, table, options)
        formula, response = self.formula, self.formula.response
        self._on_model_scale = options.get("scale") == "model"
        self._weights = self.weights(set())
        outcome = [response, *(part for role, part in formula.roles.items() if role == "trials")]
        self._has_response = all(map(self.provides, Term(tuple(outcome)).keys)) and not (
            model.family and self._on_model_scale
        )
        optional = [*(outcome if self._has_response else ()), *filter(None, [self._weights])]
        # Only their columns are read: log(y) of a zero must not stop a prediction.
        leaves = [
            Numeric("", leaf) for part in optional if isinstance(part, Numeric) for leaf in part.base.leaves()
        ]
        self._schema = self.schema(
            formula.predictors, [*leaves, *(part for part in optional if isinstance(part, Factor))]
        )
        self._inputs = [self._schema.slots[part.base] for part in formula.predictors]
        self.names = ["predicted", *(["lower", "upper"] if self.interval != "none" else []), "extrapolated"]
        self.names += ["residual"] * self._has_response

    def scan(self, finish: Callable[[Predicted], T]) -> Iterator[T]:
        return self.table.scan(
            self._schema.request(keep_incomplete=True), lambda block: finish(self._predict(block))
        )

    def _predict(self, block: Block) -> Predicted:
        rows = self._schema.rows(block.numbers, block.codes, block.lines)
        rows.refuse_undefined("")
        results = np.full((4, rows.size), np.nan)
        complete = np.asarray(~np.isnan(rows.values)[self._inputs].any(axis=0))
        for curves, numbers, which in self.by_stack(rows, complete):
            some = rows if len(numbers) == rows.size else rows.take(numbers)
            curves.refuse_unseen_levels(some)
            results[:3, numbers] = curves.band(some, which, self._noise(some, curves.mean_weights[which]))
            results[3, numbers] = curves.is_outside(some, which)
        if offset := self.formula.roles.get("offset"):
            results[:3] += rows.of(offset.base)
        band, shown = Band(*results[:3]), None
        if not self._on_model_scale:
            shown, band = to_response_scale(self.model, band)
        numbers_by_name = {
            "predicted": band.centre,
            "lower": band.lower,
            "upper": band.upper,
            "extrapolated": results[3],
        }
        if self._has_response:
            formula = self.formula._replace(response=Numeric("", shown)) if shown else self.formula
            numbers_by_name["residual"] = observed(rows, formula, self.model.outcomes) - band.centre
        return Predicted(block, {name: numbers_by_name[name] for name in self.names})

    def _noise(self, rows: Rows, mean_weights: Array) -> Array | float | None:
        if self.interval != "prediction":
            return None if self.interval == "none" else 0.0
        return noise_of(mean_weights if self._weights is None else self._weights.base.evaluate(rows.of))


def noise_of(weights: Array) -> Array:
    return np.where(weights > 0, 1 / weights, np.nan)


def to_response_scale(model: Model, band: Band) -> tuple[Expr | None, Band]:
    """The band in the response's own units, and the expression that it then stands for."""
    response = model.formula.response
    shown, back = None, LINKS[model.link].inverse if model.link else None
    if back is None:
        assert isinstance(response, Numeric)
        shown, back = undo(response.base)
        if shown == response.base:
            return shown, band
    centre, first, second = (back(values) for values in band)
    # A falling transform swaps the ends. An end beyond a pole, as 1/y has at zero, is unbounded.
    is_rising = back(band.centre + 1e-6 * (band.upper - band.centre)) >= centre
    lower, upper = np.where(is_rising, first, second), np.where(is_rising, second, first)
    return shown, Band(
        centre, np.where(lower <= centre, lower, np.nan), np.where(upper >= centre, upper, np.nan)
    )
