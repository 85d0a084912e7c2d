"""The random factors: their levels, and the sums over each level's rows.

Nested factors split the rows' covariance into blocks, and crossed ones make one block. In each, the factor
with most levels comes first, to be eliminated in linear time. The columns of the others follow, t in all,
and then the P columns that every block shares. Those of any small factors that cross a nest are the first
of the shared ones.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import Notice, TooLittleData, listing, quoted
from regfit.fitting.parts import Unidentified, Varying
from regfit.formula.rows import EachRow, Label, Rows
from regfit.numerics.small import semidefinite_factor, solve_lower
from regfit.sample.cells import Cells
from regfit.sample.replay import Replay


class Grouping(NamedTuple):
    """A random factor, and the k things that differ between its levels."""

    label: Label
    varying: tuple[Varying, ...]


class Block(NamedTuple):
    """Some rows, each multiplied by the root of its weight."""

    levels: list[Array]  # for each factor, as `RandomFactors.levels` gives them
    columns: list[Array]  # for each factor, (k, n)
    shared: Array  # (P, n)


class Sums(NamedTuple):
    """Blocks are padded to one size with levels that have no rows. Each of the q levels of the first factor
    has its rows rotated into k, which hold all that its own columns explain."""

    triangles: Array  # (blocks, q, k, k): those rows of its own columns
    explained: Array  # (blocks, q, k, t + P): those of the other columns
    within: Array  # (blocks, t, t + P): the cross-product of what is left, for the other factors' columns
    shared: Array  # (P, P): the same for the shared columns, over all blocks
    spans: list[slice]  # of each other factor among the t columns, level by level
    crossing: list[slice]  # the same for each factor among the shared columns


def cells_of(replay: Replay, label: Label) -> Cells:
    """A label that was read has its own codes. One that the design adds is made of its parts'."""
    return Cells(replay, [label] if label in replay.schema.labels else label.parts)


def _ranks(blocks: Array) -> Array:
    """Each level's number within its block."""
    order, ranks = blocks.argsort(kind="stable"), np.empty(len(blocks), int)
    ranks[order] = np.arange(len(blocks)) - np.searchsorted(blocks[order], blocks[order])
    return ranks


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


class RandomFactors:
    """In order of their number of levels, the most first."""

    def __init__(self, replay: Replay, groupings: Sequence[Grouping]) -> None:
        self._replay = replay
        cells = {label: cells_of(replay, label) for label, _ in groupings}
        self.groupings = sorted(groupings, key=lambda grouping: -cells[grouping.label].count)
        self.labels = [grouping.label for grouping in self.groupings]
        self._cells = [cells[label] for label in self.labels]
        self.sizes = [each.count for each in self._cells]
        if self.sizes[-1] < 2:
            raise TooLittleData(
                f"--random {quoted(self.labels[-1])} has only one level, so it has no variance."
            )
        self._numbers = list(map(np.arange, self.sizes))  # each level's place
        blocks = self._blocks()
        self._count, self._nested = int(blocks[0].max()) + 1, len(blocks)
        blocks += [np.zeros(size, int) for size in self.sizes[self._nested :]]
        self._widths = [int(np.bincount(block_of).max()) for block_of in blocks]  # the most levels in a block
        self._numbers = [
            (block_of * width + _ranks(block_of))[numbers]
            for block_of, width, numbers in zip(blocks, self._widths, self._numbers, strict=True)
        ]
        columns = [
            width * len(grouping.varying)
            for width, grouping in zip(self._widths, self.groupings, strict=True)
        ]
        self._spans, self._crossing = _spans(columns[1 : self._nested]), _spans(columns[self._nested :])
        others = sum(columns[1:])
        if others > limits.MAX_COLUMNS or others * self._count * columns[0] > limits.MAX_CROSSED_CELLS:
            raise Unidentified(
                f"--random has too many crossed levels: the smaller factors may have {limits.MAX_COLUMNS:,} "
                f"in all, and that number times the largest factor's may be {limits.MAX_CROSSED_CELLS:,}."
            )

    def _blocks(self) -> list[Array]:
        """Each level's block, for each factor of the nest. A block is a few levels of the outermost."""
        for nested in range(len(self.sizes), 1, -1):
            # A column that crosses the nest costs about twice as much as one that is simply crossed.
            is_worthwhile = sum(self.sizes[1:nested]) > max(limits.RANDOM_BLOCK, 2 * sum(self.sizes[nested:]))
            if is_worthwhile and (owners := self._owners(nested)):
                return self._packed(owners)
        return [np.zeros(size, int) for size in self.sizes]

    def _owners(self, nested: int) -> list[Array] | None:
        """If the first so many factors nest in the last of them, the level of that in which each lies."""
        owners = [np.full(size, -1) for size in self.sizes[:nested]]
        for rows in self._replay.stored():
            levels = self.levels(rows)[:nested]
            for owner, numbers in zip(owners, levels, strict=True):
                before, owner[numbers] = owner[numbers], levels[-1]
                if ((owner[numbers] != levels[-1]) | ((before >= 0) & (before != levels[-1]))).any():
                    return None
        return owners

    @staticmethod
    def _packed(owners: list[Array]) -> list[Array]:
        firsts, others = np.bincount(owners[0]), np.bincount(np.concatenate(owners[1:]))
        room = max(limits.RANDOM_BLOCK, others.max())
        fullness = others / room + firsts / max(firsts.max(), room * firsts.sum() / others.sum())
        block_of = (fullness.cumsum() - fullness).astype(int) // 2
        return [block_of[owner] for owner in owners]

    def levels(self, rows: Rows) -> list[Array]:
        """Each row's place among each factor's levels, with the blocks one below the other."""
        return [
            numbers.take(cells.of(rows)) for cells, numbers in zip(self._cells, self._numbers, strict=True)
        ]

    def sums(self, blocks: Iterable[Block], shared_size: int) -> Sums:
        levels, k = self._count * self._widths[0], len(self.groupings[0].varying)
        t, g = (spans[-1].stop if spans else 0 for spans in (self._spans, self._crossing))
        shared_size += g
        squares, by_level = np.zeros((levels, k, k)), np.zeros((levels, k, t + shared_size))
        gram, shared = np.zeros((self._count, t, t + shared_size)), np.zeros((shared_size, shared_size))

        def add(
            sums: Array, places: Array, column: Array, partners: Iterable[tuple[Array | int, Array]]
        ) -> None:
            starts = places * sums.shape[-1]
            for position, partner in partners:
                np.add.at(sums.ravel(), starts + position, column * partner)

        def placed(spans: list[slice], factors: slice, block: Block) -> list[tuple[Array, Array]]:
            """Those factors' columns, each with every row's position among the spans."""
            return [
                (span.start + places % width * len(columns) + i, column)
                for span, places, width, columns in zip(
                    spans, block.levels[factors], self._widths[factors], block.columns[factors], strict=True
                )
                for i, column in enumerate(columns)
            ]

        for block in blocks:
            first, first_columns, dense = block.levels[0], block.columns[0], block.shared
            others = placed(self._spans, slice(1, self._nested), block)
            crossing = placed(self._crossing, slice(self._nested, None), block)
            partners = [
                *others,
                *((t + place, column) for place, column in crossing),
                *enumerate(dense, t + g),
            ]
            for i, column in enumerate(first_columns):
                add(squares, first * k + i, column, enumerate(first_columns[: i + 1]))
                add(by_level, first * k + i, column, partners)
            for position, column in others:
                add(gram, first // self._widths[0] * t + position, column, partners)
            for position, column in crossing:
                add(shared, position, column, [*crossing, *enumerate(dense, g)])
            shared[g:, g:] += dense @ dense.T
        shared[g:, :g] = shared[:g, g:].T
        lower = semidefinite_factor(squares)
        explained = solve_lower(lower, by_level).reshape(self._count, -1, t + shared_size)
        last = explained[..., t:].reshape(-1, shared_size)
        return Sums(
            lower.mT.reshape(self._count, -1, k, k),
            explained.reshape(self._count, -1, k, t + shared_size),
            gram - explained[..., :t].mT @ explained,
            shared - last.T @ last,
            self._spans,
            self._crossing,
        )

    def numbering_notices(self, rows: Rows, factors: dict[str, str]) -> list[Notice]:
        """Plates numbered 1 to 3 in each treatment look like three blocks.
        `factors` are the fixed ones' names."""

        def count(*keys: str) -> int:
            return len(set(zip(*(rows.codes_of(key).tolist() for key in keys), strict=True)))

        label = next(label for label in self.labels if label != EachRow.KEY)
        if len(label.parts) > 1:
            return []
        crossed = [name for key, name in factors.items() if count(label, key) > count(label)]
        if not crossed or 2 * count(label, *factors) > rows.size:
            return []
        advice = ":".join([*crossed, label])
        message = (
            f"Each level of {quoted(label)} occurs under several of {listing(crossed)}, and was counted as "
            f"one. If it is numbered afresh within them, as plates often are, "
            f"use --random {quoted(advice, 200)}."
        )
        return [Notice("shared_levels", message)]
