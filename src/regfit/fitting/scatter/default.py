"""The scatter where none is named. It is the textbook's, unless a conclusion would then be too bold.

Each rule's alarm is set low, as a needless allowance costs little power and a missing one costs the error
rate. `tests/statistics` measures both.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from regfit import limits
from regfit.errors import DataError, stated_p
from regfit.fitting.parts import Family, Fitting, Mean, Optimum, Scatter, ScatterChoice
from regfit.fitting.scatter.equal import Equal
from regfit.fitting.scatter.time import dates_in, named_years_in, series_of, time_in
from regfit.formula.expressions import Expr
from regfit.formula.request import Formula
from regfit.formula.rows import Label, join
from regfit.numerics.distributions import chi_squared_tail
from regfit.read.cells.columns import Columns
from regfit.sample.sample import Sample
lazy from regfit.fitting.scatter.by_level import ByLevel
lazy from regfit.fitting.scatter.by_mean import ByMean
lazy from regfit.fitting.scatter.cell_means import cells_together
lazy from regfit.fitting.scatter.extra import Extra, dispersed_together
lazy from regfit.fitting.scatter.serial import Serial
lazy from regfit.fitting.together import Scatters, Solutions
lazy from regfit.inference.level_variances import LevelVariances, level_variances
lazy from regfit.sample.cells import Cells

_BARTLETT_ALARM = 0.1
_UNEVEN_SIZES, _LEAST_ROWS = 1.5, 4  # then pooling does harm long before a test could show it
_WIDER = 2.0  # the ratio of variances at which groups too small for that rule are worth its cost in power
_PEARSON_ALARM = 0.25
_LEAST_DISPERSION = 1.05  # less would change an error by under 3%
_LEAST_GAIN = 1.64  # of the REML deviance: a one-sided p of 0.1


def overdispersion(pearson: float, df: float) -> str | None:
    """Why counts with that χ² should be taken as overdispersed, if they should."""
    if df < 1 or pearson < _LEAST_DISPERSION * df or chi_squared_tail(pearson, round(df)) >= _PEARSON_ALARM:
        return None
    return f", as Pearson's χ² is {pearson / df:.3g} times its df"


class Default(ScatterChoice):
    def __init__(
        self, columns: Columns, compared: Sequence[str], is_calibration: bool, is_search: bool
    ) -> None:
        """`compared` are the factors whose cells' means are."""
        self._columns, self._compared = columns, compared
        self._is_calibration, self._is_search = is_calibration, is_search

    def _has_named_time(self, formula: Formula) -> bool:
        return bool(dates_in(formula, self._columns) or named_years_in(formula))

    def needs_rows(self, formula: Formula) -> bool:
        """A fit on distinct years has few rows, which are kept in any case."""
        return self._has_named_time(formula) if self._is_search else bool(dates_in(formula, self._columns))

    def is_plain(self, sample: Sample) -> bool:
        return not (self._compared or self._is_calibration or time_in(sample))

    def has_plain_likelihood(self, sample: Sample) -> bool:
        return not (self._compared or self._has_named_time(sample.formula))

    def needs_every_column(self, sample: Sample, key: str) -> bool:
        return len(sample.rows.level_names(key)) <= limits.MAX_LEVELS and _serial_time(sample) is not None

    def for_search(self, fullest: Mean, fit: Fitting) -> tuple[Scatter, float]:
        try:
            return super().for_search(fullest, fit)
        except DataError:  # the fullest model may be more than the rows can bear
            return Equal(), 1.0

    def settled(self, mean: Mean, fit: Fitting) -> Optimum:
        plain, sample = fit(Equal()), mean.sample
        solved = plain.solution.solved
        if plain.family.may_be_overdispersed:
            return _for_counts(plain, fit)
        if not plain.family.scale.has_normal_errors or not solved.rss or solved.n < solved.rank + 2:
            return plain
        found = None
        if self._compared and set(self._compared) <= sample.formula.factors.keys():
            found = self._for_comparisons(sample, plain, fit)
        if self._is_calibration and "weights" not in sample.formula.roles:
            found = found or _for_calibration(fit)
        return found or (None if solved.eliminated else _for_time(sample, fit)) or plain

    def takes_batches(self, sample: Sample) -> bool:
        return (
            not (self._is_calibration or time_in(sample))
            and set(self._compared) <= sample.formula.factors.keys()
        )

    def together(self, solutions: Solutions[Family]) -> Iterator[Scatters]:
        """By the same rules as for one fit."""
        family, is_plain = solutions.family, np.ones(len(solutions.groups), bool)
        if family.has_parameters:
            yield from _for_theta().together(solutions)
            return
        if family.may_be_overdispersed:
            reasons = list(
                map(overdispersion, solutions.factor.rss.tolist(), solutions.df.tolist(), strict=True)
            )
            if not (is_plain := np.array([reason is None for reason in reasons])).all():
                yield dispersed_together(solutions.only(~is_plain), list(filter(None, reasons)))
        elif family.scale.has_normal_errors and self._compared:
            cells = cells_together(solutions, self._compared)
            is_usual = cells.are_usual & (solutions.df > 1)
            is_plain = is_usual & [
                usual and not _why_unpooled(cells.of_group(i)) for i, usual in enumerate(is_usual.tolist())
            ]
            yield from cells.unpooled(is_usual & ~is_plain)
        if is_plain.any():
            yield from Equal().together(solutions.only(is_plain))

    def _for_comparisons(self, sample: Sample, plain: Optimum, fit: Fitting) -> Optimum | None:
        found = level_variances(sample.rows, plain.solution.solved, Cells(sample.rows, self._compared))
        if (reason := _why_unpooled(found)) is None:
            return None
        name = ",".join(sample.formula.factors[key].name for key in self._compared)
        return fit(ByLevel(Label.of(self._compared), name, reason))


def _why_unpooled(found: LevelVariances) -> str | None:
    """Why the compared cells should each have their own σ, if they should."""
    if (p_value := found.bartlett_p_value()) < _BARTLETT_ALARM:
        return f", as the groups' SDs differ (Bartlett's {stated_p(p_value)})"
    if found.n.min() >= _LEAST_ROWS and found.n.max() >= _UNEVEN_SIZES * found.n.min():
        return ", as the groups differ in size"
    are_small = _UNEVEN_SIZES * found.n <= found.n.max()
    return (
        ", as the smaller groups scatter more"
        if are_small.any() and found.variance_ratio(are_small) > _WIDER
        else None
    )


def _for_theta() -> Scatter:
    return Extra(", as θ is itself an estimate", is_only_for_tests=True)


def _for_counts(plain: Optimum, fit: Fitting) -> Optimum:
    solved = plain.solution.solved
    df = solved.n - solved.rank - plain.idle_df
    if plain.family.has_parameters and df >= 1:
        return fit(_for_theta())
    reason = overdispersion(solved.rss, df)
    return fit(Extra(reason)) if reason else plain


def _for_calibration(fit: Fitting) -> Optimum | None:
    found = fit(ByMean(", as the higher standards scatter more"))
    return found if found.spread.gain > _LEAST_GAIN else None


def _serial_time(sample: Sample) -> Expr | None:
    """A term that is time, with one row for each."""
    if "frequency" in sample.formula.roles or (time := time_in(sample)) is None:
        return None
    if rows := sample.few_rows:
        return time if series_of(sample, rows, time, ()) else None
    is_too_large = sample.rows.size * (len(sample.formula.terms) + 2) > limits.MAX_PATTERN_CELLS
    if is_too_large or not series_of(sample, next(sample.rows.stored()), time, ()):  # repeats soon show
        return None
    return time if series_of(sample, join(list(sample.rows.stored())), time, ()) else None


def _for_time(sample: Sample, fit: Fitting) -> Optimum | None:
    if (time := _serial_time(sample)) is None:
        return None
    found = fit(Serial(time, ", as neighbours in time are alike"))
    return found if found.spread.gain > _LEAST_GAIN else None
