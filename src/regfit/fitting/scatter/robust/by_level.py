"""Robust errors beside an eliminated factor, for its levels too, in time and memory linear in them.

The covariance of two levels is never needed, except with the baseline. So each level's score is split into
what it shares with the other columns' scores and a rest, and one coordinate stands for all the rests.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import quoted
from regfit.fitting.scatter.robust.sandwich import (
    Sandwich,
    by_cluster,
    cluster_count,
    newey_west,
    row_scores,
    small_sample_factor,
    too_slow,
    whitened,
)
from regfit.formula.rows import Rows
from regfit.inference.covariance import Covariance, JointTest
from regfit.inference.residuals import Solved
from regfit.model.predictor import UNSEEN_SHARE
from regfit.numerics.crossed import WHOLE, Crossed, Units, crossed_df
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import DD
from regfit.numerics.grouping import ranks_within
from regfit.runtime.threads import ordered_map
from regfit.sample.grouping import Stack
from regfit.sample.large_factor import Eliminated
from regfit.sample.replay import Replay

_SINGULAR = 1e-7


class _Products:
    """The sums of squares and products of some units' scores."""

    def __init__(self, large: Eliminated) -> None:
        self._large = large
        size = len(large.others) - 1
        count = len(large.level_weights)
        self.shared = np.zeros((size, size))
        self.by_level = np.zeros((size + 2, count))  # with each column's score, the baseline's and its own

    def add(self, units: Units) -> None:
        shared, by_level, places = units
        self.shared += shared.T @ shared
        partners = (*shared.T[..., None], (by_level * (places == 0)).sum(axis=1, keepdims=True), by_level)
        for sums, partner in zip(self.by_level, partners, strict=True):
            sums += np.bincount(places.ravel(), (by_level * partner).ravel(), len(sums))

    def roots(self, plain: Array) -> tuple[Array, Array]:
        """For the coefficients and for the parameters, from the root of the plain fit."""
        large, scales = self._large, self._large.level_weights**-0.5
        sizes, axes = np.linalg.eigh(self.shared)
        sizes = np.sqrt(np.where(sizes > 1e-14 * sizes.max(initial=0), sizes, 0.0))
        shares = self.by_level[:-2].T @ axes / np.where(sizes > 0, sizes, np.inf) * scales[:, None]
        rests = np.maximum(self.by_level[-1] * scales**2 - (shares**2).sum(axis=1), 0.0)
        with_baseline = self.by_level[-2] * scales * scales[0] - shares @ shares[0]
        root = large.of_levels(np.column_stack([shares, np.sqrt(rests)]))
        root[:, :-1] += plain[:, :-1] @ (axes * sizes)
        raw = large.to_raw(DD(root))
        raw[large.factor.coded.span, -1] = np.sqrt(np.maximum(rests + rests[0] - 2 * with_baseline, 0.0))[1:]
        return raw, root


class _Sums:
    """What a pass over the rows or clusters gathers."""

    def __init__(self, large: Eliminated, df: float) -> None:
        self.scores, self.blind = _Products(large), _Products(large)
        self.blind_directions = [self.blind.shared[:0]]  # among the other columns
        self.level_df = df
        self.is_by_row = False  # no unit of the scores touches two levels
        self.wishart: Callable[[Array], Array] | None = None

    def add(self, scores: Units, blind: Units) -> None:
        self.scores.add(scores)
        self.blind.add(blind)
        self.blind_directions.append(blind.shared)


class ByLevel(Covariance):
    """Its contrasts hold each estimate's spread, and then the part of that which has no estimate."""

    trusts_deviance = False

    def __init__(self, large: Eliminated, plain: DD, shared: Sandwich, sums: _Sums) -> None:
        """`plain` is the fit's root, and `shared` the covariance of the other columns alone."""
        super().__init__(shared.sigma, shared.residual_df)
        self.name, self.clusters, self.has_separate_df = shared.name, shared.clusters, shared.has_separate_df
        self._shared, self._large, self._sums = shared, large, sums
        df = np.full(len(large.level_weights), sums.level_df)
        if np.isnan(sums.level_df):
            self.omission = (
                f"The levels of {quoted(large.factor.coded.term.label)} get no errors of their own: each "
                "rests on a single cluster, or there are more than the limits allow. "
                "The other terms have theirs."
            )
        (self._raw, root), (raw_blind, blind_root) = sums.scores.roots(plain.hi), sums.blind.roots(plain.hi)
        self._root = np.hstack([root, blind_root[:, blind_root.any(axis=0)]])
        self.blind = np.eye(self._root.shape[1])[root.shape[1] :] if blind_root.any() else None
        contrasts, others = large.to_raw(plain), large.others[:-1]
        self._df = large.spread_over(shared.df(contrasts[others, :-1]), df[1:], df[0])[:-1]
        self._df[(raw_blind**2).sum(axis=1) > UNSEEN_SHARE * (contrasts**2).sum(axis=1)] = np.nan

    def contrasts(self, coefficients: Array, parameters: Array) -> tuple[Array, Array]:
        return self._raw, self._root

    def spread(self, contrasts: Array) -> Array:
        return contrasts[:, : self._raw.shape[1]]

    def df(self, contrasts: Array) -> Array:
        return self._df

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        return self._shared.test(directions, effects, given)

    def test_levels(self, slopes: Array, with_others: bool) -> JointTest:
        """Wald's test, as the distance from the fit to the nearest model without those terms.

        The scores' covariance is diagonal among the levels, so a Schur complement inverts it.
        """
        large, sums = self._large, self._sums
        shared, between, diagonal = sums.scores.shared, sums.scores.by_level[:-2], sums.scores.by_level[-1]
        if not sums.is_by_row or self.blind is not None or not diagonal.min() > _SINGULAR**2 * diagonal.max():
            return JointTest()
        # The intercept, the other columns and the fit, along the coordinates of those columns and of the
        # levels
        others = slopes[large.others[:-1]]
        constants = slopes[0] + np.append(0.0, slopes[large.factor.coded.span])
        within, means = large.inner().r[:-1, :-1], large.level_means[:-1].T
        upper = np.column_stack([np.zeros(len(others)), within, within @ others])
        lower = np.column_stack([np.ones(len(means)), means, constants + means @ others])
        lower *= np.sqrt(large.level_weights)[:, None]
        kept = [0, -1] if with_others else slice(None)
        upper, lower = upper[:, kept] - between / diagonal @ lower[:, kept], lower[:, kept]
        root = np.linalg.cholesky(shared - between / diagonal @ between.T)
        whitened_columns = np.vstack([np.linalg.solve(root, upper), lower / np.sqrt(diagonal)[:, None]])
        df = len(diagonal) - 1 + len(others) * with_others
        statistic = float(np.asarray(np.linalg.qr(whitened_columns, mode="r"))[-1, -1] ** 2 / df)
        return JointTest(statistic, self.residual_df, float(f_tail(statistic, df, self.residual_df)))


def by_level(replay: Replay, solved: Solved, large: Eliminated, kind: str | None) -> ByLevel:
    """`kind` is that of --robust."""
    assert solved.linear is not None
    count = cluster_count(replay, key) if (key := solved.formula.labels.get("cluster")) else None
    sums = _Sums(large, count - 1 if count else solved.n - solved.rank)
    if key:
        _sum_clusters(sums, _crossed(replay, solved, large, key), is_corrected=not kind)
    elif kind == "hac":  # its windows mix the levels, which therefore go without
        meat, alone = newey_west(replay, solved)
        nothing = np.zeros((len(alone), 0), int)
        sums.blind_directions.append(alone[:, :-1])
        sums.blind.add(Units(alone[:, :-1], nothing, nothing))
        sums.scores.shared, sums.blind.by_level[-1], sums.level_df = meat[:-1, :-1], 1.0, np.nan
    else:
        blocks = replay.blocks(max(limits.BLOCK_CELLS // solved.width, len(large.level_weights)))
        sums.is_by_row = True
        for units in ordered_map(partial(_of_rows, solved, large, kind), blocks):
            sums.add(*units)
    for part in (sums.scores.shared, sums.scores.by_level):
        part *= small_sample_factor(solved, kind, count)
    shared = Sandwich(solved, kind, sums.scores.shared, np.vstack(sums.blind_directions), count, sums.wishart)
    return ByLevel(large, solved.linear[1].root, shared, sums)


def _of_rows(solved: Solved, large: Eliminated, kind: str | None, rows: Rows) -> tuple[Units, Units]:
    """The rows' scores, and those rows that fix their own fitted values."""
    residuals, places = solved.residuals(rows), large.factor.places(rows)[:, None]
    coordinates, leverage = solved.coordinates(residuals)
    scores, is_alone = row_scores(solved, rows, residuals, leverage, kind)
    of_rows, alone = (coordinates * scores).T, whitened(solved, rows.take(is_alone))[0].T
    return Units(of_rows[:, :-1], of_rows[:, -1:], places), Units(
        alone[:, :-1], alone[:, -1:], places[is_alone]
    )


def _sum_clusters(sums: _Sums, parts: Iterator[tuple[Crossed, Array]], is_corrected: bool) -> None:
    kept = []
    for clusters, whole_levels in parts:
        blind, least = clusters.spectrum()
        images = clusters.corrected(least) if is_corrected else clusters.plain()
        sums.add(images.scores, blind)
        sums.blind.by_level[-1, whole_levels] = 1.0
        if is_corrected:
            kept.append(images)
    if is_corrected:  # a level's df would need its covariance with every other
        sums.level_df, sums.wishart = np.nan, partial(crossed_df, kept)


def _crossed(replay: Replay, solved: Solved, large: Eliminated, key: str) -> Iterator[tuple[Crossed, Array]]:
    """Clusters, some at a time, and the levels that lie wholly in one of them."""
    count, sizes = len(large.level_weights), replay.counts(key)
    if (
        solved.width**2 * (np.minimum(sizes, count).sum() + np.count_nonzero(sizes) * solved.width)
        > limits.MAX_CLUSTER_WORK
    ):
        raise too_slow(solved, would_cr1_do=False)

    def values_of(rows: Rows) -> tuple[Array, Array]:
        """The other columns and the residuals, and each row's coordinate along its level."""
        coordinates, residuals = whitened(solved, rows)
        return np.vstack([coordinates[:-1], residuals]), coordinates[-1]

    def together(stack: Stack) -> tuple[Crossed, Array]:
        values, along = (of_rows * stack.is_real.ravel() for of_rows in values_of(stack.rows))
        owners = np.arange(len(stack.groups)).repeat(stack.is_real.shape[1])
        cells, members = np.unique(owners * count + large.factor.places(stack.rows), return_inverse=True)
        sums = np.array([np.bincount(members, of_rows * along) for of_rows in (*values, along)])
        values = values.reshape(-1, *stack.is_real.shape).swapaxes(0, 1)
        levels, clusters = np.divmod(cells, count)
        return _in_cells(values[:, :-1] @ values.mT, levels, clusters, sums)

    def alone(of_rows: Replay) -> tuple[Crossed, Array]:
        totals, sums = np.zeros((solved.width - 2, solved.width - 1)), np.zeros((solved.width, count))
        for rows in of_rows.blocks(max(limits.BLOCK_CELLS // solved.width, count)):
            values, along = values_of(rows)
            totals += values[:-1] @ values.T
            sums += large.factor.sums(rows, np.vstack([values, along]) * along)
        places = np.flatnonzero(sums[-1])
        return _in_cells(totals[None], 0 * places, places, sums[:, places])

    return by_cluster(replay, key, solved.width, together, alone)


def _in_cells(totals: Array, owners: Array, places: Array, sums: Array) -> tuple[Crossed, Array]:
    """`sums` has a column for each cell, in order of their clusters, and last their shares."""
    is_whole = sums[-1] >= WHOLE
    kept = np.flatnonzero(~is_whole & (sums[-1] > 0))
    owners, kept_sums = owners[kept], sums[:, kept]
    ranks = ranks_within(owners)
    shape = (len(totals), ranks.max(initial=-1) + 1)
    found = Crossed(totals, np.zeros((*shape, len(sums) - 1)), np.zeros(shape), np.zeros(shape, int))
    found.cells[owners, ranks] = (kept_sums[:-1] / np.sqrt(kept_sums[-1])).T
    found.shares[owners, ranks], found.places[owners, ranks] = kept_sums[-1], places[kept]
    return found, places[is_whole]
