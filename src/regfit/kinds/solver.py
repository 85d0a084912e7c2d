"""What a kind of model must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from regfit.errors import Notice
from regfit.formula.design import Design
from regfit.formula.request import Formula, read_formula
from regfit.formula.terms import Term
from regfit.inference.fitted import Fitted, Likelihood
from regfit.model.predictor import Predictor
from regfit.model.scale import Scale
from regfit.options import DEFAULT_LEVEL, Options
from regfit.read.columns import Columns
from regfit.results.grouped import Batch
from regfit.sample.grouping import Wave
from regfit.sample.sample import Sample


class Solver(ABC):
    """One call's settings, and the fitting that follows from them."""

    needs_rows = False  # true if it visits them more than once

    def __init__(self, options: Options) -> None:
        self.options = options
        self.level: float = options.get("level", DEFAULT_LEVEL)

    def formula(self, y: str, x: Sequence[str], columns: Columns, notices: list[Notice]) -> Formula:
        return read_formula(y, x, self.options, columns, notices)

    def takes_wide(self, is_search: bool) -> bool:
        """Whether it can do without the cross-product of all columns."""
        return False

    @abstractmethod
    def fit(self, sample: Sample) -> Fitted: ...

    def likelihood(self, sample: Sample) -> Likelihood | None:
        """Only where the fit's own is not the one by which models are compared."""
        return None

    def select(self, sample: Sample, kept: Sequence[Term]) -> Fitted:
        """Needed by a kind that offers "select"."""
        raise NotImplementedError

    def refusals(self, design: Design) -> dict[int, str]:
        """By number of rows: why no group of that size can be fitted, where that is plain without a look."""
        return {}

    def fit_together(self, sample: Sample, wave: Wave) -> Iterator[tuple[list[int], Batch]]:
        """Any groups that can be solved at once, as arrays. The others are then fitted one by one."""
        return iter(())

    @staticmethod
    def restore_scale(formula: Formula, saved: dict[str, Any]) -> Scale:
        """From a model file's top level."""
        return Scale(formula)

    @staticmethod
    def restore(formula: Formula, saved: dict[str, Any]) -> Predictor:
        """From one of a model file's equations."""
        from regfit.model.saved import linear_predictor

        return linear_predictor(formula, saved)
