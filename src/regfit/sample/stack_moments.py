"""The moments of each group in a stack. `is_real` is (groups, length), and false for padding."""

from functools import partial
from operator import attrgetter

import numpy as np

from regfit.arrays import Array
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import response, role, total_weights
from regfit.formula.rows import Rows
from regfit.numerics.double import DD, exact_products, rounded
from regfit.sample.moments import Extent, Moments
from regfit.sample.summarise import leaf_slots


def joined(parts: list[Moments]) -> Moments:
    def whole(path: str) -> Array:
        return np.concatenate(list(map(attrgetter(path), parts)))

    extent = Extent._make(map(whole, Extent._fields))
    gram = DD(whole("gram.hi"), whole("gram.lo"))
    return Moments(parts[0].formula, parts[0].design, extent, gram, whole("origin"))


def summarise_stack(rows: Rows, is_real: Array, formula: Formula, design: Design, exact: bool) -> Moments:
    if not exact and len(is_real) > 1 and _differ_only_in_response(rows, is_real, formula):
        return _summarise_responses(rows, is_real, formula, design)

    columns = design.matrix(rows, response(rows, formula), exact).expanded()
    columns = columns.map(partial(by_group, is_real=is_real)) if exact else by_group(columns, is_real)
    origin = origin_of(rounded(columns), design)
    weights = total_weights(rows, formula)
    weights = (is_real * (1.0 if weights is None else weights.reshape(is_real.shape)))[:, None, :]
    if exact:
        weighted = DD(weights).sqrt() * (columns - origin[..., None])
        gram = exact_products(weighted, weighted)
    else:
        columns -= origin[..., None]
        columns *= np.sqrt(weights)
        gram = DD(columns @ columns.mT)
    return Moments(formula, design, extent_of_stack(rows, is_real, formula), gram, origin)


def by_group(values: Array, is_real: Array) -> Array:
    """(columns, rows) as (groups, columns, each one's rows)."""
    return values.reshape(-1, *is_real.shape).swapaxes(0, 1)


def origin_of(columns: Array, design: Design) -> Array:
    """Each group has its own, near which its sums keep their digits."""
    origin = columns.mean(axis=-1) * design.intercept
    origin[:, 0] = 0.0
    return np.asarray(origin)


def extent_of_stack(rows: Rows, is_real: Array, formula: Formula) -> Extent:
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
    one = summarise_stack(first, is_real[:1], formula, design, exact=False)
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
