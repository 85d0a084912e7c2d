"""Covariances from the residuals themselves: robust to uneven scatter, to drift or to clusters."""

from collections.abc import Iterator

import numpy as np

from regfit.design.roles import role_or
from regfit.design.rows import Rows
from regfit.errors import TooLittleData, quoted
from regfit.models.covariance import Sandwich
from regfit.numerics.clusters import FULL_LEVERAGE, Rotated
from regfit.numerics.double import Array, rounded
from regfit.options import Options
from regfit.passes.grouping import Stack, waves
from regfit.passes.replay import Replay
from regfit.passes.residuals import Solved
from regfit.passes.summarise import block_rows
from regfit.runtime.threads import ordered_map

_LEVERAGE_POWER = {"hc2": 0.5, "hc3": 1.0}
_WELL_CONDITIONED = 1e5


def sandwich(replay: Replay, solved: Solved, options: Options) -> Sandwich | None:
    kind, key = options.get("robust"), solved.summary.formula.labels.get("cluster")
    if not kind and not key:
        return None
    n = int(solved.summary.n)
    if (df := n - solved.factor.rank) < 1:
        raise TooLittleData("too few rows: --robust and --cluster need more rows than coefficients.")
    if key:
        return _by_cluster(replay, solved, key, (n - 1) / df if kind else None)
    assert kind is not None
    meat, blind = _newey_west(replay, solved) if kind == "hac" else _by_row(replay, solved, kind)
    return Sandwich(kind, _root(meat * (n / df if kind in ("hc1", "hac") else 1)), df, blind)


def _root(meat: Array) -> Array:
    """Well conditioned or not, this is safe: the meat is in orthonormal coordinates."""
    sizes, axes = np.linalg.eigh(meat)
    return np.asarray(axes * np.sqrt(np.maximum(sizes, 0)))


def _whitened(solved: Solved, rows: Rows) -> tuple[Array, Array]:
    """The (p, n) coordinates and the residuals, each scaled by the root of its weight."""
    residuals = solved.residuals(rows)
    scale = np.sqrt(residuals.weights * role_or(rows, solved.summary.formula, "frequency", 1.0))
    return solved.coordinates(residuals)[0] * scale, residuals.values * scale


def _by_row(replay: Replay, solved: Solved, kind: str) -> tuple[Array, Array]:
    """The sum of the scores' squares, and the rows of full leverage."""
    design = solved.summary.design
    root = design.padded(solved.factor.root.hi)
    inverse = root @ root.T
    # With many levels, summing before the change of basis is far cheaper. It squares the condition number.
    is_sparse = design.width > (len(design.terms) + 2) ** 2 / 2 + 20
    sums_first = is_sparse and (np.diag(inverse) * np.diag(solved.summary.gram.hi)).max() < _WELL_CONDITIONED

    def work(rows: Rows) -> tuple[Array, Array]:
        residuals, frequency = solved.residuals(rows), role_or(rows, solved.summary.formula, "frequency", 1.0)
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
    parts = (
        ordered_map(work, replay.blocks(block_rows(design))) if sums_first else replay.map(work, design.width)
    )
    for own_meat, own_blind in parts:
        meat += own_meat
        blind.append(own_blind)
    return root.T @ meat @ root if sums_first else meat, np.concatenate(blind)


def _newey_west(replay: Replay, solved: Solved) -> tuple[Array, Array]:
    """Bartlett's weights are what squaring the sums of a moving window gives."""
    lags, size = int(4 * (replay.size / 100) ** (2 / 9)), len(solved.factor.aliased)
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
    rotated = list(_rotated(replay, solved, key))
    scores = np.concatenate([some.scores(corrected=plain_factor is None) for some in rotated])
    blind, meat = np.concatenate([some.blind for some in rotated]), scores.T @ scores
    if plain_factor is None:
        return Sandwich("cluster", _root(meat), count - 1, blind, count, rotated)
    return Sandwich("cluster hc1", _root(meat * count / (count - 1) * plain_factor), count - 1, blind, count)


def _rotated(replay: Replay, solved: Solved, key: str) -> Iterator[Rotated]:
    width = solved.summary.design.width

    def together(stack: Stack) -> Rotated:
        coordinates, residuals = _whitened(solved, stack.rows)
        rows = coordinates.T.reshape(*stack.is_real.shape, -1) * stack.is_real[..., None]
        return Rotated.of_rows(rows, residuals.reshape(stack.is_real.shape))

    def alone(own: Replay) -> Rotated:
        if own.size < width:
            coordinates, residuals = _whitened(solved, next(own.blocks(2 * width)))
            return Rotated.of_rows(coordinates.T[None], residuals[None])
        sums = np.zeros((len(solved.factor.aliased), len(solved.factor.aliased) + 1))
        for coordinates, residuals in own.map(lambda rows: _whitened(solved, rows), width):
            sums += coordinates @ np.vstack([coordinates, residuals]).T
        return Rotated.of_sums(sums[None, :, :-1], sums[None, :, -1])

    for wave in waves(replay, key):
        runs = list(wave.like_sized(width))
        yield from ordered_map(together, map(wave.stack, runs))
        stacked = {group for run in runs for group in run.tolist()}
        yield from (alone(wave.alone(group)) for group in wave.groups if group not in stacked)
