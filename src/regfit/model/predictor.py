"""A fitted function. Prediction, inversion, bands and comparisons need nothing else of a model."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from regfit.arrays import Array
from regfit.formula.design import INTERCEPT
from regfit.formula.expressions import Expr
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.model.scale import Band, Scale
from regfit.numerics.distributions import critical_values
lazy from regfit.model.new_readings import Between, Components

UNSEEN_SHARE = 1e-4  # of a variance: with more of it hidden from the residuals, it has no estimate


class Predictor(ABC):
    """With p parameters. Several can be stacked, and then the fields in STACKED have a leading axis."""

    names: list[str]
    estimates: list[float | None]  # as reported, for people
    levels: Mapping[str, Sequence[str]]  # of each factor, the baseline first
    parameters: Array  # (p,)
    ranges: Array  # (2, leaves): the least and the greatest fitted value of each of the formula's leaves
    root: Array | None = None  # (p, k): root @ root.T is the parameters' covariance
    sigma: Any = None  # of a new reading of weight 1
    df: Any = None  # None means normal intervals
    mean_weight: Any = None
    blind: Array | None = None  # like `root`, for the part of the covariance that has no estimate

    components: Components | None = None  # of a new reading's variance, in the place of σ²
    between: Between | None = None

    STACKED: ClassVar[tuple[str, ...]] = ("parameters", "ranges", "root", "sigma", "df", "mean_weight")

    def __init__(self, **fields: Any) -> None:
        """Not a dataclass, because making one takes a hundredth of a small fit's time."""
        vars(self).update(fields)

    def replacing(self, **fields: Any) -> Self:
        return type(self)(**vars(self) | fields)

    @abstractmethod
    def mean(self, rows: Rows) -> Array:
        """(n,), on the model's scale."""

    @abstractmethod
    def gradient(self, rows: Rows) -> Array:
        """(p, n): of the mean, by the parameters."""

    @abstractmethod
    def slope_by(self, rows: Rows, name: str, is_log: bool) -> Array:
        """(n,): of the mean, by the coefficient of that term, or by that parameter or its logarithm."""

    def is_estimable(self, gradient: Array) -> Array:
        """For each column of gradients, or of sums of them: whether the fitted rows determine it."""
        return np.ones(gradient.shape[1], bool)

    def along(self, rows: Rows, directions: Array) -> Array:
        """The gradient times a (p, k) matrix, as (k, n)."""
        return np.asarray(directions.T @ self.gradient(rows))

    def with_loadings(self, rows: Rows) -> tuple[Array, Array]:
        """The mean, and the (k, n) gradient times the root."""
        assert self.root is not None
        if self.root.ndim == 2:
            return self.mean(rows), self.along(rows, self.root)
        return self.mean(rows), np.einsum("pn,npk->kn", self.gradient(rows), self.root)

    def band(self, rows: Rows, level: float, noise: Array | float | None) -> Band:
        """`noise` is a new reading's variance in units of σ²: 0 for the mean alone, None for no interval."""
        if noise is None or self.root is None:
            return Band(self.mean(rows), *np.full((2, rows.size), np.nan))
        centre, loadings = self.with_loadings(rows)
        variance = np.einsum("kn,kn->n", loadings, loadings)
        if self.blind is not None:
            variance[(self.along(rows, self.blind) ** 2).sum(axis=0) > UNSEEN_SHARE * variance] = np.nan
        df = self.df
        if self.sigma is not None:
            of_reading, df = self.reading_variance(rows, centre, noise)
            variance += of_reading
        margin = critical_values(level, np.inf if df is None else df) * np.sqrt(variance)
        return Band(centre, centre - margin, centre + margin)

    def reading_variance(self, rows: Rows, means: Array, noise: Array | float) -> tuple[Any, Any]:
        """And the df of an interval there."""

        def slope_by(name: str, is_log: bool) -> Array:
            return np.ones(rows.size) if name == INTERCEPT else self.slope_by(rows, name, is_log)

        within, df = self.components.at(rows, means) if self.components else (self.sigma**2, None)
        between = self.between.at(slope_by) * (np.asarray(noise) > 0) if self.between else 0.0
        return noise * within + between, self.df if df is None else df

    def is_outside(self, rows: Rows, leaves: Sequence[Expr]) -> Array:
        outside = np.zeros(rows.size, bool)
        for i, leaf in enumerate(leaves):
            outside |= (rows.of(leaf) < self.ranges[..., 0, i]) | (rows.of(leaf) > self.ranges[..., 1, i])
        return outside

    @property
    def cells_per_row(self) -> int:
        """How many values a row spreads into."""
        return len(self.names) + 1

    @property
    def stack_key(self) -> Hashable | None:
        """Predictors with one key can be stacked. None stands alone."""
        if self.blind is not None or self.components or self.between or len(self.names) > 30:
            return None
        return repr(self.levels), *(np.shape(getattr(self, name)) for name in self.STACKED), self.df is None

    def stacked_with(self, others: Sequence[Self]) -> Self:
        fields = [name for name in self.STACKED if getattr(self, name) is not None]
        arrays: Any = {
            name: np.array([getattr(each, name) for each in (self, *others)], float) for name in fields
        }
        return self.replacing(**arrays)

    def take(self, which: Array) -> Self:
        """Of a stack: an entry for each row."""
        fields = [name for name in self.STACKED if getattr(self, name) is not None]
        return self.replacing(**{name: getattr(self, name)[which] for name in fields})

    def saved(self) -> dict[str, Any]:
        coefficients = [list(pair) for pair in zip(self.names, self.estimates, strict=True)]
        shared = {
            name: getattr(self, name) for name in ("ranges", "root", "sigma", "df", "mean_weight", "blind")
        }
        shared["components"] = self.components and self.components._asdict()
        shared["between"] = self.between and self.between._asdict()
        return {"coefficients": coefficients, "levels": self.levels, "slopes": self.parameters, **shared}


class Model(NamedTuple):
    kind: str
    formula: Formula
    scale: Scale
    level: float
    predictors: dict[str, Predictor]  # by group; the one key is "" without --by
    # Of detection and quantification, by group:
    limits: dict[str, tuple[float | None, float | None]] | None = None
    # With several responses, the columns that were made of their headings and of their values:
    responses: tuple[str, str] | None = None

    @property
    def predictor(self) -> Predictor:
        """The first, or the only one."""
        return next(iter(self.predictors.values()))

    def __repr__(self) -> str:
        return f"<Model of {self.formula.response.label}>"
