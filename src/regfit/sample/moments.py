"""All that linear regression needs to know of the rows. Moments in one basis add and subtract."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, TooLittleData, quoted
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.roles import role
from regfit.formula.rows import Rows
from regfit.numerics.cholesky import Cholesky, diagonal, factorise, low_rank_root
from regfit.numerics.double import DD

LARGEST, SMALLEST = 1e280, 1e-280  # sums of squares that double-double can hold


class Extent(NamedTuple):
    """What is known of some rows besides their cross-product."""

    n: Array
    log_weights: Array  # their sum, for the likelihood
    ranges: Array  # (2, leaves): the least and the greatest value of each of the formula's leaves

    @staticmethod
    def of(rows: Rows, formula: Formula, leaves: list[int]) -> Extent:
        """`leaves` are the slots of the formula's leaves."""
        weights, frequency = role(rows, formula, "weights"), role(rows, formula, "frequency")
        are_few = 2 * len(leaves) < len(rows.values)  # as in the models of a search
        values = rows.values[leaves] if are_few else rows.values
        ranges = np.array([values.min(axis=1), values.max(axis=1)])[:, slice(None) if are_few else leaves]
        logs = 0.0 if weights is None else (np.log(weights) * (1.0 if frequency is None else frequency)).sum()
        return Extent(
            np.array(rows.size if frequency is None else frequency.sum(), float), np.array(logs), ranges
        )

    def merged(self, other: Extent | None) -> Extent:
        if other is None:
            return self
        lows, highs = np.minimum(self.ranges[0], other.ranges[0]), np.maximum(self.ranges[1], other.ranges[1])
        return Extent(self.n + other.n, self.log_weights + other.log_weights, np.array([lows, highs]))


class ColumnSums(ABC):
    """What any summary of the rows knows of each of a design's columns."""

    def __init__(self, formula: Formula, design: Design, extent: Extent, origin: Array | None = None) -> None:
        self.formula, self.design, self.extent = formula, design, extent
        self.n, self.log_weights, self.ranges = extent
        self.origin = design.origin if origin is None else origin

    @property
    @abstractmethod
    def weight(self) -> Array:
        """Of all the rows."""

    @property
    @abstractmethod
    def squares(self) -> Array:
        """Each column's weighted sum of squares, in the working basis."""

    @abstractmethod
    def spreads(self) -> Array:
        """The same about the means, without the column of ones; exactly zero for a constant column."""

    @property
    def mean_weight(self) -> Array:
        return np.asarray(self.weight / self.n)

    @property
    def magnitudes(self) -> Array:
        """Each column's sum of squares before it was centred."""
        centres = self.origin + self.design.column_shifts()
        return np.asarray(self.squares + centres**2 * self.weight[..., None])

    @property
    def is_lopsided(self) -> bool:
        """Whether a few rows have nearly all of the weight."""
        return bool(np.log(self.mean_weight) - self.log_weights / self.n > np.log(1e6))

    @property
    def total_squares(self) -> float:
        """Of the response: about its mean, or about zero without an intercept."""
        return float(self.spreads()[-1] if self.design.intercept else self.magnitudes[-1])

    def check_scale(self) -> None:
        """Refuse columns whose squares float64 cannot hold."""
        names = ["--weights", *self.design.names[self.design.intercept :], self.formula.response.label]
        squares = self.squares
        unsafe = ~(self.magnitudes < LARGEST) | (
            (squares < SMALLEST) & ((squares > 0) | ((self.origin != 0) & (self.magnitudes < SMALLEST)))
        )
        if unsafe.any():
            name = quoted(names[int(unsafe.argmax())])
            raise DataError(
                f"the values of {name} are beyond the limit of about 1e-130 to 1e130. Rescale them."
            )

    def check_weights(self) -> None:
        """For where digits were lost: refuses weights that explain the loss."""
        if self.is_lopsided:
            raise DataError(
                "a few rows have nearly all of the weight, so the others no longer count. "
                "Check --weights for a huge value, as 1/x gives where x is near zero."
            )

    def check_response_varies(self) -> None:
        if self.n > 1 and not self.total_squares:
            self.check_weights()
            name = quoted(self.formula.response.label)
            raise TooLittleData(
                f"the response {name} is constant: it has the same value in every row, "
                "so there is nothing to explain."
            )


class Solvable(ColumnSums):
    """Enough for least squares with every column."""

    @abstractmethod
    def factorise(self, exact_if_cheap: bool = True) -> Cholesky: ...

    def to_raw(self, coefficients: DD) -> Array:
        """Each column in the user's units. The last must be that of a factorisation's root."""
        return self.design.to_raw(coefficients, self.origin).hi


class Searchable(ColumnSums):
    """Enough for a penalty or a search, which may have more columns than rows."""

    @property
    @abstractmethod
    def means(self) -> Array: ...

    @abstractmethod
    def net(self) -> Array | None:
        """The cross-product of the slopes' columns and the response, net of any intercept.

        None where it would be larger than the rows.
        """

    @abstractmethod
    def root(self) -> Array:
        """A few rows that have that cross-product."""

    @abstractmethod
    def squared_error(self, coefficients: Array) -> Array:
        """The residual sum of squares of working-basis coefficients, or of each column of them."""

    @abstractmethod
    def subset(self, chosen: Iterable[int]) -> Moments:
        """Of some of the terms."""

    @abstractmethod
    def without(self, fold: Self) -> Self: ...

    def with_intercept(self, slopes: Array) -> Array:
        """Prepend the intercept that makes the residuals of these slopes sum to zero."""
        if not self.design.intercept:
            return slopes
        means = self.means
        return np.concatenate([(means[-1] - means[1:-1] @ slopes)[None], slopes])


class Moments(Solvable, Searchable):
    """The whole cross-product. For a batch of groups, every array has a leading axis with an entry a
    group."""

    def __init__(
        self, formula: Formula, design: Design, extent: Extent, gram: DD, origin: Array | None = None
    ) -> None:
        super().__init__(formula, design, extent, origin)
        self.gram = gram  # the weighted cross-product of the design's columns

    @property
    def weight(self) -> Array:
        return self.gram.hi[..., 0, 0]

    @property
    def squares(self) -> Array:
        return diagonal(self.gram.hi)

    @property
    def means(self) -> Array:
        return np.asarray(self.gram.hi[0] / self.weight)

    @property
    def _is_plain(self) -> bool:
        """Summed in float64, so there are no more digits to keep."""
        return bool(self.n <= self.design.width or (self.design.width > 30 and not self.gram.lo.any()))

    def problem(self) -> tuple[DD, Array]:
        """The cross-product and magnitudes of the fitted columns and the response."""
        first = self.design.fitted.start
        return self.gram[..., first:, first:], self.magnitudes[..., first:]

    def factorise(self, exact_if_cheap: bool = True) -> Cholesky:
        return factorise(*self.problem(), self.design.intercept, exact_if_cheap)

    def _scaled_sums(self) -> DD:
        return self.gram[0, 1:] * self.gram[:1, 0].inverse_sqrt()

    def net(self) -> Array:
        if not self.design.intercept:
            return self.gram.hi[1:, 1:]
        sums = self._scaled_sums()
        if self._is_plain:
            return np.asarray(self.gram.hi[1:, 1:] - np.outer(sums.hi, sums.hi))
        return (self.gram[1:, 1:] - sums[:, None] * sums[None, :]).hi

    def spreads(self) -> Array:
        squares, sums = self.squares[1:], self._scaled_sums()
        spreads = (self.gram.map(diagonal)[1:] - sums * sums).hi
        # Much cancels where columns were not centred, or one weight outweighs the rest. Such sums are exact.
        has_all_digits = not self.design.intercept or self.is_lopsided
        return np.asarray(np.where(spreads > (1e-26 if has_all_digits else 1e-13) * squares, spreads, 0.0))

    def root(self) -> Array:
        if self.n <= self.design.width:
            return low_rank_root(self.net(), int(self.n))
        skip = int(self.design.intercept)
        return self.factorise(exact_if_cheap=False).r[skip:, skip:]

    def squared_error(self, coefficients: Array) -> Array:
        full = self.design.padded(-coefficients, 1.0)
        return np.asarray(np.maximum((full * (self.gram.hi @ full)).sum(axis=0), 0.0))

    def subset(self, chosen: Iterable[int]) -> Moments:
        design, columns = self.design.subset(chosen)
        formula = self.formula._replace(terms=design.terms)
        positions = {leaf: i for i, leaf in enumerate(self.formula.leaves)}
        extent = self.extent._replace(ranges=self.ranges[:, [positions[leaf] for leaf in formula.leaves]])
        return Moments(formula, design, extent, self.gram[np.ix_(columns, columns)])

    def without(self, fold: Self) -> Self:
        gram = DD(self.gram.hi - fold.gram.hi) if self._is_plain else self.gram - fold.gram
        extent = Extent(self.n - fold.n, self.log_weights - fold.log_weights, self.ranges)
        return type(self)(self.formula, self.design, extent, gram)


def check_budget(copies: int, width: int, what: str) -> None:
    if copies * width**2 > limits.MAX_CELLS and copies > 1:
        raise DataError(
            f"{copies:,} {what} of {width - 1:,} columns are past the memory budget "
            f"(groups × folds × columns² at most {limits.MAX_CELLS:,}). Use fewer of either."
        )
