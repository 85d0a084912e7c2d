"""A sum of terms, before there are any rows: how it is fitted, and how its terms are chosen."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from regfit import limits
from regfit.errors import DataError, UsageError, quoted
from regfit.fitting.fitter import ModelRequest
from regfit.fitting.mean.linear.mean import LinearMean
from regfit.fitting.parts import Family, FamilyChoice, MeanChoice, Whole
from regfit.formula.design import Design
from regfit.formula.request import read_formula
from regfit.formula.rows import Label
from regfit.formula.terms import Term
from regfit.inference.estimates import too_few_rows
from regfit.inference.fitted import Fitted
from regfit.options import flag
from regfit.sample.sample import Sample
from regfit.settings import Folding, Search, Variables
lazy from regfit.fitting.mean.linear.batches import solve_together
lazy from regfit.fitting.selection.least_squares import select_least_squares
lazy from regfit.fitting.selection.refitting import select_by_refitting
lazy from regfit.fitting.together import Solutions
lazy from regfit.sample.grouping import Wave
lazy from regfit.sample.large_factor import LargeFactor, NotEliminable


class Terms(MeanChoice):
    is_linear = True

    def __init__(self, request: ModelRequest, admits_text: bool, labels: Mapping[str, Label]) -> None:
        y, x, given, columns, notices, _ = request
        self.formula = read_formula(y, x, given.settings(Variables), columns, notices, admits_text, labels)
        self._combines_levels = [flag(name) for name in ("compare", "estimate") if name in given]

    def fit(self, sample: Sample, needs_every_column: Callable[[str], bool], whole: Whole) -> Fitted:
        """A large factor is eliminated wherever that gives the same answers, and past the limit on levels."""

        def with_every_column() -> Fitted:
            return whole.fit_mean(LinearMean(sample, sample.design()))

        most = max((np.count_nonzero(sample.rows.counts(key)) for key in sample.formula.factors), default=0)
        if most <= limits.LARGE_FACTOR // 10:
            return with_every_column()
        design = sample.design(may_be_wide=True)
        # Clusters cost the square of the columns, so beside them elimination pays sooner.
        least = limits.LARGE_FACTOR // (10 if "cluster" in sample.formula.labels else 1)
        if (large := LargeFactor.of(design, least)) is None:
            return with_every_column()
        has_choice = len(large.levels) <= limits.MAX_LEVELS
        if (has_choice and self._combines_levels) or needs_every_column(large.key):
            return with_every_column()
        if self._combines_levels:
            raise DataError(
                f"{quoted(large.key)} has {len(large.levels):,} levels, and {self._combines_levels[0]} "
                f"takes at most {limits.MAX_LEVELS:,}. "
                f"--random {quoted(large.key)} in its place has no such limit."
            )
        try:
            return whole.fit_mean(LinearMean(sample, design, large))
        except NotEliminable:
            if not has_choice:
                raise
            return with_every_column()

    def select(
        self, sample: Sample, kept: Sequence[Term], search: Search, folding: Folding, whole: Whole
    ) -> Fitted:
        def mean_of(design: Design) -> LinearMean:
            return LinearMean(sample.under(sample.formula._replace(terms=design.terms)), design)

        needs_sums = (
            folding.is_asked_for or search.method == "all-subsets" or search.criterion in ("cp", "cv")
        )
        if needs_sums and not whole.is_least_squares:
            raise UsageError("--scatter cannot be used with --method all-subsets, --criterion cp or folds.")
        if whole.is_least_squares and (
            needs_sums or whole.has_plain_likelihood(sample, lambda: mean_of(sample.design()))
        ):
            sums, folds = sample.for_choosing(folding if folding.is_asked_for else None)
            choice = select_least_squares(sums, folds, kept, search)
            moments = sums.subset(choice.terms)
            chosen = LinearMean(sample.under(moments.formula), moments.design, moments=moments)
        else:
            design = sample.design()
            choice = select_by_refitting(design, whole.scoring(mean_of(design), mean_of), kept, search)
            chosen = mean_of(design.subset(choice.terms)[0])
        return whole.fit_mean(chosen).with_finding(choice.finding())

    def solve_together(
        self, sample: Sample, wave: Wave, family: FamilyChoice, keeps_rows: bool
    ) -> Iterator[Solutions[Family]]:
        return solve_together(sample, wave, family, keeps_rows)

    def refusals(self, design: Design) -> dict[int, str]:
        return {size: str(too_few_rows(size, design)) for size in range(design.numeric_coefficients + 1)}
