"""What prediction needs from a fit: no rows, and nothing executable."""

from typing import NamedTuple

from regfit.design.columns import Design
from regfit.design.formula import Formula
from regfit.numerics.double import Array
from regfit.numerics.posterior import Mixture


class Equation(NamedTuple):
    """One fitted function. `slopes` and `root` are in the design's working basis."""

    design: Design
    estimates: list[float | None]  # as reported, for people
    slopes: Array
    ranges: Array  # the least and the greatest fitted value of each of the formula's leaves
    root: Array | None = None  # root @ root.T is the slopes' covariance
    sigma: float | None = None
    df: float | None = None  # None means normal intervals
    relations: Array | None = None  # a column for each combination that was zero in every fitted row
    mixture: Mixture | None = None  # for Bayes, along the columns of `root`
    mean_weight: float | None = None  # of the fitted rows
    blind: Array | None = None  # like `root`, for the part of the covariance that has no estimate


class Model(NamedTuple):
    formula: Formula
    equations: dict[str, Equation]  # by group; the one key is "" without --by
    level: float
    family: str | None = None
    link: str | None = None
    outcomes: list[str] | None = None  # a text response's two levels; the second is modelled

    def __repr__(self) -> str:
        return f"<Model of {self.formula.response.label}>"
