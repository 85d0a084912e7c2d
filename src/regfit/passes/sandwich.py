"""Robust and cluster-robust covariances."""

import numpy as np

from regfit.design.roles import role_or
from regfit.design.rows import Rows
from regfit.errors import DataError
from regfit.models.estimates import Sandwich
from regfit.numerics.double import Array, rounded
from regfit.options import Options
from regfit.passes.replay import Replay
from regfit.passes.residuals import Solved
from regfit.passes.summarise import block_rows
from regfit.runtime.threads import ordered_map


def sandwich(replay: Replay, solved: Solved, options: Options) -> Sandwich | None:
    n = int(solved.summary.n)
    df = n - solved.factor.rank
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
    power, design = {"hc2": 0.5, "hc3": 1.0}.get(kind, 0.0), solved.summary.design
    root = design.padded(solved.factor.root.hi)
    inverse = root @ root.T
    # With many levels, summing before the change of basis is far cheaper. It squares the condition number.
    is_sparse = design.width > (len(design.terms) + 2) ** 2 / 2 + 20
    sums_first = is_sparse and (np.diag(inverse) * np.diag(solved.summary.gram.hi)).max() < 1e5

    def work(rows: Rows) -> Array:
        residuals = solved.residuals(rows)
        if sums_first:
            leverage = residuals.weights * residuals.matrix.quadratic(inverse)
        else:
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
        if sums_first:
            return rounded(residuals.matrix.weighted(scores**2).cross_product())
        coordinates *= scores
        return np.asarray(coordinates @ coordinates.T)

    if sums_first:
        meat = np.asarray(sum(ordered_map(work, replay.blocks(block_rows(design)))))
        return np.asarray(root.T @ meat @ root)
    return np.asarray(sum(replay.map(work, design.width)))


def _cluster_scores(replay: Replay, solved: Solved, key: str) -> Array:
    """Each cluster's summed score, a column each."""
    design = solved.summary.design
    names, position = replay.positions(key)

    def work(rows: Rows) -> tuple[Array, Array]:
        residuals = solved.residuals(rows)
        scores = (
            residuals.weights * residuals.values * role_or(rows, solved.summary.formula, "frequency", 1.0)
        )
        columns, values = residuals.matrix.entries()
        return position[rows.codes_of(key)] * design.width + columns, values * scores

    totals = np.zeros(len(names) * design.width)
    for cells, scores in replay.map(work, len(design.terms) + 2):
        np.add.at(totals, cells.ravel(), scores.ravel())
    return np.asarray((totals.reshape(len(names), -1) @ design.padded(solved.factor.root.hi)).T)
