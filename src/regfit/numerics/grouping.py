"""Rows in groups, found by sorting."""

import numpy as np

from regfit.arrays import Array

_GOLDEN_RATIO = 0.6180339887


def distinct(values: Array) -> Array:
    """In order. `np.unique` would import NumPy's masked arrays, which a small fit has no time for."""
    values = np.sort(values)
    return np.asarray(values[np.append(True, np.diff(values) > 0)[: len(values)]])


def members_of_groups(groups: Array, order: Array | None = None) -> list[Array]:
    """The numbers of each group's rows. `order` must sort the groups, and says how their rows follow."""
    order = groups.argsort(kind="stable") if order is None else order
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def ranks_within(groups: Array) -> Array:
    """Each row's place in its group, from 0. The groups must be sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def evenly_spread(numbers: Array, start: float = 0.0) -> Array:
    """Places from 0 to 1. Steps of the golden ratio fill that evenly, and fall in with no design's period."""
    return np.asarray((numbers * _GOLDEN_RATIO + start) % 1)
