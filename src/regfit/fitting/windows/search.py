"""Every window of a span at once. Each is a difference of two running sums, so all of their sums of squares
come from a few cross-products."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.windows.series import SeriesMeans
from regfit.numerics.criteria import Criterion
from regfit.numerics.distributions import f_tail
from regfit.tables.windows.days import Span

_CONSTANT = 1e-11  # of the running sums' squares: a window that varies less does so by rounding
_TIE = 1e-6  # of the criterion
# How many windows as good chance may be expected to give. They overlap so much that it seldom gives any.
_CHANCE_WINDOWS = 0.15
Ends = tuple[int, int]


class Scores(NamedTuple):
    """Of one span's windows, beside the kept terms and any windows of the other spans."""

    values: Array  # (first day, last day): the extended BIC; infinite where there is no window
    explained: Array  # the same shape: the share of what the other terms leave
    without: float  # the extended BIC with none of them
    best: Ends | None  # None unless one is worth having

    def ranked(self, most: int) -> list[Ends]:
        """The best first. Of windows that tie, as those do which differ only by dry days, the shortest."""
        flat = self.values.ravel()
        bar = np.partition(flat, min(most, flat.size) - 1)[min(most, flat.size) - 1]
        first, last = np.nonzero(np.isfinite(self.values) & (self.values <= bar + _TIE))
        behind = np.floor((self.values[first, last] - flat.min()) / _TIE)
        order = np.lexsort([first, last - first, behind])[:most]
        return list(zip(first[order].tolist(), last[order].tolist(), strict=True))


def window_count(span: Span) -> int:
    return len(span.days) * (len(span.days) + 1) // 2


class WindowSearch:
    def __init__(self, means: SeriesMeans, spans: Sequence[Span]) -> None:
        self._means, self._spans = means, spans

    def columns(self, chosen: Mapping[int, Ends], means: SeriesMeans) -> Array:
        windows = (self._spans[i].means(*ends)[means.places[i]] for i, ends in chosen.items())
        return np.column_stack([means.columns, *windows])

    def run(self) -> tuple[dict[int, Ends], list[Scores]]:
        """By span. With several, the one that gains most is chosen again beside the others, until none
        gains."""
        chosen: dict[int, Ends] = {}
        lowest = math.inf
        while True:
            others = [{j: ends for j, ends in chosen.items() if j != i} for i in range(len(self._spans))]
            scores = [self._scores(i, beside) for i, beside in enumerate(others)]
            values = [each.values[each.best] if each.best else each.without for each in scores]
            i = int(np.argmin(values))
            if not values[i] < lowest - _TIE:
                return chosen, scores
            best, lowest = scores[i].best, float(values[i])
            chosen = others[i] | ({i: best} if best else {})
            if len(self._spans) == 1:
                return chosen, scores

    def _scores(self, which: int, beside: Mapping[int, Ends]) -> Scores:
        means = self._means
        span = self._spans[which]
        scale = np.sqrt(self._means.weights)
        columns = self.columns(beside, means) * scale[:, None]
        axes, sizes, _ = np.linalg.svd(
            columns / np.linalg.norm(columns, axis=0).clip(1e-300), full_matrices=False
        )
        basis = axes[:, sizes > 1e-9]
        residuals = scale * means.response - basis @ (basis.T @ (scale * means.response))
        rss = float(residuals @ residuals)
        n = len(residuals)
        rank = basis.shape[1]
        explained = _explained(span, means.places[which], scale, basis, residuals)
        criterion = Criterion("bic", n, float(np.log(means.weights).sum()), np.nan, 1e-12 * rss)
        # Chen and Chen's (2008) extension adds twice the logarithm of how many windows there were to try.
        cost = sum(2 * math.log(window_count(self._spans[i])) for i in beside)
        values = criterion.value(rss * (1 - explained), rank + 1) + cost + 2 * math.log(window_count(span))
        without = float(criterion.value(rss, rank)) + cost
        scores = Scores(np.where(np.isnan(values), np.inf, values), explained, without, None)
        for best in scores.ranked(1):
            # With few years to spare the criterion is too bold, so Bonferroni's bound must hold too.
            df = n - rank - 1
            p_value = f_tail(df * explained[best] / max(1 - explained[best], 1e-15), 1, df)
            if scores.values[best] < without and p_value * window_count(span) < _CHANCE_WINDOWS:
                return scores._replace(best=best)
        return scores

    def held_out_error(self, chosen: Mapping[int, Ends], held_out: SeriesMeans) -> float:
        """The weighted sum of squares."""
        scale = np.sqrt(self._means.weights)
        columns = self.columns(chosen, self._means) * scale[:, None]
        sizes = np.linalg.norm(columns, axis=0).clip(1e-300)
        slopes = np.linalg.lstsq(columns / sizes, scale * self._means.response)[0] / sizes
        return float(held_out.weights @ (held_out.response - self.columns(chosen, held_out) @ slopes) ** 2)


def _explained(span: Span, places: Array, scale: Array, basis: Array, residuals: Array) -> Array:
    """For each first and last day, the partial R² of the window's mean; NaN where there is none."""
    values = span.values[places]
    leap_values = span.leap_values[places]
    size = len(span.days)
    has_constant = np.isclose(np.linalg.norm(basis.T @ scale), np.linalg.norm(scale), rtol=1e-12)
    centre = float(values.mean()) * has_constant  # it changes no score, and keeps the running sums small
    day, is_leap = np.arange(size), ~np.isnan(leap_values)
    leap_sums = np.outer(np.nan_to_num(leap_values - centre), day >= span.leap_day)
    through = ((values - centre).cumsum(axis=1) + leap_sums) * scale[:, None]
    before = through - (values - centre) * scale[:, None]
    lengths = np.where(day >= day[:, None], day - day[:, None] + 1.0, np.nan)
    # Leap years have one day more in the windows that hold the end of February.
    holds_leap_day = (day[:, None] < span.leap_day) & (day >= span.leap_day)
    parts = [(~is_leap, lengths), (is_leap, lengths + holds_leap_day)]

    def products(direction: Array) -> Array:
        """Of every window's mean with a vector."""
        return np.asarray(
            sum(
                (direction * some @ through - (direction * some @ before)[:, None]) / days
                for some, days in parts
            )
        )

    squares, rounding = np.zeros((2, size, size))
    for some, days in parts:
        ends = (before[some] ** 2).sum(axis=0)[:, None] + (through[some] ** 2).sum(axis=0)
        squares += (ends - 2 * before[some].T @ through[some]) / days**2
        rounding += _CONSTANT * ends / days**2
    for direction in basis.T:
        squares -= products(direction) ** 2
    explained = products(residuals) ** 2 / (squares * (residuals @ residuals))
    return np.where(squares > rounding, np.minimum(explained, 1.0), np.nan)
