"""Degrees of freedom that allow for a scatter's having been estimated."""

import numpy as np

from regfit.arrays import Array
from regfit.inference.covariance import Covariance, JointTest
from regfit.numerics.distributions import f_tail

_NORMAL_DF = 1e9


class Satterthwaite(Covariance):
    """In coordinates where the estimates' covariance is σ² times the identity."""

    has_separate_df = True
    trusts_deviance = False

    def __init__(
        self, variance: float, residual_df: float, slopes: Array, information: Array, live: Array
    ) -> None:
        """`slopes` are that identity's (m, p, p) derivatives by the scatter's parameters, on the `live`
        coordinates.

        `information` is the deviance's Hessian by them, and then by log σ² unless that is known.
        """
        super().__init__(np.sqrt(variance), residual_df)
        self._live, self._slopes = live, slopes
        if len(information) > len(slopes):
            self._slopes = np.concatenate([slopes, np.eye(slopes.shape[1])[None]])
        scales = np.sqrt(np.where(np.diag(information) > 0, np.diag(information), np.inf))
        scales = np.outer(scales, scales)
        self._spread = 2 * np.linalg.pinv(information / scales, 1e-11, hermitian=True) / scales

    def df(self, contrasts: Array) -> Array:
        """Satterthwaite's: those of the χ² that varies as much as the contrast's estimated variance does."""
        contrasts = contrasts[..., self._live]
        gradients = np.stack(
            [((contrasts @ slope) * contrasts).sum(axis=-1) for slope in self._slopes], axis=-1
        )
        df = 2 * (contrasts**2).sum(axis=-1) ** 2 / ((gradients @ self._spread) * gradients).sum(axis=-1)
        return np.where(
            df > 0, np.minimum(df, _NORMAL_DF), np.nan
        )  # with σ near zero, the likelihood may have no peak

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        """The df are those of the F with the mean of the directions' squared t (Fai and Cornelius)."""
        statistic, each = super().test(directions, effects, given).statistic, self.df(directions[:, given:].T)
        if not len(each):
            return JointTest()
        mean = (each / (each - 2)).sum()
        df = float(each.min() if each.min() <= 2 + 1e-9 else 2 * mean / (mean - len(each)))
        return JointTest(statistic, df, float(f_tail(statistic, len(each), df)))
