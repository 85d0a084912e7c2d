"""The differences within a set of estimates, adjusted for their number, and letters that sum them up."""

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
    gaps = levels.combined([], levels.values[later] - levels.values[earlier], unit[later] - unit[earlier])
    return adjusted(gaps, levels.names, control, level)


def adjusted(gaps: Estimates, levels: list[str], control: int | None, level: float) -> ResultTable:
    """`gaps` are the differences between those levels, in the order of `pairs_of`."""
    (earlier, later), covariance = pairs_of(len(levels), control), gaps.covariance
    gaps = gaps._replace(names=[levels[i] for i in later])
    data: dict[str, Any] = dict(gaps.table(level, with_df=True).data)
    if covariance.has_tests:
        is_tested = np.isfinite(data["statistic"]) & np.isfinite(data["lower"] + data["upper"])
        spread = covariance.spread(gaps.contrasts[is_tested]) / data["std_error"][is_tested, None]
        family: Family | Unpooled
        if control is None:
            family = tukey(len({*earlier[is_tested], *later[is_tested]}))
        else:
            family = dunnett(spread @ spread.T)
            family = Unpooled(family) if covariance.is_unpooled and family.count > 1 else family
        df = np.where(is_tested, data["df"], np.nan)
        margins = family.critical(level, df) * data["std_error"]
        data["p_value"] = np.full(len(df), np.nan)
        data["p_value"][is_tested] = family.p_values(data["statistic"][is_tested], df[is_tested])
        data |= {"lower": gaps.values - margins, "upper": gaps.values + margins}
    keys = ("estimate", "std_error", "df", "statistic", "p_value", "lower", "upper")
    names = {"level": gaps.names, "versus": [levels[i] for i in earlier], "within": [None] * len(later)}
    return ResultTable(names | {key: data[key] for key in keys})


def letters(values: Array, p_values: Array, alarm: float) -> list[str | None]:
    """Two levels share a letter exactly if they do not differ. The highest gets a.

    `p_values` are of all pairs, in the order of `compare_pairs`.
    """
    pairs = list(
        zip(*(side.tolist() for side in np.triu_indices(len(values), 1)), p_values.tolist(), strict=True)
    )
    tested = {level for *pair, p_value in pairs if not np.isnan(p_value) for level in pair}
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
