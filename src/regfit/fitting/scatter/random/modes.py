"""The random factors' columns, and each level's estimated effects: their conditional modes."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.parts import Effects, Varying
from regfit.fitting.scatter.random.crossing import Integrated
from regfit.fitting.scatter.random.groups import RandomFactors
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows, join
from regfit.inference.residuals import Solved
from regfit.numerics.grouping import evenly_spread
from regfit.sample.replay import Replay

_SURVEYED_ROWS = 5000


def _scattered(rows: Rows, share: float) -> Rows:
    if share >= 1:
        return rows
    return rows.take((evenly_spread(np.arange(share * rows.size)) * rows.size).astype(int))


class RandomColumns:
    """Each factor's columns, recombined so that an average level's are orthonormal.

    A variance of 1 is then as large as the noise in a level's own estimate, whatever the units and origins.
    """

    def __init__(
        self, factors: RandomFactors, varying: Sequence[Varying], replay: Replay, solved: Solved
    ) -> None:
        self.factors, self.count = factors, len(varying)
        self.positions = [list(map(varying.index, grouping.varying)) for grouping in factors.groupings]
        rows = join([_scattered(block, _SURVEYED_ROWS / replay.size) for block in replay.stored()])
        residuals = solved.residuals(rows)
        assert residuals.varying is not None
        weights = (
            residuals.weights * role_or(rows, solved.formula, "frequency", 1.0) * replay.size / rows.size
        )
        self.mixes: list[Array] = []  # for each factor, (k, k): from the columns as they are
        for positions, size in zip(self.positions, factors.sizes, strict=True):
            columns = residuals.varying[positions] * np.sqrt(weights / size)
            # A trace of each column stands apart, in case these rows leave one constant.
            lengths = np.linalg.norm(columns, axis=1)
            traces = np.diag(np.where(lengths > 0, 1e-10 * lengths, 1.0))
            self.mixes.append(np.linalg.inv(np.linalg.qr(np.vstack([columns.T, traces]), mode="r")).T)

    def of(self, varying: Array | None) -> list[Array]:
        """From the mean's slope by each thing that varies."""
        assert varying is not None
        return [mix @ varying[positions] for mix, positions in zip(self.mixes, self.positions, strict=True)]


class ConditionalVariances:
    """Of the random effects, given the data and the fixed effects."""

    def __init__(self, marginal: Integrated, variance: float) -> None:
        self._marginal, self._variance = marginal, variance

    @cached_property
    def _uncertainty(self) -> tuple[Array, list[Array]]:
        return self._marginal.uncertainty()

    def at(self, columns: list[Array], levels: list[Array]) -> Array:
        """Of the sum of each row's random effects."""
        first, roots = self._uncertainty
        variances = np.einsum("nk,kn->n", along(columns[0], first, levels[0]), columns[0])
        if roots[0].shape[-1]:
            spread = sum(map(along, columns, roots, levels, strict=True), np.zeros(1))
            variances += np.vecdot(spread, spread)
        return np.asarray(self._variance * variances)


class Modes(NamedTuple):
    """They refer to no earlier pass, so that each pass's arrays are freed."""

    columns: RandomColumns
    by_level: list[Array]  # for each factor, (levels, k), along its recombined columns
    conditional_variances: ConditionalVariances

    def at(self, rows: Rows) -> Array:
        columns, total = self.columns, np.zeros((self.columns.count, rows.size))
        for i, levels in enumerate(columns.factors.levels(rows)):
            total[columns.positions[i]] += (self.by_level[i] @ columns.mixes[i]).T.take(levels, axis=1)
        return total

    def variances(self, rows: Rows, varying: Array | None) -> Array:
        return self.conditional_variances.at(self.columns.of(varying), self.columns.factors.levels(rows))

    def blended(self, earlier: Effects | None, share: float) -> Modes:
        starts = earlier.by_level if isinstance(earlier, Modes) else [0 * modes for modes in self.by_level]
        pairs = zip(starts, self.by_level, strict=True)
        return self._replace(by_level=[start + share * (end - start) for start, end in pairs])


def along(columns: Array, by_level: Array, levels: Array) -> Array:
    """(n, ...): each row's (k, n) columns times its level's (k, ...) entry."""
    return np.asarray(np.einsum("kn,nk...->n...", columns, by_level.take(levels, axis=0)))
