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
        self,
        variance: float,
        residual_df: float,
        slopes: Array,
        information: Array,
        live: Array,
        df_range: tuple[float, float] = (0.0, _NORMAL_DF),
    ) -> None:
        """`slopes` are that identity's (m, p, p) derivatives by the scatter's parameters, on the `live`
        coordinates.

        `information` is the deviance's Hessian by them, and then by log σ² unless that is known.
        """
        super().__init__(np.sqrt(variance), residual_df)
        self._live, self._slopes, self._df_range = live, slopes, df_range
        if len(information) > len(slopes):
            self._slopes = np.concatenate([slopes, np.eye(slopes.shape[1])[None]])
        scales = np.sqrt(np.where(np.diag(information) > 0, np.diag(information), np.inf))
        scales = np.outer(scales, scales)
        self.of_parameters = 2 * np.linalg.pinv(information / scales, 1e-11, hermitian=True) / scales

    def df(self, contrasts: Array) -> Array:
        """Satterthwaite's: those of the χ² that varies as much as the contrast's estimated variance does."""
        contrasts = contrasts[..., self._live]
        gradients = np.stack(
            [((contrasts @ slope) * contrasts).sum(axis=-1) for slope in self._slopes], axis=-1
        )
        df = (
            2 * (contrasts**2).sum(axis=-1) ** 2 / ((gradients @ self.of_parameters) * gradients).sum(axis=-1)
        )
        # With σ near zero the likelihood may have no peak, and the df no meaning.
        return np.where(df > 0, df.clip(*self._df_range), self._df_range[0] or np.nan)

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        """The df are those of the F with the mean of the directions' squared t (Fai and Cornelius)."""
        statistic, each = super().test(directions, effects, given).statistic, self.df(directions[:, given:].T)
        if not len(each):
            return JointTest()
        mean = (each / (each - 2)).sum()
        df = float(each.min() if each.min() <= 2 + 1e-9 else 2 * mean / (mean - len(each)))
        return JointTest(statistic, df, float(f_tail(statistic, len(each), df)))


class Welch(Satterthwaite):
    """For a variance at each level."""

    is_unpooled = True

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        """Johansen's (1980) approximation, which for one factor is Welch's (1951) analysis of variance."""
        tested = directions[self._live, given:]
        if (count := tested.shape[1]) < 2:
            return super().test(directions, effects, given)
        shares = tested.T @ self._slopes @ tested
        traces, flat = np.einsum("mii->m", shares), shares.reshape(len(shares), -1)
        doubt = float((self.of_parameters * (np.outer(traces, traces) + flat @ flat.T)).sum()) / 4
        divisor = count + 2 * doubt - 6 * doubt / (count + 2)
        statistic = Covariance.test(self, directions, effects, given).statistic * count / divisor
        df = count * (count + 2) / (3 * doubt)
        return JointTest(statistic, df, float(f_tail(statistic, count, df)))
