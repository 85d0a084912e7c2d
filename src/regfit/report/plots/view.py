"""One fit and some of its rows, as every kind of picture needs them."""

from collections.abc import Sequence

import numpy as np

from regfit.arrays import Array
from regfit.formula.expressions import LOG_UNITS, Expr
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows, Schema
from regfit.read.cells.values import is_number
from regfit.results.fit import Fit
from regfit.results.panels import AxisKind, Panel, Series

MAX_SERIES = 10  # one for each colour
_DAYS = {"days": 1.0, "hours": 1 / 24, "minutes": 1 / 1440, "seconds": 1 / 86400}


def told(heading: str, level: str) -> str:
    """A bare number would not say what it numbers."""
    return f"{heading} {level}" if level[:1].isdigit() and is_number(level) else level


class View:
    def __init__(self, fit: Fit, rows: Rows) -> None:
        self.fit, self.rows, self.model, self.formula = fit, rows, fit.model, fit.model.formula
        self.scale, self.predictor = fit.model.scale, fit.model.predictor
        # A logarithm of the response is drawn in the response's units, on a log axis.
        self._is_log = self.scale.has_normal_errors and bool(self.scale.log_unit)
        self.shown = self.scale.to_measured_units if self._is_log else self.scale.to_mean
        self._schema = Schema(None, self.formula.predictors, rows.schema.labels.values())

    def observed(self, rows: Rows) -> Array:
        return self.scale.observed(rows, self._is_log)

    def band(self, rows: Rows, offset: Array | float = 0.0) -> Array:
        """The mean, and its interval's ends."""
        return self.shown(np.array(self.predictor.band(rows, self.model.level, 0.0)) + offset)

    def offsets(self) -> Array:
        return role_or(self.rows, self.formula, "offset", 0.0)

    def at(self, values: dict[Expr, Array], codes: Array) -> Rows:
        """Rows with those labels and those leaves, and the other leaves at their means."""
        size = codes.shape[1]
        leaves = [
            values[leaf] if leaf in values else np.full(size, self.rows.of(leaf).mean())
            for leaf in self._schema.leaves
        ]
        return self._schema.rows(np.reshape(leaves, (len(leaves), size)), codes, np.zeros(size, int))

    def cells(self, keys: Sequence[str]) -> dict[tuple[str, ...], Array]:
        """The numbers of the rows in each combination of levels, in the model's order."""
        levels = [self.predictor.levels[key] for key in keys]
        places = np.array([self.rows.level_index(*cell) for cell in zip(keys, levels, strict=True)])
        places = places.reshape(len(keys), self.rows.size).T
        members: dict[tuple[int, ...], list[int]] = {}
        for i, cell in enumerate(places.tolist()):
            members.setdefault(tuple(cell), []).append(i)
        return {
            tuple(names[i] for names, i in zip(levels, cell, strict=True)): np.array(members[cell])
            for cell in sorted(members)
        }

    def axis(self, leaf: Expr) -> tuple[str, AxisKind, float]:
        """A leaf's label, its kind of axis, and what turns its values into that axis's."""
        assert self.rows.schema.table is not None
        column = self.rows.schema.table.columns.find(leaf.args[0])
        if leaf.op in _DAYS and column.kind == "date":
            return column.name, "date", _DAYS[leaf.op]
        uses = [part.base for part in self.formula.predictors if leaf in part.base.leaves()]
        is_log = self.fit.story.half_doses or all(use.op in LOG_UNITS for use in uses)
        values = self.rows.of(leaf)
        is_log = is_log and values.min() >= 0 and values.max() > 0
        return (
            column.name if leaf.op == "column" else f"{leaf.op}({column.name})",
            "log" if is_log else "linear",
            1.0,
        )

    def panel(self, x_label: str, series: list[Series]) -> Panel:
        label = self.scale.measured_label if self._is_log else self.scale.label
        return Panel("", x_label, label, series, y_kind="log" if self._is_log else "linear")
