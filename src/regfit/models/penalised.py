"""Ridge, lasso and elastic net, with the penalty given or chosen by cross-validation.

    ridge               RSS + L |b|²
    lasso, elastic net  RSS / 2n + L (A |b|₁ + (1 - A) |b|² / 2),  A = 1 for the lasso

b holds the slopes of the columns scaled by their population SD, unless that is turned off.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regfit.errors import DataError, Notice
from regfit.models.estimates import describe, too_few_rows
from regfit.models.model import Equation, Model
from regfit.models.results import Entry, Fit, PathPoint, Penalty, Statistics, coefficient_table, plain
from regfit.models.summary import Summary
from regfit.numerics.double import DD, Array
from regfit.numerics.lasso import NoConvergence, lasso_path
from regfit.options import DEFAULT_LEVEL, PENALTIES, Options
from regfit.runtime.threads import ordered_map

GRID_POINTS = 100
THREADED_WIDTH = 100  # narrower problems spend their time in Python, where threads cannot help


class Path(NamedTuple):
    lambdas: Array
    scaled_slopes: Array  # a row for each λ


class Problem:
    """One training set, with its own scaling."""

    def __init__(self, summary: Summary, options: Options) -> None:
        self.summary = summary
        self.is_ridge = "ridge" in options
        self.l1_ratio = 0.0 if self.is_ridge else float(options.get("l1_ratio", 1.0))
        self.weight = float(summary.weight)
        sds = np.sqrt(summary.spreads()[:-1] / self.weight)
        sizes = sds if summary.design.intercept else np.sqrt(summary.magnitudes[1:-1] / self.weight)
        self.live = np.flatnonzero(sizes > 0)
        self.sizes = sizes[self.live]
        # The penalty acts on slope x scale. A constant column has no SD to be scaled by.
        self.scales = (
            np.ones(len(self.live))
            if options.get("no_standardize")
            else np.where(sds > 0, sds, sizes)[self.live]
        )
        if self.l1_ratio == 0:
            root = summary.root()
            axes, self.singular, self.right = np.linalg.svd(
                root[:, self.live] / self.scales, full_matrices=False
            )
            self.effects = axes.T @ root[:, -1]
        else:
            gram = summary.net() / self.weight
            self.gram = gram[np.ix_(self.live, self.live)] / np.outer(self.sizes, self.sizes)
            self.gradient = gram[self.live, -1] / self.sizes

    def grid(self) -> Array:
        """From where every slope is about zero down to where the penalty hardly matters."""
        if self.l1_ratio == 0:
            squares = self.singular[self.singular > 1e-7 * self.singular[0]] ** 2 / (
                1 if self.is_ridge else self.weight
            )
            return np.geomspace(1e3 * squares[0], 1e-4 * squares[-1], 2 * GRID_POINTS)
        entries = np.abs(self.gradient) * self.sizes / self.scales / self.l1_ratio
        top = float(entries.max()) or 1.0
        relative = self.sizes / self.scales
        depth = 1e-4 if self.summary.n > len(self.live) + 1 else 1e-2
        return np.geomspace(top, top * depth * relative.min() / relative.max(), GRID_POINTS)

    def slopes(self, lambdas: Array) -> Array:
        """In the data's units, a column for each λ."""
        slopes = np.zeros((self.summary.design.width - 2, len(lambdas)))
        if self.l1_ratio == 0:
            sizes = self.singular[:, None]
            shrunk = sizes / (sizes**2 + lambdas * (1 if self.is_ridge else self.weight))
            shrunk[self.singular <= 1e-15 * self.singular[0]] = 0.0
            slopes[self.live] = self.right.T @ (shrunk * self.effects[:, None]) / self.scales[:, None]
            return slopes
        relative = self.scales / self.sizes
        l1, l2 = (
            np.outer(lambdas * self.l1_ratio, relative),
            np.outer(lambdas * (1 - self.l1_ratio), relative**2),
        )
        try:
            slopes[self.live] = (lasso_path(self.gram, self.gradient, l1, l2) / self.sizes).T
        except (NoConvergence, np.linalg.LinAlgError):
            raise DataError(
                "the columns are too nearly collinear for so small a penalty. Use a larger one."
            ) from None
        return slopes


def penalised(summary: Summary, folds: Sequence[Summary], options: Options) -> tuple[Fit, Path]:
    name = next(name for name in PENALTIES if name in options)
    strength: Any = options.get(name)
    design = summary.design
    if summary.n < 2:
        raise too_few_rows(int(summary.n), design)
    summary.check_response_varies()
    if not (summary.spreads() if design.intercept else summary.magnitudes[1:])[:-1].any():
        raise DataError("no predictor varies, so there is nothing to penalise.")
    problem = Problem(summary, options)
    lambdas = problem.grid()
    if not isinstance(strength, str):
        lambdas = np.append(lambdas[lambdas > strength], strength)

    def solve(fold: Summary | None) -> Array:
        if fold is None:
            return problem.slopes(lambdas)
        training = Problem(summary.without(fold), options)
        slopes = (
            training.slopes(lambdas) if len(training.live) else np.zeros((design.width - 2, len(lambdas)))
        )
        return fold.squared_error(training.summary.with_intercept(slopes))

    tasks = [None, *folds]
    slopes, *held_out = ordered_map(solve, tasks) if design.width > THREADED_WIDTH else map(solve, tasks)
    errors, spread = _pooled(held_out, folds) if folds else np.full((2, len(lambdas)), np.nan)
    chosen, notices = len(lambdas) - 1, []
    if isinstance(strength, str):
        chosen = int(errors.argmin())
        if strength == "1se":
            chosen = int(np.argmax(errors <= errors[chosen] + spread[chosen]))
        if chosen == len(lambdas) - 1:
            notices.append(
                Notice(
                    "smallest_penalty",
                    "The smallest penalty tried was the best; a smaller one may be better still.",
                )
            )
    points = zip(
        lambdas.tolist(), plain(errors), plain(spread), np.count_nonzero(slopes, axis=0).tolist(), strict=True
    )
    scaled = slopes * np.sqrt(summary.spreads()[:-1] / summary.weight)[:, None]
    penalty = Penalty(
        float(lambdas[chosen]),
        problem.l1_ratio,
        plain(errors[chosen]),
        not options.get("no_standardize"),
        strength if isinstance(strength, str) else None,
        len(folds) or None,
        _entry_order(design.names[design.intercept :], lambdas, scaled) if problem.l1_ratio else [],
        list(map(PathPoint._make, points)),
    )
    fit = _result(summary, name.replace("_", " "), slopes[:, chosen])._replace(penalty=penalty)
    return fit.noting(*notices), Path(lambdas, scaled.T)


def _pooled(held_out: list[Array], folds: Sequence[Summary]) -> tuple[Array, Array]:
    """The pooled mean squared error, and its standard error across folds as glmnet gives it."""
    weights = np.array([fold.weight for fold in folds])
    by_fold = np.array(held_out) / weights[:, None]
    errors = weights @ by_fold / weights.sum()
    return errors, np.sqrt(weights @ (by_fold - errors) ** 2 / weights.sum() / (len(folds) - 1))


def _entry_order(names: list[str], lambdas: Array, scaled: Array) -> list[Entry]:
    firsts = (scaled != 0).argmax(axis=1)
    entered = sorted(
        np.flatnonzero(scaled.any(axis=1)), key=lambda j: (firsts[j], -abs(scaled[j, firsts[j]]))
    )
    return [Entry(names[j], float(lambdas[firsts[j]])) for j in entered]


def _result(summary: Summary, name: str, slopes: Array) -> Fit:
    design = summary.design
    working = summary.with_intercept(slopes)
    statistics = Statistics(r_squared=float(1 - summary.squared_error(working) / summary.total_squares))
    working = working + np.eye(1, len(working))[0] * summary.origin[-1]
    table = coefficient_table(design.names, estimate=design.to_raw(DD(working[:, None])).hi[:, 0])
    equation = Equation(design, [row.estimate for row in table], working, summary.ranges)
    model = Model(summary.formula, {"": equation}, DEFAULT_LEVEL)
    method = describe(name, summary, None)
    return Fit(summary.formula.response.label, int(summary.n), 0, method, table, statistics, [], model)
