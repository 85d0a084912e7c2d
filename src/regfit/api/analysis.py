"""One fit of one set of rows: which passes and which model a call's options need."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from regfit.design.columns import Design
from regfit.design.formula import Formula
from regfit.design.intake import Intake
from regfit.design.terms import Term
from regfit.models.least_squares import least_squares, solve
from regfit.models.results import Fit, plain
from regfit.models.summary import Summary
from regfit.options import DEFAULT_LEVEL, LINKS, PENALTIES, Options, as_list
from regfit.passes.folds import summarise_folds
from regfit.passes.replay import Replay
from regfit.passes.summarise import summarise, summarise_replay

if TYPE_CHECKING:
    from regfit.models.penalised import Path
    from regfit.passes.irls import Glm
    from regfit.passes.residuals import Solved

_REVISIT_ROWS = ("family", "robust", "cluster", "diagnostics", "by", "plot")
MAX_STREAMED_TERMS = 600  # wider than this, a chunk of text has too few rows to be summed alone


class Outcome(NamedTuple):
    """A fit, and what plots need of the way to it."""

    fit: Fit
    solved: "Solved | None" = None
    path: "Path | None" = None


def is_penalised(options: Options) -> bool:
    return any(name in options for name in PENALTIES)


def is_plain_least_squares(options: Options) -> bool:
    return not options.keys() & {*PENALTIES, "bayes", "family", "robust", "cluster", "anova", "diagnostics"}


def _uses_folds(options: Options) -> bool:
    return (
        "folds" in options
        or "fold_column" in options
        or any(isinstance(options.get(name), str) for name in PENALTIES)
    )


def read_rows(intake: Intake, options: Options, needs_replay: bool) -> Replay | Intake:
    """A replay of the rows, unless one look at each as it is parsed will do."""
    formula = intake.formula
    if (
        formula.factors
        or needs_replay
        or options.keys() & _REVISIT_ROWS
        or _uses_folds(options)
        or len(formula.terms) > MAX_STREAMED_TERMS
    ):
        return Replay(intake.schema, intake.scan(lambda rows: rows), formula.factors.values())
    return intake


def design_of(rows: Replay | Intake, formula: Formula) -> Design:
    return Design(
        formula.terms, formula.intercept, rows.levels(formula.factors) if isinstance(rows, Replay) else {}
    )


def _summaries(rows: Replay | Intake, formula: Formula, options: Options) -> tuple[Summary, list[Summary]]:
    design = design_of(rows, formula)
    raw_powers = is_penalised(options) or "bayes" in options  # these act on the coefficients as written
    if isinstance(rows, Intake):
        return summarise(rows.scan, formula, design, raw_powers), []
    if _uses_folds(options):
        return summarise_folds(rows, formula, design, raw_powers, options)
    return summarise_replay(rows, formula, design, raw_powers), []


def _glm(rows: Replay | Intake, formula: Formula, options: Options) -> "Glm":
    from regfit.passes.irls import Glm

    assert isinstance(rows, Replay)
    return Glm(rows, formula, options["family"], options.get("link", LINKS[options["family"]][0]))


def fit_rows(rows: Replay | Intake, formula: Formula, options: Options) -> Outcome:
    if "family" in options:
        from regfit.passes.glm import glm_fit

        return _diagnosed(
            rows, *glm_fit(_glm(rows, formula, options), design_of(rows, formula), options), options
        )
    summary, folds = _summaries(rows, formula, options)
    if is_penalised(options):
        from regfit.models.penalised import penalised

        fit, path = penalised(summary, folds, options)
        return Outcome(fit, path=path)
    if "bayes" in options:
        from regfit.models.bayes import bayes

        return Outcome(bayes(summary, options.get("level", DEFAULT_LEVEL), as_list(options.get("prior"))))
    return _least_squares(rows, summary, options)


def _least_squares(rows: Replay | Intake, summary: Summary, options: Options) -> Outcome:
    factor, level = solve(summary), options.get("level", DEFAULT_LEVEL)
    if is_plain_least_squares(options):
        return Outcome(least_squares(summary, factor, level))
    from regfit.models.anova import term_tests, variation
    from regfit.passes.residuals import solved_least_squares
    from regfit.passes.sandwich import sandwich

    solved = solved_least_squares(summary, factor)
    robust = sandwich(rows, solved, options) if isinstance(rows, Replay) else None
    fit = least_squares(summary, factor, level, robust)
    if "anova" in options:
        fit = fit._replace(
            anova=term_tests(summary, factor, factor.r[:-1, -1], robust), variation=variation(summary, factor)
        )
    return _diagnosed(rows, fit, solved, options)


def _diagnosed(rows: Replay | Intake, fit: Fit, solved: "Solved", options: Options) -> Outcome:
    if "diagnostics" in options and isinstance(rows, Replay):
        from regfit.models.anova import variance_inflation
        from regfit.passes.diagnostics import diagnose

        inflation = variance_inflation(solved.summary, solved.factor)
        table = [row._replace(vif=vif) for row, vif in zip(fit.coefficients, plain(inflation), strict=True)]
        fit = fit._replace(coefficients=table, diagnostics=diagnose(rows, solved, inflation))
    return Outcome(fit, solved)


def select_rows(rows: Replay | Intake, formula: Formula, kept: Sequence[Term], options: Options) -> Outcome:
    from regfit.models.selection import (
        OPTIMISTIC,
        search_space,
        select_least_squares,
        select_stepwise,
        with_criterion,
    )

    design = design_of(rows, formula)
    space = search_space(design, kept, options)
    if "family" in options:
        from regfit.passes.glm import GlmScorer

        glm = _glm(rows, formula, options)
        options = with_criterion(options, glm.extent.n, design)
        scorer = GlmScorer(glm, design, options["criterion"])
        chosen, selection = select_stepwise(scorer, design, space, options)
        notices = scorer.notices()
        outcome = fit_rows(
            rows, formula._replace(terms=tuple(formula.terms[i] for i in sorted(chosen))), options
        )
    else:
        summary, folds = _summaries(rows, formula, options)
        options = with_criterion(options, float(summary.n), design)
        chosen, selection, notices = select_least_squares(summary, folds, space, options)
        outcome = _least_squares(rows, summary.subset(chosen), options)
    return outcome._replace(fit=outcome.fit._replace(selection=selection).noting(*notices, OPTIMISTIC))
