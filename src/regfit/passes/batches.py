"""Solve many small least-squares groups at once, as stacks of arrays."""

from collections.abc import Iterator

import numpy as np

from regfit.design.columns import Design
from regfit.design.formula import Formula
from regfit.design.roles import response, role_or, total_weights
from regfit.design.rows import Rows
from regfit.models.least_squares import Batch
from regfit.models.summary import LARGEST, SMALLEST, Summary
from regfit.numerics.double import DD, Array, exact_products, rounded
from regfit.numerics.factor import Factor, diagonal, exact_factor, plain_factor
from regfit.passes.grouping import Wave
from regfit.passes.summarise import leaf_slots
from regfit.runtime.threads import ordered_map


def solve_together(
    wave: Wave, formula: Formula, design: Design, level: float
) -> Iterator[tuple[list[int], Batch]]:
    """The fits that need no notice and no error."""
    design = design.centred_on(wave.rows.take(slice(10_000)), None).moved(np.zeros(design.width))

    def solve(groups: Array) -> list[tuple[list[int], Batch]]:
        solved = []
        for exact in (True,) if design.shifts else (False, True):  # more digits for those that need them
            if not len(groups):
                break
            _, rows, is_real = wave.stack(groups)
            summary = _summarise(rows, is_real, formula, design, exact)
            factor, is_good = _factorise(summary, exact)
            if is_good.any():
                solved.append((groups[is_good].tolist(), Batch(*_only(summary, factor, is_good), level)))
            groups = groups[~is_good]
        return solved

    for solved in ordered_map(solve, wave.like_sized(design.width, len(design.names))):
        yield from solved


def _summarise(rows: Rows, is_real: Array, formula: Formula, design: Design, exact: bool) -> Summary:
    def by_group(values: Array) -> Array:
        return values.reshape(-1, *is_real.shape).swapaxes(0, 1)

    def per_row(name: str) -> Array:
        return role_or(rows, formula, name, 1.0).reshape(is_real.shape)

    columns = design.matrix(rows, response(rows, formula), exact).expanded()
    columns = columns.map(by_group) if exact else by_group(columns)
    origin = rounded(columns).mean(axis=-1) * design.intercept
    origin[:, 0] = 0.0
    weights = total_weights(rows, formula)
    weights = (is_real * (1.0 if weights is None else weights.reshape(is_real.shape)))[:, None, :]
    if exact:
        columns = (columns - origin[..., None]) * DD(weights).sqrt()
        gram = exact_products(columns, columns)
    else:
        columns -= origin[..., None]
        columns *= np.sqrt(weights)
        gram = DD(columns @ columns.mT)
    counts = per_row("frequency") * is_real
    logs = (counts * np.log(per_row("weights"))).sum(axis=1)
    leaves = rows.values[leaf_slots(rows, formula)].reshape(len(formula.leaves), *is_real.shape)
    ranges = np.stack([leaves.min(axis=-1).T, leaves.max(axis=-1).T], axis=1)
    return Summary(formula, design, origin, gram, counts.sum(axis=1), logs, ranges)


def _factorise(summary: Summary, exact: bool) -> tuple[Factor, Array]:
    """The factors, and which groups need no notice, no error and no more digits."""
    gram, magnitudes = summary.problem()
    in_range = ((diagonal(gram.hi) > SMALLEST) & (magnitudes < LARGEST)).all(axis=-1)
    if exact:
        factor = exact_factor(gram, magnitudes, summary.design.intercept)
        return factor, in_range & ~factor.aliased.any(axis=-1) & (factor.rss > 0)
    factor, is_safe = plain_factor(gram.hi, magnitudes)
    return factor, in_range & is_safe


def _only(summary: Summary, factor: Factor, which: Array) -> tuple[Summary, Factor]:
    arrays = {
        name: getattr(summary, name)[which] for name in ("origin", "gram", "n", "log_weights", "ranges")
    }
    return summary._replace(**arrays), Factor._make(field[which] for field in factor)
