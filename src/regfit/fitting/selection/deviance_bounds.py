"""The least deviance that each neighbour of a model could have, without fitting any of them.

Under a canonical link, any means m with X′W(y − m) = 0 bound the deviance of the model X from below:
it is at least that of the current fit (μ, η), plus 2 Σ w (y − m) η, less the deviance of m from μ.
One Newton step from the current fit gives such means, unless it leaves the family's range.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from regfit.arrays import Array
from regfit.fitting.parts import Canonical, Family, Optimum, Solution
from regfit.formula.design import Design
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.fitted import Likelihood
from regfit.numerics.double import rounded
from regfit.sample.sample import Sample
from regfit.sample.summarise import block_rows

_WORST_CONDITION = 1e6  # past this, rounding could make a bound too high


def ceilings_for(
    family: Family, sample: Sample, fit: Callable[[Design], Optimum]
) -> Callable[[frozenset[int], list[frozenset[int]]], list[Likelihood]] | None:
    """`Scoring.ceilings`, if the family has them."""
    if (canonical := family.canonical()) is None:
        return None
    design = sample.design()
    centred = design.centred_on(next(sample.rows.blocks(block_rows(design))), None, False)
    current = lru_cache(1)(lambda terms: fit(design.subset(terms)[0]).solution)

    def ceilings(terms: frozenset[int], neighbours: list[frozenset[int]]) -> list[Likelihood]:
        ranks = (design.intercept + sum(len(design.coded[i].span) for i in model) for model in neighbours)
        deviances = _least_deviances(canonical, sample, centred, current(terms), neighbours).tolist()
        return [
            Likelihood(canonical.log_likelihood(deviance), rank, 0)
            for deviance, rank in zip(deviances, ranks, strict=True)
        ]

    return ceilings


def _least_deviances(
    family: Canonical, sample: Sample, design: Design, fit: Solution, neighbours: Sequence[frozenset[int]]
) -> Array:
    """`design` has every candidate."""

    def products(rows: Rows) -> Array:
        working = fit.solved.residuals(rows)
        weights = working.weights * role_or(rows, sample.formula, "frequency", 1.0)
        return rounded(design.matrix(rows, working.values + working.fitted).weighted(weights).cross_product())

    gram = sum(sample.rows.map(products, len(design.terms) + 2), np.zeros((design.width,) * 2))
    sizes = np.sqrt(np.diag(gram))
    scaled = np.nan_to_num(gram / np.outer(sizes, sizes))
    spectrum = np.linalg.eigvalsh(scaled[design.fitted, design.fitted])
    if not spectrum[0] * _WORST_CONDITION > spectrum[-1]:
        return np.full(len(neighbours), -np.inf)
    steps = np.zeros((design.width, len(neighbours)))
    for step, terms in zip(steps.T, neighbours, strict=True):
        used = np.array([0] * design.intercept + [j for term in terms for j in design.coded[term].span], int)
        step[used] = np.linalg.solve(scaled[used][:, used], scaled[used, -1]) * sizes[-1] / sizes[used]

    def gains(rows: Rows) -> Array:
        return family.gains(rows, fit.solved.residuals(rows).fitted, design.matrix(rows).times(steps))

    total = sum(sample.rows.map(gains, len(neighbours) + len(design.terms) + 2), np.zeros(len(neighbours)))
    return np.nan_to_num(fit.deviance + 2 * total, nan=-np.inf, neginf=-np.inf)
