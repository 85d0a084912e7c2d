"""Solve many small groups at once, as stacks of arrays."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError
from regfit.fitting.mean.linear.least_squares import account_of, statistics_of
from regfit.fitting.parts import TOLERANCE, Family
from regfit.fitting.together import Solutions
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import response, role, role_or, total_weights
from regfit.formula.rows import Rows
from regfit.numerics.cholesky import Cholesky, diagonal, exact_factor, plain_factor
from regfit.numerics.double import DD, exact_products, rounded
from regfit.results.fit import Account
from regfit.results.table import ResultTable
from regfit.runtime.threads import ordered_map
from regfit.sample.grouping import Wave
from regfit.sample.moments import LARGEST, SMALLEST, Extent, Moments
from regfit.sample.sample import Sample
from regfit.sample.summarise import leaf_slots
from regfit.sample.together import Together

MAX_WIDTH = 60
_MOST_PASSES = 9  # a group that needs more may be running off to infinity


def solve_together(
    sample: Sample, wave: Wave, family_on: Callable[[Sample], Family] | None, keeps_rows: bool
) -> Iterator[Solutions]:
    formula = sample.formula
    if any(np.count_nonzero(sample.rows.counts(key)) > MAX_WIDTH for key in formula.factors):
        return
    if (design := sample.design(may_be_wide=True)).width > MAX_WIDTH:
        return
    design = design.centred_on(wave.rows.take(slice(10_000)), None).moved(np.zeros(design.width))

    def by_sums(runs: list[Array]) -> list[Solutions]:
        solved = []
        for exact in (True,) if design.shifts else (False, True):  # more digits for those that need them
            if not (runs := [groups for groups in runs if len(groups)]):
                break
            moments = _joined(
                [_summarise(*wave.stack(groups)[1:], formula, design, exact) for groups in runs]
            )
            factor, is_good = _factorise(moments, exact)
            solutions = Solutions(np.concatenate(runs), moments, factor, factor.slopes, factor.rss, _account)
            solved += [solutions.only(is_good)] if is_good.any() else []
            runs = (
                [groups[~np.isin(groups, solutions.groups[is_good])] for groups in runs]
                if not is_good.all()
                else []
            )
        return solved

    def with_rows(groups: Array) -> list[Solutions]:
        together = Together(sample, wave.stack(groups))
        try:
            solutions, is_good = (
                _scored(together, design, family_on(together))
                if family_on
                else _least_squares(together, design)
            )
        except DataError:  # each group then meets its own, alone
            return []
        return [solutions.only(is_good)] if is_good.any() else []

    runs = wave.like_sized(design.width, len(design.names))
    if family_on or keeps_rows:
        every = ordered_map(with_rows, runs)
    else:
        every = ordered_map(by_sums, _gathered(runs, limits.BLOCK_CELLS // (4 * design.width**2)))
    for solved in every:
        yield from solved


def _account(moments: Moments, factor: Cholesky, estimates: Array) -> tuple[Account, ResultTable]:
    return account_of(moments, {}), statistics_of(moments, factor, estimates)


def _least_squares(sample: Together, design: Design) -> tuple[Solutions, Array]:
    groups, rows, is_real = sample.stack
    exact = bool(design.shifts)
    moments = _summarise(rows, is_real, sample.formula, design, exact)
    factor, is_good = _factorise(moments, exact)
    columns = (
        _by_group(design.matrix(rows, response(rows, sample.formula)).expanded(), is_real)
        - moments.origin[..., None]
    )
    return Solutions(groups, moments, factor, factor.slopes, factor.rss, _account, sample, columns), is_good


def _scored(sample: Together, design: Design, family: Family) -> tuple[Solutions, Array]:
    """By Fisher's scoring, in full steps. Also which groups settled with no need of shorter ones."""
    (groups, rows, is_real), formula = sample.stack, sample.formula
    columns = _by_group(design.matrix(rows).expanded(), is_real).copy()
    origin = _origin(columns, design)
    columns -= origin[..., None]
    copies, extent = (
        role_or(rows, formula, "frequency", 1.0) * is_real.ravel(),
        _extent(rows, is_real, formula),
    )
    slopes, lowest, is_good = np.zeros((len(groups), len(design.names))), np.inf, np.ones(len(groups), bool)
    values = None
    for _ in range(_MOST_PASSES):
        residuals, weights, deviance = family.working(rows, values)
        columns[:, -1] = residuals.reshape(is_real.shape)
        weighted = columns * (weights * copies).reshape(len(groups), 1, -1)
        moments = Moments(formula, design, extent, DD(weighted @ columns.mT), origin)
        factor, is_safe = _factorise(moments, exact=False)
        slopes, step = slopes + factor.slopes.hi, (factor.r[:, :-1, -1] ** 2).sum(axis=1)
        has_settled = step <= TOLERANCE * (np.minimum(factor.rss, deviance) + 1e-9 * family.weight)
        if values is not None:
            is_good &= np.isfinite(step) & (deviance <= lowest + 1e-11 * (lowest + family.weight))
            lowest = deviance
            if (has_settled | ~is_good).all():
                break
        values = np.einsum("gp,gpn->gn", slopes, columns[:, design.fitted]).ravel()
    # Rows that are fitted all but perfectly have no weight left, and may hide a separation.
    by_group = weights.reshape(is_real.shape)
    is_good &= has_settled & is_safe & (by_group.min(axis=1) > 1e-12 * by_group.max(axis=1))
    return Solutions(groups, moments, factor, DD(slopes), deviance, _account, sample), is_good


def deviance_of_constant(sample: Together, family: Family) -> Array:
    solutions, is_good = _scored(
        sample.under(sample.formula._replace(terms=())), Design((), True, {}), family
    )
    return np.where(is_good, solutions.deviance, np.nan)


def _gathered(runs: Iterable[Array], most: int) -> Iterator[list[Array]]:
    """Rows are summed in runs that stay in the cache, but solving costs least for many groups at once."""
    some: list[Array] = []
    for groups in runs:
        some.append(groups)
        if sum(map(len, some)) >= most:
            yield some
            some = []
    yield some


def _joined(parts: list[Moments]) -> Moments:
    def whole(path: str) -> Array:
        return np.concatenate(list(map(attrgetter(path), parts)))

    extent = Extent._make(map(whole, Extent._fields))
    gram = DD(whole("gram.hi"), whole("gram.lo"))
    return Moments(parts[0].formula, parts[0].design, extent, gram, whole("origin"))


def _summarise(rows: Rows, is_real: Array, formula: Formula, design: Design, exact: bool) -> Moments:
    if not exact and len(is_real) > 1 and _differ_only_in_response(rows, is_real, formula):
        return _summarise_responses(rows, is_real, formula, design)

    columns = design.matrix(rows, response(rows, formula), exact).expanded()
    columns = columns.map(partial(_by_group, is_real=is_real)) if exact else _by_group(columns, is_real)
    origin = _origin(rounded(columns), design)
    weights = total_weights(rows, formula)
    weights = (is_real * (1.0 if weights is None else weights.reshape(is_real.shape)))[:, None, :]
    if exact:
        columns = (columns - origin[..., None]) * DD(weights).sqrt()
        gram = exact_products(columns, columns)
    else:
        columns -= origin[..., None]
        columns *= np.sqrt(weights)
        gram = DD(columns @ columns.mT)
    return Moments(formula, design, _extent(rows, is_real, formula), gram, origin)


def _by_group(values: Array, is_real: Array) -> Array:
    """(columns, rows) as (groups, columns, each one's rows)."""
    return values.reshape(-1, *is_real.shape).swapaxes(0, 1)


def _origin(columns: Array, design: Design) -> Array:
    origin = columns.mean(axis=-1) * design.intercept
    origin[:, 0] = 0.0
    return np.asarray(origin)


def _extent(rows: Rows, is_real: Array, formula: Formula) -> Extent:
    frequency, weights = role(rows, formula, "frequency"), role(rows, formula, "weights")
    counts = is_real * (1.0 if frequency is None else frequency.reshape(is_real.shape))
    logs = (
        np.zeros(len(counts))
        if weights is None
        else (counts * np.log(weights).reshape(is_real.shape)).sum(axis=1)
    )
    leaves = rows.values[leaf_slots(rows, formula)].reshape(len(formula.leaves), *is_real.shape)
    return Extent(counts.sum(axis=1), logs, np.stack([leaves.min(axis=-1).T, leaves.max(axis=-1).T], axis=1))


def _differ_only_in_response(rows: Rows, is_real: Array, formula: Formula) -> bool:
    given = [
        *(rows.of(part.base) for part in (*formula.predictors, *formula.roles.values())),
        *map(rows.codes_of, formula.factors),
    ]
    return bool(is_real.all()) and all(
        (term.reshape(is_real.shape) == term[: is_real.shape[1]]).all() for term in given
    )


def _summarise_responses(rows: Rows, is_real: Array, formula: Formula, design: Design) -> Moments:
    """The first group's moments serve for all, with each one's own response."""
    first = rows.take(slice(is_real.shape[1]))
    one = _summarise(first, is_real[:1], formula, design, exact=False)
    origin, gram, n, logs, ranges = (
        field.repeat(len(is_real), axis=0)
        for field in (one.origin, one.gram.hi, one.n, one.log_weights, one.ranges)
    )
    y, weights = response(rows, formula).reshape(is_real.shape), total_weights(first, formula)
    origin[:, -1] = y.mean(axis=1) * design.intercept
    y = y - origin[:, -1:]
    weighted = y if weights is None else y * weights
    gram[:, -1] = gram[:, :, -1] = weighted @ (design.matrix(first).expanded() - origin[0, :, None]).T
    gram[:, -1, -1] = np.einsum("gn,gn->g", weighted, y)
    return Moments(formula, design, Extent(n, logs, ranges), DD(gram), origin)


def _factorise(moments: Moments, exact: bool) -> tuple[Cholesky, Array]:
    """The factors, and which groups need no notice, no error and no more digits."""
    gram, magnitudes = moments.problem()
    in_range = ((diagonal(gram.hi) > SMALLEST) & (magnitudes < LARGEST)).all(axis=-1)
    if exact:
        factor = exact_factor(gram, magnitudes, moments.design.intercept)
        return factor, in_range & ~factor.aliased.any(axis=-1) & (factor.rss > 0)
    factor, is_safe = plain_factor(gram.hi, magnitudes)
    return factor, in_range & is_safe
