"""`fit` and `select`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar, Unpack, cast, overload

import numpy as np

from regfit.api.analysis import Outcome, design_of, fit_rows, is_plain_least_squares, read_rows, select_rows
from regfit.api.inputs import Data, open_table, paths_of
from regfit.design.conditions import parse_condition
from regfit.design.formula import names_asked_for, read_formula
from regfit.design.intake import Intake
from regfit.design.parser import parse_terms
from regfit.design.rows import Rows, join
from regfit.errors import DataError, Notice, TooLittleData, UsageError, counted, listing, quoted
from regfit.models.grouped import GroupedFit, Groups
from regfit.models.results import Fit
from regfit.models.summary import check_budget
from regfit.options import (
    DEFAULT_LEVEL,
    PENALTIES,
    FitOptions,
    Options,
    SelectOptions,
    SingleFitOptions,
    Texts,
    as_list,
    checked,
)
from regfit.passes.replay import Replay
from regfit.runtime.files import check_target, write_atomically

Result = TypeVar("Result", Fit, GroupedFit)

PLOT_FORMATS = ("png", "svg", "pdf")


@overload
def fit(
    data: Data, y: str, x: Texts | None = None, *, by: str, **options: Unpack[SingleFitOptions]
) -> GroupedFit: ...
@overload
def fit(data: Data, y: str, x: Texts | None = None, **options: Unpack[SingleFitOptions]) -> Fit: ...
@np.errstate(all="ignore")  # NaN and infinity are looked for where they matter
def fit(data: Data, y: str, x: Texts | None = None, **options: Unpack[FitOptions]) -> Fit | GroupedFit:
    """Fit `y` on the terms `x`, or on every other numeric column.

    `data` is a path, a list of paths, or a mapping of columns such as a data frame. The options
    are the flags of `regfit fit`, with underscores. The result is a `GroupedFit` only with `by`.
    """
    call = _Call(data, y, x, cast(Options, checked(options, FitOptions)))
    with call.explaining_losses():
        if "by" in call.options:
            return call.finish(*_fit_groups(call))
        outcome = fit_rows(call.rows, call.formula, call.options)
    return call.finish(outcome.fit._replace(rows_dropped=call.intake.dropped), [(outcome, call.rows)])


@np.errstate(all="ignore")
def select(data: Data, y: str, x: Texts | None = None, **options: Unpack[SelectOptions]) -> Fit:
    """Choose among the terms `x` and fit the chosen model. The search is in the result's `selection`."""
    call = _Call(data, y, x, cast(Options, checked(options, SelectOptions)))
    kept = [term for text in as_list(options.get("keep")) for term in parse_terms(text, call.table.columns)]
    with call.explaining_losses():
        outcome = select_rows(call.rows, call.formula, kept, call.options)
    return call.finish(outcome.fit._replace(rows_dropped=call.intake.dropped), [(outcome, call.rows)])


class _Call:
    """What comes before and after any model: reading the rows, and writing the files asked for."""

    def __init__(self, data: Data, y: str, x: Texts | None, options: Options) -> None:
        if not isinstance(y, str):
            from regfit.table.memory import DATA_FORMS

            raise UsageError(f"y must be a column's name or a term, and {DATA_FORMS}")
        self.options = options
        self._check_targets(paths_of(data))
        self.table = open_table(data, names_asked_for(y, as_list(x), options), options)
        self.formula = read_formula(y, as_list(x), options, self.table.columns, self.table.notices)
        conditions = [
            parse_condition(text, self.table.columns, options) for text in as_list(options.get("where"))
        ]
        self.intake = Intake(self.table, self.formula, conditions)
        if "date_format" in options and all(leaf.op == "column" for leaf in self.intake.schema.leaves):
            raise UsageError("--date-format needs a term that reads a time, such as doy() or hours().")
        may_lose_terms = bool(conditions) and not x
        self.rows = read_rows(self.intake, options, may_lose_terms)
        if may_lose_terms and isinstance(self.rows, Replay):
            self._drop_constant_terms(self.rows)

    def _drop_constant_terms(self, replay: Replay) -> None:
        ends = np.hstack([(rows.values.min(axis=1), rows.values.max(axis=1)) for rows in replay.stored()])
        ends = ends.reshape(2, -1, len(replay.schema.slots))
        varies, slots = ends[0].min(axis=0) < ends[1].max(axis=0), replay.schema.slots
        constant = [
            term for term in self.formula.terms if not all(varies[slots[part.base]] for part in term.numerics)
        ]
        if constant and len(constant) < len(self.formula.terms):
            self.formula = self.formula._replace(
                terms=tuple(term for term in self.formula.terms if term not in constant)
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

    def _check_targets(self, in_use: list[str]) -> None:
        if "save" in self.options:
            if self.options["save"] == "-":
                raise UsageError("--save needs a file name.")
            from regfit.models.model_file import check_replaceable

            check_target(self.options["save"], in_use)
            check_replaceable(self.options["save"])
            in_use = [*in_use, self.options["save"]]
        if (plot := self.options.get("plot", "-")) != "-":
            if _suffix(plot) not in PLOT_FORMATS:
                raise UsageError("--plot takes a file ending in .png, .svg or .pdf, or - for the terminal.")
            check_target(plot, in_use)

    def finish(self, result: Result, parts: list[tuple[Outcome, Replay | Intake]]) -> Result:
        if not self.options.keys() & {"family", "bayes", "cluster", "diagnostics", *PENALTIES}:
            result = _with_lack_of_fit(result, self.intake.few_rows)
        notices = [*self.table.notices, *self.intake.notices(), *result.notices]
        if (plot := self.options.get("plot")) is not None:
            from regfit.api.plotting import panels_of

            assert isinstance(self.rows, Replay)
            panels = panels_of(result, self.rows, parts)
            if plot == "-":
                from regfit.report.braille import drawing

                result = result._replace(drawing=drawing(panels))
            else:
                from regfit.report.picture import picture

                content, font_notices = picture(panels, _suffix(plot))
                write_atomically(plot, content)
                notices += font_notices
        if "save" in self.options:
            from regfit.models.model_file import save

            save(result, self.options["save"])
        return result._replace(notices=notices)


def _with_lack_of_fit(result: Result, blocks: list[Rows]) -> Result:
    formula = result.model.formula if blocks else None
    if formula is None or len(formula.leaves) != 1:
        return result
    from regfit.passes.replicates import lack_of_fit, pure_error, unasked_notice

    rows, fits = join(blocks), {"": result} if isinstance(result, Fit) else result.groups.fits()
    by = formula.labels.get("by")
    groups = rows.level_index(by, list(fits)) + 1 if by else np.ones(rows.size, int)
    for (name, fit), pure, count in zip(
        fits.items(), *(each[1:] for each in pure_error(rows, formula, groups)), strict=True
    ):
        df, sigma = fit.statistics.df_residual or 0, fit.statistics.sigma or 0.0
        if notices := unasked_notice(lack_of_fit(sigma**2 * df, pure, fit.n, int(count), fit.n - df)):
            if isinstance(result, Fit):
                return result.noting(*notices)
            result.groups.entries[name] = fit.noting(*notices)
    return result


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _fit_groups(call: _Call) -> tuple[GroupedFit, list[tuple[Outcome, Replay | Intake]]]:
    from regfit.passes.groups import fit_groups

    rows, formula, options = call.rows, call.formula, call.options
    assert isinstance(rows, Replay)
    key, design = formula.labels["by"], design_of(rows, formula)
    if key in formula.factors:
        raise UsageError(f"{quoted(key)} cannot be both --by and a term: it is constant within each group.")
    check_budget(int(np.count_nonzero(rows.counts(key))) * options.get("folds", 1), design.width, "groups")
    parts: list[tuple[Outcome, Replay | Intake]] = []

    def fit_one(own: Replay) -> Fit:
        outcome = fit_rows(own, formula, options)
        if "plot" in options and "diagnostics" in options:
            parts.append((outcome, own))
        return outcome.fit

    batch = (design, options.get("level", DEFAULT_LEVEL)) if is_plain_least_squares(options) else None
    groups = Groups(fit_groups(rows, formula, fit_one, batch), call.intake.dropped_by_group)
    if len(failures := groups.failures()) == len(groups):
        name, why = next(iter(failures.items()))
        raise TooLittleData(f"no group could be fitted. In {quoted(name)}: {why}")
    notice = Notice("groups_failed", f"{counted(len(failures), 'group')} could not be fitted.")
    return GroupedFit(call.table.columns.find(key).name, groups, [notice] if failures else []), parts
