"""Covariances from the residuals themselves: robust to uneven scatter, to drift or to clusters."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, TooLittleData, quoted
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.covariance import Covariance, JointTest
from regfit.inference.residuals import Residuals, Solved
from regfit.model.predictor import UNSEEN_SHARE
from regfit.numerics.cholesky import FULL_LEVERAGE
from regfit.numerics.clusters import Rotated, wishart_df
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import rounded
from regfit.runtime.threads import ordered_map
from regfit.sample.grouping import Stack, waves
from regfit.sample.replay import Replay
from regfit.sample.summarise import block_rows

_LEVERAGE_POWER = {"hc2": 0.5, "hc3": 1.0}
_WELL_CONDITIONED = 1e5
_SINGULAR = 1e-7


class Sandwich(Covariance):
    trusts_deviance = False

    def __init__(
        self,
        solved: Solved,
        kind: str | None,
        meat: Array,
        blind: Array,
        clusters: int | None = None,
        wishart: Callable[[Array], Array] | None = None,
    ) -> None:
        """`meat` is the covariance. `blind` has a row for each direction that rests on one row or cluster.
        `wishart` gives CR2's df, which depend on the directions."""
        super().__init__(solved.sigma, clusters - 1 if clusters else int(solved.n) - solved.rank)
        sizes, axes = np.linalg.eigh(meat)  # safe however the columns are conditioned: these are orthonormal
        self._root, self._wishart = axes * np.sqrt(np.maximum(sizes, 0)), wishart
        self.name = f"cluster {kind or ''}".strip() if clusters else kind
        self.blind = blind if len(blind) else None
        self.clusters = clusters
        self.has_separate_df = bool(wishart)

    def spread(self, contrasts: Array) -> Array:
        return np.asarray(contrasts @ self._root)

    def _sees(self, contrasts: Array) -> Array:
        """For each row, whether the residuals tell its variance."""
        unseen = 0.0 if self.blind is None else ((contrasts @ self.blind.T) ** 2).sum(axis=-1)
        return np.asarray(unseen <= UNSEEN_SHARE * (contrasts**2).sum(axis=-1))

    def df(self, contrasts: Array) -> Array:
        if contrasts.ndim > 2:
            return np.array([self.df(contrast) for contrast in contrasts])
        df = np.where(self._sees(contrasts), float(self.residual_df), np.nan)
        if self._wishart and (which := np.isfinite(df) & contrasts.any(axis=1)).any():
            df[which] = self._wishart(
                (contrasts[which] / np.linalg.norm(contrasts[which], axis=1)[:, None])[..., None]
            )
        return df

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        if self._wishart or not self._sees(directions[:, :given].T).all():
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
        if self._wishart:
            wishart = float(self._wishart(directions[None])[0])
            if (df := wishart - count + 1) <= 0:
                return JointTest()
            statistic *= df / wishart
        return JointTest(statistic, df, float(f_tail(statistic, count, df)))


def sandwich(replay: Replay, solved: Solved, kind: str | None) -> Sandwich:
    """`kind` is that of --robust."""
    if key := solved.formula.labels.get("cluster"):
        return _clustered(replay, solved, key, kind)
    meat, blind = newey_west(replay, solved) if kind == "hac" else _by_row(replay, solved, kind)
    return Sandwich(solved, kind, meat * small_sample_factor(solved, kind, None), blind)


def small_sample_factor(solved: Solved, kind: str | None, clusters: int | None) -> float:
    """For the kinds that do not correct each residual by its leverage."""
    if kind not in ("hc1", "hac"):
        return 1.0
    return ((solved.n - 1) * clusters / (clusters - 1) if clusters else solved.n) / (solved.n - solved.rank)


def whitened(solved: Solved, rows: Rows) -> tuple[Array, Array]:
    """The (p, n) coordinates and the residuals, each scaled by the root of its weight."""
    residuals = solved.residuals(rows)
    scale = np.sqrt(residuals.weights * role_or(rows, solved.formula, "frequency", 1.0))
    return solved.coordinates(residuals)[0] * scale, residuals.values * scale


def row_scores(
    solved: Solved, rows: Rows, residuals: Residuals, leverage: Array, kind: str | None
) -> tuple[Array, Array]:
    """What multiplies each row's coordinates, and whether the row fixes its own fitted value."""
    frequency = role_or(rows, solved.formula, "frequency", 1.0)
    scores = residuals.weights * residuals.values * np.sqrt(frequency)
    is_alone = leverage * frequency >= FULL_LEVERAGE
    if kind in _LEVERAGE_POWER:
        scores /= np.where(is_alone, 1.0, 1 - leverage) ** _LEVERAGE_POWER[kind]
    return scores, is_alone


def _by_row(replay: Replay, solved: Solved, kind: str | None) -> tuple[Array, Array]:
    """The sum of the scores' squares, and the rows of full leverage."""
    root = solved.root
    blocks = replay.blocks(max(limits.BLOCK_CELLS // solved.width, 512))
    sums_first = False
    inverse = np.zeros((0, 0))
    if solved.linear:
        inverse = root @ root.T
        # With many levels, summing before the change of basis is far cheaper.
        # It squares the condition number.
        design, squares = solved.linear[0].design, solved.linear[0].squares
        is_sparse = design.width > (len(design.terms) + 2) ** 2 / 2 + 20
        if sums_first := is_sparse and (np.diag(inverse) * squares).max() < _WELL_CONDITIONED:
            blocks = replay.blocks(block_rows(design))

    def work(rows: Rows) -> tuple[Array, Array]:
        residuals = solved.residuals(rows)
        if sums_first:
            leverage = residuals.weights * residuals.matrix.quadratic(inverse)
        else:
            coordinates, leverage = solved.coordinates(residuals)
        scores, is_alone = row_scores(solved, rows, residuals, leverage, kind)
        blind = whitened(solved, rows.take(is_alone))[0].T if is_alone.any() else root[:0]
        if sums_first:
            return rounded(residuals.matrix.weighted(scores**2).cross_product()), blind
        coordinates *= scores
        return coordinates @ coordinates.T, blind

    meat, blind = 0.0 * inverse if sums_first else np.zeros((root.shape[1],) * 2), []
    for block_meat, block_blind in ordered_map(work, blocks):
        meat += block_meat
        blind.append(block_blind)
    return root.T @ meat @ root if sums_first else meat, np.concatenate(blind)


def newey_west(replay: Replay, solved: Solved) -> tuple[Array, Array]:
    """Bartlett's weights are what squaring the sums of a moving window gives."""
    lags, size = int(4 * (replay.size / 100) ** (2 / 9)), solved.root.shape[1]
    meat = np.zeros((size, size))
    recent = np.zeros((size, lags))
    blind = []

    def add(scores: Array) -> Array:
        nonlocal meat
        scores = np.hstack([recent, scores])
        totals = np.hstack([np.zeros((size, 1)), scores]).cumsum(axis=1)
        windows = totals[:, lags + 1 :] - totals[:, : -lags - 1]
        meat = meat + windows @ windows.T
        return np.asarray(scores[:, scores.shape[1] - lags :])

    for coordinates, residuals in replay.map(lambda rows: whitened(solved, rows), size):
        blind.append(coordinates.T[(coordinates**2).sum(axis=0) >= FULL_LEVERAGE])
        recent = add(coordinates * residuals)
    add(np.zeros((size, lags)))
    return meat / (lags + 1), np.concatenate(blind)


def cluster_count(replay: Replay, key: str) -> int:
    if (count := int(np.count_nonzero(replay.counts(key)))) < 2:
        raise TooLittleData(f"--cluster needs at least two clusters, and {quoted(key)} has one.")
    return count


def cluster_work(sizes: Array, width: int, is_cr2: bool) -> float:
    """Multiplications, roughly. A cluster's rows are rotated into no more than there are columns."""
    ranks = np.minimum(sizes, width).astype(float)
    return float(width * (width * ranks.sum() if is_cr2 else ranks @ ranks))


def too_slow(solved: Solved, would_cr1_do: bool) -> DataError:
    advice = "Add --robust hc1" if would_cr1_do else "Use fewer terms, or --random in place of --cluster"
    return DataError(
        f"--cluster would take minutes with {solved.rank:,} coefficients and these clusters. {advice}."
    )


def by_cluster[T](
    replay: Replay, key: str, width: int, together: Callable[[Stack], T], alone: Callable[[Replay], T]
) -> Iterator[T]:
    """Small clusters are taken in stacks, and large ones singly."""
    for wave in waves(replay, key):
        runs = list(wave.like_sized(width))
        yield from ordered_map(together, map(wave.stack, runs))
        stacked = {group for run in runs for group in run.tolist()}
        yield from (alone(wave.alone(group)) for group in wave.groups if group not in stacked)


def _clustered(replay: Replay, solved: Solved, key: str, kind: str | None) -> Sandwich:
    """CR2, or with a `kind` CR1."""
    count, sizes = cluster_count(replay, key), replay.counts(key)
    if cluster_work(sizes, solved.width, is_cr2=not kind) > limits.MAX_CLUSTER_WORK:
        raise too_slow(solved, cluster_work(sizes, solved.width, is_cr2=False) <= limits.MAX_CLUSTER_WORK)
    meat = np.zeros((solved.width - 1,) * 2)
    blind = []
    rotated = []
    for some in _rotated(replay, solved, key):
        scores = some.scores(corrected=not kind)
        meat += scores.T @ scores * small_sample_factor(solved, kind, count)
        blind.append(some.blind)
        rotated += [] if kind else [some]  # for the df
    return Sandwich(
        solved, kind, meat, np.concatenate(blind), count, None if kind else partial(wishart_df, rotated)
    )


def _rotated(replay: Replay, solved: Solved, key: str) -> Iterator[Rotated]:
    width = solved.width

    def together(stack: Stack) -> Rotated:
        coordinates, residuals = whitened(solved, stack.rows)
        rows = coordinates.T.reshape(*stack.is_real.shape, -1) * stack.is_real[..., None]
        return Rotated.of_rows(rows, residuals.reshape(stack.is_real.shape))

    def alone(cluster_rows: Replay) -> Rotated:
        if cluster_rows.size < width:
            coordinates, residuals = whitened(solved, next(cluster_rows.blocks(2 * width)))
            return Rotated.of_rows(coordinates.T[None], residuals[None])
        sums = np.zeros((solved.root.shape[1], solved.root.shape[1] + 1))
        for coordinates, residuals in cluster_rows.map(lambda rows: whitened(solved, rows), width):
            sums += coordinates @ np.vstack([coordinates, residuals]).T
        return Rotated.of_sums(sums[None, :, :-1], sums[None, :, -1])

    return by_cluster(replay, key, width, together, alone)
