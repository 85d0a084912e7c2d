"""The least deviance that each neighbour of a model could have, without fitting any of them.

Under a canonical link, any means m with X′W(y − m) = 0 bound the deviance of the model X from below:
it is at least that of the current fit (μ, η), plus 2 Σ w (y − m) η, less the deviance of m from μ.
One Newton step from the current fit gives such means, unless it leaves the family's range.
"""

from collections.abc import Sequence

import numpy as np

from regfit.formula.design import Design
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.kinds.glm.irls import Converged, Glm
from regfit.numerics.double import Array, rounded
from regfit.sample.summarise import block_rows

CANONICAL = {"binomial": "logit", "poisson": "log"}
_WORST_CONDITION = 1e6  # past this, rounding could make a bound too high


class Bounds:
    def __init__(self, glm: Glm, design: Design) -> None:
        """`design` has every candidate."""
        self._glm, self._design = (
            glm,
            design.centred_on(next(glm.replay.blocks(block_rows(design))), None, False),
        )

    def least_deviances(self, fit: Converged, neighbours: Sequence[frozenset[int]]) -> Array:
        glm, design = self._glm, self._design

        def products(rows: Rows) -> Array:
            own = fit.solved.residuals(rows)
            weights = own.weights * role_or(rows, glm.formula, "frequency", 1.0)
            return rounded(design.matrix(rows, own.values + own.fitted).weighted(weights).cross_product())

        gram = sum(glm.replay.map(products, len(design.terms) + 2), np.zeros((design.width,) * 2))
        sizes = np.sqrt(np.diag(gram))
        scaled = np.nan_to_num(gram / np.outer(sizes, sizes))
        spectrum = np.linalg.eigvalsh(scaled[design.fitted, design.fitted])
        if not spectrum[0] * _WORST_CONDITION > spectrum[-1]:
            return np.full(len(neighbours), -np.inf)
        steps = np.zeros((design.width, len(neighbours)))
        for step, terms in zip(steps.T, neighbours, strict=True):
            own = np.array(
                [0] * design.intercept + [j for term in terms for j in design.coded[term].span], int
            )
            step[own] = np.linalg.solve(scaled[own][:, own], scaled[own, -1]) * sizes[-1] / sizes[own]

        def change(rows: Rows) -> Array:
            own, (y, weights) = fit.solved.residuals(rows), glm.observe(rows)
            mean = glm.link.inverse(eta := own.fitted + role_or(rows, glm.formula, "offset", 0.0))
            moved = mean + glm.link.slope(eta, mean) * (design.matrix(rows).times(steps) - own.fitted)
            is_inside = (moved > 0) & ((moved < 1) | (not glm.family.is_yes_or_no))
            gaps = (y - moved) * own.fitted - glm.family.half_deviance(
                moved, np.broadcast_to(mean, moved.shape)
            )
            return np.asarray(
                np.where(is_inside, gaps, -np.inf) @ (weights * role_or(rows, glm.formula, "frequency", 1.0))
            )

        total = sum(
            glm.replay.map(change, len(neighbours) + len(design.terms) + 2), np.zeros(len(neighbours))
        )
        return np.nan_to_num(fit.deviance + 2 * total, nan=-np.inf, neginf=-np.inf)
