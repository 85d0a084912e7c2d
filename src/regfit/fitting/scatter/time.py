"""Which term of a model is time: calendar years, or a date."""

import numpy as np

from regfit.arrays import Array
from regfit.formula.expressions import Expr
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.numerics.grouping import distinct
from regfit.read.cells.columns import Columns
from regfit.read.cells.dates import calendar_part
from regfit.sample.sample import Sample
lazy from regfit.sample.cells import Cells

_RECENT_YEARS = (1600, 2200)


def dates_in(formula: Formula, columns: Columns) -> list[Expr]:
    return [
        leaf for leaf in formula.leaves if leaf.op != "column" and columns.find(leaf.args[0]).kind == "date"
    ]


def named_years_in(formula: Formula) -> list[Expr]:
    columns = (leaf for leaf in formula.leaves if leaf.op == "column")
    return [leaf for leaf in columns if calendar_part(leaf.args[0]) == "year"]


def time_in(sample: Sample) -> Expr | None:
    """A column of years is known by its name, or else by running through recent ones."""
    formula = sample.formula
    if dates := dates_in(formula, sample.columns):
        return dates[0]
    if (rows := sample.few_rows) is None and not (formula.factors or "by" in formula.labels):
        return None  # there are fewer years than rows
    blocks, named = [rows] if rows else sample.rows.stored(), named_years_in(formula)
    years = {leaf: np.zeros(0) for leaf in formula.leaves}
    for block in blocks:
        fitting = (leaf for leaf in years if _could_be_years(block.of(leaf), leaf in named))
        if not (years := {leaf: distinct(np.append(years[leaf], block.of(leaf))) for leaf in fitting}):
            break
    runs = [leaf for leaf, found in years.items() if 2 * np.count_nonzero(np.diff(found) == 1) >= len(found)]
    return next(iter([leaf for leaf in years if leaf in named] + runs), None)


def _could_be_years(values: Array, is_named: bool) -> bool:
    first, last = (100, 3000) if is_named else _RECENT_YEARS
    return bool(
        first <= values[0] <= last
        and first <= values.min()
        and values.max() <= last
        and not (values % 1).any()
    )


def series_of(sample: Sample, rows: Rows, time: Expr, groups: tuple[str, ...]) -> tuple[Array, Array] | None:
    """The order of all the rows, series by series, and each one's time since the last: infinite for a first.

    Where times repeat, each level of the model's factors is a series. None if they repeat even so.
    """
    for keys in dict.fromkeys([groups, tuple(dict.fromkeys([*groups, *sample.formula.factors]))]):
        series = Cells(sample.rows, keys).of(rows) if keys else np.zeros(rows.size, int)
        order, gaps = in_series(series, rows.of(time))
        if gaps.all():
            return order, gaps
    return None


def in_series(series: Array, times: Array) -> tuple[Array, Array]:
    order = np.lexsort([times, series])
    return order, np.append(np.inf, np.where(np.diff(series[order]) == 0, np.diff(times[order]), np.inf))
