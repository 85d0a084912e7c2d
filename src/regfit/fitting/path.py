"""Where the core's loop stands, where it is heading, and the working rows that show the way.

For groups that are fitted together, parameters, shares and deviances have an entry for each group.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from regfit.arrays import Array
from regfit.fitting.parts import Effects, Family, Problem, Scatter, Tangent, Varying
from regfit.formula.rows import Rows
from regfit.inference.residuals import Residuals, Solved
from regfit.numerics.cholesky import Cholesky

_LEAST_SHARE = 2.0**-30  # of a step


class AnyStep(Protocol):
    @property
    def factor(self) -> Cholesky: ...

    @property
    def deviance(self) -> Any: ...


class Differentiable[StepType: AnyStep](Protocol):
    """What the loop needs of a `Mean`, or of the means of a batch."""

    is_linear: bool

    def at(
        self, rows: Rows, parameters: Array, varying: Sequence[Varying] = (), deviations: Array | None = None
    ) -> Tangent: ...

    def solve(self, problem: Problem) -> StepType | None: ...

    def limited(self, step: Array) -> Array: ...


class Position(NamedTuple):
    parameters: Array
    effects: Effects | None = None

    def towards(self, target: Position, share: Array) -> Position:
        effects = target.effects and target.effects.blended(self.effects, float(share))
        return Position(self.parameters + share[..., None] * (target.parameters - self.parameters), effects)

    def where(self, which: Array, otherwise: Position) -> Position:
        return self._replace(parameters=np.where(which[..., None], self.parameters, otherwise.parameters))


class Path[StepType: AnyStep]:
    """From the last position that was accepted towards a target, by a share that is halved on failure."""

    def __init__(self, mean: Differentiable[StepType], here: Position, target: Position) -> None:
        self._mean, self.here, self.target = mean, here, target
        groups = here.parameters.shape[:-1]
        self._share, self.deviance = np.ones(groups), np.full(groups, np.inf)
        self.has_moved = np.zeros(groups, bool)  # on the last attempt
        self.step: StepType | None = None  # from here, for those that have moved

    def advance(self, solve: Callable[[Position], StepType | None], allowed_rise: Array) -> StepType | None:
        """The step from the new position, unless the deviance there is too high or out of range."""
        position = self.here.towards(self.target, self._share)
        trial = solve(position)
        self.has_moved = np.asarray((trial.deviance if trial else np.nan) < self.deviance + allowed_rise)
        self._share = np.where(self.has_moved, self._share, self._share / 2)
        if trial is None or not self.has_moved.any():
            return None
        self.here, self.step = position.where(self.has_moved, self.here), trial
        self.deviance = np.where(self.has_moved, trial.deviance, self.deviance)
        return trial

    def aim(self, change: Array, effects: Effects | None = None, share: float = 1.0) -> None:
        target = Position(self.here.parameters + self._mean.limited(change), effects)
        self.target = target.where(self.has_moved, self.target)
        self._share = np.where(self.has_moved, share, self._share)

    @property
    def is_at_edge(self) -> bool:
        """Of what a curve can reach."""
        return not self._mean.is_linear and self.step is not None and bool(self._share < _LEAST_SHARE)

    def size(self, family: Family) -> Array:
        """Of the deviance, as a yardstick for its rounding."""
        return np.asarray(np.abs(self.deviance) + family.weight)

    def refined(self, family: Family, scatter: Scatter | None) -> Family:
        """The family, with any parameter of its own moved. Deviances under the old one then do not count."""
        (parameters, effects), varying = self.here, scatter.varying if scatter else ()

        def tangent(rows: Rows) -> Tangent:
            return self._mean.at(rows, parameters, varying, effects.at(rows) if effects else None)

        refined = family.refined(
            lambda rows: tangent(rows).values,
            (lambda rows: effects.variances(rows, tangent(rows).varying)) if effects else None,
        )
        if refined is not family:
            self.deviance = np.where(refined.differs_from(family), np.inf, self.deviance)
        return refined


class WorkingRows(NamedTuple):
    """The `Problem` for the step from a position."""

    mean: Differentiable[Any]
    family: Family
    position: Position
    scatter: Scatter | None
    by_newton: bool
    firth: Solved | None  # a pass at the same position, whose leverages adjust the residuals

    def of(self, rows: Rows) -> tuple[Residuals, float]:
        parameters, effects = self.position
        deviations = effects.at(rows) if effects else None
        tangent = self.mean.at(rows, parameters, self.scatter.varying if self.scatter else (), deviations)
        residuals, weights, deviance = self.family.working(rows, tangent.values, self.by_newton)
        fitted = tangent.values
        if self.firth:  # Firth (1993): half the slope of the log determinant of the information
            coordinates = tangent.jacobian.times(self.firth.root)
            variances = np.einsum("pn,pn->n", coordinates, coordinates)
            leverages = np.minimum(weights * variances, 1.0)
            residuals = residuals + leverages * self.family.weight_slopes(rows, tangent.values) / (
                2 * weights
            )
        if deviations is not None and tangent.varying is not None:  # they are estimated afresh in each pass
            of_groups = np.einsum("kn,kn->n", tangent.varying, deviations)
            residuals, fitted = residuals + of_groups, fitted - of_groups
        return Residuals(
            tangent.jacobian, weights, residuals, fitted, None, tangent.varying, tangent.values
        ), deviance
