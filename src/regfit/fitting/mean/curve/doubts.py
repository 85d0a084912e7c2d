"""What the data leave open about a fitted curve. Arrays here have the groups first."""

from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, listing
from regfit.fitting.mean.curve.descent import ROUGH, descend
from regfit.fitting.mean.curve.function import Function
from regfit.fitting.mean.curve.points import Survey
from regfit.fitting.mean.curve.problem import Problem, State
from regfit.numerics.distributions import critical_values

SINGULAR = 1e-9  # of the scaled Jacobian's singular values
FAR = 4  # margins: if the data accept a value so far out, the interval has no end there
HOPELESS = 30  # yardsticks: a margin this wide leaves nothing of the estimate
TIED = 0.9  # the correlation at which one value is as open as another
_WIDTH = 6  # about how many values each of a trial's spreads into
_NO_EFFECT = 1e-40  # of the residuals: a parameter that moves the curve so little has run off


class Doubts(NamedTuple):
    root: Array  # (groups, p, p), of the parameters as they are held, for σ = 1
    is_unknown: Array  # (groups, p): it has no estimate
    is_open: Array  # (groups, p, 2): its interval has no lower, or upper, end

    def of(self, contrasts: Array, gradients: Array) -> tuple[Array, Array]:
        """The same for (groups, k) values, given their gradients, and those times the root."""
        lengths, root_lengths = np.linalg.norm(contrasts, axis=-1), np.linalg.norm(self.root, axis=-1)
        is_unknown = ((gradients != 0) & self.is_unknown[:, None]).any(axis=-1)
        if not self.is_open.any():
            return is_unknown, np.zeros((*is_unknown.shape, 2), bool)
        correlations = contrasts @ self.root.mT / lengths[..., None] / root_lengths[:, None]
        return is_unknown, (correlations > TIED) @ self.is_open | (correlations < -TIED) @ self.is_open[
            ..., ::-1
        ]


def inverse_root(function: Function, state: State) -> tuple[Array, Array]:
    """A root of the inverse cross-product, and which parameters cannot be told from others."""
    by_level = state.r[:-1, :-1].transpose(3, 2, 0, 1)
    r = by_level[:, 0]
    if function.levels:  # one triangle, with a column for each parameter
        rows = np.zeros((*by_level.shape[:-1], function.size))
        np.put_along_axis(rows, function.numbers.T[None, :, None], by_level, axis=-1)
        r = np.asarray(np.linalg.qr(rows.reshape(len(by_level), -1, function.size), mode="r"))
    lengths = np.abs(r).max(axis=1)
    is_idle = lengths < _NO_EFFECT * np.sqrt(state.rss)[:, None]
    r, lengths = np.where(is_idle[:, None], 0.0, r), np.where(is_idle, 0.0, lengths)
    scaled = np.nan_to_num(r / np.where(lengths > 0, lengths, 1.0)[:, None])
    is_regular = np.abs(np.diagonal(scaled, axis1=1, axis2=2)).min(axis=1) > 1e-4
    root, is_tied = np.zeros(r.shape), np.zeros(lengths.shape, bool)
    root[is_regular] = np.linalg.inv(scaled[is_regular])
    if not is_regular.all():
        _, sizes, axes = np.linalg.svd(scaled[~is_regular])
        is_null = sizes <= SINGULAR * sizes[:, :1]
        root[~is_regular] = axes.mT / np.where(is_null, np.inf, sizes)[:, None]
        is_tied[~is_regular] = (axes.mT**2 * is_null[:, None]).sum(axis=-1) > 1e-6
    return root / np.where(lengths > 0, lengths, 1.0)[..., None], is_tied


def doubts_about(
    problem: Problem, state: State, df: Array, critical: Array, yardsticks: Array | None
) -> Doubts:
    """`yardsticks` are (groups, q) natural sizes of the nonlinear parameters, if those are known.

    One whose margin is small beside its yardstick is taken at its word. Any other is moved far out,
    and the rest are fitted again.
    """
    first, size = problem.function.linear_size, problem.function.size
    root, is_unknown = inverse_root(problem.function, state)
    margins = np.linalg.norm(root[:, first:], axis=-1) * (critical * np.sqrt(state.rss / df))[:, None]
    is_doubtful = ~is_unknown[:, first:] & (margins > 0)
    if yardsticks is not None:
        is_unknown[:, first:] |= ~(margins < HOPELESS * yardsticks)
        is_doubtful &= (margins > 0.6 * yardsticks) & ~is_unknown[:, first:]
    groups, which = np.nonzero(is_doubtful)
    is_open = np.zeros((len(root), size, 2), bool)
    trials = np.array([np.tile(groups, 2), np.tile(which, 2), np.repeat([0, 1], len(groups))])
    step = max(limits.SLICE_CELLS // (state.r[..., 0].size * _WIDTH), 2)
    for start in range(0, trials.shape[1], step):
        groups, which, sides = trials[:, start : start + step]
        held, held_root = np.arange(size - first)[:, None] == which, root[groups, first + which]
        # The others follow as they would if the curve were linear, a margin at a time.
        stride = np.einsum("gqk,gk->qg", root[groups, first:], held_root) / (held_root**2).sum(axis=1)
        stride *= np.where(sides, 1.0, -1.0) * margins[groups, which]
        enough = (state.rss * (1 + critical**2 / df))[groups]
        found, live = state.parameters[first:, groups], np.arange(len(groups))
        for done, reach in ((0, 1.5), (1.5, FAR)):
            moved = found[:, live] + (reach - done) * stride[:, live] * (held[:, live] | (done == 0))
            trial = descend(problem, moved, groups[live], 12, ROUGH, held[:, live], enough[live])
            found[:, live] = trial.parameters[first:]
            live = live[trial.rss <= enough[live]]
            if not len(live):
                break
        is_open[groups[live], first + which[live], sides[live]] = True
    doubts = Doubts(root, is_unknown, is_open)
    if is_unknown.any():  # a linear parameter may run off with an unknown one, as a plateau with its EC50
        function, lengths = problem.function, np.linalg.norm(root, axis=-1)
        correlations = root[:, :first] @ root.mT / lengths[:, :first, None] / lengths[:, None]
        is_tied = (np.abs(correlations) > TIED) & is_unknown[:, None]
        for symbol in function.linear:  # within a level, and a shared one only if no level holds it
            slots = function.slots[symbol]
            is_lost = is_tied[:, slots, function.numbers].any(axis=1)
            is_unknown[:, slots] |= (
                is_lost.all(axis=1, keepdims=True) if symbol in function.shared else is_lost
            )
    is_open[:, :first] = doubts.of(root[:, :first], np.zeros((1, 1, size)))[1]
    return doubts


def doubts_of(
    problem: Problem, state: State, found: Survey, ranges: Array | None, level: float, is_small: bool
) -> Doubts:
    """`ranges` are those of a named curve's trials, by symbol."""
    function, df = problem.function, found.n - problem.function.size
    first = function.linear_size
    sizes = np.where(function.is_log[first:, None], 1.0, np.abs(state.parameters[first:])).T
    if ranges is not None:
        assert function.curve.named is not None
        held_ranges = ranges[[function.nonlinear.index(symbol) for symbol in function.symbol_of[first:]]].T
        is_place = [symbol in function.curve.named.places.split() for symbol in function.symbol_of[first:]]
        sizes = np.where(is_place & ~function.is_log[first:], held_ranges / 5, sizes)
        # A dose a million times beyond any that was tested has no estimate, whatever its error says.
        natural, tested = function.natural(state.parameters)[first:].T, found.tested.reshape(len(sizes), -1)
        has_run_off = (natural < 1e-6 * tested.min(axis=1)[:, None]) | (
            natural > 1e6 * tested.max(axis=1)[:, None]
        )
        sizes = np.where(is_place & function.is_log[first:] & has_run_off, 0.0, sizes)
    doubts = doubts_about(
        problem, state, df, critical_values(level, df), None if ranges is None and is_small else sizes
    )
    for symbol in function.slots:  # of a flat curve, not even the plateaus: only one of them was seen
        is_flat = found.is_flat.all(axis=1, keepdims=True) if symbol in function.shared else found.is_flat
        doubts.is_unknown[:, function.slots[symbol]] |= is_flat
    return doubts


def refuse_tied(problem: Problem, state: State) -> None:
    """Parameters that are tied wherever one looks are tied by the formula, and no data could part them."""
    function = problem.function
    nearby = state.parameters[function.linear_size :] * np.array([1.0, 0.93, 1.07, 0.5])
    trials = problem.at(nearby, np.zeros(4, int))
    is_tied = inverse_root(function, trials.take(np.isfinite(trials.rss)))[1].all(axis=0)
    if len(tied := np.flatnonzero(is_tied)) > 1:
        names = listing(function.names[i] for i in function.order if i in tied)
        raise DataError(
            f"{names} cannot be told apart: only a combination of them matters. Hold one with --fix, "
            "or merge them."
        )


def is_bounded(function: Function, state: State) -> Array:
    return np.asarray((np.abs(function.natural(state.parameters)) < 1e100).all(axis=0))
