"""Levenberg-Marquardt on the parameters that are not linear, for a batch of trials at once."""

import numpy as np

from regfit.arrays import Array
from regfit.fitting.mean.curve.problem import Problem, State
from regfit.numerics import joint

ROUGH, CLOSE, EXACT = 1e-6, 1e-12, 1e-22  # the share of the RSS that a full step could still remove
_FIRST_DAMPING, _STUCK = 1e-4, 1e7
_HEAD_START, _PROSPECT = 3, 4  # steps; and how many times the gain of a full step may still be to come
_ROUNDING = 1e-8  # RSS values this close cannot be ranked, so the smaller gradient wins


def descend(
    problem: Problem,
    start: Array,
    groups: Array,
    steps: int,
    tolerance: float,
    held: Array | None = None,
    enough: Array | None = None,
    is_race: bool = False,
) -> State:
    """From (q, batch) starts. `held` marks parameters that stay, and `enough` is an RSS at which to stop.

    In a race, a trial stops once it has no prospect of catching up with its group's best.
    """
    function, state = problem.function, problem.at(start, groups)
    first, linear = function.linear_size, len(function.linear)
    # Each level's own linear columns are projected out. Shared ones stay in the step, with no brake.
    skipped = linear - np.count_nonzero(function.is_shared[:linear])
    is_shared = function.is_shared[skipped:]
    free = linear - skipped
    places = function.numbers[linear:] - first
    damping = np.full(len(groups), _FIRST_DAMPING)
    scales = np.zeros((*function.numbers[skipped:].shape, len(groups)))
    live = np.flatnonzero(np.isfinite(state.rss))
    for done in range(steps if len(start) else 0):
        r = state.r[skipped:, skipped:, :, live]
        if held is not None:
            r[:, free:-1] *= ~held[:, live][places]
            r = joint.with_rows(r, r[:0])
        gain = joint.explained(r, is_shared)
        is_moving = (gain > tolerance * state.rss[live]) & (damping[live] < _STUCK)
        if enough is not None:
            is_moving &= state.rss[live] > enough[live]
        if is_race and done >= _HEAD_START:
            best = np.full(groups[-1] + 1, np.inf)
            np.minimum.at(best, groups, state.rss)
            is_moving &= state.rss[live] - _PROSPECT * gain <= best[groups[live]]
        live, r, gain = live[is_moving], r[..., is_moving], gain[is_moving]
        if not len(live):
            break
        # The largest length so far, as in MINPACK: a parameter that has lost its grip must not run away.
        level_rows = r[:, free:-1]
        scales[free:, :, live] = np.maximum(
            scales[free:, :, live], np.sqrt(np.einsum("ijlb,ijlb->jlb", level_rows, level_rows))
        )
        step = _damped_step(r, scales[..., live] * np.sqrt(damping[live]), is_shared)[free:]
        trial = problem.at(state.parameters[first:, live] + function.gathered(step, linear), groups[live])
        rss, left = state.rss[live], joint.explained(trial.r[skipped:, skipped:], is_shared)
        is_level = (trial.rss <= rss * (1 + _ROUNDING)) & (left < 0.9 * gain)
        is_better = (trial.rss < rss * (1 - 1e-15)) | is_level
        # A long step can land on the curve's mirror image, which fits as well with every sign wrong.
        is_better &= function.is_in_order(trial.parameters) >= function.is_in_order(state.parameters[:, live])
        for ours, theirs in zip(state, trial, strict=True):
            ours[..., live[is_better]] = theirs[..., is_better]
        has_delivered = is_level | (rss - trial.rss > 0.25 * gain / (1 + damping[live]))
        worse = np.maximum(damping[live] * 8, 1e-3 if tolerance == ROUGH else 1e-6)
        damping[live] = np.where(is_better, damping[live] * np.where(has_delivered, 0.1, 0.6), worse)
    return state


def _damped_step(r: Array, brakes: Array, is_shared: Array) -> Array:
    size = len(brakes)
    rows = np.zeros((size, *r.shape[1:]))
    rows[np.arange(size), np.arange(size)] = brakes
    return joint.solution(joint.with_rows(r[:-1], rows), is_shared)
