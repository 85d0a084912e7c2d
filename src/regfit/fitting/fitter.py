"""What the API asks of an estimator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from regfit.arrays import Array
from regfit.errors import Notice
from regfit.formula.design import Design
from regfit.formula.request import Formula
from regfit.formula.terms import Term
from regfit.inference.fitted import Finding, Fitted
from regfit.read.cells.columns import Columns
from regfit.results.grouped import Batch
from regfit.sample.sample import Sample
from regfit.settings import Given
lazy from regfit.sample.grouping import Wave


class ModelRequest(NamedTuple):
    """A call, once its table's columns are known."""

    y: str
    x: Sequence[str]
    given: Given
    columns: Columns
    notices: list[Notice]
    is_search: bool


class AfterFitting(NamedTuple):
    """What groups that are fitted together are still to go through."""

    analyses: Sequence[Callable[[Fitted], Finding]]  # which take them all at once
    needs_tests: bool  # of the terms


class Fitter(ABC):
    """One call's formula and settings, and the fitting that follows from them."""

    formula: Formula
    needs_rows = False  # true if it visits them more than once
    takes_wide = False  # true if it can do without the cross-product of all columns
    may_lose_terms = True  # the rows may revise its terms, as when --where makes a default one constant
    has_pure_error = False  # replicates can tell whether its shape is wrong

    @abstractmethod
    def fit(self, sample: Sample) -> Fitted: ...

    def needs_term(self, term: Term) -> bool:
        """Whether it must stay in the model as it is."""
        return False

    def refusals(self, design: Design) -> dict[int, str]:
        """By number of rows: why no group of that size can be fitted, where that is plain without a look."""
        return {}

    def fit_together(self, sample: Sample, wave: Wave, after: AfterFitting) -> Iterator[tuple[Array, Batch]]:
        """Any groups that can be solved at once, as arrays. The others are then fitted one by one."""
        return iter(())
