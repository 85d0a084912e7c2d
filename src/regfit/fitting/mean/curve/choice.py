"""One curve or several, before there are any rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, Notice, TooLittleData, UsageError, quoted
from regfit.fitting.fitter import ModelRequest
from regfit.fitting.mean.curve.function import Curve, Function
from regfit.fitting.mean.curve.mean import CurveMean
from regfit.fitting.mean.curve.request import measured_from, read_curves
from regfit.fitting.parts import MeanChoice, Whole
from regfit.formula.rows import Label, Rows
from regfit.formula.terms import Term
from regfit.inference.fitted import Fitted
from regfit.numerics.criteria import complexity
from regfit.results.grouped import Batch
from regfit.sample.grouping import Wave
from regfit.sample.sample import Sample
from regfit.settings import Folding, Search
lazy from regfit.fitting.mean.curve.batches import solve_together
lazy from regfit.fitting.selection.choice import Choice


class CurveChoice(MeanChoice):
    is_linear = False

    def __init__(self, request: ModelRequest, admits_text: bool, labels: Mapping[str, Label]) -> None:
        self.formula, self._curves, self._shared, self._hints = read_curves(request, admits_text, labels)
        if len(self._curves) > 1 and not request.is_search:
            raise UsageError("fit takes one --curve. To choose among several, use regfit select.")
        if len(self._curves) < 2 and request.is_search:
            raise UsageError("select needs two curves or more: repeat --curve.")

    def _function(self, curve: Curve, blocks: Iterator[Rows], levels: Sequence[str]) -> Function:
        ends = [(x.min(), x.max()) for x in (rows.of(curve.inputs[0].base) for rows in blocks)]
        return Function(
            measured_from(curve, float(np.min(ends)), float(np.max(ends)), self._shared), levels, self._shared
        )

    def _mean(self, sample: Sample, curve: Curve) -> CurveMean:
        levels = next(iter(sample.rows.levels(sample.formula.factors).values()), ())
        if len(levels) > limits.MAX_CURVE_LEVELS:
            raise DataError(
                f"--curve takes a factor of at most {limits.MAX_CURVE_LEVELS:,} levels, and there are "
                f"{len(levels):,}. For a curve each, move it from --x to --by."
            )
        return CurveMean(sample, curve, self._function(curve, sample.rows.stored(), levels), self._hints)

    def fit(self, sample: Sample, needs_every_column: Callable[[str], bool], whole: Whole) -> Fitted:
        return whole.fit_mean(self._mean(sample, self._curves[0]))

    def select(
        self, sample: Sample, kept: Sequence[Term], search: Search, folding: Folding, whole: Whole
    ) -> Fitted:
        means, fits, notices = {}, {}, []
        for curve in self._curves:
            try:
                fits[curve.name] = whole.fit_mean(mean := self._mean(sample, curve))
                means[curve.name] = mean
            except DataError as error:
                notices.append(Notice("model_skipped", f"{quoted(curve.name)} was passed over: {error}"))
        if not fits:
            raise TooLittleData(f"no curve could be fitted. {notices[0].message}")
        criterion, n = search.criterion or "aic", sample.n
        likelihoods, dispersion = whole.likelihoods(list(means.values()))
        values = [
            float(complexity(criterion, rank + others + (dispersion != 1), n) - 2 * log / dispersion)
            for log, rank, others in likelihoods
        ]
        best = sorted(
            (([name], value) for name, value in zip(means, values, strict=True)), key=lambda each: each[1]
        )
        choice = Choice(
            [],
            "curve",
            "q" * (dispersion != 1) + criterion,
            best,
            proven_optimal=True,
            gap=0.0,
            notices=notices,
            sizes=[len(fits[name].coefficients) for (name,), _ in best],
        )
        return fits[best[0][0][0]].with_finding(choice.finding())

    def fit_together(self, sample: Sample, wave: Wave, level: float) -> Iterator[tuple[Array, Batch]]:
        curve = self._curves[0]
        if sample.formula.factors or self._hints or curve.both_sides:
            return iter(())
        return solve_together(sample, wave, self._function(curve, iter([wave.rows]), ()), level)
