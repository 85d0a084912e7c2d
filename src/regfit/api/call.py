"""What comes before and after any model: the table, the formula and the rows; the analyses and the files."""

from collections.abc import Iterator
from contextlib import contextmanager

from regfit import limits
from regfit.analyses import asked_for
from regfit.api.inputs import Data, open_table, paths_of
from regfit.api.outputs import check_targets, write_files
from regfit.api.wide import laid_out
from regfit.catalogue import kind_of, options_of
from regfit.errors import DataError, Notice, TooLittleData, UsageError, listing
from regfit.formula.conditions import parse_condition, split_condition
from regfit.formula.request import Formula
from regfit.formula.responses import unused_replicates
from regfit.formula.scanner import likely_names
from regfit.formula.terms import Term
from regfit.inference.fitted import Fitted
from regfit.inference.residuals import Solved
from regfit.model.predictor import Model
from regfit.options import Options, Texts, as_list
from regfit.results.fit import Fit
from regfit.results.grouped import Result
from regfit.sample.intake import Intake
from regfit.sample.sample import Sample


def _names_asked_for(texts: list[str], options: Options) -> set[str]:
    """Whatever might be a column's name: these point out the header."""
    known = options_of("fit") | options_of("select")
    texts += [text for name in options if known[name].names_columns for text in as_list(options[name])]
    texts += [split_condition(text)[0] for text in as_list(options.get("where"))]
    return {name for text in texts for own in text.split("|") for name in likely_names(own)}


def _check_width(formula: Formula, may_be_wide: bool) -> None:
    """Before any rows are read."""
    most = limits.MAX_WIDE_COLUMNS if may_be_wide else limits.MAX_COLUMNS - formula.intercept
    if len(formula.terms) > most:
        advice = "" if may_be_wide else f", or use --lasso or select, which take {limits.MAX_WIDE_COLUMNS:,}"
        raise DataError(
            f"{len(formula.terms):,} terms are more than the limit of {most:,}. Choose with --x{advice}."
        )


class Call:
    def __init__(self, data: Data, y: Texts, x: list[str], options: Options, is_search: bool) -> None:
        if isinstance(y, list | tuple) and y and all(isinstance(each, str) for each in y):
            y = y[0] if len(y) == 1 else ",".join(y)
        if not isinstance(y, str):
            from regfit.read.memory import DATA_FORMS

            raise UsageError(f"y must be a column's name or a term, and {DATA_FORMS}")
        check_targets(options, paths_of(data))
        table = open_table(data, _names_asked_for([y, *x], options), options)
        self.table, y, options, self.responses = laid_out(table, y, options, not is_search)
        self.options, self._kind, self._analyses = options, kind_of(options), asked_for(options)
        self.solver = self._kind.solver(options)
        self._plotted: list[Fitted] = []
        self._solved: dict[str, tuple[Model, Solved | None]] = {}  # by group, for --show rows
        formula = self._formula(y, x, is_search)
        if self.table is table:
            used = [table.columns.find(key) for key in sorted(Term((formula.response,)).keys)]
            table.notices += unused_replicates(used, table.columns)
        self._read(formula, has_default_terms=not x and not any(own.implies_terms for own in self._analyses))

    def _formula(self, y: str, x: list[str], is_search: bool) -> Formula:
        columns = self.table.columns
        for analysis in (own for own in self._analyses if own.implies_terms):
            x = x or analysis.code.default_terms(self.options, columns)
        formula = self.solver.formula(y, x, columns, self.table.notices)
        _check_width(formula, self.solver.takes_wide(is_search))
        return formula

    def _read(self, formula: Formula, has_default_terms: bool) -> None:
        options, columns = self.options, self.table.columns
        conditions = [parse_condition(text, columns, options) for text in as_list(options.get("where"))]
        self.intake = Intake(self.table, formula, conditions, keeps_cells=options.get("show") == "rows")
        if "date_format" in options and all(leaf.op == "column" for leaf in self.intake.schema.leaves):
            raise UsageError("--date-format needs a term that reads a time, such as doy() or hours().")
        may_lose_terms = bool(conditions) and has_default_terms and "terms" in self._kind.offers
        revisits = self.solver.needs_rows or any(analysis.needs_rows for analysis in self._analyses)
        revisits = revisits or may_lose_terms or bool(self.intake.cells or options.keys() & {"by", "plot"})
        self.sample = Sample.read(self.intake, revisits)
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

    def analysed(self, fitted: Fitted) -> Fit:
        fitted.fitter = self.solver
        for analysis in self._analyses:
            analysis.code.run(fitted, self.options)
        if "plot" in self.options and fitted.panels:
            self._plotted.append(fitted)
        if self.intake.cells:
            by = fitted.sample.formula.labels.get("by")
            self._solved[fitted.sample.rows.level_names(by)[0] if by else ""] = fitted.model, fitted.solved
        return fitted.result()

    def finish_one(self, fitted: Fitted) -> Fit:
        return self.finish(self.analysed(fitted)._replace(rows_dropped=self.intake.dropped))

    def finish(self, result: Result) -> Result:
        is_unchecked = "pure error" in self._kind.offers and {"cluster", "diagnostics"}.isdisjoint(
            self.options
        )
        if is_unchecked and self.intake.few_rows and len((formula := result.model.formula).leaves) == 1:
            from regfit.analyses.lack_of_fit import with_notices

            result = with_notices(result, formula, self.intake.few_rows)
        result = result._replace(notices=[*self.table.notices, *self.intake.notices(), *result.notices])
        if self.intake.cells:
            from regfit.prediction.fitted_rows import FittedRows

            rows = FittedRows(self.intake, self.sample.rows, self._solved, "na" not in self.options)
            result = result._replace(rows=rows)
        elif "show" in self.options:  # a wrong name is refused before any file is written
            (result if isinstance(result, Fit) else result.first).table(self.options["show"])
        return write_files(result, self.sample, self._plotted, self.options)
