"""What comes before and after any model: the table, the formula and the rows; the analyses and the files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from types import ModuleType

import numpy as np

from regfit import limits
from regfit.analyses import Analysis, asked_for
from regfit.api.completing import completed, paths_read
from regfit.api.inputs import Data, open_table
from regfit.api.outputs import check_targets, write_files
from regfit.api.wide import laid_out
from regfit.catalogue import estimator_of, options_of
from regfit.errors import DataError, Notice, TooLittleData, UsageError, listing, quoted, weightiest_first
from regfit.fitting.fitter import AfterFitting, Fitter, ModelRequest
from regfit.formula.conditions import parse_condition, split_condition
from regfit.formula.request import Formula
from regfit.formula.responses import unused_replicates
from regfit.formula.scanner import likely_names
from regfit.formula.terms import Term
from regfit.inference.fitted import Fitted
from regfit.inference.residuals import Solved
from regfit.model.predictor import Model
from regfit.options import Texts
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.sample.intake import Intake
from regfit.sample.sample import Sample
from regfit.settings import Figure, Given, Joining, Outputs, Reading, Variables
lazy from regfit.analyses.lack_of_fit import with_notices
lazy from regfit.analyses.unasked import check
lazy from regfit.prediction.fitted_rows import FittedRows
lazy from regfit.read.sources.memory import DATA_FORMS


def _terms_in(given: Given) -> list[str]:
    """The texts of the options that name columns."""
    known = options_of("fit") | options_of("select")
    texts = [text for name, option in known.items() if option.names_columns for text in given.texts(name)]
    return texts + [split_condition(text)[0] for text in given.settings(Variables).where]


def _check_width(formula: Formula, may_be_wide: bool) -> None:
    """Before any rows are read."""
    most = limits.MAX_WIDE_COLUMNS if may_be_wide else limits.MAX_COLUMNS - formula.intercept
    if len(formula.terms) > most:
        advice = "" if may_be_wide else f", or use --lasso or select, which take {limits.MAX_WIDE_COLUMNS:,}"
        raise DataError(
            f"{len(formula.terms):,} terms are more than the limit of {most:,}. Choose with --x{advice}."
        )


def _code_of(analysis: Analysis) -> ModuleType:
    return import_module(f"regfit.analyses.{analysis.module}")


class Call:
    sample: Sample

    def __init__(self, data: Data, y: Texts, x: list[str], given: Given, is_search: bool) -> None:
        if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
            y = y[0] if len(y) == 1 else ",".join(y)
        if not isinstance(y, str):
            raise UsageError(f"y must be a column's name or a term, and {DATA_FORMS}")
        self._outputs = given.settings(Outputs)
        check_targets(self._outputs, given.settings(Figure), paths_read(data, given.settings(Joining)))
        texts = [y, *x, *_terms_in(given)]
        names = {name for text in texts for piece in text.split("|") for name in likely_names(piece)}
        table = open_table(data, names, given.settings(Reading), grids=likely_names(y))
        arranged, y, self.given, self.responses = laid_out(table, y, given, not is_search)
        self.table, self.spans = completed(arranged, texts, names, given)
        for text in () if is_search else self.spans:
            raise UsageError(
                f"{quoted(text)} is a search, so it needs regfit select. To fit one window, write mean()."
            )
        self.analyses = [each for each in asked_for(given) if not (is_search and each.is_part_of_search)]
        self._plotted: dict[str, Fitted] = {}  # by group
        self._solved: dict[str, tuple[Model, Solved | None]] = {}  # by group, for --show rows

        columns, notices = self.table.columns, self.table.notices
        for analysis in (analysis for analysis in self.analyses if analysis.implies_terms):
            x = _code_of(analysis).terms(x, given.settings(analysis.settings), columns, notices)
        build = import_module(f"regfit.fitting.{estimator_of(given).module}").fitter
        self.fitter: Fitter = build(ModelRequest(y, x, self.given, columns, notices, is_search))
        formula = self.fitter.formula
        _check_width(formula, self.fitter.takes_wide)
        if arranged is table:
            notices += unused_replicates(
                [columns.find(key) for key in sorted(Term((formula.response,)).keys)], columns
            )
        self._read(formula, has_default_terms=not x and self.fitter.may_lose_terms)
        for analysis in (each for each in self.analyses if each.implies_terms and self.fitter.may_lose_terms):
            settings = given.settings(analysis.settings)
            self.sample = _code_of(analysis).revised(self.sample, settings, self.fitter.needs_term, notices)
        by = formula.labels.get("by")
        self._is_checked = not by or np.count_nonzero(self.sample.rows.counts(by)) <= limits.CHECKED_GROUPS

    def _read(self, formula: Formula, has_default_terms: bool) -> None:
        reading, columns = self.given.settings(Reading), self.table.columns
        conditions = [
            parse_condition(text, columns, reading) for text in self.given.settings(Variables).where
        ]
        self.intake = Intake(self.table, formula, conditions, keeps_cells=self._outputs.show == "rows")
        reads_no_time = all(leaf.op in ("column", "quantity") for leaf in self.intake.schema.leaves)
        if reading.date_format and reads_no_time and "join" not in self.given:
            raise UsageError("--date-format needs a term that reads a time, such as doy() or hours().")
        may_lose_terms = bool(conditions) and has_default_terms
        needs_rows = [
            self.fitter.needs_rows,
            *(analysis.needs_rows for analysis in self.analyses),
            self.spans,
            may_lose_terms,
            self.intake.cells,
            self._outputs.plot,
            "by" in formula.labels,
        ]
        self.sample = Sample.read(self.intake, any(needs_rows))
        if may_lose_terms:
            self._drop_constant_terms()

    def _drop_constant_terms(self) -> None:
        formula, is_constant = self.sample.formula, self.sample.rows.is_constant()
        constant = [term for term in formula.terms if any(is_constant[part.base] for part in term.numerics)]
        if 0 < len(constant) < len(formula.terms):
            self.sample = self.sample.under(
                formula._replace(terms=tuple(each for each in formula.terms if each not in constant))
            )
            message = f"Left out: {listing(term.label for term in constant)} (constant after --where)."
            self.table.notices.append(Notice("columns_left_out", message))

    @contextmanager
    def explaining_losses(self) -> Iterator[None]:
        """An error about what the rows lack also says which rows were left out."""
        try:
            yield
        except TooLittleData as error:
            raise DataError(f"{error} {self.intake.losses()}".strip()) from error

    def after_fitting(self) -> AfterFitting | None:
        """For groups that are fitted together. None if each must be fitted alone."""
        steps = []
        for analysis in self.analyses:
            code, settings = _code_of(analysis), self.given.settings(analysis.settings)
            if not (analysis.may_take_batches and code.takes_batches(settings, self.sample.formula)):
                return None
            steps.append(partial(code.run, refit=self.fitter.fit, settings=settings))
        needs_tests = any(option.asks_for == "tests" for each in self.analyses for option in each.options)
        return None if self.intake.cells else AfterFitting(steps, needs_tests)

    def analysed(self, fitted: Fitted) -> Fit:
        if fitted.unasked and self._is_checked and self.intake.few_rows:
            fitted = fitted.with_finding(
                check(fitted, self.intake.unused_labels, "diagnostics" in self.given)
            )
        for analysis in self.analyses:
            finding = _code_of(analysis).run(
                fitted, fitted.refit or self.fitter.fit, self.given.settings(analysis.settings)
            )
            fitted = fitted.with_finding(finding)
        is_drawn = self._outputs.plot and (fitted.drawings or len(self._plotted) < limits.MAX_WELLS)
        if is_drawn or self.intake.cells:
            by = fitted.sample.formula.labels.get("by")
            group = fitted.sample.rows.level_names(by)[0] if by else ""
            self._plotted |= {group: fitted} if is_drawn else {}
            self._solved |= {group: (fitted.model, fitted.solved)} if self.intake.cells else {}
        return fitted.result()

    def finish_one(self, fitted: Fitted) -> Fit:
        self.sample = fitted.sample if self.spans else self.sample  # it has the chosen windows' values
        return self.finish(self.analysed(fitted)._replace(rows_dropped=self.intake.dropped))

    def finish[Result: (Fit, GroupedFit)](self, result: Result) -> Result:
        is_unchecked = (
            self.fitter.has_pure_error and "cluster" not in self.given and "diagnostics" not in self.given
        )
        formula = result.model.formula if isinstance(result, Fit) else self.sample.formula
        if is_unchecked and self.intake.few_rows and len(formula.leaves) == 1:
            result = with_notices(result, formula, list(filter(None, [self.sample.few_rows])))
        result = result._replace(
            notices=weightiest_first([*result.notices, *self.intake.notices(), *self.table.notices])
        )
        if self.intake.cells:
            result = result._replace(rows=FittedRows(self.intake, self.sample.rows, self._solved))
        elif self._outputs.show and self._outputs.show not in result.table_keys:  # before any file is written
            (result if isinstance(result, Fit) else result.first).table(self._outputs.show)
        return write_files(result, self.sample, self._plotted, self._outputs, self.given.settings(Figure))
