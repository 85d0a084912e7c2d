"""A σ for each level of a factor, as in Welch's tests and nlme's varIdent."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.fitting.scatter.charts import Chart, Positive
from regfit.fitting.scatter.noise import Noise, NoiseFound
from regfit.fitting.scatter.patterns import Pattern, Weighted, Whitening
from regfit.fitting.scatter.reml import Derivatives, Objective, Point, minimise
from regfit.fitting.scatter.satterthwaite import Welch
from regfit.formula.rows import Label, Rows
from regfit.inference.level_variances import level_variances
from regfit.inference.residuals import Solved
from regfit.model.new_readings import Components
from regfit.sample.cells import Cells
from regfit.sample.sample import Sample


class ByLevel(Noise):
    covariance_type = Welch

    def __init__(self, label: Label, name: str, reason: str = "") -> None:
        self._label, self.labels, self.name = label, {"scatter": label}, name
        self.allowance = (
            f"Each level of {name} has its own SD (by REML; Welch's and Games-Howell tests){reason}."
        )

    def pattern(self, sample: Sample, solved: Solved, weighted: Weighted, groups: Sequence[str]) -> Pattern:
        return _Levels(sample, solved, self._label, weighted.rows)

    def minimised(
        self, sample: Sample, solved: Solved, objective: Objective, last: NoiseFound | None
    ) -> tuple[Pattern, Point[Any]]:
        """In one pass, as each level's cross-product is all that is needed."""
        pattern = last.pattern if last else _Levels(sample, solved, self._label)
        assert isinstance(pattern, _Levels)
        grams = np.zeros((len(pattern.counts), objective.rank + 1, objective.rank + 1))
        for weighted in sample.rows.map(partial(Weighted.of, solved=solved), solved.width):
            parts = pattern.parts_of(weighted.rows)
            by_part = np.split(
                weighted.shared[:, parts.argsort(kind="stable")], np.bincount(parts).cumsum()[:-1], axis=1
            )
            for gram, columns in zip(grams, by_part, strict=False):
                gram += columns @ columns.T
        grams[:, -1, -1] += pattern.rounding
        charts = last.point.charts if last else [pattern.start]
        return pattern, minimise(partial(_LevelGrams, grams, pattern.counts), charts, objective)


class _Levels(Pattern):
    """Its values are variances over the widest level's. A level with no df of its own has that too."""

    def __init__(self, sample: Sample, solved: Solved, label: Label, rows: Rows | None = None) -> None:
        self._cells = cells = Cells(sample.rows, label.parts)
        if cells.count > limits.MAX_LEVELS or cells.count * solved.width**2 > limits.MAX_PATTERN_CELLS:
            raise DataError(
                f"{quoted(label)} has too many levels, {cells.count:,}, for each to have its own SD beside "
                f"{solved.rank:,} coefficients. Use --robust hc3, or --scatter equal."
            )
        found = level_variances(sample.rows, solved, cells)
        widest = int(np.nan_to_num(found.variances).argmax())
        is_free = found.is_known & (np.arange(cells.count) != widest)
        self._part_of_cell = is_free.cumsum() * is_free
        self.start = Positive(found.variances[is_free] / found.variances[widest])
        self.counts, self.rounding = (
            np.bincount(self._part_of_cell, each) for each in (found.n, found.rounding)
        )
        self._parts = self.parts_of(rows) if rows else np.zeros(0, int)

    def parts_of(self, rows: Rows) -> Array:
        return np.asarray(self._part_of_cell[self._cells.of(rows)])

    def whitening(self, values: Array) -> tuple[Whitening, float]:
        scales = np.append(1.0, values**-0.5)[self._parts]
        return partial(np.multiply, scales), float(self.counts[1:] @ np.log(values))

    def variances(self, values: Array, rows: Rows, fitted: Array) -> Array:
        return np.asarray(np.append(1.0, values)[self.parts_of(rows)])

    def estimates(self, values: Array, sigma: float) -> dict[str, float]:
        sds = sigma * np.sqrt(np.append(1.0, values))[self._part_of_cell]
        return {", ".join(self._cells.members[cell]): float(sds[cell]) for cell in self._cells.in_order()}

    def components(self, values: Array, variance: float, of_parameters: Array | None) -> Components:
        order = self._cells.in_order()
        parts = self._part_of_cell[order]
        variances = variance * np.append(1.0, values)[parts]
        slopes = np.column_stack([variance * np.eye(len(values) + 1)[parts, 1:], variances])
        covariance = None if of_parameters is None else slopes @ of_parameters @ slopes.T
        return Components(
            variances, covariance, self._cells.keys, [self._cells.members[cell] for cell in order]
        )


class _LevelGrams:
    """The whitened rows, from each level's cross-product. The first level's variance is 1."""

    def __init__(self, grams: Array, counts: Array, charts: Sequence[Chart]) -> None:
        self._grams, self._counts, self._ratios = grams[1:], counts[1:], charts[0].values
        self.gram = grams[0] + np.tensordot(1 / self._ratios, self._grams, 1)
        self.log_determinant = float(self._counts @ np.log(self._ratios))

    def derivatives(self, basis: Array) -> Derivatives:
        ratios, each = self._ratios, np.arange(len(self._ratios))
        found = Derivatives.zeros(len(ratios), len(basis))
        found.determinant_slopes[:] = self._counts / ratios
        found.determinant_curvature[each, each] = -self._counts / ratios**2
        found.gram_slopes[:] = -(basis.T @ self._grams @ basis) / ratios[:, None, None] ** 2
        found.gram_curvature[each, each] = -2 * np.einsum("mii->mi", found.gram_slopes) / ratios[:, None]
        return found
