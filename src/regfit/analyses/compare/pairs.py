"""The differences within a set of estimates, adjusted for their number, and letters that sum them up."""

import math
from collections.abc import Iterator
from itertools import combinations
from string import ascii_letters
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.inference.estimates import Estimates
from regfit.numerics.multiple import Family, Unpooled, dunnett, tukey
from regfit.results.table import ResultTable


def pairs_of(size: int, control: int | None) -> tuple[Array, Array]:
    """Each later level against each earlier one, or each against the control."""
    if control is None:
        earlier, later = np.triu_indices(size, 1)
        return earlier, later
    return np.full(size - 1, control), np.delete(np.arange(size), control)


def compare_pairs(levels: Estimates, control: int | None, level: float) -> ResultTable:
    (earlier, later), unit = pairs_of(len(levels.names), control), np.eye(len(levels.names))
    gaps = levels.combined(
        [], levels.values[..., later] - levels.values[..., earlier], unit[later] - unit[earlier]
    )
    return adjusted(gaps, levels.names, control, level)


def adjusted(gaps: Estimates, levels: list[str], control: int | None, level: float) -> ResultTable:
    """`gaps` are the differences between those levels, in the order of `pairs_of`."""
    (earlier, later), covariance = pairs_of(len(levels), control), gaps.covariance
    gaps = gaps._replace(names=[levels[i] for i in later])
    data: dict[str, Any] = dict(gaps.table(level, with_df=True).data)
    if covariance.has_tests:
        statistics, errors = data["statistic"], data["std_error"]
        is_tested = np.isfinite(statistics) & np.isfinite(data["lower"] + data["upper"])
        df, (p_values, critical) = np.where(is_tested, data["df"], np.nan), np.full((2, len(errors)), np.nan)
        for family, members in _families(gaps, is_tested.reshape(-1, len(later)), len(levels), control):
            tested = (members[:, None] * len(later) + np.arange(len(later))).ravel()
            tested = tested[is_tested[tested]]
            p_values[tested] = family.p_values(statistics[tested], df[tested])
            critical[tested] = family.critical(level, df[tested])
        data |= {
            "p_value": p_values,
            "lower": data["estimate"] - critical * errors,
            "upper": data["estimate"] + critical * errors,
        }
    keys = ("estimate", "std_error", "df", "statistic", "p_value", "lower", "upper")
    versus = [levels[i] for i in earlier] * (len(data["term"]) // len(later))
    return ResultTable(
        {"level": data["term"], "versus": versus, "within": [None] * len(versus)}
        | {key: data[key] for key in keys}
    )


def _families(
    gaps: Estimates, is_tested: Array, size: int, control: int | None
) -> Iterator[tuple[Family | Unpooled, Array]]:
    """Each distribution of the largest statistic, with the groups that have it. One fit is one group."""
    if control is None:
        earlier, later = pairs_of(size, None)
        is_among = np.zeros((len(is_tested), size), bool)
        groups, pairs = np.nonzero(is_tested)
        is_among[groups, earlier[pairs]] = is_among[groups, later[pairs]] = True
        counts = is_among.sum(axis=1)
        yield from ((tukey(count), np.flatnonzero(counts == count)) for count in set(counts.tolist()) - {0})
        return
    spreads = gaps.covariance.spread(gaps.contrasts).reshape(*is_tested.shape, -1)
    alike: dict[bytes, tuple[Array, list[int]]] = {}
    for group in np.flatnonzero(is_tested.any(axis=1)).tolist():
        spread = spreads[group, is_tested[group]]
        directions = spread / np.linalg.norm(spread, axis=1, keepdims=True)
        correlations = directions @ directions.T
        alike.setdefault(correlations.round(11).tobytes(), (correlations, []))[1].append(group)
    for correlations, members in alike.values():
        family = dunnett(correlations)
        yield (
            Unpooled(family) if gaps.covariance.is_unpooled and family.count > 1 else family,
            np.array(members),
        )


def letters(values: Array, p_values: Array, alarm: float) -> list[str | None]:
    """Two levels share a letter exactly if they do not differ. The highest gets a.

    `p_values` are of all pairs, in the order of `compare_pairs`.
    """
    pairs = [
        (*pair, p_value)
        for pair, p_value in zip(combinations(range(len(values)), 2), p_values.tolist(), strict=True)
    ]
    tested = {level for *pair, p_value in pairs if not math.isnan(p_value) for level in pair}
    sets = {frozenset(tested)}
    for first, second, p_value in pairs:
        if p_value < alarm and (both := {alike for alike in sets if first in alike and second in alike}):
            sets -= both
            parts = {alike - {level} for alike in both for level in (first, second)}
            sets |= {part for part in parts if not any(part < other for other in sets | parts)}
    ordered = sorted(sets, key=lambda alike: sorted((-values[level], level) for level in alike))
    marks = [ascii_letters[i % 52] + (str(i // 52) if i >= 52 else "") for i in range(len(ordered))]
    return [
        "".join(mark for mark, alike in zip(marks, ordered, strict=True) if i in alike) or None
        for i in range(len(values))
    ]
