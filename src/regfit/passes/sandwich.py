"""Robust and cluster-robust covariances."""

import numpy as np

from regfit.design.rows import Rows
from regfit.errors import DataError
from regfit.models.estimates import Sandwich
from regfit.numerics.double import Array
from regfit.options import Options
from regfit.passes.replay import Replay
from regfit.passes.residuals import Solved
from regfit.passes.summarise import role_or


def sandwich(replay: Replay, solved: Solved, options: Options) -> Sandwich | None:
    n = int(solved.summary.n)
    df = n - int(np.count_nonzero(~solved.factor.aliased))
    if df < 1 and ("robust" in options or "cluster" in options):
        raise DataError("too few rows: --robust and --cluster need more rows than coefficients.")
    if kind := options.get("robust"):
        meat = _row_meat(replay, solved, kind)
        return Sandwich(kind, _root(meat * (n / df if kind == "hc1" else 1)), df)
    if key := solved.summary.formula.labels.get("cluster"):
        scores = _cluster_scores(replay, solved, key)
        if (count := scores.shape[1]) < 2:
            raise DataError("--cluster needs at least two clusters.")
        return Sandwich(
            "cluster", _root(scores @ scores.T * count / (count - 1) * (n - 1) / df), count - 1, count
        )
    return None


def _root(meat: Array) -> Array:
    """Well conditioned or not, this is safe: the meat is in orthonormal coordinates."""
    sizes, axes = np.linalg.eigh(meat)
    return np.asarray(axes * np.sqrt(np.maximum(sizes, 0)))


def _row_meat(replay: Replay, solved: Solved, kind: str) -> Array:
    power = {"hc2": 0.5, "hc3": 1.0}.get(kind, 0.0)

    def work(rows: Rows) -> Array:
        residuals = solved.residuals(rows)
        coordinates, leverage = solved.coordinates(residuals)
        scores = (
            residuals.weights
            * residuals.values
            * np.sqrt(role_or(rows, solved.summary.formula, "frequency", 1.0))
        )
        if power:
            rows.refuse(
                leverage > 1 - 1e-10,
                f"this row alone fixes a coefficient, so --robust {kind} is undefined. Use hc1.",
            )
            scores /= (1 - leverage) ** power
        coordinates *= scores
        return np.asarray(coordinates @ coordinates.T)

    return np.asarray(sum(replay.map(work, solved.summary.design.width)))


def _cluster_scores(replay: Replay, solved: Solved, key: str) -> Array:
    """Each cluster's summed score, a column each, in the order of their names."""
    seen = replay.schema.labels[key]
    codes = [
        seen.code(name) for name in sorted(seen.names[code] for code in np.flatnonzero(replay.counts(key)))
    ]
    position = np.zeros(max(codes) + 1, np.intp)
    position[codes] = np.arange(len(codes))

    def work(rows: Rows) -> tuple[Array, Array]:
        residuals = solved.residuals(rows)
        scores = (
            residuals.weights * residuals.values * role_or(rows, solved.summary.formula, "frequency", 1.0)
        )
        return position[rows.codes_of(key)], solved.coordinates(residuals)[0] * scores

    totals = np.zeros((len(solved.factor.aliased), len(codes)))
    for clusters, scores in replay.map(work, solved.summary.design.width):
        for total, score in zip(totals, scores, strict=True):
            np.add.at(total, clusters, score)
    return totals
