"""--show rows: each row that a fit used, with its fitted value and its influence."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from regfit.arrays import Array
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.residuals import Solved
from regfit.model.predictor import Model
from regfit.numerics.grouping import members_of_groups
from regfit.read.table import Block
from regfit.results.stream import RowBlock, RowStream
from regfit.runtime.threads import ordered_map
from regfit.sample.intake import Intake
from regfit.sample.replay import Replay


class FittedRows(RowStream):
    def __init__(
        self, intake: Intake, replay: Replay, fits: Mapping[str, tuple[Model, Solved | None]]
    ) -> None:
        """`fits` are by group, with the one key "" without --by."""
        assert intake.cells is not None
        self.table, self.header, self._cells = intake.table, intake.table.header, intake.cells
        self.computed = self.table.computed
        self._replay = replay
        self._fits = fits
        self._by = intake.formula.labels.get("by")
        self.has_only_numbers = (
            len(intake.schema.leaves) == len(self.header)
            and not intake.schema.labels
            and not self.table.columns.has_extra_marks
        )
        self.names = ["line", "fitted", "residual", "studentized", "leverage", "cooks_distance"]

    def scan[T](self, finish: Callable[[RowBlock], T]) -> Iterator[T]:
        pairs = zip(self._replay.stored(), self._cells, strict=True)
        return ordered_map(lambda pair: finish(self._results(*pair)), pairs)

    @np.errstate(all="ignore")
    def _results(self, rows: Rows, block: Block) -> RowBlock:
        results = np.full((5, rows.size), np.nan)
        codes = rows.codes_of(self._by) if self._by else np.zeros(rows.size, int)
        for members in members_of_groups(codes):
            name = rows.schema.labels[self._by].names[codes[members[0]]] if self._by else ""
            if name in self._fits:
                found = _of_one_fit(rows.take(members), *self._fits[name])
                results[: len(found), members] = found
        first = int(rows.lines[0])  # a block comes from one file
        lines = rows.lines - first + self.table.locate(first)[1]
        return RowBlock(block, dict(zip(self.names, (lines, *results), strict=True)))


def predicted_means(rows: Rows, model: Model) -> Array:
    """On the scale of `Scale.observed`."""
    return model.scale.to_mean(model.predictor.mean(rows) + role_or(rows, model.formula, "offset", 0.0))


def _of_one_fit(rows: Rows, model: Model, solved: Solved | None) -> list[Array]:
    if solved is None:
        fitted = predicted_means(rows, model)
        return [fitted, model.scale.observed(rows) - fitted]
    of_block = solved.residuals(rows)
    fitted = of_block.fitted if model.scale.has_normal_errors else predicted_means(rows, model)
    leverage = solved.coordinates(of_block)[1]
    standardised, df = solved.standardised(of_block, leverage), solved.n - solved.rank
    # Where σ is estimated, it is estimated again without the row.
    shrink = 1.0 if solved.known_sigma else np.sqrt((df - 1) / (df - standardised**2))
    residuals = of_block.values if model.scale.has_normal_errors else model.scale.observed(rows) - fitted
    return [fitted, residuals, standardised * shrink, leverage, solved.cooks_distance(standardised, leverage)]
