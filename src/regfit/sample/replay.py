"""Parsed rows kept for further passes: in memory up to a budget, and in a temporary file beyond it."""

import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO
lazy import tempfile

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.formula.design import with_baseline_first
from regfit.formula.expressions import Expr
from regfit.formula.rows import Computed, Rows, Schema, in_order, join
from regfit.formula.terms import Factor
from regfit.read.cells.values import is_number
from regfit.runtime.threads import ordered_map


class Replay:
    def __init__(
        self,
        schema: Schema,
        blocks: Iterable[Rows] = (),
        factors: Iterable[Factor] = (),
        in_memory: bool = True,
        part_of: Replay | None = None,
    ) -> None:
        """The levels of `factors` are held to their limit as the rows arrive."""
        self._whole: Replay | None = part_of and (part_of._whole or part_of)
        self._level_names: dict[str, list[str]] = {}
        self._sheet_orders: dict[str, list[str]] = {}
        self.schema, self.size = schema, 0
        self._held: list[Rows] = []
        self._room = limits.MEMORY_BUDGET if in_memory else 0
        self._spill: IO[bytes] | None = None
        self._spilled: list[int] = []
        self._counts = {key: np.zeros(0, np.int64) for key in schema.labels}
        self._uncounted: dict[str, list[Array]] = {key: [] for key in schema.labels}
        for rows in blocks:
            self.append(rows)
            for factor in factors:
                if np.count_nonzero(self.counts(factor.key)) > limits.MAX_ELIMINATED_LEVELS:
                    raise DataError(
                        f"{quoted(factor.name)} has more than the limit of {limits.MAX_ELIMINATED_LEVELS:,} "
                        "levels for a factor. If it identifies rows, leave it out; "
                        "for plates or plots, use --random."
                    )

    def with_label(self, levels: Computed) -> Replay:
        """The same rows, with levels that their values give."""
        schema = self.schema.with_label(levels)
        blocks = (
            Rows(schema, rows.values, np.vstack([rows.codes, levels.codes(rows)]), rows.lines)
            for rows in self.stored()
        )
        return Replay(schema, blocks)

    def with_value(self, expr: Expr, values: Callable[[Rows], Array]) -> Replay:
        """The same rows, with one more number for each."""
        if expr in self.schema.slots:
            return self
        schema = self.schema.with_value(expr)
        return Replay(
            schema,
            (Rows(schema, np.vstack([rows.values, values(rows)]), *rows[2:]) for rows in self.stored()),
        )

    def append(self, rows: Rows) -> None:
        self.size += rows.size
        self._level_names.clear()
        for key, waiting in self._uncounted.items():
            waiting.append(rows.codes_of(key))
            if self.size > limits.FEW_ROWS:  # each of many small groups must not pay for all levels
                self.counts(key)
        self._room -= rows.values.nbytes + rows.codes.nbytes + rows.lines.nbytes
        if self._room >= 0:
            self._held.append(rows)
            return
        try:
            if self._spill is None:  # it has no name, so nothing is left behind however the run ends
                self._spill = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._spill.close)
            for array in rows[1:]:
                pending = np.ascontiguousarray(array).ravel().view(np.uint8).data
                while pending:
                    pending = pending[self._spill.write(pending) :]
        except OSError as error:
            raise DataError(
                f"cannot keep the rows for a second pass in the temporary folder: {error.strerror}. "
                "Free some space, or point TMPDIR elsewhere."
            ) from error
        self._spilled.append(rows.size)

    @property
    def is_in_memory(self) -> bool:
        return not self._spilled

    def stored(self) -> Iterator[Rows]:
        yield from self._held
        position, schema = 0, self.schema
        for size in self._spilled:
            assert self._spill is not None
            self._spill.seek(position)
            arrays = []
            for shape, kind in (
                ((len(schema.slots), size), np.float64),
                ((len(schema.labels), size), np.int32),
                ((size,), np.int64),
            ):
                arrays.append(np.fromfile(self._spill, kind, math.prod(shape)).reshape(shape))
                position += arrays[-1].nbytes
            yield Rows(schema, *arrays)

    def blocks(self, size: int) -> Iterator[Rows]:
        """All rows in order, in blocks within a factor of two of `size`."""
        pending: list[Rows] = []
        for rows in self.stored():
            pending.append(rows)
            if 2 * sum(each.size for each in pending) >= size:
                whole, pending = join(pending), []
                step = -(-whole.size // max(round(whole.size / size), 1))
                yield from (whole.take(slice(start, start + step)) for start in range(0, whole.size, step))
        if pending:
            yield join(pending)

    def map[T](self, work: Callable[[Rows], T], width: int) -> Iterator[T]:
        """`work` on each block, on all cores. `width` is how many values it spreads a row into."""
        return ordered_map(work, self.blocks(max(limits.BLOCK_CELLS // width, 512)))

    def some(self, size: int, also: Sequence[int] = ()) -> Rows:
        """About that many rows, the same on every run, and those on the lines in `also`."""
        share, random = size / self.size, np.random.default_rng(0)
        blocks = self.blocks(1 << 16)
        return join(
            [rows.take((random.random(rows.size) < share) | np.isin(rows.lines, also)) for rows in blocks]
        )

    def is_constant(self) -> dict[Expr, bool]:
        lows, highs = zip(
            *((rows.values.min(axis=1), rows.values.max(axis=1)) for rows in self.stored()), strict=True
        )
        return dict(zip(self.schema.slots, np.min(lows, axis=0) == np.max(highs, axis=0), strict=True))

    def counts(self, key: str) -> Array:
        """The number of rows with each code of a label."""
        while self._uncounted[key]:
            codes, counts = self._uncounted[key].pop(), self._counts[key]
            codes = codes[codes >= 0] if codes.min() < 0 else codes  # blank text that passed --where
            if (needed := int(codes.max(initial=-1)) + 1) > len(counts):
                counts = self._counts[key] = np.concatenate([counts, np.zeros(needed, np.int64)])
            np.add.at(counts, codes, 1)
        return self._counts[key]

    def most_levels(self, key: str, within: str) -> int:
        """The most levels of one label that occur in any level of another."""
        blocks = (rows.codes_of(within).astype(np.int64) << 32 | rows.codes_of(key) for rows in self.stored())
        return int(np.bincount(np.unique(np.concatenate(list(map(np.unique, blocks)))) >> 32).max())

    def level_names(self, key: str) -> list[str]:
        if key not in self._level_names:
            levels, codes = self.schema.labels[key], np.flatnonzero(self.counts(key)).tolist()
            self._level_names[key] = in_order(map(levels.names.__getitem__, codes), levels)
        return list(self._level_names[key])

    def in_sheet_order(self, key: str) -> list[str]:
        """As they first appear in the whole table, unless they are numbers or have a declared order."""
        whole, present = self._whole or self, set(self.level_names(key))
        if key not in whole._sheet_orders:
            whole._sheet_orders[key] = whole._as_they_appear(key)
        return [name for name in whole._sheet_orders[key] if name in present]

    def _as_they_appear(self, key: str) -> list[str]:
        names, levels = self.level_names(key), self.schema.labels[key]
        if levels.declared or all(map(is_number, names)):
            return names
        seen: dict[int, None] = {}
        for rows in self.stored():
            codes, firsts = np.unique(rows.codes_of(key), return_index=True)
            seen |= dict.fromkeys(codes[firsts.argsort()].tolist())
            if len(seen) == len(names):
                break
        return [levels.names[code] for code in seen]

    def distinct(self, expr: Expr, most: int) -> Array | None:
        """Its values in order, unless there are more."""
        found: set[float] = set()
        for rows in self.blocks(1 << 14):
            found.update(rows.of(expr).tolist())
            if len(found) > most:
                return None
        return np.array(sorted(found))

    def positions(self, key: str) -> tuple[list[str], Array]:
        """A label's levels in order, and each code's position among them."""
        names, seen = self.level_names(key), self.schema.labels[key]
        positions = np.zeros(len(self.counts(key)), np.intp)
        found = seen.positions_among(names)[: len(positions)]
        positions[: len(found)] = found.clip(0)
        return names, positions

    def levels(self, factors: dict[str, Factor]) -> dict[str, list[str]]:
        return {key: with_baseline_first(factor, self.level_names(key)) for key, factor in factors.items()}
