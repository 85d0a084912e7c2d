"""A result as a document: the equation, how it was fitted, the coefficients, the statistics and the rest."""

import re
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from regfit.errors import counted, listing
from regfit.formula.request import Formula
from regfit.results.document import Grid, Section, Sentence, prose
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.results.stream import FLAGS, RowBlock, RowStream
from regfit.results.styles import DEFAULT_DIGITS, digits_to_resolve, number, numbers, phrases
from regfit.results.table import Column, OneTable, ResultTable, plain

EQUATION_TERMS = 12  # a longer equation would only repeat the table
_NUMBERS = r"(?a)(?:(?:-?+\d++(?:\.\d++)?+)?+\0)*+"  # such cells need no escaping
_SPELT = {None: "", True: "true", False: "false"}
_ERRORS = {"cluster": "cluster-robust CR2", "cluster hc1": "cluster-robust CR1"}


def narrate(result: Fit | GroupedFit | OneTable, digits: int | None) -> Iterator[Section]:
    if isinstance(result, OneTable):
        yield [result.content.grid(digits)]
        return
    if isinstance(result, GroupedFit):
        yield from _groups(result, digits)
        yield from _legend(result)
        return
    story, size = result.story, counted(result.n, "row")
    for tell in story.preface:
        yield from tell(result, digits)
    if story.answers:
        yield [_description(result, size, with_baselines=False)]
        for tell in story.answers:
            yield from tell(result, digits)
        yield from _legend(result)
        yield [
            story.equation(result, digits),
            *([prose(text, "dim")] if (text := _baselines(result.method.baselines)) else []),
        ]
    else:
        yield [story.equation(result, digits), _description(result, size)]
    table = result.coefficients
    if story.omits_zeros and (zeros := table.lists["estimate"].count(0)):
        shown = table.take([i for i, value in enumerate(table.lists["estimate"]) if value])
        yield [shown.grid(digits), prose(f"Shrunk to zero: {counted(zeros, 'other term')}.", "dim")]
    else:
        yield [table.grid(digits)]
    yield [Sentence(phrases(result.statistics, story.statistics, digits), gap="   ")]
    for tell in (*story.details, *story.analyses):
        yield from tell(result, digits)
    yield from () if story.answers else _legend(result)


def narrate_table(result: Fit | GroupedFit, key: str, digits: int | None) -> Iterator[Section]:
    """For --show. A record that would make one long row is told as it is among the rest."""
    told: dict[str, Fit] = {}
    if key in (result if isinstance(result, Fit) else result.first).story.told:
        told = {"": result} if isinstance(result, Fit) else _by_heading(result)
    for heading, fit in told.items():
        yield from [[prose(heading, "bold")]] if heading else []
        yield from fit.story.told[key](fit, digits)
    yield from [] if told else [[result.table(key).grid(digits)]]
    yield from _legend(result)


def _by_heading(result: GroupedFit) -> dict[str, Fit]:
    return {f"{result.by} = {name}": fit for name, fit in result.groups.fits().items()}


def _legend(result: Fit | GroupedFit) -> Iterator[Section]:
    if result.legend:
        yield [prose(f"Figure: {result.legend}", "dim")]


def _baselines(baselines: dict[str, str] | None) -> str:
    return (
        f"Baseline: {listing(f'{factor} = {level}' for factor, level in baselines.items())}."
        if baselines
        else ""
    )


def row_grid(stream: RowStream, part: RowBlock, digits: int | None) -> Grid:
    columns = stream.cell_columns(part)
    is_numeric = [bool(re.fullmatch(_NUMBERS, "\0".join([*cells, ""]))) for cells in columns]
    if digits is None:
        centre, upper = (plain(part.results.get(name, [np.nan])[0]) for name in ("predicted", "upper"))
        digits = digits_to_resolve(centre, upper - centre) if centre and upper else DEFAULT_DIGITS
    for i in stream.computed:
        columns[i] = numbers(np.array([cell or "nan" for cell in columns[i]], float), digits)
        is_numeric[i] = True
    for name, values in part.results.items():
        is_numeric.append(name not in FLAGS and not isinstance(values, list))
        if not is_numeric[-1]:
            columns.append([_SPELT.get(value, value) for value in part.listed(name)])
        else:
            columns.append(
                numbers(values, digits) if values.dtype == float else list(map(str, values.tolist()))
            )
    return Grid("", stream.headings, columns, is_numeric)


def sum_of_terms(fit: Fit, digits: int | None) -> Sentence:
    """The equation of a model that is linear in its coefficients."""
    formula, rows = fit.model.formula, fit.coefficients
    least = DEFAULT_DIGITS
    # Terms that cancel, as powers of a year do, need more digits for the sum to come out right.
    if formula.intercept and (needed := digits_to_resolve(rows[0].estimate, fit.statistics.sigma)) > least:
        least = needed + 1
    parts: list[str] = []
    for i, row in enumerate(rows):
        is_constant = i == 0 and formula.intercept
        if row.estimate or is_constant:
            value = row.estimate or 0.0
            signs = ("+ ", "− ") if parts else ("", "−")
            size = number(abs(value), digits or max(least, digits_to_resolve(value, row.std_error)))
            parts.append(signs[value < 0] + size + ("" if is_constant else f" × {row.term}"))
    if len(parts) > EQUATION_TERMS:
        parts = [*parts[:4], f"+ {len(parts) - 4:,} more terms"]
    if offset := formula.roles.get("offset"):
        parts.append(f"+ {offset.label}")
    return Sentence([f"{fit.model.scale.left_side} =", *(parts or ["0"])], "bold")


def r_squared_name(formula: Formula) -> str:
    return "R²" if formula.intercept else "uncentred R²"


def _description(
    fit: Fit,
    size: str,
    baselines: dict[str, str] | None = None,
    is_group: bool = False,
    with_baselines: bool = True,
) -> Sentence:
    method, roles = fit.method, fit.model.formula.roles
    parts = [fit.story.name, size]
    parts += [f"{role} {roles[role].label}" for role in ("weights", "frequency") if role in roles]
    if kind := method.standard_errors:
        count = f" ({method.clusters:,} clusters)" if method.clusters and not is_group else ""
        parts.append(f"{_ERRORS.get(kind, kind.upper())} standard errors{count}")
    text = ", ".join(parts) + "."
    if fit.story.allowance and not is_group:
        text += f" {fit.story.allowance}"
    if with_baselines and (baselines := baselines or method.baselines):
        text += f" {_baselines(baselines)}"
    return prose(text, "dim")


def _groups(result: GroupedFit, digits: int | None) -> Iterator[Section]:
    fits = result.groups.fits()
    first = next(iter(fits.values()))
    terms = " + ".join(term.label for term in first.model.formula.terms) or "1"
    baselines = None
    if any(fit.method.baselines != first.method.baselines for fit in fits.values()):
        baselines = dict.fromkeys(first.method.baselines or (), "the first level in each group")
    yield [
        prose(f"{first.model.scale.left_side} against {terms}, by {result.by}", "bold"),
        _description(first, counted(len(result.groups), "group"), baselines, is_group=True),
        *_allowances(result.by, fits),
    ]
    for name, fit in fits.items() if first.story.answers else ():
        yield [prose(f"{result.by} = {name}", "bold")]
        for tell in fit.story.answers:
            yield from tell(fit, digits)
    names = [fit.coefficients.data["term"] for fit in fits.values()]
    # Groups with levels of their own would leave a table across nearly empty.
    is_across = len(set().union(*names)) <= 2 * max(map(len, names)) + EQUATION_TERMS
    yield [_side_by_side(result.by, fits, is_across).grid(digits)]
    if not is_across:
        yield [result.table().grid(digits)]
    if failures := result.groups.failures():
        yield [
            prose("Not fitted", "bold"),
            *(prose(f"{result.by} = {name}: {why}") for name, why in failures.items()),
        ]
    for name, fit in fits.items():
        tellers = (*fit.story.details, *fit.story.analyses) if fit.story.analyses or fit.story.answers else ()
        if sections := [section for tell in tellers for section in tell(fit, digits)]:
            yield [prose(f"{result.by} = {name}", "bold")]
            yield from sections


def _allowances(by: str, fits: dict[str, Fit]) -> Iterator[Sentence]:
    """What each group's scatter allows for, without its own reasons."""
    groups: dict[str, list[str]] = {}
    for name, fit in fits.items():
        if fit.story.allowance:
            groups.setdefault(fit.story.allowance.partition(", as ")[0].removesuffix("."), []).append(name)
    for allowance, names in groups.items():
        yield prose(
            f"{allowance}{'' if len(names) == len(fits) else f', where {by} is {listing(names)}'}.", "dim"
        )


def _side_by_side(by: str, fits: dict[str, Fit], with_coefficients: bool) -> ResultTable:
    """A row for each group, perhaps with each coefficient and its error across."""
    first = next(iter(fits.values()))
    data: dict[str, list[object]] = {"group": list(fits), "n": [fit.n for fit in fits.values()]}
    columns = [Column("group", by, "text"), Column("n", "n", "count")]
    errors = [column.heading for column in first.coefficients.columns if column.key == "std_error"]
    for i, fit in enumerate(fits.values() if with_coefficients else ()):
        coefficient_lists = fit.coefficients.lists
        for term, *values in zip(
            coefficient_lists["term"],
            coefficient_lists["estimate"],
            coefficient_lists["std_error"],
            strict=True,
        ):
            for key, heading, value in zip(("b", "se"), (term, *errors), values, strict=False):
                if (key := f"{key} {term}") not in data:
                    data[key] = [None] * len(fits)
                    columns.append(Column(key, heading))
                data[key][i] = value
    data |= {column.key: list(map(attrgetter(column.key), fits.values())) for column in first.story.brief}
    return ResultTable(data, [*columns, *first.story.brief])
