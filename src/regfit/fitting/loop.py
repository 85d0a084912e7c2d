"""The core's loop.

Each pass linearises the mean, reweights the rows by the family, solves, and lets the scatter update its
variances. That is iteratively reweighted least squares for a generalised linear model, Gauss-Newton for a
curve, and Lindstrom and Bates's alternation where there are random effects.
"""

from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError
from regfit.fitting.parts import Family, Gls, Mean, Scatter, Setting, Solution, Spread, Step, Unidentified
from regfit.fitting.path import AnyStep, Differentiable, Path, Position, WorkingRows
from regfit.fitting.separation import Separation, is_running, separation_along
from regfit.formula.rows import Rows
from regfit.inference.residuals import Residuals
from regfit.numerics.stride import Stride
from regfit.runtime import progress

MAX_PASSES = 300
SUSPICIOUS_PASSES = 8  # a fit still moving after this many may be running off to infinity
TOLERANCE = 1e-16  # of a settled fit: the mean squared step of the mean's values, in units of the residuals
JOINT_TOLERANCE = 1e-10  # as `TOLERANCE`, but summed, where variances move too: they converge only linearly
_NEARLY = 1e7  # times that tolerance: a step of a thirtieth of a standard error
_BATCH_PASSES = 60
_AT_THE_EDGE = (
    "the fit did not converge: some fitted means are at the edge of what the link allows. "
    "Try another --link, or fewer terms."
)


class Found(NamedTuple):
    solution: Solution
    family: Family
    spread: Spread | None = None
    separation: Separation | None = None


class Descent[StepType: AnyStep]:
    """Maximum likelihood for independent rows: the deviance falls at each step.

    Of a batch, each group takes its own share of its own step, and settles in its own time.
    """

    def __init__(
        self, mean: Differentiable[StepType], family: Family, here: Position, target: Position
    ) -> None:
        self._mean = mean
        self.family = family
        self.path = Path(mean, here, target)
        self._by_newton = family.takes_newton_steps
        self.has_settled = self.has_stalled = self.path.has_moved

    def _solve(self, position: Position) -> StepType | None:
        return self._mean.solve(
            WorkingRows(self._mean, self.family, position, None, self._by_newton, None).of
        )

    def advance(self) -> StepType | None:
        """One pass. None if it must be tried again with a shorter step."""
        path, family = self.path, self.family
        before, size = path.deviance, path.size(family)
        if (step := path.advance(self._solve, 1e-11 * size)) is None:
            return None
        path.aim(step.factor.slopes.hi)
        move = step.factor.r[..., :-1, -1]
        tolerance = TOLERANCE * (np.minimum(step.factor.rss, step.deviance) + 1e-9 * family.weight)
        self.has_settled = path.has_moved & (np.vecdot(move, move) <= tolerance)
        self.has_stalled = ~np.asarray(before - step.deviance > 1e-13 * size)
        return step

    def refine_family(self) -> Array:
        """Also whether that moved a parameter of the family's own, so that the fit has yet to settle."""
        earlier, self.family = self.family, self.path.refined(self.family, None)
        has_changed = self.family.differs_from(earlier)
        self.has_settled = self.has_settled & ~has_changed
        return has_changed

    def finish(self) -> bool:
        """Once settled. False if it needs one more pass, as errors come from the expected curvature."""
        is_finished, self._by_newton = not self._by_newton, False
        return is_finished


def descend(
    mean: Mean, family: Family, here: Position, target: Position, least_rank: int, is_for_comparing: bool
) -> Found:
    """For one fit. It stops where it finds separation, unless it `is_for_comparing` and needs the deviance's
    limit."""
    descent = Descent(mean, family, here, target)
    separation: Separation | None = None

    def solution(takes_step: bool = True) -> Solution:
        return _solution(mean, descent.family, descent.path, takes_step)

    for count in range(MAX_PASSES):
        progress.report(f"Fitting, pass {count + 2}")
        if (step := descent.advance()) is None:
            if descent.path.is_at_edge:
                return Found(solution(takes_step=False), descent.family)
            continue
        change = step.factor.slopes.hi
        if count >= SUSPICIOUS_PASSES and is_running(mean, descent.path.here.parameters, change):
            separation = separation or separation_along(mean, descent.family, solution().solved, change)
            if separation and (descent.has_stalled or not is_for_comparing):
                return Found(solution(), descent.family, separation=separation)
            descent.has_settled = descent.has_stalled & (not mean.is_linear)
        descent.refine_family()
        if descent.has_settled and step.factor.rank < least_rank and mean.is_linear and not separation:
            raise DataError(_AT_THE_EDGE)  # rows there have taken all of the weight
        if descent.has_settled and descent.finish():
            return Found(solution(), descent.family)
    if descent.path.step and not mean.is_linear:  # a parameter of the curve is running off
        return Found(solution(takes_step=False), descent.family)
    raise DataError(_AT_THE_EDGE)


def descend_together[StepType: AnyStep](descent: Descent[StepType]) -> StepType | None:
    """The last step of a batch. A group that is still moving when it ends may be running off to infinity."""
    passes = np.zeros(descent.has_settled.shape, int)  # since its family last changed
    for _ in range(_BATCH_PASSES):
        passes += 1
        if step := descent.advance():
            passes[descent.refine_family()] = 0
        if (descent.has_settled | (passes > SUSPICIOUS_PASSES)).all() and (not step or descent.finish()):
            return step
    return None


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
    path, by_newton = Path(mean, here, target), family.takes_newton_steps and not scatter
    stride, unrest = Stride(), np.inf
    spread: Spread | None = None

    def solve(position: Position) -> Step | None:
        working = WorkingRows(mean, family, position, scatter, by_newton, None)
        step = mean.solve(working.of)
        return mean.solve(working._replace(firth=step.solved).of) if step and is_firth else step

    for count in range(MAX_PASSES):
        progress.report(f"Fitting, pass {count + 2}")
        # It must still not explode, as it does after a step too far up an exponential.
        allowed_rise = 1e-11 * path.size(family) + abs(path.deviance) + 10 * (family.known_sigma or 0.0)
        if (step := path.advance(solve, allowed_rise)) is None:
            if path.is_at_edge:
                return Found(_solution(mean, family, path, takes_step=False), family, spread)
            continue
        if scatter and setting:
            spread = scatter.estimate(setting, _solution(mean, family, path).solved, spread)
        move, change = _generalised_step(step, spread.gls if spread else None)
        stride, unrest = stride.after(move), _unrest(family, step, move, spread)
        path.aim(change, spread.effects if spread else None, stride.share)
        has_settled = unrest <= 1 and count > 0
        if (refined := path.refined(family, scatter)) is not family:
            family = refined
        elif has_settled and by_newton:
            by_newton = False
        elif has_settled:
            return Found(_solution(mean, family, path), family, spread)
    if unrest < _NEARLY:  # what is left to gain is in the last digits
        return Found(_solution(mean, family, path, takes_step=bool(scatter)), family, spread)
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


def _solution(mean: Mean, family: Family, path: Path[Step], takes_step: bool = True) -> Solution:
    step = path.step
    assert step is not None
    change = step.factor.slopes * float(takes_step)

    def residuals(rows: Rows) -> Residuals:
        """Of the last step. Only under its weights does a row that stands alone have a leverage of 1."""
        before = step.solved.residuals(rows)
        moved = mean.along(before.matrix, change.hi)
        return before._replace(values=before.values - moved, fitted=before.fitted + moved)

    solved = step.solved._replace(
        residuals=residuals, checks=family.checks or step.solved.checks, known_sigma=family.known_sigma
    )
    return Solution(change + path.here.parameters, solved, max(step.deviance, 0.0))
