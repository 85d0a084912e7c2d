"""Rows by group, with only some groups' rows in memory at a time."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from operator import call
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.formula.rows import Rows, join
from regfit.runtime.threads import ordered_map
from regfit.sample.replay import Replay

OPEN_WAVES = 100  # each has a temporary file


class Stack(NamedTuple):
    """Groups of like size, padded to one length by repeating each one's first row."""

    groups: Array
    rows: Rows
    is_real: Array  # (groups, length)


class Wave:
    """A run of groups. They fit in memory together, unless there is just one."""

    def __init__(self, first: int, sizes: Array, replay: Replay, key: str, position: Array) -> None:
        self.groups = range(first, first + len(sizes))
        self.sizes = sizes
        self._replay = replay
        if len(sizes) > 1:
            blocks = list(replay.stored())
            labels = join([rows._replace(values=rows.values[:0]) for rows in blocks])
            places_in_wave = (position - first).astype(np.min_scalar_type(len(sizes)))[labels.codes_of(key)]
            # Each row's values lie together, so that fetching it takes one trip to memory.
            self._by_row = np.empty((replay.size, len(blocks[0].values)))
            gather = partial(np.concatenate, [rows.values for rows in blocks], axis=1, out=self._by_row.T)
            values, self._order = ordered_map(call, [gather, partial(places_in_wave.argsort, kind="stable")])
            self.rows, self._starts = labels._replace(values=values), np.append(0, sizes.cumsum())

    def _take(self, which: Array) -> Rows:
        others = self.rows._replace(values=np.zeros((0, self.rows.size))).take(which)
        return others._replace(values=self._by_row.take(which, axis=0).T.copy())

    def alone(self, group: int) -> Replay:
        if len(self.groups) == 1:
            return self._replay
        i = group - self.groups.start
        return Replay(
            self.rows.schema,
            [self._take(self._order[self._starts[i] : self._starts[i + 1]])],
            part_of=self._replay,
        )

    def like_sized(self, width: int, more_than: int = 0) -> Iterator[Array]:
        """The groups that are small enough to be stacked, in runs. A row will spread into `width` values."""
        sizes, room = self.sizes, limits.BLOCK_CELLS
        waiting = np.flatnonzero((sizes > more_than) & (sizes * width <= room) & (len(sizes) > 1))
        waiting = waiting[sizes[waiting].argsort(kind="stable")]
        while len(waiting):
            limit = 1.5 * sizes[waiting[0]]
            alike, most = np.searchsorted(sizes[waiting], limit, "right"), 2 * room // int(limit * width)
            count = math.ceil(alike / math.ceil(alike / most))  # evenly, for the sake of the threads
            yield waiting[:count] + self.groups.start
            waiting = waiting[count:]

    def stack(self, groups: Array) -> Stack:
        places = groups - self.groups.start
        steps = np.arange(self.sizes[places].max())
        is_real = steps < self.sizes[places, None]
        return Stack(
            groups, self._take(self._order[self._starts[places, None] + steps * is_real].ravel()), is_real
        )


def waves(replay: Replay, key: str) -> Iterator[Wave]:
    """Groups are numbered as in `replay.level_names(key)`."""
    position = replay.positions(key)[1]
    sizes = np.bincount(position, replay.counts(key)).astype(int)
    room = limits.WAVE_CELLS // (len(replay.schema.slots) + 2)
    if replay.size <= room:
        yield Wave(0, sizes, replay, key, position)
        return
    room //= 3  # the replay itself now holds its full budget
    ends, cuts = sizes.cumsum(), [0]
    while (first := cuts[-1]) < len(sizes):
        cuts.append(max(int(np.searchsorted(ends, ends[first] - sizes[first] + room, "right")), first + 1))
    wave_of = np.searchsorted(cuts, position, "right") - 1
    parts = _picked(replay, key, wave_of) if replay.is_in_memory else _filed(replay, key, wave_of)
    for first, end in pairwise(cuts):
        yield Wave(first, sizes[first:end], next(parts), key, position)


def _picked(replay: Replay, key: str, wave_of: Array) -> Iterator[Replay]:
    """Each wave's rows. So few fit in memory that a pass for each costs less than a file."""
    for i in range(wave_of.max() + 1):
        is_member = wave_of == i
        blocks = (rows.take(is_member.take(rows.codes_of(key))) for rows in replay.stored())
        yield Replay(replay.schema, (rows for rows in blocks if rows.size), part_of=replay)


def _filed(replay: Replay, key: str, wave_of: Array) -> Iterator[Replay]:
    """The same, dealt into temporary files in as few passes as may be."""
    numbers = range(wave_of.max() + 1)
    for start in numbers[::OPEN_WAVES]:
        parts = {
            i: Replay(replay.schema, in_memory=False, part_of=replay)
            for i in numbers[start : start + OPEN_WAVES]
        }
        for rows in replay.stored():
            waves = wave_of[rows.codes_of(key)]
            for i in parts.keys() & np.bincount(waves).nonzero()[0].tolist():
                parts[i].append(rows.take(waves == i))
        yield from map(parts.pop, list(parts))
