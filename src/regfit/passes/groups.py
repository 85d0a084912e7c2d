"""One fit for each group, with only some groups' rows in memory at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from regfit.design.columns import Design
from regfit.design.formula import Formula
from regfit.design.rows import join
from regfit.errors import DataError
from regfit.models.grouped import Entry
from regfit.models.results import Fit
from regfit.numerics.double import Array
from regfit.passes.batches import solve_together
from regfit.passes.replay import Replay
from regfit.runtime import progress

WAVE_CELLS = 6 << 20  # the values that are in memory and sorted by group at one time
OPEN_WAVES = 100  # each has a temporary file
FEW_GROUPS = 20  # these are fitted singly, which always keeps every digit
MAX_BATCH_WIDTH = 60


def fit_groups(
    replay: Replay, formula: Formula, fit_one: Callable[[Replay], Fit], batch: tuple[Design, float] | None
) -> dict[str, Entry]:
    """`batch` is the design and level of a plain least-squares fit; its regular groups are solved
    together."""
    key = formula.labels["by"]
    names, position = replay.positions(key)
    sizes = np.bincount(position, replay.counts(key)).astype(int)
    results: dict[int, Entry] = {}

    def attempt(group: int, own: Replay) -> None:
        progress.report("Fitting groups", len(results) / len(names))
        try:
            results[group] = fit_one(own)
        except DataError as error:
            results[group] = str(error)

    for first, stop, own in _waves(replay, key, position, sizes):
        if stop - first == 1:
            attempt(first, own)
            continue
        wave = join(list(own.stored()))
        groups = (position - first).astype(np.min_scalar_type(stop - first))[wave.codes_of(key)]
        order, starts = groups.argsort(kind="stable"), np.append(0, sizes[first:stop].cumsum())
        if batch and len(names) > FEW_GROUPS and batch[0].width <= MAX_BATCH_WIDTH:
            for members, solved in solve_together(wave, order, starts, formula, *batch):
                results.update({first + group: (solved, place) for place, group in enumerate(members)})
        for group, (start, end) in enumerate(pairwise(starts.tolist()), first):
            if group not in results:
                attempt(group, Replay(replay.schema, [wave.take(order[start:end])]))
    return {name: results[group] for group, name in enumerate(names)}


def _waves(replay: Replay, key: str, position: Array, sizes: Array) -> Iterator[tuple[int, int, Replay]]:
    """Runs of groups that fit in memory together, each with its rows. A larger group stands alone."""
    room = WAVE_CELLS // (len(replay.schema.slots) + 2)
    if replay.size <= room:
        yield 0, len(sizes), replay
        return
    room //= 3  # the replay itself now holds its full budget
    ends, cuts = sizes.cumsum(), [0]
    while (first := cuts[-1]) < len(sizes):
        cuts.append(max(int(np.searchsorted(ends, ends[first] - sizes[first] + room, "right")), first + 1))
    wave_of = np.searchsorted(cuts, position, "right") - 1
    for start in range(0, len(cuts) - 1, OPEN_WAVES):
        waves = {
            i: Replay(replay.schema, in_memory=False)
            for i in range(len(cuts) - 1)[start : start + OPEN_WAVES]
        }
        for rows in replay.stored():
            own = wave_of[rows.codes_of(key)]
            for i in waves.keys() & np.bincount(own).nonzero()[0].tolist():
                waves[i].append(rows.take(own == i))
        for i in list(waves):
            yield cuts[i], cuts[i + 1], waves.pop(i)
