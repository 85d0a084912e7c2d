"""The core's loop.

Each pass linearises the mean, reweights the rows by the family, solves, and lets the scatter update its
variances. That is iteratively reweighted least squares for a generalised linear model, Gauss-Newton for a
curve, and Lindstrom and Bates's alternation where there are random effects.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError
from regfit.fitting.parts import (
    TOLERANCE,
    Effects,
    Family,
    Gls,
    Mean,
    Scatter,
    Setting,
    Solution,
    Spread,
    Step,
    Tangent,
    Unidentified,
)
from regfit.fitting.separation import Separation, is_running, separation_along
from regfit.formula.rows import Rows
from regfit.inference.residuals import Residuals, Solved
from regfit.numerics.stride import Stride
from regfit.runtime import progress

MAX_PASSES = 300
SUSPICIOUS_PASSES = 8  # a fit still moving after this many may be running off to infinity
JOINT_TOLERANCE = 1e-10  # as `TOLERANCE`, but summed, where variances move too: they converge only linearly
_NEARLY = 1e7  # times that tolerance: a step of a thirtieth of a standard error
_LEAST_SHARE = 2.0**-30  # of a step
_AT_THE_EDGE = (
    "the fit did not converge: some fitted means are at the edge of what the link allows. "
    "Try another --link, or fewer terms."
)


class Position(NamedTuple):
    parameters: Array
    effects: Effects | None = None

    def towards(self, target: "Position", share: float) -> "Position":
        effects = target.effects and target.effects.blended(self.effects, share)
        return Position(self.parameters + share * (target.parameters - self.parameters), effects)


class Found(NamedTuple):
    solution: Solution
    family: Family
    spread: Spread | None = None
    separation: Separation | None = None


class _Path:
    """From the last position that was accepted towards a target, by a share that is halved on failure."""

    def __init__(self, mean: Mean, here: Position, target: Position) -> None:
        self._mean, self.here, self.target = mean, here, target
        self.share, self.deviance = 1.0, np.inf
        self.step: Step | None = None  # from here

    def advance(self, solve: Callable[[Position], Step | None], allowed_rise: float) -> Step | None:
        """The step from the new position, unless the deviance there is too high or out of range."""
        position = self.here.towards(self.target, self.share)
        if (trial := solve(position)) is None or not trial.deviance < self.deviance + allowed_rise:
            self.share /= 2
            return None
        self.here, self.step, self.deviance = position, trial, trial.deviance
        return trial

    def aim(self, change: Array, effects: Effects | None = None, share: float = 1.0) -> None:
        self.target, self.share = Position(self.here.parameters + self._mean.limited(change), effects), share

    @property
    def is_at_edge(self) -> bool:
        """Of what a curve can reach."""
        return self.share < _LEAST_SHARE and self.step is not None and not self._mean.is_linear

    def size(self, family: Family) -> float:
        """Of the deviance, as a yardstick for its rounding."""
        return float(abs(self.deviance) + family.weight)

    def refined(self, family: Family, scatter: Scatter | None) -> Family:
        """The family, with any parameter of its own moved. Deviances under the old one then do not count."""
        (parameters, effects), varying = self.here, scatter.varying if scatter else ()

        def tangent(rows: Rows) -> Tangent:
            return self._mean.at(rows, parameters, varying, effects.at(rows) if effects else None)

        refined = family.refined(
            lambda rows: tangent(rows).values,
            (lambda rows: effects.variances(rows, tangent(rows).varying)) if effects else None,
        )
        self.deviance = self.deviance if refined is family else np.inf
        return refined

    def solution(self, family: Family, takes_step: bool = True) -> Solution:
        assert self.step is not None
        return _solution(self._mean, family, self.here, self.step, takes_step)


def descend(
    mean: Mean, family: Family, here: Position, target: Position, least_rank: int, is_for_comparing: bool
) -> Found:
    """Maximum likelihood for independent rows: the deviance falls at each step.

    It stops where it finds separation, unless it `is_for_comparing` and needs the deviance's limit.
    """
    path, by_newton = _Path(mean, here, target), family.takes_newton_steps
    separation: Separation | None = None

    def solve(position: Position) -> Step | None:
        return mean.solve(_WorkingRows(mean, family, position, None, by_newton, None).of)

    for count in range(MAX_PASSES):
        progress.report(f"Fitting, pass {count + 2}")
        before, size = path.deviance, path.size(family)
        if (step := path.advance(solve, 1e-11 * size)) is None:
            if path.is_at_edge:
                return Found(path.solution(family, takes_step=False), family)
            continue
        move, change = step.factor.r[:-1, -1], step.factor.slopes.hi
        path.aim(change)
        tolerance = TOLERANCE * (min(float(step.factor.rss), step.deviance) + 1e-9 * family.weight)
        has_settled, has_stalled = bool(move @ move <= tolerance), not before - step.deviance > 1e-13 * size
        if count >= SUSPICIOUS_PASSES and is_running(mean, path.here.parameters, change):
            separation = separation or separation_along(mean, family, path.solution(family).solved, change)
            if separation and (has_stalled or not is_for_comparing):
                return Found(path.solution(family), family, separation=separation)
            has_settled = has_stalled and not mean.is_linear
        if (refined := path.refined(family, None)) is not family:
            family = refined
        elif has_settled and step.factor.rank < least_rank and mean.is_linear and not separation:
            raise DataError(_AT_THE_EDGE)  # rows there have taken all of the weight
        elif has_settled and by_newton:
            by_newton = False  # standard errors come from the expected curvature
        elif has_settled:
            return Found(path.solution(family), family)
    if path.step and not mean.is_linear:  # a parameter of the curve is running off
        return Found(path.solution(family, takes_step=False), family)
    raise DataError(_AT_THE_EDGE)


def alternate(
    mean: Mean,
    family: Family,
    here: Position,
    target: Position,
    is_firth: bool,
    scatter: Scatter | None = None,
    setting: Setting | None = None,
) -> Found:
    """A fixed-point iteration, for where the weights depend on the fit: on its leverages in Firth's method,
    or on a scatter's variances. The deviance may rise, so steps are damped where they swing to and fro.
    """
    path, by_newton = _Path(mean, here, target), family.takes_newton_steps and not scatter
    stride, unrest = Stride(), np.inf
    spread: Spread | None = None

    def solve(position: Position) -> Step | None:
        working = _WorkingRows(mean, family, position, scatter, by_newton, None)
        step = mean.solve(working.of)
        return mean.solve(working._replace(firth=step.solved).of) if step and is_firth else step

    for count in range(MAX_PASSES):
        progress.report(f"Fitting, pass {count + 2}")
        # It must still not explode, as it does after a step too far up an exponential.
        allowed_rise = 1e-11 * path.size(family) + abs(path.deviance) + 10 * (family.known_sigma or 0.0)
        if (step := path.advance(solve, allowed_rise)) is None:
            if path.is_at_edge:
                return Found(path.solution(family, takes_step=False), family, spread)
            continue
        if scatter and setting:
            spread = scatter.estimate(setting, path.solution(family).solved, spread)
        move, change = _generalised_step(step, spread.gls if spread else None)
        stride, unrest = stride.after(move), _unrest(family, step, move, spread)
        path.aim(change, spread.effects if spread else None, stride.share)
        has_settled = unrest <= 1 and count > 0
        if (refined := path.refined(family, scatter)) is not family:
            family = refined
        elif has_settled and by_newton:
            by_newton = False
        elif has_settled:
            return Found(path.solution(family), family, spread)
    if unrest < _NEARLY:  # what is left to gain is in the last digits
        return Found(path.solution(family, takes_step=bool(scatter)), family, spread)
    if scatter:
        raise Unidentified("the variances did not converge. Let fewer things vary, in --random or --scatter.")
    raise DataError(_AT_THE_EDGE)


def _generalised_step(step: Step, gls: Gls | None) -> tuple[Array, Array]:
    """In orthonormal coordinates, and in the parameters."""
    move, change = step.factor.r[:-1, -1].copy(), step.factor.slopes.hi
    if gls is None:
        return move, change
    move[gls.live] = gls.upper @ (move[gls.live] + gls.shift)
    return move, change + step.factor.root.hi[:, gls.live] @ gls.shift


def _unrest(family: Family, step: Step, move: Array, spread: Spread | None) -> float:
    """The size of the next step, in units of the tolerance."""
    if spread is None:
        return float(move @ move / JOINT_TOLERANCE**1.5)
    variance = family.known_sigma or (spread.gls.rss / step.solved.n if spread.gls else 1.0)
    return float(move @ move / variance + spread.change) / JOINT_TOLERANCE


class _WorkingRows(NamedTuple):
    """The `Problem` for the step from a position."""

    mean: Mean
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


def _solution(mean: Mean, family: Family, here: Position, step: Step, takes_step: bool) -> Solution:
    change = step.factor.slopes * float(takes_step)

    def residuals(rows: Rows) -> Residuals:
        """Of the last step. Only under its weights does a row that stands alone have a leverage of 1."""
        before = step.solved.residuals(rows)
        moved = mean.along(before.matrix, change.hi)
        return before._replace(values=before.values - moved, fitted=before.fitted + moved)

    solved = step.solved._replace(
        residuals=residuals, checks=family.checks or step.solved.checks, known_sigma=family.known_sigma
    )
    return Solution(change + here.parameters, solved, max(step.deviance, 0.0))
