"""The predictor of a Bayesian linear model."""

from collections.abc import Hashable
from typing import Any

from regfit.arrays import Array
from regfit.formula.rows import Rows
from regfit.model.linear import LinearPredictor
from regfit.model.scale import Band
from regfit.numerics.posterior import Mixture


class Posterior(LinearPredictor):
    """The parameters are the prior means. The mixture lies about them, along the columns of `root`."""

    mixture: Mixture

    def mean(self, rows: Rows) -> Array:
        centre, loadings = self.with_loadings(rows)
        return self.mixture.along(centre, loadings.T).mean()

    def band(self, rows: Rows, level: float, noise: Array | float | None) -> Band:
        if noise is None:
            return super().band(rows, level, noise)
        centre, loadings = self.with_loadings(rows)
        marginals = self.mixture.along(centre, loadings.T, noise)
        return Band(marginals.mean(), *marginals.interval(level))

    @property
    def cells_per_row(self) -> int:
        return super().cells_per_row + len(self.mixture.weights)

    @property
    def stack_key(self) -> Hashable | None:
        return None

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"mixture": self.mixture._asdict()}
