"""The global minimum, with no starting values: score many trials cheaply, then descend from the best."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.fitting.mean.curve.descent import CLOSE, EXACT, ROUGH, descend
from regfit.fitting.mean.curve.function import Function
from regfit.fitting.mean.curve.named import Axis
from regfit.fitting.mean.curve.problem import Points, Problem, State, screen, side_by_side
from regfit.formula.expressions import Expr, parameter
from regfit.numerics.grouping import members_of_groups, ranks_within
lazy from regfit.fitting.mean.curve.guesses import draw

STARTS = 12  # of a named curve's grid: the most valleys that are followed
RIVAL = 1.5  # among many groups, only valleys within this ratio of the lowest RSS
TRIALS = 600  # for each parameter of a formula, in each round
FOLLOWED = 48
SCOUTS = 3
MAX_ROUNDS, CALM_ROUNDS = 12, 2
_TIE = 1e-9


def _screened(function: Function, points: Points, trials: Array) -> Array:
    """`screen`, a few trials at a time."""
    widths = [
        values.shape[1] for values in (trials[0], *points.inputs.values(), points.roots) if values is not None
    ]
    step = max(limits.BLOCK_CELLS // max(len(points.y) * max(widths), points.y.shape[1]), 1)
    return np.vstack(
        [screen(function, points, trials[:, i : i + step]) for i in range(0, trials.shape[1], step)]
    )


def _best_of_each(rss: Array, groups: Array, count: int = 1) -> Array:
    """Where the best few trials of each group stand, group by group."""
    order = np.lexsort((rss, groups))
    return np.asarray(order[ranks_within(groups[order]) < count])


def grid_starts(function: Function, points: Points) -> tuple[Array, Array, Array]:
    """A named curve's (q, batch) starts, each one's group, and the grid's (q, groups) ranges."""
    assert function.curve.named is not None
    (x,) = points.inputs.values()
    guess, size = function.curve.named.guess(Axis(np.sort(x, axis=0))), points.y.shape[1]
    axes = [
        np.log(guess[name]) if name in function.curve.positive else guess[name] for name in function.nonlinear
    ]
    cells = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    trials = np.array([axis[along_axis] for axis, along_axis in zip(axes, cells, strict=True)])
    rss = _screened(function, points, trials)
    lowest = rss.min(axis=0)
    is_valley = np.isfinite(rss) & (rss <= (RIVAL * np.abs(lowest) if size > 1 else np.inf))
    grid, marks = (array.reshape(*map(len, axes), size) for array in (rss, is_valley))
    for axis in range(len(axes)):
        heights, along_axis = np.moveaxis(grid, axis, 0), np.moveaxis(marks, axis, 0)
        along_axis[1:] &= heights[1:] < heights[:-1]
        along_axis[:-1] &= heights[:-1] <= heights[1:]
    is_valley[rss.argmin(axis=0), np.arange(size)] = True
    if size == 1:  # a kink may hide a valley between any two trials
        is_valley[np.argsort(rss[:, 0])[: STARTS // 2]] = True
    cell, groups = np.nonzero(is_valley)
    kept = _best_of_each(rss[cell, groups], groups, STARTS)
    cell, groups = cell[kept], groups[kept]
    starts = np.where(np.isfinite(rss[cell, groups]), trials[:, cell, groups % trials.shape[2]], np.nan)
    return starts, groups, np.array([np.ptp(axis, axis=0) for axis in axes]) * np.ones(size)


def narrowed(problem: Problem, starts: Array, groups: Array, tolerance: float = EXACT) -> State:
    """Each group's best, from starts that are in order of their groups."""
    state = descend(problem, starts, groups, 60, max(tolerance, CLOSE), is_race=True)
    state = state.take(_best_of_each(state.rss, groups))
    if tolerance >= CLOSE:
        return state
    return descend(
        problem, state.parameters[problem.function.linear_size :], np.arange(len(state.rss)), 300, tolerance
    )


def search(function: Function, points: Points, hints: Mapping[str, float], tolerance: float = EXACT) -> State:
    """For one group's points, and no factor."""
    return search_each(function, [points], hints, tolerance)[0]


def search_each(
    function: Function, parts: Sequence[Points], hints: Mapping[str, float], tolerance: float
) -> list[State]:
    """Each part has starts of its own. Those with as many rows then descend together."""
    if not function.nonlinear or not parts:
        return [Problem(function, points).at(np.zeros((0, 1)), np.zeros(1, int)) for points in parts]
    found = {}
    for members in members_of_groups(np.array([len(points.y) for points in parts])):
        alike = [parts[member] for member in members]
        starts = [_starts(function, points, hints) for points in alike]
        groups = np.arange(len(alike)).repeat([of_part.shape[1] for of_part in starts])
        best = narrowed(Problem(function, side_by_side(alike)), np.hstack(starts), groups, tolerance)
        for place, points in enumerate(alike):
            state = best.take(np.array([place]))
            found[members[place]] = (
                state if function.curve.named else _plainest(Problem(function, points), state)
            )
    return [found[i] for i in range(len(parts))]


def _starts(function: Function, points: Points, hints: Mapping[str, float]) -> Array:
    if function.curve.named:
        starts = grid_starts(function, points)[0]
    else:
        starts = _formula_starts(Problem(function, points), points)
    if not hints:
        return starts
    hinted = starts.copy()
    for hint, name in zip(hinted, function.nonlinear, strict=True):
        if name in hints:
            hint[:] = np.log(hints[name]) if name in function.curve.positive else hints[name]
    return np.hstack([starts, hinted])


def _formula_starts(problem: Problem, points: Points) -> Array:
    """Round by round. After the first, half of the trials keep some parameters of the best so far."""
    function, random = problem.function, np.random.default_rng(0)
    first, size = function.linear_size, len(function.nonlinear)
    best = np.zeros((size, 0))
    lowest = np.inf
    calm = 0
    floor = 1e-26 * float((points.y**2).sum())
    for _ in range(MAX_ROUNDS):
        trials = draw(function, points, TRIALS * min(size, 5), random)
        count = trials.shape[1]
        is_mixed = (np.arange(count) % 2 == 1) & bool(best.shape[1] and size > 1)
        if is_mixed.any():
            is_kept = is_mixed & (random.random(trials.shape) < random.uniform(0.3, 0.8, count))
            is_kept[random.integers(size, size=count), np.arange(count)] = False
            trials = np.where(is_kept, best[:, :1], trials)
        rss = _screened(function, points, trials[..., None])[:, 0]
        # The best of each of several lots, and not the best of all, which would crowd into one valley.
        lots = rss[: count - count % FOLLOWED].reshape(-1, FOLLOWED)
        starts = trials[:, lots.argmin(axis=0) * FOLLOWED + np.arange(FOLLOWED)]
        for steps, tolerance, kept in ((12, ROUGH, 12), (50, CLOSE, 3)):
            state = descend(problem, starts, np.zeros(starts.shape[1], int), steps, tolerance)
            starts = np.hstack(
                [state.parameters[first:, np.argsort(state.rss)[:kept]], best[:, : kept // 12]]
            )
        found = float(state.rss.min())
        best = starts
        calm = calm + 1 if found > lowest * (1 - 1e-6) else 0
        lowest = min(found, lowest)
        if calm >= (CALM_ROUNDS if size > 2 else 1) or lowest < floor:
            break
    return best


def group_starts(function: Function, points: Points) -> tuple[Array, Array]:
    """For a formula and many groups: a few are searched in full, and all try what those found."""
    size = points.y.shape[1]
    random = np.random.default_rng(0)
    first = function.linear_size
    scouts = [points.of(slice(i, i + 1)) for i in sorted(set(np.linspace(0, size - 1, SCOUTS).astype(int)))]
    found = np.hstack([search(function, scout, {}).parameters[first:] for scout in scouts])
    trials = np.hstack([draw(function, scout, TRIALS // SCOUTS, random) for scout in scouts])
    best = _screened(function, points, trials[..., None]).argsort(axis=0)[:SCOUTS]
    starts = np.concatenate([np.repeat(found[..., None], size, axis=2), trials[:, best]], axis=1)
    return starts.swapaxes(1, 2).reshape(len(found), -1), np.repeat(np.arange(size), starts.shape[1])


def _plainest(problem: Problem, state: State) -> State:
    """Of solutions that fit alike, the one with positive parameters and with like terms in order."""
    function, one = problem.function, np.zeros(1, int)
    first = function.linear_size
    for i in np.flatnonzero(state.parameters[first:, 0] < 0):
        flipped = state.parameters[first:].copy()
        flipped[i] *= -1
        if (other := problem.at(flipped, one)).rss[0] <= state.rss[0] * (1 + _TIE):
            state = other
    values, alike = state.parameters[first:].copy(), dict[Expr, list[list[int]]]()
    for term in _summands(function.curve.expr):
        names = list(dict.fromkeys(term.parameters()))
        pattern = term.with_parameters({name: parameter(str(i)) for i, name in enumerate(names)})
        alike.setdefault(pattern, []).append(
            [function.nonlinear.index(name) for name in names if name in function.nonlinear]
        )
    for slots in (slots for slots in alike.values() if len({len(slot) for slot in slots}) == 1 and slots[0]):
        values[slots, 0] = sorted(values[slots, 0].tolist())
    other = problem.at(values, one)
    return other if other.rss[0] <= state.rss[0] * (1 + _TIE) + 1e-24 * (state.r**2).sum() else state


def _summands(expr: Expr) -> Iterator[Expr]:
    if expr.op != "+":
        yield expr
    for arg in expr.args if expr.op == "+" else ():
        yield from _summands(arg)
