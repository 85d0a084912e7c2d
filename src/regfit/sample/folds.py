"""The moments of each cross-validation fold."""

from collections.abc import Iterator

import numpy as np

from regfit.arrays import Array
from regfit.errors import TooLittleData, counted, quoted
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import response
from regfit.formula.rows import Rows
from regfit.numerics.accumulate import Precision
from regfit.numerics.double import DD
from regfit.runtime.threads import ordered_map
from regfit.sample.moments import Moments, check_budget
from regfit.sample.replay import Replay
from regfit.sample.summarise import RunningSum, block_rows
from regfit.settings import DEFAULT_FOLDS, Folding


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


class Folds:
    def __init__(self, replay: Replay, formula: Formula, folding: Folding) -> None:
        self._replay = replay
        self._key = formula.labels.get("fold_column")
        self._seed = folding.seed
        self._names = replay.level_names(self._key) if self._key else []
        # Rows of one random group are alike, so a fold holds out whole ones, of the factor that has fewest.
        groups = [] if self._key else formula.random_groups
        self._group = min(groups, key=lambda label: np.count_nonzero(replay.counts(label)), default=None)
        self._groups = replay.level_names(self._group) if self._group else []
        size = len(self._groups) or replay.size
        self.count: int = len(self._names) or folding.folds or min(DEFAULT_FOLDS, size)
        if not 2 <= self.count <= size:
            units = (
                f"{counted(size, 'level')} of {quoted(self._group)}" if self._group else counted(size, "row")
            )
            raise TooLittleData(
                f"{units} cannot make {counted(self.count, 'fold')}. Check --folds or --fold-column."
            )

    def numbered(self, size: int) -> Iterator[tuple[Rows, Array]]:
        """Blocks of about that size, with each row's fold."""
        start = 0
        for rows in self._replay.blocks(size):
            if self._key:
                yield rows, rows.level_index(self._key, self._names)
            elif self._group:
                of_groups = fold_numbers(0, len(self._groups), self.count, self._seed)
                yield rows, of_groups[rows.level_index(self._group, self._groups)]
            else:
                yield rows, fold_numbers(start, rows.size, self.count, self._seed)
            start += rows.size


def summarise_folds(
    replay: Replay, formula: Formula, design: Design, raw_powers: bool, folding: Folding
) -> tuple[Moments, list[Moments]]:
    """The whole, and its folds in the same basis."""
    count = (dealt := Folds(replay, formula, folding)).count
    check_budget(count, design.width, "folds")
    first = next(replay.blocks(block_rows(design)))
    design = design.centred_on(first, response(first, formula), not raw_powers)
    # A penalty swamps the rounding of float64; a search without one may need more.
    precision: Precision = "plain" if raw_powers and design.width > 30 else "auto"
    sums = [RunningSum(formula, design, first, precision) for _ in range(count)]

    def parts() -> Iterator[tuple[RunningSum, Rows]]:
        for rows, folds in dealt.numbered(min(block_rows(design, count), 8 * block_rows(design))):
            order, ends = folds.argsort(kind="stable"), np.bincount(folds, minlength=count).cumsum()
            yield from (
                (total, rows.take(which))
                for total, which in zip(sums, np.split(order, ends[:-1]), strict=True)
                if len(which)
            )

    for total, part in ordered_map(lambda pair: (pair[0], pair[0].prepare(pair[1])), parts()):
        total.add(*part)
    extent, gram = None, DD(np.zeros((design.width, design.width)))
    for total in sums:
        assert total.extent is not None
        extent, fold_gram = total.extent.merged(extent), total.accumulator.total
        gram = DD(gram.hi + fold_gram.hi) if precision == "plain" else gram + fold_gram
    assert extent is not None
    whole = Moments(formula, design, extent, gram)
    whole.check_scale()
    return whole, [total.moments() for total in sums]
