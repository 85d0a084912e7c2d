"""Which means a comparison is about: the levels, the blocks within which they are compared, and the order."""

from itertools import product
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.analyses import CompareSettings
from regfit.arrays import Array
from regfit.errors import DataError, UsageError, quoted
from regfit.formula.control import Control, control_of, level_named
from regfit.formula.expressions import Expr
from regfit.formula.parser import name_of, parse_compared
from regfit.formula.rows import Rows, ranking
from regfit.inference.fitted import Fitted
from regfit.read.cells.values import number_level
from regfit.results.fit import Compared

_MOST_VALUES = 30  # of a numeric control's column; with more, the means are at five round ones


class Layout(NamedTuple):
    """The means are in the model's order: by `values`, then by block, then by level."""

    compared: Compared
    levels: list[tuple[str, ...]]
    blocks: list[tuple[str, ...]]
    headings: tuple[str, str]
    relative: Control | None
    leaf: Expr | None  # the numeric column of that control, if it has one
    values: list[float]  # at which that column is held in turn

    @property
    def keys(self) -> list[str]:
        return [*self.compared.within, *self.compared.factors]

    @property
    def names(self) -> list[str]:
        return list(map(", ".join, self.levels))

    @property
    def block_names(self) -> list[str]:
        values = [[number_level(value)] for value in self.values] or [[]]
        return [", ".join([*block, *value]) for value in values for block in self.blocks]

    @property
    def control(self) -> int | None:
        return self.levels.index(self.compared.control) if self.compared.control else None

    def cell_of(self, rows: Rows, fitted: Fitted) -> Array:
        """-1 for a row at none of the `values`."""
        cells, is_among = np.zeros(rows.size, np.int64), np.ones(rows.size, bool)
        if self.leaf:
            cells = np.searchsorted(self.values, rows.of(self.leaf))
            is_among = np.take(self.values, cells, mode="clip") == rows.of(self.leaf)
        for key in self.keys:
            levels = fitted.model.predictor.levels[key]
            cells = cells * len(levels) + rows.level_index(key, levels)
        return np.where(is_among, cells, -1)

    def shown_order(self, fitted: Fitted) -> list[int]:
        """The sheet's, with the control first."""
        orders = self.compared.orders(fitted.sample.rows.in_sheet_order, self.keys, self.relative)
        rank_of_levels = ranking(orders)
        cells = list(product(self.values or [0.0], self.blocks, self.levels))

        def rank(i: int) -> tuple[float, ...]:
            value, block, level = cells[i]
            return value, *rank_of_levels((*block, *level))

        return sorted(range(len(cells)), key=rank)


def layout_of(fitted: Fitted, settings: CompareSettings) -> Layout:
    columns, formula, levels = fitted.sample.columns, fitted.model.formula, fitted.model.predictor.levels
    relative = control_of(settings.relative, formula, levels, columns) if settings.relative else None
    leaf = next(iter(relative.values), None) if relative else None
    if settings.compare:
        compared, within = _named(fitted, settings.compare)
    else:
        held = [key for key in levels if relative and key in relative.levels]
        others = [key for key in levels if key not in held]
        compared, within = (others, held) if others else (held, [])
    names, blocks = (list(product(*map(levels.__getitem__, keys))) for keys in (compared, within))
    if len(names) > limits.MAX_COMPARED:
        raise DataError(
            f"--compare and --relative take at most {limits.MAX_COMPARED} levels, and there are "
            f"{len(names):,}."
        )
    control: tuple[str, ...] = ()
    if settings.control is not None:
        by_name = {", ".join(name): name for name in names}
        control = by_name[level_named(settings.control, list(by_name), "--control")]
    first, second = ([formula.factors[key].name for key in keys] for keys in (compared, within))
    headings = ", ".join(first), ", ".join([*second, *([name_of(leaf.args[0], columns)] if leaf else [])])
    values = _values_of(fitted, leaf) if leaf else []
    return Layout(Compared(compared, within, control), names, blocks, headings, relative, leaf, values)


def _named(fitted: Fitted, text: str) -> tuple[list[str], list[str]]:
    columns = fitted.sample.columns
    compared, within = parse_compared(text, columns)
    if len({*compared, *within}) < len(compared + within):
        raise UsageError(f"--compare {quoted(text)} names a factor twice.")
    for key in (key for key in compared + within if key not in fitted.model.formula.factors):
        term = key if key in columns and columns.find(key).kind == "text" else f"factor({key})"
        raise UsageError(f"--compare: {quoted(key)} is not a factor of the model. It needs {term} in --x.")
    return compared, within


def _values_of(fitted: Fitted, leaf: Expr) -> list[float]:
    if (tested := fitted.sample.rows.distinct(leaf, _MOST_VALUES)) is not None:
        return list(tested.tolist())
    low, high = fitted.model.predictor.ranges[:, fitted.model.formula.leaves.index(leaf)]
    digits = 2 - int(np.floor(np.log10(high - low)))
    return list(np.linspace(low, high, 5).round(digits).clip(low, high).tolist())
