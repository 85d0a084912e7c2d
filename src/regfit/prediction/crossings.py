"""Where curves, and their bands, cross given readings.

The estimate is where the curve meets the reading, and the interval is the stretch around it over
which the band still holds the reading. Both are bracketed on a grid and then refined, so any
curve that the terms can express will do.
"""

from typing import Protocol

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.formula.expressions import Expr
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.model.predictor import Predictor
from regfit.numerics.grouping import distinct, members_of_groups, ranks_within
from regfit.numerics.roots import find_roots
from regfit.prediction.stacks import Stack

NOTES = (
    "",
    "no answer: the curve never reaches this reading",
    "no unique answer: the curve reaches this reading more than once",
    "the interval is unbounded",
    "no interval: the weight is undefined here",
)
FINE, UNREACHED, AMBIGUOUS, UNBOUNDED, UNWEIGHTED = range(5)
MAX_STRIDES = 200
ZOOMS = 7  # each narrows a turning point eightfold


def grid_around(low: float, high: float) -> Array:
    """Dense over the fitted range, ever sparser beyond it, and closing in on zero for logarithms."""
    span = (high - low) or abs(high) or 1.0
    reach = span * np.append(np.geomspace(1e-9, 1e-2, 3), np.geomspace(0.02, 1e9, 60))
    near_zero = np.geomspace(1e-30, 1, 40) * (min(abs(low), abs(high)) or span)
    inside = np.geomspace(low, high, 40)[1:-1] if low > 0 else np.zeros(0)
    outside = np.concatenate([low - reach, high + reach, near_zero, -near_zero, [0.0]])
    return distinct(
        np.concatenate([np.linspace(low, high, 81), inside, outside[(outside < low) | (outside > high)]])
    )


class Unknown(Protocol):
    """How a trial value of the predictor enters the rows with the given numbers."""

    formula: Formula
    unknown: Expr
    held: list[Expr]  # the other leaves, which stay at each row's values
    interval: str
    level: float

    def at(self, rows: Rows, numbers: Array, x: Array) -> Rows: ...

    def noise_at(self, predictor: Predictor, rows: Rows, numbers: Array, x: Array) -> Array | float: ...


class Crossings:
    """Readings on one stack of predictors. Methods take the numbers of the rows that they work on."""

    def __init__(
        self, unknown: Unknown, stack: Stack, rows: Rows, which: Array, targets: Array, copies: Array
    ) -> None:
        self._unknown, self._stack, self._rows = unknown, stack, rows
        self._which, self._targets, self._copies = which, targets, copies

    def _centre(self, x: Array, numbers: Array) -> Array:
        return self._stack.at(self._which[numbers]).mean(self._unknown.at(self._rows, numbers, x))

    def _slack(self, x: Array, numbers: Array) -> Array:
        """How far inside the band the reading is; negative outside it."""
        predictor, targets = self._stack.at(self._which[numbers]), self._targets[numbers]
        noise = self._unknown.noise_at(predictor, self._rows, numbers, x) / self._copies[numbers]
        band = predictor.band(self._unknown.at(self._rows, numbers, x), self._unknown.level, noise)
        return np.asarray(np.minimum(band.upper - targets, targets - band.lower))

    def solve(self) -> tuple[Array, Array]:
        results = np.full((4, self._rows.size), np.nan)
        left, right, slopes, notes = self._brackets()
        found = np.flatnonzero(notes == FINE)
        roots = find_roots(
            lambda x, i: self._centre(x, found[i]) - self._targets[found[i]], left[found], right[found]
        )
        misses = np.abs(self._centre(roots, found) - self._targets[found])
        is_pole = ~(
            misses <= 1e-6 * np.abs(slopes * (right - left))[found] + 1e-12 * np.abs(self._targets[found])
        )
        notes[found[is_pole]] = UNREACHED
        found, roots = found[~is_pole], roots[~is_pole]
        results[0, found] = roots
        results[3] = np.where(notes == UNREACHED, 1.0, np.nan)
        results[3, found] = self._stack.at(self._which[found]).is_outside(
            self._unknown.at(self._rows, found, roots), self._unknown.formula.leaves
        )
        if self._unknown.interval != "none":
            slack = self._slack(roots, found)
            reach = np.abs(slack / slopes[found])
            results[1:3, found] = [self._edge(roots, found, side * reach, slack) for side in (-1, 1)]
            notes[found[np.isnan(results[1:3, found]).any(axis=0)]] = UNBOUNDED
            notes[found[np.isnan(slack)]] = UNWEIGHTED
        return results, notes

    def _brackets(self) -> tuple[Array, Array, Array, Array]:
        """For each reading: the ends of the grid cell that holds its answer, the slope there, and a note."""
        curve, found = self._which, np.zeros((4, self._rows.size))
        settings = [self._rows.level_index(*factor) for factor in self._stack.first.levels.items()]
        for values in (*settings, *map(self._rows.of, self._unknown.held)):
            value_codes = np.unique(values, return_inverse=True)[1]
            curve = np.unique(curve * len(value_codes) + value_codes, return_inverse=True)[1]
        leaf = self._unknown.formula.leaves.index(self._unknown.unknown)
        for members in members_of_groups(self._which, curve.argsort(kind="stable")):
            low, high = self._stack.at(self._which[members[0]]).ranges[:, leaf]
            grid = grid_around(low, high)
            step = max(limits.SLICE_CELLS // (len(grid) * self._stack.cells_per_row), 1)
            is_new = np.diff(curve[members], prepend=-1) != 0
            for numbers in np.split(members, np.flatnonzero(is_new)[step::step]):
                found[:, numbers] = self._on_grid(grid, low, high, numbers, curve[numbers])
        return found[0], found[1], found[2], found[3].astype(int)

    def _on_grid(self, grid: Array, low: float, high: float, numbers: Array, curves: Array) -> list[Array]:
        """`_brackets` for some readings, in order of their curves."""
        is_new = np.diff(curves, prepend=-1) != 0
        grid, heights = self._with_turning_points(grid, numbers[is_new])
        curves = is_new.cumsum() - 1
        of_points = curves if curves[-1] else slice(None)  # one curve needs no copy for each reading
        inside, beyond = (cells[of_points] for cells in _usable_cells(grid, heights, low, high))
        is_above = heights[of_points] > self._targets[numbers, None]
        crosses = is_above[:, 1:] != is_above[:, :-1]
        # An answer within the fitted range wins over any outside it.
        crosses &= np.where((crosses & inside).any(axis=1, keepdims=True), inside, beyond)
        cells, count = crosses.argmax(axis=1), np.count_nonzero(crosses, axis=1)
        left, right = grid[curves, cells], grid[curves, cells + 1]
        slopes = (heights[curves, cells + 1] - heights[curves, cells]) / (right - left)
        return [left, right, slopes, np.select([count == 0, count > 1], [UNREACHED, AMBIGUOUS], FINE)]

    def _heights(self, x: Array, numbers: Array) -> Array:
        """Each row of `x` on the curve of that reading."""
        return self._centre(x.ravel(), numbers.repeat(x.shape[1])).reshape(x.shape)

    def _with_turning_points(self, shared: Array, numbers: Array) -> tuple[Array, Array]:
        """A grid and its heights for each curve.

        One that turns within a cell crosses some readings twice there, which the cell's ends would hide.
        """
        heights = self._heights(grid := np.tile(shared, (len(numbers), 1)), numbers)
        rises = np.diff(heights)
        rises *= np.abs(rises) > 1e-13 * np.abs(heights[:, 1:])
        curves, turns = np.nonzero(rises[:, :-1] * rises[:, 1:] < 0)
        if not len(turns):
            return grid, heights
        left = shared[turns]
        right = shared[turns + 2]
        each = np.arange(len(turns))
        for _ in range(ZOOMS):
            trials = np.linspace(left, right, 17, axis=1)
            peaks = self._heights(trials, numbers[curves]) * np.sign(rises[curves, turns, None])
            best = np.nan_to_num(peaks, nan=-np.inf).argmax(axis=1).clip(1, 15)
            left, right = trials[each, best - 1], trials[each, best + 1]
        ranks = ranks_within(curves)
        extra = np.full((len(numbers), ranks.max() + 1), shared[-1])  # a repeated end changes nothing
        extra[curves, ranks] = (left + right) / 2
        grid = np.sort(np.hstack([grid, extra]))
        return grid, self._heights(grid, numbers)

    def _edge(self, roots: Array, numbers: Array, reach: Array, slack: Array) -> Array:
        """Walk from each root in growing strides until the band lets go of the reading, or else NaN."""
        edges = np.where(slack <= 0, roots, np.nan)
        inner = roots.copy()
        outer = np.full(len(roots), np.nan)
        strides = 0.6 * reach
        walking = np.flatnonzero(slack > 0)
        for _ in range(MAX_STRIDES):
            if not len(walking):
                break
            trial = inner[walking] + strides[walking]
            there = self._slack(trial, numbers[walking])
            outer[walking[there < 0]] = trial[there < 0]
            inner[walking[there >= 0]] = trial[there >= 0]
            strides[walking] *= np.where(np.isnan(there), 0.3, 1.3)  # NaN: past the edge of the domain
            walking = walking[~(there < 0)]
        ended = np.flatnonzero(~np.isnan(outer))
        edges[ended] = find_roots(lambda x, i: self._slack(x, numbers[ended[i]]), inner[ended], outer[ended])
        return edges


def _usable_cells(grid: Array, heights: Array, low: float, high: float) -> tuple[Array, Array]:
    """The cells within the fitted range, and those outside it up to where the curve first turns."""
    rises, each = np.diff(heights), np.arange(len(grid))
    is_below, is_above = grid[:, :-1] < low, grid[:, :-1] >= high
    inside, beyond = ~(is_below | is_above) & np.isfinite(rises), np.zeros(rises.shape, bool)
    if low < high:
        noise = 1e-13 * np.abs(heights[:, 1:])
        first = is_below.sum(axis=1)
        last = (~is_above).sum(axis=1) - 1
        for is_side, edge, outwards in ((is_below, first, -1), (is_above, last, 1)):
            goes_on = ~is_side | (rises * np.sign(rises[each, edge, None]) >= -noise)
            beyond |= is_side & np.logical_and.accumulate(goes_on[:, ::outwards], axis=1)[:, ::outwards]
    return inside, beyond
