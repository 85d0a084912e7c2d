"""Each cell's own mean, SD and SEM, as a lab reports them, whatever the model is."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.roles import role_or
from regfit.formula.rows import Label, Rows
from regfit.sample.sample import Sample


class Spreads(NamedTuple):
    rows: Array
    n: Array  # the rows, or the groups if there is a `unit`
    mean: Array
    sd: Array
    unit: Label | None  # a random factor. Its groups' means are then the readings, as rows in one are alike

    @property
    def sem(self) -> Array:
        return np.asarray(self.sd / np.sqrt(self.n))


def spreads(
    sample: Sample, cell_of: Callable[[Rows], Array], count: int, value_of: Callable[[Rows], Array]
) -> Spreads:
    """Rows in the cell -1 are passed over."""
    replay = sample.rows

    def blocks() -> Iterator[tuple[Rows, Array, Array, Array]]:
        for rows in replay.stored():
            rows = rows.take((cells := cell_of(rows)) >= 0)
            yield rows, cells[cells >= 0], role_or(rows, sample.formula, "frequency", 1.0), value_of(rows)

    of_rows = _of_readings(lambda: (block[1:] for block in blocks()), count)
    # The largest unit that is repeated within cells
    for unit in sorted(
        sample.formula.random_groups, key=lambda label: np.count_nonzero(replay.counts(label))
    ):
        size = len(replay.counts(unit))
        parts = [
            _summed(cells * size + rows.codes_of(unit), copies, copies * values)
            for rows, cells, copies, values in blocks()
        ]
        pairs, copies, totals = _summed(*map(np.concatenate, zip(*parts, strict=True)))
        means = [(pairs // size, np.ones(len(pairs)), totals / copies)]
        if 2 * np.count_nonzero((of_groups := _of_readings(means.__iter__, count)).n > 1) > np.count_nonzero(
            of_rows.n
        ):
            return of_groups._replace(rows=of_rows.rows, unit=unit)
    return of_rows


def _summed(keys: Array, *values: Array) -> tuple[Array, ...]:
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, *(np.bincount(places, each, len(distinct)) for each in values)


def _of_readings(blocks: Callable[[], Iterator[tuple[Array, ...]]], count: int) -> Spreads:
    """Each block has its readings' cells, how many each stands for, and their values."""
    n, totals, squares = np.zeros((3, count))
    for cells, copies, values in blocks():
        n += np.bincount(cells, copies, count)
        totals += np.bincount(cells, copies * values, count)
    for cells, copies, values in blocks():
        squares += np.bincount(cells, copies * (values - (totals / n)[cells]) ** 2, count)
    return Spreads(n.astype(int), n, totals / n, np.sqrt(squares / np.where(n > 1, n - 1, np.nan)), None)
