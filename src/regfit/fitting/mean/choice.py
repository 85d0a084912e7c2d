"""The mean that a call asks for."""

from collections.abc import Mapping

from regfit.fitting.fitter import ModelRequest
from regfit.fitting.mean.linear.choice import Terms
from regfit.fitting.mean.linear.mean import LinearMean
from regfit.fitting.parts import Mean, MeanChoice
from regfit.formula.design import Design
from regfit.formula.rows import Label
from regfit.sample.sample import Sample
from regfit.settings import Given
lazy from regfit.fitting.mean.curve.choice import CurveChoice


def is_linear(given: Given) -> bool:
    return "curve" not in given


def mean_for(request: ModelRequest, admits_text: bool, labels: Mapping[str, Label]) -> MeanChoice:
    """With `admits_text`, the response may be a factor. `labels` are those that the scatter needs read."""
    if is_linear(request.given):
        return Terms(request, admits_text, labels)
    return CurveChoice(request, admits_text, labels)


def sum_of_terms(sample: Sample) -> Mean:
    return LinearMean(sample, sample.design())


def constant_mean(sample: Sample) -> Mean:
    return LinearMean(sample, Design((), True, {}))
