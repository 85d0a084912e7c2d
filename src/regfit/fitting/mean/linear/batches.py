"""Solve many small least-squares groups at once, as stacks of arrays."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import Notice
from regfit.fitting.mean.linear.least_squares import account_of, statistics_of
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import response, role_or, total_weights
from regfit.formula.rows import Rows
from regfit.inference.covariance import Covariance
from regfit.inference.estimates import baselines, estimate
from regfit.inference.fitted import Fitted
from regfit.model.linear import LinearPredictor
from regfit.model.predictor import Model
from regfit.model.scale import Scale
from regfit.numerics.cholesky import Cholesky, diagonal, exact_factor, plain_factor
from regfit.numerics.double import DD, exact_products, rounded
from regfit.results.fit import Fit, Story
from regfit.results.grouped import Batch
from regfit.results.narrative import sum_of_terms
from regfit.runtime.threads import ordered_map
from regfit.sample.grouping import Wave
from regfit.sample.moments import LARGEST, SMALLEST, Extent, Moments
from regfit.sample.sample import Sample
from regfit.sample.summarise import leaf_slots

MAX_WIDTH = 60


class _Fits:
    def __init__(self, sample: Sample, moments: Moments, factor: Cholesky, level: float) -> None:
        df = moments.n - factor.rank
        covariance = Covariance(np.sqrt(factor.rss / df), df)
        estimates = estimate(moments, factor, factor.slopes, covariance)
        self.size, self._sample, self._design = len(moments.n), sample, moments.design
        self.tables = {
            "coefficients": estimates.table(level),
            "statistics": statistics_of(moments, factor, estimates.values),
        }
        self._model = Model("linear", moments.formula, Scale(moments.formula), level, {})
        account = account_of(moments, {})
        self._method = {
            **account.method,
            "level": level,
            "test": "t",
            "scatter": "equal",
            **baselines(moments),
        }
        self._story = Story(account.title, sum_of_terms, account.phrases, account.brief)
        root = covariance.spread(estimates.parameter_contrasts)
        self._arrays = (
            moments.n,
            moments.mean_weight,
            moments.origin,
            moments.ranges,
            estimates.parameters,
            root,
        )

    def notices(self, place: int) -> list[Notice]:
        return []

    def fit(self, place: int) -> Fit:
        n, weight, origin, ranges, parameters, root = (array[place] for array in self._arrays)
        size = len(parameters)
        table = self.tables["coefficients"][place * size : (place + 1) * size]
        statistics = self.tables["statistics"][place]
        predictor = LinearPredictor.of(
            self._design.moved(origin),
            estimates=table.data["estimate"],
            parameters=parameters,
            ranges=ranges,
            root=root,
            sigma=statistics.sigma,
            df=statistics.df_residual,
            mean_weight=float(weight),
        )
        model = self._model._replace(predictors={"": predictor})
        return Fitted(
            self._sample, model, int(n), self._method, table, statistics._asdict(), self._story
        ).result()


def solve_together(sample: Sample, wave: Wave, level: float) -> Iterator[tuple[list[int], Batch]]:
    """The fits that need no notice and no error."""
    formula = sample.formula
    if any(np.count_nonzero(sample.rows.counts(key)) > MAX_WIDTH for key in formula.factors):
        return
    if (design := sample.design(may_be_wide=True)).width > MAX_WIDTH:
        return
    design = design.centred_on(wave.rows.take(slice(10_000)), None).moved(np.zeros(design.width))

    def solve(runs: list[Array]) -> list[tuple[list[int], Batch]]:
        solved: list[tuple[list[int], Batch]] = []
        for exact in (True,) if design.shifts else (False, True):  # more digits for those that need them
            if not (runs := [groups for groups in runs if len(groups)]):
                break
            moments = _joined(
                [_summarise(*wave.stack(groups)[1:], formula, design, exact) for groups in runs]
            )
            factor, is_good = _factorise(moments, exact)
            good = np.concatenate(runs)[is_good]
            if len(good):
                solved.append((good.tolist(), _Fits(sample, *_only(moments, factor, is_good), level)))
            runs = [groups[~np.isin(groups, good)] for groups in runs] if not is_good.all() else []
        return solved

    runs = wave.like_sized(design.width, len(design.names))
    for solved in ordered_map(solve, _gathered(runs, limits.BLOCK_CELLS // (4 * design.width**2))):
        yield from solved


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
    return Moments(formula, design, Extent(counts.sum(axis=1), logs, ranges), gram, origin)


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


def _only(moments: Moments, factor: Cholesky, which: Array) -> tuple[Moments, Cholesky]:
    extent = Extent._make(field[which] for field in moments.extent)
    kept = Moments(moments.formula, moments.design, extent, moments.gram[which], moments.origin[which])
    return kept, Cholesky._make(field[which] for field in factor)
