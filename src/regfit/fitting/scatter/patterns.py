"""Noise that is uneven or serial: a pattern V of the rows' covariance, with a few parameters.

A pattern only says how to whiten the rows. Its derivatives are taken by central differences, so that it
serves alone and beneath random effects alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError
from regfit.fitting.scatter.charts import Chart
from regfit.fitting.scatter.reml import Derivatives, Objective, Point, Whitened, minimise
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows, join
from regfit.inference.residuals import Residuals, Solved
from regfit.model.new_readings import Components
from regfit.sample.sample import Sample

_NUDGE = 1e-3  # in a chart's coordinates
_MAX_ROUNDS = 100

Whitening = Callable[[Array], Array]  # of (k, n) columns


class Weighted(NamedTuple):
    """Some rows as `reml` takes them."""

    rows: Rows
    residuals: Residuals
    copies: Array
    roots: Array  # of the weights and copies
    shared: Array  # (P, n): the coordinates and the residual, times those roots

    @staticmethod
    def of(rows: Rows, solved: Solved) -> Weighted:
        residuals, copies = solved.residuals(rows), role_or(rows, solved.formula, "frequency", 1.0)
        roots = np.sqrt(residuals.weights * copies)
        shared = np.vstack([residuals.matrix.times(solved.root[:, solved.live]), residuals.values])
        shared *= roots
        return Weighted(rows, residuals, copies, roots, shared)

    @staticmethod
    def all_of(sample: Sample, solved: Solved) -> Weighted:
        if solved.n > limits.FEW_ROWS and sample.rows.size * solved.width > limits.MAX_PATTERN_CELLS:
            raise DataError(
                f"this scatter takes at most {limits.MAX_PATTERN_CELLS:,} rows × coefficients. "
                "For so many rows, --robust hc3 or hac serves as well."
            )
        return Weighted.of(sample.few_rows or join(list(sample.rows.stored())), solved)

    def fitted(self, shift: Array) -> Array:
        """After that change in the coordinates."""
        return np.asarray(self.residuals.fitted + shift @ self.shared[: len(shift)] / self.roots)


class Pattern(ABC):
    """On all of a sample's rows."""

    start: Chart
    other_starts: Sequence[Chart] = ()  # where the deviance has a flat tail, on which a search could be left

    @abstractmethod
    def whitening(self, values: Array) -> tuple[Whitening, float]:
        """And log det V."""

    @abstractmethod
    def estimates(self, values: Array, sigma: float) -> dict[str, float]:
        """For the table `scatter`."""

    def variances(self, values: Array, rows: Rows, fitted: Array) -> Array:
        """The diagonal of V, for any rows."""
        return np.ones(rows.size)

    def components(self, values: Array, variance: float, of_parameters: Array | None) -> Components | None:
        """For new readings. `of_parameters` is the covariance of the values and log σ²."""
        return None

    def following(self, fitted: Array, values: Array) -> Self:
        """For a pattern that depends on the fitted values; itself once they have settled."""
        return self


class Plain:
    """The whitened rows, with no random effects."""

    log_determinant = 0.0

    def __init__(self, shared: Array, whiten: Whitening, charts: Sequence[Chart]) -> None:
        columns = whiten(shared)
        self.gram = columns @ columns.T

    def derivatives(self, basis: Array) -> Derivatives:
        return Derivatives.zeros(0, len(basis))


class Patterned[W: Whitened]:
    """The rows under a pattern, whose chart is the last, and under whatever the other charts describe."""

    def __init__(
        self, pattern: Pattern, beneath: Callable[[Whitening, Sequence[Chart]], W], charts: Sequence[Chart]
    ) -> None:
        self._pattern = pattern
        self._beneath = beneath
        self._others = charts[:-1]
        self._chart = charts[-1]
        self.inner, self.log_determinant = self._at(self._chart.values)
        self.gram = self.inner.gram

    def _at(self, values: Array) -> tuple[W, float]:
        whiten, log_determinant = self._pattern.whitening(values)
        inner = self._beneath(whiten, self._others)
        return inner, inner.log_determinant + log_determinant

    def derivatives(self, basis: Array) -> Derivatives:
        values, exact = self._chart.values, self.inner.derivatives(basis)
        steps = _NUDGE * self._chart.pulled_back(0 * values)[0]
        first = len(exact.determinant_slopes)
        found = Derivatives.zeros(first + len(values), len(basis))
        for whole, part, axes in zip(found, exact, (1, 2, 1, 2), strict=True):
            whole[(slice(first),) * axes] = part

        def measured(inner: W, log_determinant: float) -> Array:
            """The determinant, then the gram's diagonal."""
            return np.append(log_determinant, (basis * (inner.gram @ basis)).sum(axis=0))

        def curved(i: int | slice, j: int, by_both: Array) -> None:
            found.determinant_curvature[i, j] = found.determinant_curvature[j, i] = by_both[..., 0]
            found.gram_curvature[i, j] = found.gram_curvature[j, i] = by_both[..., 1:]

        def slopes(inner: W) -> Array:
            by_others = inner.derivatives(basis)
            return np.column_stack(
                [by_others.determinant_slopes, np.einsum("mii->mi", by_others.gram_slopes)]
            )

        middle, bends = measured(self.inner, self.log_determinant), []
        for i, step in enumerate(steps):
            above = self._at(values + step)
            below = self._at(values - step)
            size = step[i]
            place = first + i
            found.determinant_slopes[place] = (above[1] - below[1]) / (2 * size)
            found.gram_slopes[place] = basis.T @ (above[0].gram - below[0].gram) @ basis / (2 * size)
            bends.append(measured(*above) + measured(*below) - 2 * middle)
            curved(place, place, bends[i] / size**2)
            curved(slice(first), place, (slopes(above[0]) - slopes(below[0])) / (2 * size))
        for i, j in combinations(range(len(values)), 2):
            step = steps[i] + steps[j]
            bend = measured(*self._at(values + step)) + measured(*self._at(values - step)) - 2 * middle
            curved(first + i, first + j, (bend - bends[i] - bends[j]) / (2 * step[i] * step[j]))
        return found


def minimise_under[W: Whitened](
    pattern: Pattern,
    weighted: Weighted,
    beneath: Callable[[Whitening, Sequence[Chart]], W],
    charts: Sequence[Chart],
    objective: Objective,
) -> tuple[Pattern, Point[Patterned[W]]]:
    """By turns with the fitted values, if the pattern follows them (Carroll and Ruppert, 1988)."""
    descent = 0.0
    for _ in range(_MAX_ROUNDS):
        whiten = partial(Patterned, used := pattern, beneath)
        point = minimise(whiten, charts, objective)
        charts, descent = point.charts, descent + point.descent
        if (pattern := used.following(weighted.fitted(point.shift), charts[-1].values)) is used:
            starts = ([*charts[:-1], start] for start in used.other_starts)
            best = min(
                (Point(whiten(each), each, objective) for each in starts),
                key=attrgetter("deviance"),
                default=point,
            )
            if not best.deviance < point.deviance - 1e-4:
                break
            charts = best.charts
    point.descent = descent
    return used, point
