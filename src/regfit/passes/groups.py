"""One fit for each group. Regular least-squares groups are solved together, as a batch."""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise

import numpy as np

from regfit.design.columns import Design
from regfit.design.formula import Formula
from regfit.design.rows import Rows, join
from regfit.errors import DataError
from regfit.models.least_squares import least_squares_batch
from regfit.models.results import Fit
from regfit.models.summary import LARGEST, SMALLEST, Summary
from regfit.numerics.double import DD, Array, exact_products, rounded
from regfit.numerics.factor import Factor, diagonal, exact_factor, plain_factor
from regfit.passes.replay import BLOCK_CELLS, Replay
from regfit.passes.summarise import leaf_slots, response, role_or, total_weights
from regfit.runtime import progress
from regfit.runtime.threads import ordered_map

WAVE_CELLS = 6 << 20  # groups are gathered from the replay this many values at a time
FEW_GROUPS = 20  # these are fitted singly, which always keeps every digit
MAX_BATCH_WIDTH = 60


def fit_groups(
    replay: Replay, formula: Formula, fit_one: Callable[[Replay], Fit], batch: tuple[Design, float] | None
) -> dict[str, Fit | str]:
    """Each group's fit or the reason it has none. `batch` is the design and level, for plain least
    squares."""
    key = formula.labels["by"]
    names, position = replay.positions(key)
    sizes = np.bincount(position, replay.counts(key)).astype(int)
    results: dict[int, Fit | str] = {}

    def attempt(group: int, blocks: Iterator[Rows]) -> None:
        progress.report("Fitting groups", len(results) / len(names))
        own = Replay(replay.schema, blocks)
        try:
            results[group] = fit_one(own)
        except DataError as error:
            results[group] = str(error)

    def rows_of(first: int, stop: int) -> Iterator[Rows]:
        for rows in replay.stored():
            inside = ((position >= first) & (position < stop)).take(rows.codes_of(key))
            if inside.any():
                yield rows if inside.all() else rows.take(inside)

    for first, stop in _waves(sizes, WAVE_CELLS // (len(replay.schema.slots) + 2)):
        if stop - first == 1:
            attempt(first, rows_of(first, stop))
            continue
        wave = join(list(rows_of(first, stop)))
        groups = position[wave.codes_of(key)] - first
        order = groups.astype(np.min_scalar_type(stop - first)).argsort(kind="stable")
        starts = np.append(0, sizes[first:stop].cumsum())
        if batch and len(names) > FEW_GROUPS and batch[0].width <= MAX_BATCH_WIDTH:
            results |= {first + group: fit for group, fit in _batches(wave, order, starts, formula, *batch)}
        for group in range(first, stop):
            if group not in results:
                attempt(group, iter([wave.take(order[starts[group - first] : starts[group - first + 1]])]))
    return {name: results[group] for group, name in enumerate(names)}


def _waves(sizes: Array, room: int) -> Iterator[tuple[int, int]]:
    """Runs of groups that fit in `room` rows together; a larger group stands alone."""
    ends, cuts = sizes.cumsum(), [0]
    while (first := cuts[-1]) < len(sizes):
        cuts.append(max(int(np.searchsorted(ends, ends[first] - sizes[first] + room, "right")), first + 1))
    return pairwise(cuts)


def _like_sized(sizes: Array, design: Design) -> Iterator[Array]:
    """The groups that a batch can take, in runs of like size."""
    waiting = np.flatnonzero((sizes > len(design.names)) & (sizes * design.width <= BLOCK_CELLS))
    waiting = waiting[sizes[waiting].argsort(kind="stable")]
    while len(waiting):
        limit = 1.5 * sizes[waiting[0]]
        count = min(
            np.searchsorted(sizes[waiting], limit, "right"), 4 * BLOCK_CELLS // int(limit * design.width)
        )
        yield waiting[:count]
        waiting = waiting[count:]


def _batches(
    wave: Rows, order: Array, starts: Array, formula: Formula, design: Design, level: float
) -> Iterator[tuple[int, Fit]]:
    """The fits that need no notice and no error. `order[starts[g]:]` begins with the rows of group g."""
    design = design.centred_on(wave.take(slice(10_000)), None).moved(np.zeros(design.width))
    sizes = np.diff(starts)

    def solve(groups: Array) -> list[tuple[Array, Summary, Factor]]:
        solved = []
        for exact in (True,) if design.shifts else (False, True):  # more digits for those that need them
            if not len(groups):
                break
            steps = np.arange(sizes[groups].max())
            is_real = steps < sizes[groups, None]  # the rest pads each group with rows of zero weight
            rows = wave.take(order[starts[groups, None] + steps * is_real].ravel())
            summary = _summarise(rows, is_real, formula, design, exact)
            factor, is_good = _factorise(summary, exact)
            solved += [(groups[is_good], *_only(summary, factor, is_good))] if is_good.any() else []
            groups = groups[~is_good]
        return solved

    for groups, summary, factor in chain.from_iterable(ordered_map(solve, _like_sized(sizes, design))):
        yield from zip(groups.tolist(), least_squares_batch(summary, factor, level), strict=True)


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
        factor = exact_factor(gram, magnitudes)
        return factor, in_range & ~factor.aliased.any(axis=-1) & (factor.rss > 0)
    factor, is_safe = plain_factor(gram.hi, magnitudes)
    return factor, in_range & is_safe


def _only(summary: Summary, factor: Factor, which: Array) -> tuple[Summary, Factor]:
    arrays = {
        name: getattr(summary, name)[which] for name in ("origin", "gram", "n", "log_weights", "ranges")
    }
    return summary._replace(**arrays), Factor._make(field[which] for field in factor)
