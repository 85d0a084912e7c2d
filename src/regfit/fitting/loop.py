"""The core's loop.

Each pass linearises the mean, reweights the rows by the family, solves, and lets the scatter update its
variances. That is iteratively reweighted least squares for a generalised linear model, Gauss-Newton for a
curve, and Lindstrom and Bates's alternation where there are random effects.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError
from regfit.fitting.parts import (
    Effects,
    Family,
    Mean,
    Scatter,
    Setting,
    Solution,
    Spread,
    Step,
    Unidentified,
)
from regfit.fitting.separation import Separation, is_running, separation_along
from regfit.formula.rows import Rows
from regfit.inference.residuals import Residuals, Solved
from regfit.numerics.stride import Stride
from regfit.runtime import progress

MAX_PASSES = 300
SUSPICIOUS_PASSES = 8  # a fit still moving after this many may be running off to infinity
TOLERANCE = 1e-16  # the mean squared step of the mean's values, in units of the residuals
JOINT_TOLERANCE = 1e-10  # the same, summed, where variances move too: they converge only linearly
_NEARLY = 1e7  # times that tolerance: a step of a thirtieth of a standard error
_LEAST_SHARE = 2.0**-30  # of a step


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


class Loop:
    def __init__(
        self,
        mean: Mean,
        family: Family,
        least_rank: int = 0,
        is_for_comparing: bool = False,
        is_firth: bool = False,
    ) -> None:
        self._mean, self._family = mean, family
        self._least_rank, self._is_for_comparing, self._is_firth = least_rank, is_for_comparing, is_firth

    def run(
        self,
        here: Position,
        target: Position,
        scatter: Scatter | None = None,
        setting: Setting | None = None,
    ) -> Found:
        """From `target`, or as near to it from `here` as the family's range allows."""
        mean, family, by_newton = self._mean, self._family, self._family.takes_newton_steps and not scatter
        # Only the plain deviance must fall at each step. Other fits are damped where they swing to and fro.
        must_descend = not (scatter or self._is_firth)
        share, stride, lowest, unrest = 1.0, Stride(), np.inf, np.inf
        step: Step | None = None
        spread: Spread | None = None
        separation: Separation | None = None
        for count in range(MAX_PASSES):
            progress.report(f"Fitting, pass {count + 2}")
            position = here.towards(target, share)
            working = _WorkingRows(mean, family, position, scatter, by_newton, None)
            trial = mean.solve(working.of)
            if trial and self._is_firth:  # a second pass, with the leverages there
                trial = mean.solve(working._replace(firth=trial.solved).of)
            # Where it may rise, it must still not explode, as it does after a step too far up an exponential.
            ceiling = lowest + 1e-11 * (abs(lowest) + family.weight)
            ceiling += 0.0 if must_descend else abs(lowest) + 10 * (family.known_sigma or 0.0)
            if trial is None or not trial.deviance < ceiling:
                share /= 2
                if share < _LEAST_SHARE and step and not mean.is_linear:  # at the edge of what it can reach
                    return Found(_solution(mean, family, here, step, takes_step=False), family, spread)
                continue
            has_stalled = not lowest - trial.deviance > 1e-13 * (abs(lowest) + family.weight)
            here, step, lowest = position, trial, trial.deviance
            solution = partial(_solution, mean, family, here, step)  # most passes need none
            move, change = step.factor.r[:-1, -1].copy(), step.factor.slopes.hi
            if scatter and setting:
                spread = scatter.estimate(setting, solution().solved, spread)
                if gls := spread.gls:
                    move[gls.live] = gls.upper @ (move[gls.live] + gls.shift)
                    change = change + step.factor.root.hi[:, gls.live] @ gls.shift
            target = Position(here.parameters + mean.limited(change), spread.effects if spread else None)
            stride = stride if must_descend else stride.after(move)
            share, unrest = stride.share, self._unrest(step, move, spread)

            has_settled = unrest <= 1 and (count > 0 or must_descend)
            if count >= SUSPICIOUS_PASSES and must_descend and is_running(mean, here.parameters, change):
                separation = separation or separation_along(mean, family, solution().solved, change)
                if separation and (has_stalled or not self._is_for_comparing):
                    return Found(solution(), family, separation=separation)
                has_settled = has_stalled and not mean.is_linear
            variances = here.effects.variances if here.effects else None
            refined = family.refined(_values_at(mean, here, scatter), variances)
            if refined is not family:
                family, lowest = refined, np.inf
            elif has_settled and step.factor.rank < self._least_rank and mean.is_linear and not separation:
                break  # rows at the edge have taken all of the weight
            elif has_settled and by_newton:
                by_newton = False  # standard errors come from the expected curvature
            elif has_settled:
                return Found(solution(), family, spread)
        else:
            # What is left to gain is in the last digits, or a parameter of the curve is running off.
            if step and (not mean.is_linear if must_descend else unrest < _NEARLY):
                return Found(_solution(mean, family, here, step, takes_step=bool(scatter)), family, spread)
        if scatter:
            raise Unidentified(
                "the variances did not converge. Let fewer things vary, in --random or --scatter."
            )
        raise DataError(
            "the fit did not converge: some fitted means are at the edge of what the link allows. "
            "Try another --link, or fewer terms."
        )

    def _unrest(self, step: Step, move: Array, spread: Spread | None) -> float:
        """The size of the next step, in units of the tolerance."""
        size = move @ move
        if spread:
            variance = self._family.known_sigma or (spread.gls.rss / step.solved.n if spread.gls else 1.0)
            return float(size / variance + spread.change) / JOINT_TOLERANCE
        if self._is_firth:
            return float(size / JOINT_TOLERANCE**1.5)
        tolerance = TOLERANCE * (min(float(step.factor.rss), step.deviance) + 1e-9 * self._family.weight)
        return float(size and size / tolerance)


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


def _values_at(mean: Mean, position: Position, scatter: Scatter | None) -> Callable[[Rows], Array]:
    (parameters, effects), varying = position, scatter.varying if scatter else ()
    return lambda rows: mean.at(rows, parameters, varying, effects.at(rows) if effects else None).values


def _solution(mean: Mean, family: Family, here: Position, step: Step, takes_step: bool = True) -> Solution:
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
