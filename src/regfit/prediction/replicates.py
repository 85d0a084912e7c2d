"""--replicates: one row for each sample, and what averaging its readings would hide."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import Notice, listing, quoted
from regfit.formula.expressions import Expr, undo
from regfit.formula.rows import Rows
from regfit.numerics.distributions import f_tail
from regfit.read.cells.columns import Column
from regfit.read.table import Block

WIDE_SCATTER = 2.0  # times the standards' SD, if that is also more than chance allows


class Samples(NamedTuple):
    rows: Rows  # with the mean of each one's readings
    members: Array  # each reading's sample
    counts: Array
    variances: Array  # of the readings, on the model's scale
    cv: Array  # of the readings as they were measured, in per cent


def averaged(rows: Rows, response: Expr, settings: Sequence[Expr]) -> Samples:
    """Rows are one sample if they agree in every label and setting. In order of first appearance."""
    identity = np.vstack([rows.codes, *(np.nan_to_num(rows.of(each), nan=np.inf) for each in settings)])
    _, firsts, members = np.unique(identity, axis=1, return_index=True, return_inverse=True)
    members, firsts = firsts.argsort().argsort()[members.ravel()], np.sort(firsts)
    is_read = ~np.isnan(rows.of(response))
    counts = np.bincount(members, is_read)

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(members, np.where(is_read, values, 0.0)) / counts)

    def variance(values: Array) -> Array:
        return np.asarray(mean((values - mean(values)[members]) ** 2) * counts / (counts - 1))

    samples = rows.take(firsts)
    for expr, slot in rows.schema.slots.items():
        samples.values[slot] = samples.values[slot] if expr in settings else mean(rows.values[slot])
    measured = undo(response)[1](rows.of(response))
    cv = 100 * np.sqrt(variance(measured)) / np.abs(mean(measured))
    return Samples(samples, members, counts, variance(rows.of(response)), cv)


def fingerprints(block: Block, others: Sequence[Column]) -> Array:
    """What is kept of the columns that the model does not read."""
    cells = block.cells() if others else []
    found = [[hash(row[column.position].strip()) for row in cells] for column in others]
    return np.array(found, np.int64).reshape(len(others), len(block.lines))


def varying_columns(samples: Samples, others: Sequence[Column], prints: Array) -> list[Notice]:
    """Text that differs in every row only names the wells."""
    varying = []
    for column, fingerprint in zip(others, prints, strict=True):
        seen = np.zeros(samples.rows.size, np.int64)
        seen[samples.members] = fingerprint
        if (seen[samples.members] != fingerprint).any() and not (
            column.kind == "text" and column.identifies_rows
        ):
            varying.append(quoted(column.name))
    message = (
        f"Readings were averaged although they differ in {listing(varying)}. If that is a dilution, "
        "name it with --dilution; to keep them apart, add it to --replicates, after a comma."
    )
    return [Notice("unlike_replicates", message)] if varying else []


def scattered(samples: Samples, expected: Array, df: Array, names: Sequence[str]) -> list[Notice]:
    """`expected` is the variance of one reading of each sample, as the standards showed it."""
    ratios = samples.variances / expected
    suspects = np.flatnonzero(ratios > WIDE_SCATTER**2)
    suspects = suspects[f_tail(ratios[suspects], samples.counts[suspects] - 1, df[suspects]) < 0.005]
    found = listing(f"{quoted(names[i])} ({np.sqrt(ratios[i]):.0f} times)" for i in suspects.tolist())
    message = f"Readings scatter far more than the standards did, so these intervals are too narrow: {found}."
    return [Notice("scattered_replicates", message)] if found else []
