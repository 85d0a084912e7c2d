"""How uncertain a fit is along any direction, when that is not simply σ² in all of them.

Directions are in the coordinates that make the model's weighted columns orthonormal.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regfit.numerics.clusters import Rotated, wishart_df
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import Array

UNSEEN_SHARE = 1e-4  # of a variance: any more of it hidden from the residuals, and it has no estimate
_SINGULAR = 1e-7


class JointTest(NamedTuple):
    statistic: float = np.nan
    df_denominator: float = np.nan
    p_value: float = np.nan


class Sandwich(NamedTuple):
    kind: str
    spread: Array  # (p, k): spread @ spread.T is the covariance
    residual_df: int
    blind: Array  # (k, p): directions that one row or cluster alone determines
    clusters: int | None = None
    rotated: Sequence[Rotated] = ()  # for CR2, whose df depend on the direction

    def sees(self, contrasts: Array) -> Array:
        """For each row, whether the residuals tell its variance."""
        unseen = ((contrasts @ self.blind.T) ** 2).sum(axis=-1)
        return np.asarray(unseen <= UNSEEN_SHARE * (contrasts**2).sum(axis=-1))

    def df(self, contrasts: Array) -> Array:
        """For each row; NaN where it has no variance."""
        df = np.where(self.sees(contrasts), float(self.residual_df), np.nan)
        for i in np.flatnonzero(np.isfinite(df) & contrasts.any(axis=1)) if self.rotated else ():
            df[i] = wishart_df(self.rotated, contrasts[i, :, None] / np.linalg.norm(contrasts[i]))
        return df

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        """Of the effects along orthonormal (p, q) directions, given that they vanish along the first few."""
        if self.rotated or not self.sees(directions[:, :given].T).all():
            directions, given = directions[:, given:], 0
        count = directions.shape[1] - given
        if not count or ((self.blind @ directions) ** 2).sum() > UNSEEN_SHARE:
            return JointTest()
        axes, sizes, _ = np.linalg.svd(directions.T @ self.spread, full_matrices=False)
        if len(sizes) < count + given or sizes[-1] <= _SINGULAR * sizes[0]:
            return JointTest()
        triangle = np.asarray(np.linalg.qr((axes * sizes).T, mode="r")).T
        statistic = float((np.linalg.solve(triangle, directions.T @ effects)[given:] ** 2).sum() / count)
        df = float(self.residual_df)
        if self.rotated:
            wishart = wishart_df(self.rotated, directions)
            if (df := wishart - count + 1) <= 0:
                return JointTest()
            statistic *= df / wishart
        return JointTest(statistic, df, float(f_tail(statistic, count, df)))
