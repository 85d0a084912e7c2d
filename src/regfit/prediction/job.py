"""What forward and inverse prediction share: a model's needs, met from a table."""

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice, UsageError, listing, quoted, weightiest_first
from regfit.formula.parser import computed_levels
from regfit.formula.rows import Schema
from regfit.formula.terms import Factor, Numeric, Part, Term
from regfit.model.new_readings import Components
from regfit.model.predictor import Model, Predictor
from regfit.prediction.stacks import Stacks
from regfit.read.cells.fields import Levels
from regfit.read.cells.values import to_number
from regfit.read.table import Table
from regfit.results.stream import RowStream
from regfit.settings import Prediction


class Job(RowStream):
    key = "predictions"

    def __init__(self, model: Model, table: Table, settings: Prediction) -> None:
        self.model = model
        self.formula = model.formula
        self.table = table
        self.settings = settings
        self.notices: list[Notice] = []
        self.header, self.computed = table.header, table.computed
        self.level = settings.level or model.level
        self.stacks, self._keys = Stacks(model), self.formula.keys
        usual = "prediction" if model.scale.has_normal_errors else "confidence"
        has_intervals = model.predictor.root is not None
        self.interval = settings.interval or (usual if has_intervals else "none")
        if not has_intervals and (self.interval != "none" or settings.level is not None):
            raise UsageError(
                "--interval and --level cannot be used with this model: its fit has no intervals."
            )
        if self.interval == "prediction" and usual != "prediction":
            raise UsageError("--interval prediction cannot be used with a --family model. Use confidence.")
        self.ends = [] if self.interval == "none" else ["lower", "upper"]

    def all_notices(self) -> list[Notice]:
        return weightiest_first([*self.notices, *self.table.notices])

    def provides(self, key: str) -> bool:
        """A loose match does not count if it is exactly another of the model's columns, as t is for T."""
        columns = self.table.columns
        return key in columns and ((found := columns.find(key).key) == key or found not in self._keys)

    def _levels(self, key: str) -> Levels:
        if computed := computed_levels(key, self.table.columns):
            return computed
        by = self.formula.labels.get("by")
        known = self.model.predictor.levels.get(key, self.model.scale.outcomes)
        if (uneven := self._uneven_by) and key in uneven.keys and key not in self.formula.factors:
            known = [member[uneven.keys.index(key)] for member in uneven.members]
        if by and key in by.parts:
            known = [name.split(", ")[by.parts.index(key)] for name in self.model.predictors]
        return Levels(key, all(to_number(name, ".") is not None for name in known or [""]))

    def schema(self, needed: list[Numeric], optional: list[Part]) -> Schema:
        """Refuses a table that lacks a needed column."""
        needed = needed + [part for role, part in self.formula.roles.items() if role == "offset"]
        by = [label for role, label in self.formula.labels.items() if role == "by"]
        keys = [*self.formula.factors, *(key for label in by for key in label.parts)]
        wanted = dict.fromkeys([*(leaf.args[0] for part in needed for leaf in part.base.leaves()), *keys])
        lacking = [key for key in wanted if not self.provides(key)]
        if lacking := [key for key in lacking if not computed_levels(key, self.table.columns)]:
            raise DataError(
                f"the model needs {listing(map(quoted, lacking))}, "
                f"but {self.table.columns.not_found(lacking[0])}"
            )
        keys += [part.key for part in optional if isinstance(part, Factor)]
        keys += self._scatter_keys()
        numerics = needed + [part for part in optional if isinstance(part, Numeric)]
        return Schema(self.table, numerics, map(self._levels, keys), by)

    @property
    def _uneven_by(self) -> Components | None:
        """Of any group whose levels each have their own σ."""
        every = (predictor.components for predictor in self.model.predictors.values())
        return next((components for components in every if components and components.keys), None)

    def _scatter_keys(self) -> list[str]:
        keys = self._uneven_by.keys if self._uneven_by and self.ends else ()
        if lacking := [
            key for key in keys if not (self.provides(key) or computed_levels(key, self.table.columns))
        ]:
            message = f"The scatter differs by {listing(map(quoted, lacking))}, which these rows lack"
            self.notices.append(Notice("widest_scatter", f"{message}: intervals are for its widest level."))
        return [] if lacking else list(keys)

    def weights(self, also_known: set[str]) -> Numeric | None:
        """The weights that a prediction interval needs, if the new rows can give them."""
        part = self.formula.roles.get("weights")
        if part is None or self.interval != "prediction":
            return None
        if all(key in also_known or self.provides(key) for key in Term((part,)).keys):
            return part
        lack = f"was weighted by {quoted(part.label)}, which these rows lack"
        if any(each.mean_weight is None for each in self.model.predictors.values()):
            raise DataError(
                f"the fit {lack}, and this model file does not hold its mean weight. "
                "Give the weight's columns, save the model again, or use --interval confidence."
            )
        self.notices.append(
            Notice("mean_weight", f"The fit {lack}: intervals are for a reading of its mean weight.")
        )
        return None

    def noise(self, predictor: Predictor, weights: Array | None) -> Array | float | None:
        """As `Predictor.band` takes it."""
        if self.interval != "prediction":
            return None if self.interval == "none" else 0.0
        if "weights" not in self.formula.roles:
            return 1.0
        weights = np.asarray(predictor.mean_weight) if weights is None else weights
        return np.where(weights > 0, 1 / weights, np.nan)
