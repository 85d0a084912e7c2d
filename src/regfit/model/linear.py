"""The predictor of any model that is linear in its coefficients."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from regfit.arrays import Array
from regfit.formula.design import Design
from regfit.formula.expressions import Expr
from regfit.formula.roles import values_of
from regfit.formula.rows import Rows
from regfit.model.predictor import Predictor

_BROKEN = 1e-8  # of the terms in a collinearity: a larger sum breaks it


class LinearPredictor(Predictor):
    """Its parameters are in the design's working basis."""

    design: Design
    relations: Array | None = None  # (p, k): combinations of columns that were zero in every fitted row
    origins: Array | None = None  # (members, p), in a stack: the design's own origin is then zero

    STACKED = (*Predictor.STACKED, "origins")

    @classmethod
    def of(cls, design: Design, **fields: Any) -> Self:
        return cls(design=design, names=design.names, levels=design.levels, **fields)

    def mean(self, rows: Rows) -> Array:
        if self.origins is not None:
            return np.asarray(np.einsum("pn,np->n", self.gradient(rows), self.parameters))
        return self.design.matrix(rows).times(self.design.padded(self.parameters))

    def gradient(self, rows: Rows) -> Array:
        columns: Array = self.design.matrix(rows).expanded()[self.design.fitted]
        return columns if self.origins is None else np.asarray(columns - self.origins.T)

    def slope_by(self, rows: Rows, name: str, is_log: bool) -> Array:
        return values_of(next(term for term in self.design.terms if term.label == name), rows)

    def along(self, rows: Rows, directions: Array) -> Array:
        return self.design.matrix(rows).times(self.design.padded(directions))

    @property
    def cells_per_row(self) -> int:
        if self.relations is not None or self.root is None:
            return super().cells_per_row
        return max(len(self.design.terms) + 1, int(self.root.shape[-1])) + 1

    def with_loadings(self, rows: Rows) -> tuple[Array, Array]:
        if self.origins is not None or self.root is None:
            return super().with_loadings(rows)
        matrix = self.design.matrix(rows)  # a factor's indicators stay implicit
        return matrix.times(self.design.padded(self.parameters)), matrix.times(self.design.padded(self.root))

    def is_estimable(self, gradient: Array) -> Array:
        if self.relations is None:
            return super().is_estimable(gradient)
        sizes = np.abs(self.relations.T) @ (
            np.abs(gradient) + np.abs(self.design.origin[self.design.fitted, None])
        )
        room = _BROKEN * sizes + 1e-20 * np.abs(self.relations).max()
        return np.asarray((np.abs(self.relations.T @ gradient) <= room).all(axis=0))

    def is_outside(self, rows: Rows, leaves: Sequence[Expr]) -> Array:
        """Nor can the fit speak for a row that breaks a collinearity, or lies in an empty cell."""
        outside = super().is_outside(rows, leaves)
        return outside if self.relations is None else outside | ~self.is_estimable(self.gradient(rows))

    @property
    def stack_key(self) -> Hashable | None:
        shared = super().stack_key
        return None if shared is None or self.relations is not None else (shared, repr(self.design.shifts))

    def stacked_with(self, others: Sequence[Self]) -> Self:
        origins = np.array([each.design.origin[self.design.fitted] for each in (self, *others)])
        design = self.design.moved(0 * self.design.origin)
        return super().stacked_with(others).replacing(origins=origins, design=design)

    def saved(self) -> dict[str, Any]:
        shifts = [[base.as_list(), shift] for base, shift in self.design.shifts.items()]
        return super().saved() | {"shifts": shifts, "origin": self.design.origin, "relations": self.relations}
