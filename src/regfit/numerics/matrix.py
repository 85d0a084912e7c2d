"""A block of the model matrix, stored a column to a row, with indicator columns left implicit."""

from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.numerics.double import DD, exact_products, rounded


class Indicators(NamedTuple):
    """Adjacent columns of which each data row touches at most one."""

    start: int
    size: int
    codes: Array  # which one; `size` means none, as for a baseline


class Matrix(NamedTuple):
    width: int
    values: DD | Array  # a row for each dense column, then a row for each run of indicators
    dense: Array  # where the dense columns stand
    sparse: list[Indicators]

    def weighted(self, weights: Array | None) -> Matrix:
        """Scaled so that its cross-product is the weighted one."""
        if weights is None:
            return self
        if isinstance(self.values, DD):
            return self._replace(values=self.values * DD(weights).sqrt())
        return self._replace(values=self.values * np.sqrt(weights))

    def without(self, span: range) -> Matrix:
        """Less the run of indicators that stands there."""

        def moved(position: Any) -> Any:
            return position - len(span) * (position > span.start)

        (i,) = (i for i, run in enumerate(self.sparse, len(self.dense)) if run.start == span.start)
        sparse = [run._replace(start=moved(run.start)) for run in self.sparse if run.start != span.start]
        return Matrix(
            self.width - len(span), np.delete(rounded(self.values), i, axis=0), moved(self.dense), sparse
        )

    def cross_product(self) -> DD | Array:
        if isinstance(self.values, DD):
            return exact_products(self.values, self.values, self._product)
        return self._product(self.values, self.values)

    def times(self, coefficients: Array) -> Array:
        """X @ b for a vector, or the transpose of X @ B for a matrix."""
        values = rounded(self.values)
        total: Array = coefficients[self.dense].T @ values[: len(self.dense)]
        for run, scale in zip(self.sparse, values[len(self.dense) :], strict=True):
            table = np.zeros((*coefficients.shape[1:], run.size + 1))
            table[..., :-1] = coefficients[run.start : run.start + run.size].T
            total += table.take(run.codes, axis=-1) * scale
        return total

    def entries(self) -> tuple[Array, Array]:
        """For each row of `values`, the column of each entry, and the entries; a baseline's are zero."""
        values = rounded(self.values)
        columns = np.empty(values.shape, np.intp)
        columns[: len(self.dense)] = self.dense[:, None]
        for i, run in enumerate(self.sparse, len(self.dense)):
            columns[i] = np.where(run.codes < run.size, run.start + run.codes, -1)
        return np.maximum(columns, 0), values * (columns >= 0)

    def quadratic(self, form: Array) -> Array:
        """x' form x for each data row, at a cost that does not grow with the number of levels."""
        columns, values = self.entries()
        return np.asarray(
            sum(
                value * (form[column, columns] * values).sum(axis=0)
                for column, value in zip(columns, values, strict=True)
            )
        )

    def expanded(self) -> Any:
        """Every column written out, in the precision of `values`."""
        return self.values.map(self._expand) if isinstance(self.values, DD) else self._expand(self.values)

    def _expand(self, values: Array) -> Array:
        if not self.sparse:
            return values
        full = np.zeros((self.width, values.shape[1]))
        full[self.dense] = values[: len(self.dense)]
        for run, scale in zip(self.sparse, values[len(self.dense) :], strict=True):
            rows = np.flatnonzero(run.codes < run.size)
            full[run.start + run.codes[rows], rows] = scale[rows]
        return full

    def _product(self, a: Array, b: Array) -> Array:
        count = len(self.dense)
        if not self.sparse:
            return np.asarray(a @ b.T)
        total = np.zeros((self.width, self.width))
        total[np.ix_(self.dense, self.dense)] = a[:count] @ b[:count].T
        for i, run in enumerate(self.sparse, count):
            span = slice(run.start, run.start + run.size)
            for j, column in enumerate(self.dense):
                total[span, column] = _sums(run, a[i] * b[j])
                total[column, span] = total[span, column] if a is b else _sums(run, a[j] * b[i])
            for j, other in enumerate(self.sparse, count):
                if i == j:
                    np.fill_diagonal(total[span, span], _sums(run, a[i] * b[i]))
                    continue
                shape = (run.size + 1, other.size + 1)
                cells = np.bincount(run.codes * shape[1] + other.codes, a[i] * b[j], shape[0] * shape[1])
                total[span, other.start : other.start + other.size] = cells.reshape(shape)[:-1, :-1]
        return total


def _sums(run: Indicators, values: Array) -> Array:
    return np.bincount(run.codes, values, run.size + 1)[:-1]
