"""The model's columns. Position 0 holds ones, even without an intercept, and the last the response.

Fitting happens in a working basis: a variable is shifted before it enters a power or a product, and
columns are centred near their means. `to_raw` leads back to the columns as the user wrote them.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, TooLittleData, listing, quoted
from regfit.formula.expressions import Expr
from regfit.formula.rows import Rows
from regfit.formula.terms import Factor, Term
from regfit.numerics.double import DD, exact_products, rounded
from regfit.numerics.matrix import Indicators, Matrix

INTERCEPT = "(Intercept)"


class Coded(NamedTuple):
    term: Term
    span: range
    skips: dict[str, int]  # for each factor: 1 if its baseline has no column, or else 0


class Design:
    def __init__(
        self,
        terms: Sequence[Term],
        intercept: bool,
        levels: Mapping[str, Sequence[str]],
        may_be_wide: bool = True,
    ) -> None:
        """`levels` lists each factor's levels, the baseline first."""
        self.terms = tuple(terms)
        self.intercept = intercept
        self.levels = levels
        self.coded: list[Coded] = []
        self.width = 1
        most = limits.MAX_WIDE_COLUMNS + limits.LARGE_FACTOR if may_be_wide else limits.MAX_COLUMNS
        present = {term.identity for term in (*terms, *[Term(())] * intercept)}
        for term in terms:
            # As in R: a factor drops its baseline where the term without it is in the model.
            skips = {f.key: int(term.identity - {f.key} in present) for f in term.factors}
            if len(term.parts) == 1 and skips:
                present.add(frozenset())
            size = math.prod(len(levels[key]) - skip for key, skip in skips.items())
            if self.width + size - (not intercept) > most:
                raise DataError(
                    f"with {quoted(term.label)}, the model has more than the limit of {most:,} columns."
                )
            self.coded.append(Coded(term, range(self.width, self.width + size), skips))
            self.width += size
        self.width += 1
        self.fitted = slice(0 if intercept else 1, self.width - 1)  # the columns that get a coefficient
        self.names = [INTERCEPT] * intercept + [name for coded in self.coded for name in self._names(coded)]
        self.shifts: dict[Expr, float] = {}
        self.origin: Array = np.zeros(self.width)
        self._dense = np.array([0, *(c.span[0] for c in self.coded if not c.skips), self.width - 1])
        self._numerics = [
            coded.term.numerics for coded in sorted(self.coded, key=lambda coded: bool(coded.skips))
        ]
        are_plain = all(len(numerics) == 1 and numerics[0].power == 1 for numerics in self._numerics)
        self._as_read = [numerics[0].base for numerics in self._numerics] if are_plain else None

    @property
    def numeric_coefficients(self) -> int:
        """Those that belong to no factor. Fewer rows than these can be refused before any solving."""
        return self.intercept + sum(not coded.skips for coded in self.coded)

    def _names(self, coded: Coded) -> list[str]:
        choices = [
            [f"{part.name}[{level}]" for level in self.levels[part.key][coded.skips[part.key] :]]
            if isinstance(part, Factor)
            else [part.label]
            for part in coded.term.parts
        ]
        # The first part varies fastest.
        return [":".join(reversed(names)) for names in product(*reversed(choices))]

    def moved(self, origin: Array, shifts: dict[Expr, float] | None = None) -> Design:
        design = object.__new__(Design)  # a shallow copy, made once for each of many groups
        design.__dict__ = self.__dict__.copy()
        design.origin, design.shifts = origin, self.shifts if shifts is None else shifts
        return design

    def centred_on(self, rows: Rows, response: Array | None, shift_powers: bool = True) -> Design:
        """The working basis that suits these rows. Any basis is exact; a near one keeps digits."""
        bases = {part.base for term in self.terms if term.degree > 1 for part in term.numerics}
        shifts = {
            base: float(_middle(rows.of(base)))
            for base in sorted(bases, key=repr)
            if shift_powers and self.chains(base)
        }
        origin = np.zeros(self.width)
        if self.intercept:
            values = rounded(self.moved(origin, shifts).matrix(rows, response).values)
            origin[self._dense[1:]] = _middle(values[1 : len(self._dense)])
        return self.moved(origin, shifts)

    def subset(self, chosen: Iterable[int]) -> tuple[Design, list[int]]:
        """The design of some terms, which must include all that they need, and its columns in this one."""
        coded = [self.coded[i] for i in sorted(chosen)]
        columns = [0, *(column for each in coded for column in each.span), self.width - 1]
        terms = [each.term for each in coded]
        keys = {factor.key for term in terms for factor in term.factors}
        bases = {part.base for term in terms for part in term.numerics}
        design = Design(
            terms, self.intercept, {key: names for key, names in self.levels.items() if key in keys}
        )
        return design.moved(
            self.origin[columns], {b: s for b, s in self.shifts.items() if b in bases}
        ), columns

    def matrix(self, rows: Rows, response: Array | None = None, exact: bool = False) -> Matrix:
        count = len(self._dense)
        values = np.empty((len(self.coded) + 2, rows.size))
        precise = DD(values) if exact else None
        origin = np.append(self.origin[self._dense], np.zeros(len(values) - count))
        if self._as_read is not None and not self.shifts:
            columns = [rows.values[slot] for slot in map(rows.schema.slots.__getitem__, self._as_read)]
        else:
            columns = [self._value(numerics, rows, exact) for numerics in self._numerics]
        columns.insert(count - 2, 0.0 if response is None else response)
        values[0] = 1.0
        for i, column in enumerate(columns, 1):
            if precise is not None:
                precise[i] = column
            else:
                np.subtract(column, origin[i], out=values[i])
        sparse = [self._indicators(coded, rows) for coded in self.coded if coded.skips]
        return Matrix(
            self.width, values if precise is None else precise - origin[:, None], self._dense, sparse
        )

    def _value(self, numerics: list[Any], rows: Rows, exact: bool) -> Any:
        total: Any = None
        for part in numerics:
            base: Any = rows.of(part.base)
            if exact and (part.power > 1 or len(numerics) > 1 or part.base in self.shifts):
                base = DD(base)
            if self.shifts and part.base in self.shifts:
                base = base - self.shifts[part.base]
            for _ in range(part.power):
                total = base if total is None else total * base
        return 1.0 if total is None else total

    def _indicators(self, coded: Coded, rows: Rows) -> Indicators:
        codes = np.zeros(rows.size, np.intp)
        is_baseline = np.zeros(rows.size, bool)
        stride = 1
        for key, skip in coded.skips.items():
            position = rows.level_index(key, self.levels[key]) - skip
            codes += stride * position
            is_baseline |= position < 0
            stride *= len(self.levels[key]) - skip
        return Indicators(coded.span.start, stride, np.where(is_baseline, stride, codes))

    def column_shifts(self) -> Array:
        """For each column that is a shifted variable itself, the shift."""
        shifts = np.zeros(self.width)
        for term, span, _ in self.coded if self.shifts else ():
            if term.numerics and term.degree == 1:
                shifts[span] = self.shifts.get(term.numerics[0].base, 0.0)
        return shifts

    def padded(self, coefficients: Array, response: float = 0.0) -> Array:
        """Coefficients, a vector or a matrix of them, with an entry for every column of `matrix`."""
        full = np.zeros((self.width, *coefficients.shape[1:]))
        full[self.fitted], full[-1] = coefficients, response
        return full

    @cached_property
    def _runs(self) -> dict[Hashable, list[list[tuple[int, range]]]]:
        """By variable, the runs of terms that differ only in its power: each one's power and columns."""
        keys = [(frozenset(coded.term.powers.items()), tuple(coded.skips.items())) for coded in self.coded]
        plain = {key: [(0, coded.span)] for key, coded in zip(keys, self.coded, strict=True)}
        plain |= {(frozenset(), ()): [(0, range(1))]} if self.intercept else {}
        runs: dict[Hashable, dict[Hashable, list[tuple[int, range]]]] = defaultdict(dict)
        for (powers, skips), coded in zip(keys, self.coded, strict=True):
            for base, power in powers:
                rest = powers - {(base, power)}, skips
                runs[base].setdefault(rest, [*plain.get(rest, ())]).append((power, coded.span))
        return {base: list(run.values()) for base, run in runs.items()}

    def chains(self, base: Expr) -> list[list[range]] | None:
        """The columns of those runs, if in each the powers rise from 0 in order; or else None."""
        runs = [sorted(run, key=lambda each: each[1].start) for run in self._runs.get(base, ())]
        if any([power for power, _ in run] != list(range(len(run))) for run in runs):
            return None
        return [[span for _, span in run] for run in runs]

    def to_raw(self, coefficients: DD, origin: Array | None = None) -> DD:
        """Each column of `coefficients` as the same function of the raw columns."""
        raw = coefficients.map(np.copy)
        first = self.fitted.start
        if self.intercept:
            means = DD((self.origin if origin is None else origin)[..., None, :-1])
            raw[..., :1, :] -= exact_products(means, coefficients.map(np.matrix_transpose))
        for base, shift in self.shifts.items():
            for chain in self.chains(base) or ():
                spans = [slice(span.start - first, span.stop - first) for span in chain]
                for lowest in range(len(spans) - 1):  # Horner's scheme for a shifted polynomial
                    for lower, higher in reversed(list(pairwise(spans[lowest:]))):
                        raw[..., lower, :] -= raw[..., higher, :] * shift
        return raw


def _middle(values: Array) -> Array:
    """The mean, and exactly the value of a constant column."""
    return np.asarray(np.clip(values.mean(axis=-1), values.min(axis=-1), values.max(axis=-1)))


def with_baseline_first(factor: Factor, names: list[str]) -> list[str]:
    if len(names) < 2:
        raise TooLittleData(
            f"{quoted(factor.name)} has only one level ({listing(names)}) in the rows used, "
            "so it can explain nothing."
        )
    if factor.baseline is None:
        return names
    spellings = (
        factor.baseline,
        factor.baseline.rstrip("0").removesuffix(".") if "." in factor.baseline else "",
    )
    baseline = next((name for name in spellings if name in names), None)
    if baseline is None:
        raise DataError(
            f"{quoted(factor.name)} has no level {quoted(factor.baseline)} for ref=. Its levels: "
            f"{listing(names)}."
        )
    return [baseline, *(name for name in names if name != baseline)]
