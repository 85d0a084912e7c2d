"""A term is a product of numeric parts and factors."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from regfit.formula.expressions import Expr, number


class Numeric(NamedTuple):
    label: str
    base: Expr
    power: int = 1  # whole powers stay apart, so that they can be taken without rounding

    @property
    def identity(self) -> Hashable:
        return self.base, self.power

    @property
    def expr(self) -> Expr:
        return self.base if self.power == 1 else Expr("^", (self.base, number(self.power)))


class Factor(NamedTuple):
    label: str  # as written: factor(race)
    name: str  # what its coefficients are named after: race
    key: str
    baseline: str | None = None

    @property
    def identity(self) -> Hashable:
        return self.key


Part = Numeric | Factor


class Term(NamedTuple):
    parts: tuple[Part, ...]

    @property
    def label(self) -> str:
        return ":".join(part.label for part in self.parts)

    @property
    def identity(self) -> frozenset[Hashable]:
        return frozenset(part.identity for part in self.parts)

    @property
    def factors(self) -> list[Factor]:
        return [part for part in self.parts if isinstance(part, Factor)]

    @property
    def numerics(self) -> list[Numeric]:
        return [part for part in self.parts if isinstance(part, Numeric)]

    @property
    def powers(self) -> Counter[Hashable]:
        """Each variable's exponent. One term needs another if its powers include the other's."""
        powers: Counter[Hashable] = Counter(factor.key for factor in self.factors)
        for part in self.numerics:
            powers[part.base] += part.power
        return powers

    @property
    def degree(self) -> int:
        return sum(part.power if isinstance(part, Numeric) else 1 for part in self.parts)

    @property
    def keys(self) -> set[str]:
        leaves = (leaf for part in self.numerics for leaf in part.base.leaves())
        return {leaf.args[0] for leaf in leaves} | {factor.key for factor in self.factors}

    def times(self, other: Term) -> Term:
        return Term(self.parts + tuple(part for part in other.parts if part.identity not in self.identity))


def distinct(terms: Iterable[Term]) -> list[Term]:
    first: dict[Hashable, Term] = {}
    for term in terms:
        first.setdefault(term.identity, term)
    return list(first.values())


def prerequisites(terms: list[Term]) -> list[set[int]]:
    """For each term, the others that it needs: its parts and its lower powers."""
    powers = [term.powers for term in terms]
    by_variables: dict[frozenset[Hashable], list[int]] = {}
    for i, power in enumerate(powers):
        by_variables.setdefault(frozenset(power), []).append(i)

    def among(variables: Collection[Hashable]) -> Iterator[int]:
        """The terms that have no other variables."""
        subsets: Iterable[frozenset[Hashable]] = (key for key in by_variables if key.issubset(variables))
        if 2 ** len(variables) < len(by_variables):
            sizes = range(1, len(variables) + 1)
            subsets = (frozenset(some) for size in sizes for some in combinations(variables, size))
        return (i for subset in subsets for i in by_variables.get(subset, ()))

    return [
        {j for j in among(power) if powers[j] < power} if power.total() > 1 else set() for power in powers
    ]
