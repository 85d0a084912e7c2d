"""The best subsets found so far, and so the RSS that any other must beat."""

from collections.abc import Iterable

import numpy as np

from regfit.arrays import Array
from regfit.fitting.selection.stepwise import Space
from regfit.numerics.criteria import Criterion

SLACK = 1e-5  # the search's own values carry rounding, so near misses stay until they are refitted
SPARE = 50  # near misses kept beyond the places that count

Terms = tuple[int, ...]


class Leaderboard:
    def __init__(
        self, space: Space, criterion: Criterion, intercept: int, places: int, each_size: bool
    ) -> None:
        self.criterion, self.intercept, self.max_terms = criterion, intercept, space.max_terms
        self.values: dict[Terms, float] = {}
        self._places, self.each_size = places, each_size
        widths = np.cumsum([0, *sorted(map(len, space.spans), reverse=True)])
        self._columns = np.arange(widths[-1] + 1)
        self._slack = SLACK + 1e-9 * criterion.n
        # Which numbers of columns each allowed number of terms can make.
        sizes = np.arange(space.max_terms + 1)[:, None]
        self._possible = (self._columns <= widths[sizes]) & (sizes >= len(space.keep))
        if each_size and widths[-1] == len(space.spans):
            self._possible &= self._columns >= sizes
        self._bars = np.full(len(sizes), np.inf)  # by number of terms: the value to beat
        self.limits = self._limits()

    def _limits(self) -> Array:
        """By number of columns: the largest RSS that could earn a place."""
        bars = np.where(self._possible, self._bars[:, None], -np.inf).max(axis=0)
        return np.asarray(self.criterion.largest_rss(bars, self._columns + self.intercept))

    def offer(self, members: Array, rss: Array, columns: Array) -> None:
        """`members` has a row for each model, true at its terms."""
        sizes = members.sum(axis=1)
        values = self.criterion.value(rss, columns + self.intercept)
        good = np.flatnonzero(
            (sizes <= self.max_terms) & (values < self._bars[np.minimum(sizes, self.max_terms)])
        )
        if not self.each_size:
            good = good[np.argsort(values[good], kind="stable")[: self._places + SPARE]]
        self.record((tuple(np.flatnonzero(members[i]).tolist()), float(values[i])) for i in good)

    def record(self, models: Iterable[tuple[Terms, float]]) -> None:
        new = {terms: value for terms, value in models if value < np.inf and len(terms) <= self.max_terms}
        if not new:
            return
        ranked = sorted((self.values | new).items(), key=lambda model: model[::-1])
        bar = ranked[self._places - 1][1] if len(ranked) >= self._places else np.inf
        bars = np.full(len(self._bars), np.inf if self.each_size else bar)
        leaders = {len(terms): (terms, value) for terms, value in reversed(ranked)} if self.each_size else {}
        for size, (_, value) in leaders.items():
            bars[size] = max(value, bar)
        self._bars = bars + self._slack
        kept = [model for model in ranked if model[1] < self._bars[len(model[0])]]
        self.values = dict(kept[: self._places + SPARE + len(leaders)]) | dict(leaders.values())
        self.limits = self._limits()
