"""Rows into a summary, or into one for each fold."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from regfit.design.columns import Design
from regfit.design.formula import Formula
from regfit.design.rows import Rows
from regfit.design.terms import Numeric
from regfit.errors import DataError, counted
from regfit.models.summary import Summary, check_budget
from regfit.numerics.accumulate import Accumulator, Addend, Precision
from regfit.numerics.double import DD, Array
from regfit.numerics.matrix import Matrix
from regfit.options import DEFAULT_FOLDS, Options
from regfit.passes.replay import BLOCK_CELLS, Replay
from regfit.runtime.threads import ordered_map

Scan = Callable[[Callable[[Rows], Any]], Iterator[Any]]


def role(rows: Rows, formula: Formula, name: str) -> Array | None:
    return rows.of(formula.roles[name].base) if name in formula.roles else None


def role_or(rows: Rows, formula: Formula, name: str, default: float) -> Array:
    return rows.of(formula.roles[name].base) if name in formula.roles else np.full(rows.size, default)


def response(rows: Rows, formula: Formula) -> Array:
    assert isinstance(formula.response, Numeric)
    return rows.of(formula.response.base)


def total_weights(rows: Rows, formula: Formula) -> Array | None:
    weights, frequency = role(rows, formula, "weights"), role(rows, formula, "frequency")
    return frequency if weights is None else weights if frequency is None else weights * frequency


class Extent(NamedTuple):
    """What a summary holds besides its cross-product."""

    n: float
    log_weights: float
    ranges: Array

    @staticmethod
    def of(rows: Rows, formula: Formula, leaves: list[int]) -> "Extent":
        weights, frequency = role(rows, formula, "weights"), role(rows, formula, "frequency")
        ranges = np.array([rows.values.min(axis=1), rows.values.max(axis=1)])[:, leaves]
        logs = (
            0.0
            if weights is None
            else float((np.log(weights) * (1.0 if frequency is None else frequency)).sum())
        )
        return Extent(rows.size if frequency is None else float(frequency.sum()), logs, ranges)

    def merged(self, other: "Extent | None") -> "Extent":
        if other is None:
            return self
        ranges = np.array(
            [np.minimum(self.ranges[0], other.ranges[0]), np.maximum(self.ranges[1], other.ranges[1])]
        )
        return Extent(self.n + other.n, self.log_weights + other.log_weights, ranges)

    def summary(self, formula: Formula, design: Design, gram: DD) -> Summary:
        return Summary(
            formula, design, design.origin, gram, np.array(self.n), np.array(self.log_weights), self.ranges
        )


def leaf_slots(rows: Rows, formula: Formula) -> list[int]:
    return [rows.schema.slots[leaf] for leaf in formula.leaves]


class _Sum:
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

    def summary(self) -> Summary:
        assert self.extent is not None
        return self.extent.summary(self.formula, self.design, self.accumulator.total)


def summarise(
    scan: Scan, formula: Formula, design: Design, raw_powers: bool, precision: Precision = "auto"
) -> Summary:
    """One pass. The first block fixes the working basis, so blocks that overtake it wait their turn."""
    total: _Sum | None = None

    def prepare(rows: Rows) -> tuple[Addend, Extent] | Rows:
        return total.prepare(rows) if total else rows

    for part in scan(prepare):
        if isinstance(part, Rows):
            total = total or _Sum(
                formula, design.centred_on(part, response(part, formula), not raw_powers), part, precision
            )
            part = total.prepare(part)
        assert total is not None
        total.add(*part)
    assert total is not None
    summary = total.summary()
    summary.check_scale()
    return summary


def block_rows(design: Design, copies: int = 1) -> int:
    """Enough rows that a block can be well conditioned, and outweighs the matrix it is added to."""
    stored = len(design.terms) + 2
    return max(BLOCK_CELLS // stored, copies * 3 * design.width, min(design.width**2 // stored, 1 << 17))


def _is_wide(replay: Replay, formula: Formula, design: Design) -> bool:
    """With more columns than rows, only penalties, priors and searches can fit: none needs extra digits."""
    return 200 < design.width >= replay.size and "frequency" not in formula.roles


def summarise_replay(replay: Replay, formula: Formula, design: Design, raw_powers: bool) -> Summary:
    return summarise(
        lambda work: ordered_map(work, replay.blocks(block_rows(design))),
        formula,
        design,
        raw_powers,
        "plain" if _is_wide(replay, formula, design) else "auto",
    )


def fold_numbers(start: int, size: int, folds: int, seed: int) -> Array:
    """Each run of `folds` rows is dealt out in a shuffled order: folds are balanced, and depend
    only on the seed and the row number."""
    first, last = start // folds, (start + size - 1) // folds
    keys = np.arange(first * folds, (last + 1) * folds, dtype=np.uint64) + np.uint64(
        (seed + 1) * 0x9E3779B97F4A7C15 % 2**64
    )
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xBF58476D1CE4E5B9):
        keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(multiplier)
    return np.asarray(keys.reshape(-1, folds).argsort(axis=1).ravel()[start - first * folds :][:size])


def summarise_folds(
    replay: Replay, formula: Formula, design: Design, raw_powers: bool, options: Options
) -> tuple[Summary, list[Summary]]:
    """The whole, and its folds in the same basis."""
    key = formula.labels.get("fold_column")
    names = replay.level_names(key) if key else []
    count = len(names) if key else options.get("folds", min(DEFAULT_FOLDS, replay.size))
    if not 2 <= count <= replay.size:
        raise DataError(
            f"{counted(replay.size, 'row')} cannot make {counted(count, 'fold')}. "
            "Check --folds or --fold-column."
        )
    check_budget(count, design.width, "folds")
    first = next(replay.blocks(block_rows(design)))
    design = design.centred_on(first, response(first, formula), not raw_powers)
    # A penalty swamps the rounding of float64; a search without one may need more.
    precision: Precision = (
        "plain" if (raw_powers and design.width > 30) or _is_wide(replay, formula, design) else "auto"
    )
    sums = [_Sum(formula, design, first, precision) for _ in range(count)]

    def parts() -> Iterator[tuple[_Sum, Rows]]:
        start = 0
        for rows in replay.blocks(min(block_rows(design, count), 8 * block_rows(design))):
            folds = (
                rows.level_index(key, names)
                if key
                else fold_numbers(start, rows.size, count, options.get("seed", 0))
            )
            order, ends = folds.argsort(kind="stable"), np.bincount(folds, minlength=count).cumsum()
            yield from (
                (total, rows.take(which))
                for total, which in zip(sums, np.split(order, ends[:-1]), strict=True)
                if len(which)
            )
            start += rows.size

    for total, part in ordered_map(lambda pair: (pair[0], pair[0].prepare(pair[1])), parts()):
        total.add(*part)
    extent, gram = None, DD(np.zeros((design.width, design.width)))
    for total in sums:
        assert total.extent is not None
        extent, own = total.extent.merged(extent), total.accumulator.total
        gram = DD(gram.hi + own.hi) if precision == "plain" else gram + own
    assert extent is not None
    whole = extent.summary(formula, design, gram)
    whole.check_scale()
    return whole, [total.summary() for total in sums]
