"""Sorts many small groups into batches for a sum of terms, and keeps those that come out soundly."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError
from regfit.fitting.mean.linear.least_squares import account_of, statistics_of, variation_of
from regfit.fitting.mean.linear.stacked import StackedMean, factorise_each
from regfit.fitting.parts import Family, FamilyChoice
from regfit.fitting.together import Solutions
from regfit.formula.design import Design
from regfit.formula.roles import response
from regfit.inference.covariance import Covariance
from regfit.numerics.cholesky import Cholesky
from regfit.results.fit import Account
from regfit.results.table import ResultTable
from regfit.runtime.threads import ordered_map
from regfit.sample.grouping import Wave
from regfit.sample.moments import Moments
from regfit.sample.sample import Sample
from regfit.sample.stack_moments import by_group, joined, summarise_stack
from regfit.sample.together import Together
lazy from regfit.fitting.loop import Descent, descend_together
lazy from regfit.fitting.path import Position
lazy from regfit.inference.effects import wald_tests

MAX_WIDTH = 60


def solve_together(
    sample: Sample, wave: Wave, choice: FamilyChoice, keeps_rows: bool
) -> Iterator[Solutions[Family]]:
    formula = sample.formula
    if any(np.count_nonzero(sample.rows.counts(key)) > MAX_WIDTH for key in formula.factors):
        return
    if (design := sample.design(may_be_wide=True)).width > MAX_WIDTH:
        return
    design = design.centred_on(wave.rows.take(slice(10_000)), None).moved(np.zeros(design.width))

    def by_sums(runs: list[Array]) -> Iterator[Solutions[Family]]:
        family = choice.on(sample, _deviance_of_constant)
        for exact in (True,) if design.shifts else (False, True):  # more digits for those that need them
            if runs := [groups for groups in runs if len(groups)]:
                sums = [summarise_stack(*wave.stack(groups)[1:], formula, design, exact) for groups in runs]
                solutions, is_sound = _least_squares(np.concatenate(runs), joined(sums), family, exact)
                yield from solutions.if_any(is_sound)
                runs = [groups[np.isin(groups, solutions.groups[~is_sound])] for groups in runs]

    def with_rows(groups: Array) -> Iterator[Solutions[Family]]:
        together = Together(sample, wave.stack(groups))
        with suppress(DataError):  # each group then meets its own, alone
            family = choice.on(together, _deviance_of_constant)
            solve = _least_squares_with_rows if choice.is_least_squares else _by_likelihood
            if found := solve(together, design, family):
                yield from Solutions.if_any(*found)

    runs = wave.like_sized(design.width, len(design.names))
    if choice.is_least_squares and not keeps_rows:
        jobs = map(by_sums, _gathered(runs, limits.BLOCK_CELLS // (4 * design.width**2)))
    else:
        jobs = map(with_rows, runs)
    for solved in ordered_map(list, jobs):
        yield from solved


def _account(moments: Moments, factor: Cholesky, estimates: Array) -> tuple[Account, ResultTable]:
    return account_of(moments, {}), statistics_of(moments, factor, estimates)


def _tests(moments: Moments, factor: Cholesky, covariance: Covariance) -> dict[str, ResultTable]:
    return {
        "anova": wald_tests(moments.design, factor, covariance),
        "variation": variation_of(moments, factor),
    }


def _least_squares(
    groups: Array, moments: Moments, family: Family, exact: bool
) -> tuple[Solutions[Family], Array]:
    """As the two below, this also says which groups are sound."""
    factor, is_sound = factorise_each(moments, exact)
    return Solutions(groups, moments, factor, factor.slopes, factor.rss, family, _account, _tests), is_sound


def _least_squares_with_rows(
    sample: Together, design: Design, family: Family
) -> tuple[Solutions[Family], Array]:
    (groups, rows, is_real), exact = sample.stack, bool(design.shifts)
    moments = summarise_stack(rows, is_real, sample.formula, design, exact)
    solutions, is_sound = _least_squares(groups, moments, family, exact)
    columns = by_group(design.matrix(rows, response(rows, sample.formula)).expanded(), is_real)
    return solutions._replace(sample=sample, columns=columns - moments.origin[..., None]), is_sound


def _by_likelihood(
    sample: Together, design: Design, family: Family
) -> tuple[Solutions[Family], Array] | None:
    mean = StackedMean(sample, design)
    guess = mean.first_guess(family.working)
    constant = np.zeros(guess.shape)
    constant[:, : design.intercept] = family.typical_value[:, None]
    descent = Descent(mean, family, Position(constant), Position(guess))
    if (last := descend_together(descent)) is None:
        return None
    slopes = last.factor.slopes + descent.path.here.parameters
    solutions = Solutions(
        sample.stack.groups,
        last.moments,
        last.factor,
        slopes,
        last.deviance,
        descent.family,
        _account,
        _tests,
        sample,
    )
    return solutions, descent.has_settled & last.is_sound


def _deviance_of_constant(sample: Together, family: Family) -> Array:
    found = _by_likelihood(sample.under(sample.formula._replace(terms=())), Design((), True, {}), family)
    return np.where(found[1], found[0].deviance, np.nan) if found else np.full(sample.groups, np.nan)


def _gathered(runs: Iterable[Array], most: int) -> Iterator[list[Array]]:
    """Rows are summed in runs that stay in the cache, but solving costs least for many groups at once."""
    some: list[Array] = []
    for groups in runs:
        some.append(groups)
        if sum(map(len, some)) >= most:
            yield some
            some = []
    yield some
