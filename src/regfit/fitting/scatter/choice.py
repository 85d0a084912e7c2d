"""The scatter that a call asks for."""

from regfit.errors import UsageError, quoted
from regfit.fitting.fitter import ModelRequest
from regfit.fitting.parts import FamilyChoice, Scatter, ScatterChoice
from regfit.fitting.scatter import Question, ScatterSettings
from regfit.fitting.scatter.default import Default
from regfit.fitting.scatter.equal import Equal
from regfit.formula.parser import name_of, parse_compared, parse_label
from regfit.read.cells.columns import Columns
lazy from regfit.fitting.scatter.by_level import ByLevel
lazy from regfit.fitting.scatter.by_mean import ByMean
lazy from regfit.fitting.scatter.extra import Extra
lazy from regfit.fitting.scatter.random.choice import RandomChoice
lazy from regfit.fitting.scatter.robust.errors import Robust
lazy from regfit.fitting.scatter.serial import Serial

_NAMES = ("equal", "mean", "serial", "extra")


def scatter_for(request: ModelRequest, family: FamilyChoice) -> ScatterChoice:
    settings, question = request.given.settings(ScatterSettings), request.given.settings(Question)
    if settings.robust or settings.cluster:
        return Robust(settings.robust)
    named = None if settings.scatter is None else _named(settings.scatter, settings, family, request.columns)
    if settings.random:
        may_add_rows = family.may_be_overdispersed and settings.frequency is None
        return RandomChoice(settings.random, request.columns, named, may_add_rows, bool(question.compare))
    if named:
        return named
    compared = (
        parse_compared(question.compare, request.columns)
        if question.compare and not question.curve
        else ([], [])
    )
    return Default(request.columns, [*compared[0], *compared[1]], question.calibration, request.is_search)


def _named(text: str, settings: ScatterSettings, family: FamilyChoice, columns: Columns) -> Scatter:
    if text == "equal":
        return Equal()
    if settings.frequency is not None and text == "serial":
        raise UsageError("--frequency cannot be used with --scatter serial.")
    if settings.frequency is not None and text == "extra" and settings.random:
        raise UsageError("--frequency cannot be used with --scatter extra and --random.")
    if text == "extra":
        if not family.may_be_overdispersed:
            raise UsageError("--scatter extra is for counts: --family poisson, or binomial with --trials.")
        return Extra()
    if not family.is_least_squares and (text != "serial" or settings.random):
        advice = " For counts that vary too much, use --scatter extra." * family.may_be_overdispersed
        raise UsageError(
            f"--scatter {quoted(text)} cannot be used with --family, which sets the variance.{advice}"
        )
    if text == "serial":
        return Serial()
    if text == "mean":
        return ByMean()
    if text.isidentifier() and text not in columns:
        raise UsageError(f"--scatter is one of {', '.join(_NAMES)}, or a factor: {columns.not_found(text)}")
    label = parse_label(text, columns)
    return ByLevel(label, ",".join(name_of(key, columns) for key in label.parts))
