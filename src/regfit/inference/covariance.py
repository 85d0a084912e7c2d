"""How uncertain a fit is along any direction.

Directions are in the coordinates that make the model's weighted columns orthonormal.
"""

from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.numerics.distributions import critical_values, f_tail


class JointTest(NamedTuple):
    """For a batch, each has an entry for every group."""

    statistic: Any = np.nan
    df_denominator: Any = np.nan
    p_value: Any = np.nan


class Covariance:
    """The same σ in every direction, as the model itself says. For a batch, σ and the df are arrays."""

    name: str | None = None  # of the standard errors, unless they are the model's own
    clusters: int | None = None
    has_tests = True
    has_separate_df = False  # each direction has its own
    trusts_deviance = True  # so that a term can be tested by the fit without it
    is_unpooled = False  # each level of a factor has its own σ
    omission = ""  # why some estimates have no error, where that is no fault of the data
    blind: Array | None = None  # (k, p): directions whose variance has no estimate

    def __init__(self, sigma: Any, residual_df: Any) -> None:
        self.sigma, self.residual_df = sigma, residual_df

    def contrasts(self, coefficients: Array, parameters: Array) -> tuple[Array, Array]:
        """Of a fit's own estimates, from those in the orthonormal coordinates."""
        return coefficients, parameters

    def spread(self, contrasts: Array) -> Array:
        """Rows whose lengths are the standard errors of these (q, p) contrasts."""
        return np.asarray(contrasts * np.asarray(self.sigma)[..., None, None])

    def df(self, contrasts: Array) -> Array:
        """For each contrast; NaN where it has no variance."""
        return np.broadcast_to(np.asarray(self.residual_df, float)[..., None], contrasts.shape[:-1])

    def margins(self, contrasts: Array, errors: Array, df: Array, level: float) -> tuple[Array, Array]:
        """From each estimate to the ends of its interval."""
        margins = errors * critical_values(level, df)
        return -margins, margins

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        """Of the effects along orthonormal (p, q) directions, given that they vanish along the first few."""
        tested_effects = np.vecdot(directions[..., given:].mT, effects[..., None, :])
        df = tested_effects.shape[-1]
        statistic = np.vecdot(tested_effects, tested_effects) / (df * self.sigma**2)
        return JointTest(statistic, self.residual_df, f_tail(statistic, df, self.residual_df)[()])

    def test_levels(self, slopes: Array, with_others: bool) -> JointTest | None:
        """That an eliminated factor's levels are alike, and `with_others` that the other slopes are zero too.

        None where sums of squares tell.
        """
        return None

    def test_contrasts(self, values: Array, contrasts: Array) -> JointTest:
        """That these (q,) estimates, with those (q, p) contrasts, are all zero."""
        directions, triangle = np.linalg.qr(contrasts.T)
        if not (np.isfinite(values).all() and np.diag(triangle).all()):
            return JointTest()
        return self.test(directions, directions @ np.linalg.solve(triangle.T, values))
