"""The random factors: their names, their levels' sums, and whether the rows can tell their variances."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from regfit import limits
from regfit.errors import DataError, Notice, TooLittleData, UsageError, listing, quoted
from regfit.formula.parser import parse_label
from regfit.formula.roles import role_or
from regfit.formula.rows import Label, Rows
from regfit.inference.residuals import Solved
from regfit.kinds.mixed.reml import Point, Sums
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
        for crossed in [text] if text in columns else re.split("[,、，+]", text):
            nested = [
                parse_label(own, columns).parts
                for own in ([crossed] if crossed in columns else crossed.split("/"))
            ]
            labels += map(Label.of, accumulate(nested))
    return list(dict.fromkeys(labels))


class RandomFactors:
    """In order of their number of levels, the most first."""

    def __init__(self, replay: Replay, labels: Sequence[Label]) -> None:
        self._replay = replay
        present = {label: replay.counts(label) > 0 for label in labels}
        self.labels = sorted(labels, key=lambda label: -present[label].sum())
        self.sizes = [int(present[label].sum()) for label in self.labels]
        self._numbers = [present[label].cumsum() - 1 for label in self.labels]  # by code
        self.spans = [slice(*ends) for ends in pairwise(accumulate(self.sizes[1:], initial=0))]
        if self.sizes[-1] < 2:
            raise TooLittleData(
                f"--random {quoted(self.labels[-1])} has only one level, so it has no variance."
            )
        others = sum(self.sizes[1:])
        if others > limits.MAX_COLUMNS or others * self.sizes[0] > limits.MAX_CROSSED_CELLS:
            raise DataError(
                "--random has too many levels: "
                f"the smaller factors may have {limits.MAX_COLUMNS:,} in all, and that "
                f"number times the largest factor's may be {limits.MAX_CROSSED_CELLS:,}."
            )

    def levels(self, rows: Rows) -> list[Array]:
        return [
            numbers[rows.codes_of(label)] for label, numbers in zip(self.labels, self._numbers, strict=True)
        ]

    def sums(self, solved: Solved, live: Array) -> Sums:
        """`solved` is the fit without random effects, and `live` marks its columns that are not collinear."""
        first, start = self.sizes[0], sum(self.sizes[1:])
        width = start + solved.rank + 1
        weights, by_level, gram = np.zeros(first), np.zeros((first, width)), np.zeros((width, width))

        def work(rows: Rows) -> tuple[list[Array], Array, Array]:
            residuals = solved.residuals(rows)
            own = residuals.weights * role_or(rows, solved.formula, "frequency", 1.0)
            dense = np.vstack([residuals.matrix.times(solved.root[:, live]), residuals.values])
            return self.levels(rows), own, dense * own

        for (main, *others), own, dense in self._replay.map(work, solved.rank + 2):
            weights += np.bincount(main, own, first)
            by_level[:, start:] += np.array([np.bincount(main, values, first) for values in dense]).T
            columns = [span.start + levels for span, levels in zip(self.spans, others, strict=True)]
            for column in columns:
                np.add.at(by_level, (main, column), own)
                gram[:start, start:] += np.array([np.bincount(column, values, start) for values in dense]).T
                for other in columns:
                    np.add.at(gram, (column, other), own)
        gram[start:, :start] = gram[:start, start:].T
        gram[start:, start:] = np.diag([*[1.0] * solved.rank, solved.rss])
        means = by_level / np.sqrt(weights)[:, None]
        return Sums(weights, by_level, gram - means.T @ means, self.spans, solved.n)

    def check(self, sums: Sums, fixed: Sequence[str]) -> None:
        """Refuses a variance that cannot be told from the fixed effects, the residuals or another."""
        point = Point(sums, np.zeros(len(self.labels)), True)
        point.differentiate()
        for label, trace, size in zip(self.labels, point.traces, self.sizes, strict=True):
            if trace < _NOTHING_LEFT * sums.weights.sum():
                raise DataError(
                    f"--random {quoted(label)} cannot be told from {listing(fixed)}: "
                    "the fixed terms already give each "
                    "of its levels a mean. It needs several levels for each treatment, "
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
            f"Each level of {quoted(label)} occurs under several of {listing(crossed)}, "
            "and was counted as one. "
            f"If it is numbered afresh within them, as plates often are, use --random {quoted(advice, 200)}."
        )
        return [Notice("shared_levels", message)]
