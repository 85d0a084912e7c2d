"""--join: the main table's rows, each with the columns of the one row of another that has its keys.

The joined table is held in memory, and the main one streams past it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, Notice, counted, listing, quoted
from regfit.read.table import Block, Request, Table
from regfit.tables.keys import Key, Matching
from regfit.tables.view import TableView

_NONE, _SEVERAL = -1, -2  # in place of the row that matches
_NAMED = 12  # keys without a match
FOR_DAYS = "For daily values, use a window, such as mean(temp,02-01..03-31)."


def whole(table: Table, request: Request) -> Block:
    """All of its rows. Their cells are split only if they are asked for."""
    blocks, size = [], 0
    for block in table.scan(request._replace(keep_incomplete=True), lambda block: block):
        blocks.append(block)
        if (size := size + len(block.lines)) > limits.MAX_JOINED_ROWS:
            raise DataError(
                f"{table.columns.source} has more than the limit of {limits.MAX_JOINED_ROWS:,} rows for "
                "--join. Make the larger table the main one."
            )
        for levels in request.labels:
            if len(levels.names) > limits.MAX_JOINED_LEVELS:
                raise DataError(
                    f"{table.columns.source} has more than the limit of {limits.MAX_JOINED_LEVELS:,} "
                    f"different values of {quoted(table.columns.find(levels.key).name)} for --join."
                )
    if not blocks:
        raise DataError(f"{table.columns.source} has no rows below its header.")
    numbers, codes, lines = (np.concatenate([block[i] for block in blocks], axis=-1) for i in range(3))
    makers = [block.cells for block in blocks]
    return Block(numbers, codes, lines, cache(lambda: [row for make in makers for row in make()]))


class Losses(NamedTuple):
    """The rows that would have been used, had the joined table had something for them."""

    size: int
    wanted: int  # all that would have been used
    keys: list[str]  # the first few


class JoinedTable(TableView):
    def __init__(self, table: Table, joined: Table, keys: Sequence[Key]) -> None:
        super().__init__(table)
        self._joined, self._keys = joined, keys
        spent = {key.joined.key for key in keys}
        self._added = [column for column in joined.columns if column.key not in spent and not column.is_blank]
        self.columns, self._origins = table.columns.beside(joined.columns, self._added)
        self.header = [*table.header, *(joined.header[column.position] for column in self._added)]

    def _is_lost(self, matches: Array, added: Array) -> Array:
        return np.asarray(matches == _NONE)

    def _notices(self, losses: Losses) -> list[Notice]:
        source, keys = self._joined.columns.source, listing(key.name for key in self._keys)
        if not losses.size:
            return [Notice("joined", f"Joined {source} on {keys}.")]
        advice = " If those are not the keys, name them with --on." * (losses.size == losses.wanted)
        message = (
            f"Joined {source} on {keys}. It has no match for {counted(losses.size, 'row')}, which "
            f"count{'s' * (losses.size == 1)} as missing: {named(losses.keys)}.{advice}"
        )
        return [Notice("unmatched", message)]

    def scan[T](self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        join = _Join(self._table, self._joined, Matching(self._keys), request, self._origins)
        places = [column.position for column in self._added]

        @cache
        def added_cells() -> list[list[str]]:
            """Last, blanks for no match and for several."""
            return [[row[i] for i in places] for row in join.rows.cells()] + [[""] * len(places)] * 2

        def keeps(numbers: Array, codes: Array) -> Array:
            assert request.keeps is not None
            return request.keeps(*join.arrays(numbers, codes, join.matches(numbers, codes)))

        def take(block: Block) -> tuple[T, Losses]:
            matches = join.matches(block.numbers, block.codes)
            numbers, codes = join.arrays(block.numbers, block.codes, matches)
            is_lost = self._is_lost(matches, numbers[join.is_added])
            losses = Losses(0, len(matches), [])
            if is_lost.any() or matches.min(initial=0) < 0:
                # A filter on a joined label would leave out the rows without a match, and hide their loss.
                can_filter = request.keeps and not request.tested & join.added_labels
                is_wanted = keeps(block.numbers, block.codes) if can_filter else np.ones(len(matches), bool)
                if not request.keep_incomplete:
                    is_wanted = is_wanted & ~np.isnan(numbers[~join.is_added]).any(axis=0)
                join.refuse_several(block, (matches == _SEVERAL) & is_wanted)
                losses = join.losses(block, is_lost & is_wanted, is_wanted)

            def cells() -> list[list[str]]:
                added, width = added_cells(), len(self._table.header)
                pairs = zip(block.cells(), matches.tolist(), strict=True)
                return [[*row[:width], *added[match]] for row, match in pairs]

            return work(Block(numbers, codes, block.lines, cells)), losses

        total = Losses(0, 0, [])
        for result, losses in self._table.scan(join.of_main._replace(keeps=request.keeps and keeps), take):
            keys = list(dict.fromkeys([*total.keys, *losses.keys]))[: _NAMED + 1]
            total = Losses(total.size + losses.size, total.wanted + losses.wanted, keys)
            yield result
        self.notices += [*self._notices(total), *self._joined.notices]


def named(keys: Sequence[str]) -> str:
    return listing(keys[:_NAMED]) + " and others" * (len(keys) > _NAMED)


class _Join:
    """One request, split between the two tables. The keys follow what is asked of each."""

    def __init__(
        self,
        main: Table,
        joined: Table,
        matching: Matching,
        request: Request,
        origins: dict[str, tuple[bool, str]],
    ) -> None:
        """`origins` has each key that is not simply the main table's: whether it is added, and its key
        there."""
        self._main, self._joined, self._matching = main, joined, matching
        numbers = [(*origins.get(key, (False, key)), measure) for key, measure in request.numbers]
        labels = [(*origins.get(levels.key, (False, levels.key)), levels) for levels in request.labels]
        self.is_added = np.array([is_added for is_added, _, _ in numbers], bool)
        self._is_added_label = np.array([is_added for is_added, _, _ in labels], bool)

        self.added_labels = {levels.key for is_added, _, levels in labels if is_added}

        def of_table(is_joined: bool, keys: Request) -> Request:
            return Request(
                [
                    *((key, measure) for is_added, key, measure in numbers if is_added == is_joined),
                    *keys.numbers,
                ],
                [
                    *(levels.under(key) for is_added, key, levels in labels if is_added == is_joined),
                    *keys.labels,
                ],
                request.keep_incomplete,
            )

        self.of_main = of_table(False, matching.of_main)
        self.rows = whole(joined, of_table(True, matching.of_joined))
        added, added_labels = int(self.is_added.sum()), int(self._is_added_label.sum())
        self._asked = len(numbers) - added, len(labels) - added_labels  # of the main table
        self._combinations = matching.learn(self.rows.numbers[added:], self.rows.codes[added_labels:])
        # Each table ends in entries for no match and for several, which negative places reach.
        self._numbers = np.pad(self.rows.numbers[:added], ((0, 0), (0, 2)), constant_values=np.nan)
        self._codes = np.pad(self.rows.codes[:added_labels], ((0, 0), (0, 2)), constant_values=-1)
        counts = np.bincount(self._combinations + 1)[1:]
        self._row_of = np.full(len(counts) + 1, _NONE)
        self._row_of[self._combinations] = np.arange(len(self._combinations))
        self._row_of[np.flatnonzero(counts > 1)], self._row_of[-1] = _SEVERAL, _NONE

    def _keys(self, numbers: Array, codes: Array) -> tuple[Array, Array]:
        return numbers[self._asked[0] :], codes[self._asked[1] :]

    def matches(self, numbers: Array, codes: Array) -> Array:
        """The joined row for each of the main table's."""
        return np.asarray(self._row_of.take(self._matching.find(*self._keys(numbers, codes))))

    def arrays(self, numbers: Array, codes: Array, matches: Array) -> tuple[Array, Array]:
        """The numbers and codes that were asked for."""
        return (
            _merged(self.is_added, numbers, self._numbers, matches),
            _merged(self._is_added_label, codes, self._codes, matches),
        )

    def losses(self, block: Block, is_lost: Array, is_wanted: Array) -> Losses:
        numbers, codes = self._keys(block.numbers[:, is_lost], block.codes[:, is_lost])
        firsts = np.unique(np.nan_to_num(np.vstack([numbers, codes])), axis=1, return_index=True)[1]
        keys = [self._matching.words(numbers[:, i], codes[:, i]) for i in np.sort(firsts)[: _NAMED + 1]]
        return Losses(int(is_lost.sum()), int(is_wanted.sum()), keys)

    def refuse_several(self, block: Block, has_several: Array) -> None:
        if not has_several.any():
            return
        row = int(has_several.argmax())
        numbers, codes = self._keys(block.numbers[:, row : row + 1], block.codes[:, row : row + 1])
        lines = self.rows.lines[self._combinations == self._matching.find(numbers, codes)[0]].tolist()
        key = quoted(self._matching.words(numbers[:, 0], codes[:, 0]))
        advice = FOR_DAYS if len(lines) >= 28 else "Keep one, or match on more columns with --on."
        raise DataError(
            f"{self._main.place(int(block.lines[row]))}: {key} has {len(lines):,} matches, such as "
            f"{self._joined.place(lines[0])} and {self._joined.place(lines[1])}. {advice}"
        )


def _merged(is_added: Array, of_main: Array, of_joined: Array, matches: Array) -> Array:
    merged = np.empty((len(is_added), len(matches)), of_main.dtype)
    merged[~is_added] = of_main[: len(is_added) - len(of_joined)]
    for target, values in zip(np.flatnonzero(is_added).tolist(), of_joined, strict=True):
        values.take(matches, out=merged[target], mode="wrap")
    return merged
