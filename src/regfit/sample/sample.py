"""The rows of one fit, as a fitter sees them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import role_or
from regfit.formula.rows import EachRow, Rows, join
from regfit.read.cells.columns import Columns
from regfit.sample.intake import Intake
from regfit.sample.moments import Moments, Searchable
from regfit.sample.replay import Replay
from regfit.sample.summarise import check_size, is_wide, summarise, summarise_replay
from regfit.settings import Folding
lazy from regfit.sample.folds import summarise_folds
lazy from regfit.sample.wide import wide_moments


class Sample:
    """The rows are kept only if someone declared the need. Otherwise they are summed as they are parsed."""

    def __init__(self, formula: Formula, source: Replay | Intake) -> None:
        self.formula, self._source = formula, source

    @staticmethod
    def read(intake: Intake, needs_rows: bool) -> Sample:
        formula = intake.formula

        def blocks() -> Iterator[Rows]:
            size = 0
            for rows in intake.scan(lambda rows: rows):
                if (slot := rows.schema.label_slots.get(EachRow.KEY)) is not None:
                    rows.codes[slot] = size + np.arange(rows.size)
                size += rows.size
                if len(formula.terms) > limits.MAX_COLUMNS and "by" not in formula.labels:
                    check_size(size, len(formula.terms))  # without reading on
                yield rows

        # A factor's levels must be known before any sum.
        if needs_rows or formula.factors or len(formula.terms) > limits.MAX_STREAMED_TERMS:
            return Sample(formula, Replay(intake.schema, blocks(), formula.factors.values()))
        return Sample(formula, intake)

    @property
    def rows(self) -> Replay:
        assert isinstance(self._source, Replay), "nobody declared a need for the rows"
        return self._source

    @property
    def few_rows(self) -> Rows | None:
        """All of them, if they are few. Those are kept in any case, once they have been read."""
        if isinstance(self._source, Intake):
            return join(self._source.few_rows) if self._source.few_rows else None
        return join(list(self._source.stored())) if self._source.size <= limits.FEW_ROWS else None

    @property
    def n(self) -> float:
        """The number of rows, with each counted as often as --frequency says."""
        return float(sum(role_or(rows, self.formula, "frequency", 1.0).sum() for rows in self.rows.stored()))

    @property
    def columns(self) -> Columns:
        assert self._source.schema.table is not None
        return self._source.schema.table.columns

    # A sum over the rows. For groups that are fitted together, these give it a leading axis.

    groups: tuple[int, ...] = ()  # that axis's shape

    def map[T](self, work: Callable[[Rows], T], width: int) -> Iterator[T]:
        return self.rows.map(work, width)

    def summed(self, weights: Array, values: Array) -> Array:
        """Of one of the blocks that `map` gives."""
        return np.asarray(weights @ values)

    def by_row(self, of_fit: Array | float) -> Array | float:
        """A value of the fit, so that it can be set against each row of a block."""
        return of_fit

    def cells_apart(self, cells: Array, count: int) -> Array:
        """A block's cells, numbered so that no two groups share one. -1 is none."""
        return cells

    def under(self, formula: Formula) -> Sample:
        """The same rows, for a formula that needs no more of them."""
        return Sample(formula, self._source)

    def widest_group(self) -> Design:
        """No group of --by has more columns. Each may have only some of a factor's levels."""
        formula, levels = self.formula, self.rows.levels(self.formula.factors)
        for key in (key for key, names in levels.items() if len(names) > limits.FEW_GROUPS):
            levels[key] = levels[key][: max(self.rows.most_levels(key, within=formula.labels["by"]), 2)]
        return Design(formula.terms, formula.intercept, levels)

    def design(self, may_be_wide: bool = False) -> Design:
        formula = self.formula
        levels = self.rows.levels(formula.factors) if formula.factors else {}
        for key in (key for key in levels if len(levels[key]) > limits.MAX_LEVELS and not may_be_wide):
            raise DataError(
                f"{quoted(key)} has {len(levels[key]):,} levels, "
                f"more than the limit of {limits.MAX_LEVELS:,} "
                "for such a model. If it identifies rows, leave it out; for plates or plots, use --random."
            )
        return Design(formula.terms, formula.intercept, levels, may_be_wide)

    def moments(self, raw_powers: bool = False) -> Moments:
        """`raw_powers` is for penalties and priors, which act on the coefficients as they are written."""
        if isinstance(self._source, Intake):
            return summarise(self._source.scan, self.formula, self.design(), raw_powers)
        return summarise_replay(self._source, self.formula, self.design(), raw_powers)

    def folds(self, folding: Folding, raw_powers: bool = False) -> tuple[Moments, list[Moments]]:
        """The moments of the whole, and of each fold in the same basis."""
        return summarise_folds(self.rows, self.formula, self.design(), raw_powers, folding)

    def for_choosing(
        self, folding: Folding | None, raw_powers: bool = False
    ) -> tuple[Searchable, Sequence[Searchable]]:
        """For a penalty or a search, which can take more columns than rows: the whole, and any folds."""
        design, source = self.design(may_be_wide=True), self._source
        if (
            isinstance(source, Replay)
            and "frequency" not in self.formula.roles
            and (is_wide(source, self.formula, design) or design.width > limits.MAX_COLUMNS + 1)
        ):
            return wide_moments(source, self.formula, design, raw_powers, folding)
        return (self.moments(raw_powers), []) if folding is None else self.folds(folding, raw_powers)
