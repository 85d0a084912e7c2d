"""The random factors: their names, their levels' sums, and whether the rows can tell their variances."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from regfit import limits
from regfit.errors import DataError, Notice, TooLittleData, UsageError, listing, quoted
from regfit.formula.parser import parse_label
from regfit.formula.roles import role_or
from regfit.formula.rows import Label, Rows
from regfit.formula.scanner import split_outside_brackets
from regfit.inference.residuals import Solved
from regfit.kinds.mixed.reml import Point, Sums, flat
from regfit.numerics.double import Array
from regfit.read.columns import Columns
from regfit.sample.replay import Replay

_NOTHING_LEFT = 1e-9


def random_labels(texts: Sequence[str], columns: Columns) -> list[Label]:
    labels: list[Label] = []
    for text in texts:
        if text not in columns and "|" in text:
            raise UsageError(
                f"--random {quoted(text)}: regfit has random intercepts only, and no random slopes. "
                f"Write --random {text.rpartition('|')[2].strip(' ()')}."
            )
        for crossed in [text] if text in columns else split_outside_brackets(text, ",+"):
            nested = [
                parse_label(own, columns).parts
                for own in ([crossed] if crossed in columns else split_outside_brackets(crossed, "/"))
            ]
            labels += map(Label.of, accumulate(nested))
    return list(dict.fromkeys(labels))


def _ranks(blocks: Array) -> Array:
    """Each level's number within its block."""
    order, ranks = blocks.argsort(kind="stable"), np.empty(len(blocks), int)
    ranks[order] = np.arange(len(blocks)) - np.searchsorted(blocks[order], blocks[order])
    return ranks


class RandomFactors:
    """In order of their number of levels, the most first."""

    def __init__(self, replay: Replay, labels: Sequence[Label]) -> None:
        self._replay = replay
        present = {label: replay.counts(label) > 0 for label in labels}
        self.labels = sorted(labels, key=lambda label: -present[label].sum())
        self.sizes = [int(present[label].sum()) for label in self.labels]
        if self.sizes[-1] < 2:
            raise TooLittleData(
                f"--random {quoted(self.labels[-1])} has only one level, so it has no variance."
            )
        self._numbers = [present[label].cumsum() - 1 for label in self.labels]  # by code
        blocks = self._blocks()
        self._count = int(blocks[0].max()) + 1
        self._widths = [int(np.bincount(own).max()) for own in blocks]  # the most levels in a block
        self._numbers = [
            (own * width + _ranks(own))[numbers]
            for own, width, numbers in zip(blocks, self._widths, self._numbers, strict=True)
        ]
        self.spans = [slice(*ends) for ends in pairwise(accumulate(self._widths[1:], initial=0))]
        others = sum(self._widths[1:])
        if others > limits.MAX_COLUMNS or others * self.sizes[0] > limits.MAX_CROSSED_CELLS:
            raise DataError(
                f"--random has too many crossed levels: the smaller factors may have {limits.MAX_COLUMNS:,} "
                f"in all, and that number times the largest factor's may be {limits.MAX_CROSSED_CELLS:,}."
            )

    def _blocks(self) -> list[Array]:
        """For each factor, each level's block. If all nest in the last, a block is a few of its levels."""
        owners, as_one = (
            [np.full(size, -1) for size in self.sizes],
            [np.zeros(size, int) for size in self.sizes],
        )
        if sum(self.sizes[1:]) <= limits.RANDOM_BLOCK:
            return as_one
        for rows in self._replay.stored():
            levels = self.levels(rows)
            for own, numbers in zip(owners, levels, strict=True):
                before, own[numbers] = own[numbers], levels[-1]
                if ((own[numbers] != levels[-1]) | ((before >= 0) & (before != levels[-1]))).any():
                    return as_one
        firsts, others = np.bincount(owners[0]), np.bincount(np.concatenate(owners[1:]))
        room = max(limits.RANDOM_BLOCK, others.max())
        fullness = others / room + firsts / max(firsts.max(), room * firsts.sum() / others.sum())
        block_of = (fullness.cumsum() - fullness).astype(int) // 2
        return [block_of[own] for own in owners]

    def levels(self, rows: Rows) -> list[Array]:
        """Each row's place among each factor's levels, as `reml.flat` lays them out."""
        return [
            numbers[rows.codes_of(label)] for label, numbers in zip(self.labels, self._numbers, strict=True)
        ]

    def sums(self, solved: Solved, live: Array) -> Sums:
        """`solved` is the fit without random effects, and `live` marks its columns that are not collinear."""
        first, start = self._widths[0], sum(self._widths[1:])
        width = start + solved.rank + 1
        weights = np.zeros((self._count, first))
        by_level, gram = np.zeros((self._count, first, width)), np.zeros((self._count, start, width))

        def work(rows: Rows) -> tuple[list[Array], Array, Array]:
            residuals = solved.residuals(rows)
            own = residuals.weights * role_or(rows, solved.formula, "frequency", 1.0)
            dense = np.vstack([residuals.matrix.times(solved.root[:, live]), residuals.values])
            return self.levels(rows), own, dense * own

        def add(sums: Array, places: Array, columns: list[Array], own: Array, dense: Array) -> None:
            for column, values in (*((each, own) for each in columns), *enumerate(dense, start)):
                np.add.at(sums.ravel(), places * width + column, values)

        for (main, *others), own, dense in self._replay.map(work, solved.rank + 2):
            np.add.at(weights.ravel(), main, own)
            columns = [
                span.start + levels % size
                for span, levels, size in zip(self.spans, others, self._widths[1:], strict=True)
            ]
            add(by_level, main, columns, own, dense)
            for column in columns:
                add(gram, main // first * start + column, columns, own, dense)
        means = by_level / np.sqrt(np.where(weights, weights, 1))[..., None]
        last = flat(means[..., start:])
        shared = np.diag([*[1.0] * solved.rank, solved.rss]) - last.T @ last
        return Sums(weights, by_level, gram - means[..., :start].mT @ means, shared, self.spans, solved.n)

    def check(self, sums: Sums, fixed: Sequence[str]) -> None:
        """Refuses a variance that cannot be told from the fixed effects, the residuals or another."""
        point = Point(sums, np.zeros(len(self.labels)), True)
        point.differentiate()
        for label, trace, size in zip(self.labels, point.traces, self.sizes, strict=True):
            if trace < _NOTHING_LEFT * sums.weights.sum():
                raise DataError(
                    f"--random {quoted(label)} cannot be told from {listing(fixed)}: the fixed terms already "
                    "give each of its levels a mean. It needs several levels for each treatment, "
                    "and must not be in --x."
                )
            if size >= sums.n:
                raise DataError(
                    f"--random {quoted(label)} has one row for each level, so it is the residual. "
                    "Leave it out."
                )
        information = np.block([[point.squares, point.traces[:, None]], [point.traces, point.df]])
        scales = np.sqrt(np.diag(information))
        sizes, axes = np.linalg.eigh(information / np.outer(scales, scales))
        if sizes[0] < _NOTHING_LEFT:
            tied = [
                name
                for name, share in zip([*self.labels, "the residual"], axes[:, 0], strict=True)
                if abs(share) > 0.01
            ]
            raise DataError(
                f"the variances of {listing(tied)} cannot be told apart. Leave one out of --random."
            )

    def numbering_notices(self, rows: Rows, factors: dict[str, str]) -> list[Notice]:
        """Plates numbered 1 to 3 in each treatment look like three blocks.
        `factors` are the fixed ones' names."""

        def count(*keys: str) -> int:
            return len(set(zip(*(rows.codes_of(key).tolist() for key in keys), strict=True)))

        label = self.labels[0]
        crossed = [name for key, name in factors.items() if count(label, key) > count(label)]
        if not crossed or len(label.parts) > 1 or 2 * count(label, *factors) > rows.size:
            return []
        advice = ":".join([*crossed, label])
        message = (
            f"Each level of {quoted(label)} occurs under several of {listing(crossed)}, and was counted as "
            f"one. If it is numbered afresh within them, as plates often are, "
            f"use --random {quoted(advice, 200)}."
        )
        return [Notice("shared_levels", message)]
