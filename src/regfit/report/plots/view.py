"""One fit and some of its rows, as every kind of picture needs them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.expressions import LOG_UNITS, Expr
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows, Schema
from regfit.inference.estimates import Estimates
from regfit.inference.relative import Amounts, Shares, observed_shares
from regfit.numerics.distributions import critical_values
from regfit.numerics.grouping import members_of_groups
from regfit.read.cells.values import is_number, number_level
from regfit.results.fit import Compared, Fit
from regfit.results.panels import AxisKind, Panel, Series
from regfit.sample.sample import Sample

MAX_SERIES = 10  # one for each colour
_DAYS = {"days": 1.0, "hours": 1 / 24, "minutes": 1 / 1440, "seconds": 1 / 86400}


def told(heading: str, level: str) -> str:
    """A bare number would not say what it numbers."""
    return f"{heading} {level}" if is_number(level) else level


class Split(NamedTuple):
    """A factor, or a numeric column of a few values, by which rows are drawn apart."""

    heading: str
    names: list[str]  # in the order shown
    place_of: Callable[[Rows], Array]


def cell_numbers(rows: Rows, splits: Sequence[Split]) -> Array:
    numbers = np.zeros(rows.size, np.int64)
    for split in splits:
        numbers = numbers * len(split.names) + split.place_of(rows)
    return numbers


class View:
    def __init__(
        self, fit: Fit, sample: Sample, points: int, estimates: Estimates | None, draw: str | None
    ) -> None:
        """About so many `points` are drawn. The `estimates` give each band the df that the tables have."""
        self.fit = fit
        self.sample = sample
        self.rows = sample.rows.some(points)
        self.draw = draw
        self.model, self.formula, self._estimates = fit.model, fit.model.formula, estimates
        self.scale, self.predictor, self.relative = fit.model.scale, fit.model.predictor, fit.story.relative
        # A logarithm of the response is drawn in the response's units, on a log axis.
        self._is_log = self.scale.has_normal_errors and bool(self.scale.log_unit)
        self.shown = self.scale.to_measured_units if self._is_log else self.scale.to_mean
        # Counts over unequal exposures are drawn as rates, as --compare gives them.
        self.are_rates = "offset" in self.formula.roles and self.scale.is_logarithmic and not self._is_log
        self._schema = Schema(None, self.formula.predictors, self.rows.schema.labels.values())

    @property
    def has_every_row(self) -> bool:
        return self.rows.size == self.sample.rows.size

    def observed(self, rows: Rows) -> Array:
        if self.relative:
            return 100 * observed_shares(rows, self.model, self.relative)
        return (
            self.scale.observed_amounts(rows) if self.are_rates else self.scale.observed(rows, self._is_log)
        )

    def band(self, rows: Rows, offset: Array | float | None = None) -> Array:
        """The mean, and its interval's ends. By default it is at the rows' mean offset."""
        offset = self.offsets().mean() if offset is None else offset
        if self.predictor.root is None:
            return self.shown(np.array(self.predictor.band(rows, self.model.level, None)) + offset)
        if self.relative:
            return 100 * self._relative_band(rows)
        centre, lower, upper = self.predictor.band(rows, self.model.level, 0.0)
        if (critical := self._critical(lambda: self.predictor.gradient(rows).T)) is None:
            return self.shown(np.array([centre, lower, upper]) + offset)
        margin = critical * np.linalg.norm(self.predictor.with_loadings(rows)[1], axis=0) + 0 * lower
        return self.shown(np.array([centre, centre - margin, centre + margin]) + offset)

    def _critical(self, gradients: Callable[[], Array]) -> Array | None:
        """None unless each estimate has df of its own. The predictor has only the least of them."""
        if self._estimates is None or not self._estimates.covariance.has_separate_df:
            return None
        df = self._estimates.covariance.df(gradients() @ self._estimates.parameter_contrasts)
        return critical_values(self.model.level, df)

    def _relative_band(self, rows: Rows) -> Array:
        assert self.relative is not None and self._estimates is not None
        values, controls = (
            Amounts.of(self.predictor.mean(each), self.predictor.gradient(each).T, self.scale)
            for each in (rows, self.relative.of(rows, self.formula))
        )
        shares = Shares.of(values, controls, self.scale.is_logarithmic)
        covariance = self._estimates.covariance
        shares = shares._replace(
            of_value=shares.of_value @ self._estimates.parameter_contrasts,
            of_control=shares.of_control @ self._estimates.parameter_contrasts,
        )
        critical = np.nan_to_num(critical_values(self.model.level, covariance.df(shares.errors)))
        return np.array([shares.values, *shares.interval(covariance.spread, critical)])

    def offsets(self) -> Array:
        return np.zeros(self.rows.size) if self.are_rates else role_or(self.rows, self.formula, "offset", 0.0)

    def at(self, values: Mapping[Expr, Array | float], codes: Array) -> Rows:
        """Rows with those labels and those leaves, and the other leaves at their means."""
        size = codes.shape[1]
        leaves = [
            np.broadcast_to(values[leaf] if leaf in values else self.rows.of(leaf).mean(), size)
            for leaf in self._schema.leaves
        ]
        return self._schema.rows(np.reshape(leaves, (len(leaves), size)), codes, np.zeros(size, int))

    def by_factor(self, key: str) -> Split:
        compared = self.fit.story.compared or Compared()
        (names,) = compared.orders(self.sample.rows.in_sheet_order, [key], self.relative)
        return Split(self.formula.factors[key].name, names, lambda rows: rows.level_index(key, names))

    def by_value(self, leaf: Expr, most: int) -> Split | None:
        """None if it takes more values."""
        if (values := self.sample.rows.distinct(leaf, most)) is None:
            return None
        names = list(map(number_level, values.tolist()))
        return Split(self.axis(leaf)[0], names, lambda rows: np.searchsorted(values, rows.of(leaf)))

    @cached_property
    def factors(self) -> dict[str, Split]:
        return {key: self.by_factor(key) for key in self.formula.factors}

    def cells(self, splits: Sequence[Split]) -> dict[tuple[str, ...], Array]:
        """The numbers of the rows in each combination that has any, in the order shown."""
        groups = members_of_groups(cell_numbers(self.rows, splits))
        firsts = self.rows.take(np.array([members[0] for members in groups]))
        names = [[split.names[place] for place in split.place_of(firsts).tolist()] for split in splits]
        return dict(zip(zip(*names, strict=True) if splits else [()], groups, strict=True))

    def axis(self, leaf: Expr) -> tuple[str, AxisKind, float]:
        """A leaf's label, its kind of axis, and what turns its values into that axis's."""
        column = self.sample.columns.find(leaf.args[0])
        if leaf.op in _DAYS and column.kind == "date":
            return column.name, "date", _DAYS[leaf.op]
        uses = [part.base for part in self.formula.predictors if leaf in part.base.leaves()]
        is_log = self.fit.story.half_doses or all(use.op in LOG_UNITS for use in uses)
        values = self.rows.of(leaf)
        is_log = is_log and values.min() >= 0 and values.max() > 0
        label = column.name if leaf.op in ("column", "quantity") else f"{leaf.op}({column.name})"
        return label + f" ({leaf.unit})" * bool(leaf.unit), "log" if is_log else "linear", 1.0

    def panel(self, x_label: str, series: list[Series]) -> Panel:
        if self.relative:
            return Panel("", x_label, f"{self.scale.amounts_label} (% of control)", series)
        label = self.scale.measured_label if self._is_log else self.scale.label
        label += f" {self.scale.per_offset}" if self.are_rates else ""
        return Panel("", x_label, label, series, y_kind="log" if self._is_log else "linear")

    @property
    def confidence(self) -> str:
        return f"{100 * self.model.level:g}%"
