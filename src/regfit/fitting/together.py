"""Small groups that are fitted together: every array has a leading axis, with an entry for each group.

The family, the estimates and the analyses are those of one fit. A group that is not plain sailing, as
one with separation or a collinear column is, is left out here and fitted alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from regfit.arrays import Array
from regfit.inference.covariance import Covariance
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.double import DD
from regfit.results.fit import Account
from regfit.results.table import ResultTable
from regfit.sample.moments import Extent, Moments
from regfit.sample.together import Together


class _OfGroups(Protocol):
    def of_groups(self, sample: Together, which: Array) -> Self: ...


class Solutions[FamilyType: _OfGroups](NamedTuple):
    """A `Solution` for each group. For a family, the moments are those of its last working rows."""

    groups: Array
    moments: Moments
    factor: Cholesky
    slopes: DD
    deviance: Array
    family: FamilyType
    account: Callable[[Moments, Cholesky, Array], tuple[Account, ResultTable]]  # of least squares
    tests: Callable[[Moments, Cholesky, Covariance], dict[str, ResultTable]]  # the same
    sample: Together | None = None  # unless nothing more needs the rows
    columns: Array | None = None  # (groups, the design's width, rows), centred; the last is the response

    def only(self, which: Array) -> Solutions[FamilyType]:
        if which.all():
            return self
        moments, sample = self.moments, self.sample and self.sample.only(which)
        extent = Extent._make(field[which] for field in moments.extent)
        return Solutions(
            self.groups[which],
            Moments(moments.formula, moments.design, extent, moments.gram[which], moments.origin[which]),
            Cholesky._make(field[which] for field in self.factor),
            self.slopes[which],
            self.deviance[which],
            self.family.of_groups(sample, which) if sample else self.family,
            self.account,
            self.tests,
            sample,
            None if self.columns is None else self.columns[which],
        )

    def if_any(self, which: Array) -> list[Solutions[FamilyType]]:
        return [self.only(which)] if which.any() else []

    @property
    def df(self) -> Array:
        return np.asarray(self.moments.n - self.factor.rank)

    def least_squares(self) -> tuple[Account, ResultTable]:
        raw = self.moments.to_raw(self.slopes[..., None])[..., 0]
        return self.account(self.moments, self.factor, raw)


class Scatters(NamedTuple):
    """What a scatter found for some groups."""

    solutions: Solutions[Any]
    name: str
    covariance: Covariance
    # A group's account, from its place and that of independent rows. None if only a fit of its own gives
    # that.
    amended: Callable[[int, Account], Account] | None
    is_plain: bool = False  # their statistics stand as they are
