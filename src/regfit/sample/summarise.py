"""Rows into their moments."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from regfit import limits
from regfit.errors import DataError
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import response, total_weights
from regfit.formula.rows import Rows
from regfit.numerics.accumulate import Accumulator, Addend, Precision
from regfit.numerics.matrix import Matrix
from regfit.runtime.threads import ordered_map
from regfit.sample.moments import Extent, Moments
from regfit.sample.replay import Replay

Scan = Callable[[Callable[[Rows], Any]], Iterator[Any]]


def leaf_slots(rows: Rows, formula: Formula) -> list[int]:
    return [rows.schema.slots[leaf] for leaf in formula.leaves]


def extent_of(replay: Replay, formula: Formula) -> Extent:
    slots = [replay.schema.slots[leaf] for leaf in formula.leaves]
    return reduce(Extent.merged, ordered_map(lambda rows: Extent.of(rows, formula, slots), replay.stored()))


class RunningSum:
    def __init__(self, formula: Formula, design: Design, first: Rows, precision: Precision) -> None:
        self.formula, self.design = formula, design
        # Raw powers amplify any error in the working basis, however well conditioned that is.
        has_powers = design.shifts and any(part.power > 1 for part in formula.predictors)
        self.accumulator = Accumulator(
            design.width, "exact" if has_powers and precision == "auto" else precision
        )
        self.extent: Extent | None = None
        self._leaves = leaf_slots(first, formula)

    def prepare(self, rows: Rows) -> tuple[Addend, Extent]:
        def build(exact: bool) -> Matrix:
            return self.design.matrix(rows, response(rows, self.formula), exact).weighted(
                total_weights(rows, self.formula)
            )

        return self.accumulator.prepare(build, rows.size), Extent.of(rows, self.formula, self._leaves)

    def add(self, addend: Addend, extent: Extent) -> None:
        self.accumulator.add(addend)
        self.extent = extent.merged(self.extent)

    def moments(self) -> Moments:
        assert self.extent is not None
        return Moments(self.formula, self.design, self.extent, self.accumulator.total)


def summarise(
    scan: Scan, formula: Formula, design: Design, raw_powers: bool, precision: Precision = "auto"
) -> Moments:
    """One pass. The first block fixes the working basis, so blocks that overtake it wait their turn."""
    total: RunningSum | None = None

    def prepare(rows: Rows) -> tuple[Addend, Extent] | Rows:
        return total.prepare(rows) if total else rows

    for part in scan(prepare):
        if isinstance(part, Rows):
            total = total or RunningSum(
                formula, design.centred_on(part, response(part, formula), not raw_powers), part, precision
            )
            part = total.prepare(part)
        assert total is not None
        total.add(*part)
    assert total is not None
    moments = total.moments()
    moments.check_scale()
    return moments


def block_rows(design: Design, copies: int = 1) -> int:
    """Enough rows that a block can be well conditioned, and outweighs the matrix it is added to."""
    stored = len(design.terms) + 2
    return max(
        limits.BLOCK_CELLS // stored, copies * 3 * design.width, min(design.width**2 // stored, 1 << 17)
    )


def check_size(rows: int, columns: int) -> None:
    """For a model whose rows are held in place of their cross-product."""
    if rows * columns > limits.MAX_WIDE_CELLS:
        raise DataError(
            f"with {columns:,} columns, the limit is {limits.MAX_WIDE_CELLS // columns:,} rows "
            f"({limits.MAX_WIDE_CELLS:,} values). Choose fewer columns with --x."
        )


def is_wide(replay: Replay, formula: Formula, design: Design) -> bool:
    """With more columns than rows, only penalties, priors and searches can fit: none needs extra digits."""
    return 200 < design.width >= replay.size and "frequency" not in formula.roles


def summarise_replay(replay: Replay, formula: Formula, design: Design, raw_powers: bool) -> Moments:
    return summarise(
        lambda work: ordered_map(work, replay.blocks(block_rows(design))),
        formula,
        design,
        raw_powers,
        "plain" if is_wide(replay, formula, design) else "auto",
    )
