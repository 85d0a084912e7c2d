"""Covariances from the residuals themselves: robust to uneven scatter, to drift or to clusters."""

from collections.abc import Iterator, Sequence

import numpy as np

from regfit import limits
from regfit.errors import DataError, TooLittleData, quoted
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.covariance import Covariance, JointTest
from regfit.inference.residuals import Solved
from regfit.model.predictor import UNSEEN_SHARE
from regfit.numerics.cholesky import FULL_LEVERAGE
from regfit.numerics.clusters import Rotated, wishart_df
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import Array, rounded
from regfit.runtime.threads import ordered_map
from regfit.sample.grouping import Stack, waves
from regfit.sample.replay import Replay
from regfit.sample.summarise import block_rows

_LEVERAGE_POWER = {"hc2": 0.5, "hc3": 1.0}
_WELL_CONDITIONED = 1e5
_SINGULAR = 1e-7


class Sandwich(Covariance):
    def __init__(self, name: str, meat: Array, residual_df: int, blind: Array, sigma: float) -> None:
        """`meat` is the covariance. `blind` has a row for each direction that rests on one row or cluster."""
        super().__init__(sigma, residual_df)
        sizes, axes = np.linalg.eigh(meat)  # safe however the columns are conditioned: these are orthonormal
        self._root = axes * np.sqrt(np.maximum(sizes, 0))
        self.name, self.blind = name, blind if len(blind) else None
        self.rotated: Sequence[Rotated] = ()  # for CR2, whose df depend on the direction

    def spread(self, contrasts: Array) -> Array:
        return np.asarray(contrasts @ self._root)

    def _sees(self, contrasts: Array) -> Array:
        """For each row, whether the residuals tell its variance."""
        unseen = 0.0 if self.blind is None else ((contrasts @ self.blind.T) ** 2).sum(axis=-1)
        return np.asarray(unseen <= UNSEEN_SHARE * (contrasts**2).sum(axis=-1))

    def df(self, contrasts: Array) -> Array:
        if contrasts.ndim > 2:
            return np.array([self.df(own) for own in contrasts])
        df = np.where(self._sees(contrasts), float(self.residual_df), np.nan)
        for i in np.flatnonzero(np.isfinite(df) & contrasts.any(axis=1)) if self.rotated else ():
            df[i] = wishart_df(self.rotated, contrasts[i, :, None] / np.linalg.norm(contrasts[i]))
        return df

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        if self.rotated or not self._sees(directions[:, :given].T).all():
            directions, given = directions[:, given:], 0
        count = directions.shape[1] - given
        if not count or not self._sees(directions.T).all():
            return JointTest()
        axes, sizes, _ = np.linalg.svd(self.spread(directions.T), full_matrices=False)
        if len(sizes) < count + given or sizes[-1] <= _SINGULAR * sizes[0]:
            return JointTest()
        triangle = np.asarray(np.linalg.qr((axes * sizes).T, mode="r")).T
        statistic = float((np.linalg.solve(triangle, directions.T @ effects)[given:] ** 2).sum() / count)
        df = float(self.residual_df)
        if self.rotated:
            wishart = wishart_df(self.rotated, directions)
            if (df := wishart - count + 1) <= 0:
                return JointTest()
            statistic *= df / wishart
        return JointTest(statistic, df, float(f_tail(statistic, count, df)))


def sandwich(replay: Replay, solved: Solved, kind: str | None) -> Sandwich:
    """`kind` is that of --robust."""
    key, large = solved.formula.labels.get("cluster"), solved.eliminated
    if large is None:
        return _sandwich(replay, solved, kind)
    # The last coordinate stands for the levels. It counts in a row's leverage, but has no variance here.
    last = np.eye(solved.root.shape[1])[-1]
    found = _sandwich(replay, solved._replace(root=solved.root * (1 - last)) if key else solved, kind)
    found.blind = np.vstack(
        [*(() if found.blind is None else found.blind[found.blind[:, :-1].any(axis=1)]), last]
    )
    found.lacks_levels = not large.factor.is_nested
    return found


def _sandwich(replay: Replay, solved: Solved, kind: str | None) -> Sandwich:
    n = int(solved.n)
    if (df := n - solved.rank) < 1:
        raise TooLittleData("too few rows: --robust and --cluster need more rows than coefficients.")
    if key := solved.formula.labels.get("cluster"):
        return _by_cluster(replay, solved, key, (n - 1) / df if kind else None)
    assert kind is not None
    meat, blind = _newey_west(replay, solved) if kind == "hac" else _by_row(replay, solved, kind)
    return Sandwich(kind, meat * (n / df if kind in ("hc1", "hac") else 1), df, blind, solved.sigma)


def _whitened(solved: Solved, rows: Rows) -> tuple[Array, Array]:
    """The (p, n) coordinates and the residuals, each scaled by the root of its weight."""
    residuals = solved.residuals(rows)
    scale = np.sqrt(residuals.weights * role_or(rows, solved.formula, "frequency", 1.0))
    return solved.coordinates(residuals)[0] * scale, residuals.values * scale


def _by_row(replay: Replay, solved: Solved, kind: str) -> tuple[Array, Array]:
    """The sum of the scores' squares, and the rows of full leverage."""
    root, blocks, sums_first = (
        solved.root,
        replay.blocks(max(limits.BLOCK_CELLS // solved.width, 512)),
        False,
    )
    inverse = np.zeros((0, 0))
    if solved.linear and not solved.eliminated:
        inverse = root @ root.T
        # With many levels, summing before the change of basis is far cheaper.
        # It squares the condition number.
        design, squares = solved.linear[0].design, np.diag(solved.linear[0].gram.hi)
        is_sparse = design.width > (len(design.terms) + 2) ** 2 / 2 + 20
        if sums_first := is_sparse and (np.diag(inverse) * squares).max() < _WELL_CONDITIONED:
            blocks = replay.blocks(block_rows(design))

    def work(rows: Rows) -> tuple[Array, Array]:
        residuals, frequency = solved.residuals(rows), role_or(rows, solved.formula, "frequency", 1.0)
        if sums_first:
            leverage = residuals.weights * residuals.matrix.quadratic(inverse)
        else:
            coordinates, leverage = solved.coordinates(residuals)
        scores = residuals.weights * residuals.values * np.sqrt(frequency)
        blind = np.zeros((0, root.shape[1]))
        if (is_alone := leverage * frequency >= FULL_LEVERAGE).any():
            blind, leverage = _whitened(solved, rows.take(is_alone))[0].T, np.where(is_alone, 0.0, leverage)
        if kind in _LEVERAGE_POWER:
            scores /= (1 - leverage) ** _LEVERAGE_POWER[kind]
        if sums_first:
            return rounded(residuals.matrix.weighted(scores**2).cross_product()), blind
        coordinates *= scores
        return coordinates @ coordinates.T, blind

    meat, blind = 0.0 * inverse if sums_first else np.zeros((root.shape[1],) * 2), []
    for own_meat, own_blind in ordered_map(work, blocks):
        meat += own_meat
        blind.append(own_blind)
    return root.T @ meat @ root if sums_first else meat, np.concatenate(blind)


def _newey_west(replay: Replay, solved: Solved) -> tuple[Array, Array]:
    """Bartlett's weights are what squaring the sums of a moving window gives."""
    lags, size = int(4 * (replay.size / 100) ** (2 / 9)), solved.root.shape[1]
    meat, recent, blind = np.zeros((size, size)), np.zeros((size, lags)), []

    def add(scores: Array) -> Array:
        nonlocal meat
        scores = np.hstack([recent, scores])
        totals = np.hstack([np.zeros((size, 1)), scores]).cumsum(axis=1)
        windows = totals[:, lags + 1 :] - totals[:, : -lags - 1]
        meat = meat + windows @ windows.T
        return np.asarray(scores[:, scores.shape[1] - lags :])

    for coordinates, residuals in replay.map(lambda rows: _whitened(solved, rows), size):
        blind.append(coordinates.T[(coordinates**2).sum(axis=0) >= FULL_LEVERAGE])
        recent = add(coordinates * residuals)
    add(np.zeros((size, lags)))
    return meat / (lags + 1), np.concatenate(blind)


def _by_cluster(replay: Replay, solved: Solved, key: str, plain_factor: float | None) -> Sandwich:
    """CR2, or with `plain_factor` CR1."""
    if (count := int(np.count_nonzero(replay.counts(key)))) < 2:
        raise TooLittleData(f"--cluster needs at least two clusters, and {quoted(key)} has one.")
    if solved.width**2 * int(np.minimum(replay.counts(key), solved.width).sum()) > limits.MAX_CLUSTER_WORK:
        raise DataError(
            f"--cluster would take minutes with {solved.width - 1:,} columns and these clusters. "
            f"If one factor makes "
            "most of them, add --robust hc1, or move that factor to --random."
        )
    rotated = list(_rotated(replay, solved, key))
    scores = np.concatenate([some.scores(corrected=plain_factor is None) for some in rotated])
    blind, meat = np.concatenate([some.blind for some in rotated]), scores.T @ scores
    if plain_factor is None:
        found = Sandwich("cluster", meat, count - 1, blind, solved.sigma)
        found.rotated, found.has_own_df = rotated, True
    else:
        found = Sandwich(
            "cluster hc1", meat * count / (count - 1) * plain_factor, count - 1, blind, solved.sigma
        )
    found.clusters = count
    return found


def _rotated(replay: Replay, solved: Solved, key: str) -> Iterator[Rotated]:
    width = solved.width

    def together(stack: Stack) -> Rotated:
        coordinates, residuals = _whitened(solved, stack.rows)
        rows = coordinates.T.reshape(*stack.is_real.shape, -1) * stack.is_real[..., None]
        return Rotated.of_rows(rows, residuals.reshape(stack.is_real.shape))

    def alone(own: Replay) -> Rotated:
        if own.size < width:
            coordinates, residuals = _whitened(solved, next(own.blocks(2 * width)))
            return Rotated.of_rows(coordinates.T[None], residuals[None])
        sums = np.zeros((solved.root.shape[1], solved.root.shape[1] + 1))
        for coordinates, residuals in own.map(lambda rows: _whitened(solved, rows), width):
            sums += coordinates @ np.vstack([coordinates, residuals]).T
        return Rotated.of_sums(sums[None, :, :-1], sums[None, :, -1])

    for wave in waves(replay, key):
        runs = list(wave.like_sized(width))
        yield from ordered_map(together, map(wave.stack, runs))
        stacked = {group for run in runs for group in run.tolist()}
        yield from (alone(wave.alone(group)) for group in wave.groups if group not in stacked)
