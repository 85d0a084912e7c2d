"""Evaluate fitted equations on rows: the mean, its uncertainty and whether the row is new ground."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regfit.design.rows import Rows
from regfit.errors import listing, quoted
from regfit.models.covariance import UNSEEN_SHARE
from regfit.models.model import Equation, Model
from regfit.numerics.distributions import critical_values
from regfit.numerics.double import Array


class Band(NamedTuple):
    centre: Array
    lower: Array
    upper: Array


class Curves:
    """Equations that share levels and shifts, stacked so that each row can use its own."""

    def __init__(self, model: Model, equations: Sequence[Equation], level: float) -> None:
        self._leaves, self.equations, self._level = model.formula.leaves, equations, level
        first = equations[0]
        self.design = (
            first.design if len(equations) == 1 else first.design.moved(np.zeros(first.design.width))
        )
        self._origins = np.array([each.design.origin[self.design.fitted] for each in equations])
        self._slopes = np.array([each.slopes for each in equations])
        self._roots = None if first.root is None else np.array([each.root for each in equations])
        self._variances = np.array([each.sigma or 0.0 for each in equations]) ** 2
        self._critical = critical_values(level, np.array([each.df or np.inf for each in equations]))
        self.mean_weights = np.array([each.mean_weight or 1.0 for each in equations])
        self.ranges = np.array([each.ranges for each in equations])
        gathered = self.design.width if len(equations) > 1 else 1  # a root for each row
        self.cells_per_row = self.design.width * gathered + (
            len(first.mixture.weights) if first.mixture else 0
        )

    def band(self, rows: Rows, which: Array, noise: Array | float | None) -> Band:
        """On the model's scale. `noise` is a new reading's variance in units of σ²: 0 for the mean alone."""
        matrix, first = self.design.matrix(rows), self.equations[0]
        loadings = None
        if len(self.equations) == 1:
            centre = matrix.times(self.design.padded(first.slopes))
            if first.root is not None and (noise is not None or first.mixture):
                loadings = matrix.times(self.design.padded(first.root))
        else:
            columns = matrix.expanded()[self.design.fitted].T - self._origins[which]
            centre = np.einsum("ni,ni->n", columns, self._slopes[which])
            if noise is not None and self._roots is not None:
                loadings = np.einsum("ni,nij->jn", columns, self._roots[which])
        if first.mixture and loadings is not None:
            marginals = first.mixture.along(centre, loadings.T, 0.0 if noise is None else noise)
            centre = marginals.mean()
            if noise is not None:
                return Band(centre, *marginals.interval(self._level))
        if loadings is None or noise is None:
            return Band(centre, *np.full((2, rows.size), np.nan))
        margin = self._critical[which] * np.sqrt(
            np.einsum("jn,jn->n", loadings, loadings) + noise * self._variances[which]
        )
        if first.blind is not None:
            unseen = (matrix.times(self.design.padded(first.blind)) ** 2).sum(axis=0)
            margin[unseen * (first.sigma or 1) ** 2 > UNSEEN_SHARE * (loadings**2).sum(axis=0)] = np.nan
        return Band(centre, centre - margin, centre + margin)

    def is_outside(self, rows: Rows, which: Array) -> Array:
        outside = np.zeros(rows.size, bool)
        which = which if len(self.equations) > 1 else which[:1]
        for i, leaf in enumerate(self._leaves):
            outside |= (rows.of(leaf) < self.ranges[which, 0, i]) | (rows.of(leaf) > self.ranges[which, 1, i])
        if (relations := self.equations[0].relations) is not None:
            # The fit cannot speak for a row that breaks a collinearity, or lies in an empty cell.
            columns = self.design.matrix(rows).expanded()[self.design.fitted]
            sizes = np.abs(relations.T) @ (np.abs(columns) + np.abs(self._origins.T))
            outside |= (np.abs(relations.T @ columns) > 1e-8 * sizes + 1e-20 * np.abs(relations).max()).any(
                axis=0
            )
        return outside

    def refuse_unseen_levels(self, rows: Rows) -> None:
        for key, levels in self.design.levels.items():
            refuse_unseen(rows, key, rows.level_index(key, levels), levels)


def refuse_unseen(rows: Rows, key: str, positions: Array, levels: Sequence[str]) -> None:
    unseen = (positions < 0) & (rows.codes_of(key) >= 0)
    if unseen.any():
        name = rows.schema.labels[key].names[rows.codes_of(key)[unseen.argmax()]]
        rows.refuse(
            unseen,
            f"the model was not fitted on level {quoted(name)} of {quoted(key)}. It knows {listing(levels)}.",
        )


def stack(model: Model, level: float) -> tuple[list[Curves], Array, Array]:
    """The model's equations as stacks, and for each equation its stack and its place there."""
    members: dict[object, list[Equation]] = {}
    places = []
    for i, equation in enumerate(model.equations.values()):
        design = equation.design
        stands_alone = (
            equation.mixture is not None
            or equation.relations is not None
            or equation.blind is not None
            or design.width > 30
        )
        key = (
            i
            if stands_alone
            else (repr(design.levels), repr(design.shifts), getattr(equation.root, "shape", None))
        )
        places.append((key, len(members.setdefault(key, []))))
        members[key].append(equation)
    numbers = {key: number for number, key in enumerate(members)}
    stacks = [Curves(model, equations, level) for equations in members.values()]
    return stacks, np.array([numbers[key] for key, _ in places]), np.array([place for _, place in places])
