"""Which levels of a factor differ."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from regfit.analyses import CompareSettings
from regfit.analyses.compare.blocks import with_numbered_factors
from regfit.analyses.compare.layout import Layout, layout_of
from regfit.analyses.compare.means import adjusted_means
from regfit.analyses.compare.pairs import compare_pairs, letters
from regfit.analyses.compare.tables import shown_means, shown_pairs, tell
from regfit.arrays import Array
from regfit.errors import DataError, Notice, listing, quoted
from regfit.formula.parser import parse_compared, parse_value
from regfit.formula.request import Formula
from regfit.formula.rows import Rows
from regfit.formula.terms import Numeric, Term
from regfit.inference.estimates import Estimates
from regfit.inference.fitted import Finding, Fitted, Refit
from regfit.inference.relative import observed_shares
from regfit.model.predictor import Model
from regfit.read.cells.columns import Columns
from regfit.results.table import Column, ResultTable, interleaved, joined
from regfit.sample.sample import Sample
from regfit.sample.spreads import spreads
lazy from regfit.analyses.compare.relative import per_cents, ratios, relative_heights, shares_of


def terms(x: list[str], settings: CompareSettings, columns: Columns, notices: list[Notice]) -> list[str]:
    """Without --x, the factors that are named, crossed."""
    if x or not settings.compare:
        return x
    factors = [_as_factor(key, columns) for keys in parse_compared(settings.compare, columns) for key in keys]
    return ["*".join(factors + ([settings.slope] if settings.slope else []))]


def revised(
    sample: Sample, settings: CompareSettings, is_needed: Callable[[Term], bool], notices: list[Notice]
) -> Sample:
    if not settings.compare:
        return sample
    sloped = Term((parse_value(settings.slope, sample.columns),)).keys if settings.slope else set()
    return with_numbered_factors(sample, lambda term: bool(term.keys & sloped) or is_needed(term), notices)


def takes_batches(settings: CompareSettings, formula: Formula) -> bool:
    """Groups that were fitted together share their means' gradients, unless a number is held at its own
    mean."""
    return not (formula.leaves or settings.relative or settings.slope)


def _as_factor(key: str, columns: Columns) -> str:
    if key not in columns:  # a term, such as year(date)
        return f"factor({key})"
    column = columns.find(key)
    return f"@{column.position + 1}" if column.kind == "text" else f"factor(@{column.position + 1})"


def run(fitted: Fitted, refit: Refit, settings: CompareSettings) -> Finding:
    layout = layout_of(fitted, settings)
    slope = parse_value(settings.slope, fitted.sample.columns) if settings.slope else None
    tables, notices = {}, []
    compares_means = bool(settings.compare) and not fitted.by_level
    if layout.relative or compares_means:
        means, pairs = (
            _relative(fitted, layout, compares_means) if layout.relative else _absolute(fitted, layout, slope)
        )
        tables["means"] = _means_table(fitted, layout, means, pairs, slope)
        notices = _empty_cells(tables["means"])
    if compares_means:
        scale = fitted.model.scale
        measure = (
            "ratio" if layout.relative else scale.ratio_name if scale.log_unit and not slope else "difference"
        )
        tested = [table.plus(within=[block or None] * len(table)) for block, table in pairs.items()]
        tables["comparisons"] = shown_pairs(
            interleaved(tested, math.prod(fitted.sample.groups)),
            layout.headings,
            measure,
            layout.control,
            fitted,
        )
        notices += [] if layout.leaf else _interactions(fitted, layout, slope is not None)
    elif settings.compare:
        tables["comparisons"] = _compare_parameters(fitted, layout)
    compared = layout.compared._replace(are_means="means" in tables and not slope and not layout.leaf)
    return Finding(tables, tell, notices, compared=compared, relative=layout.relative, place="answers")


Pairs = dict[str, ResultTable]  # by block


def _blocks(layout: Layout) -> Iterator[tuple[str, slice]]:
    size = len(layout.levels)
    return ((block, slice(i * size, (i + 1) * size)) for i, block in enumerate(layout.block_names))


def _absolute(fitted: Fitted, layout: Layout, slope: Numeric | None) -> tuple[dict[str, Array], Pairs]:
    assert fitted.estimates is not None
    found = adjusted_means(fitted, layout.keys, slope)
    scale = fitted.model.scale
    level = fitted.model.level
    contrasts = found.gradients @ fitted.estimates.parameter_contrasts
    unit = None if slope else scale.log_unit
    values = fitted.estimates.parameters @ found.gradients.T if fitted.sample.groups else found.values
    tables, pairs = [], {}
    for block, places in _blocks(layout):
        estimates = fitted.estimates._replace(
            names=layout.names, values=values[..., places], contrasts=contrasts[..., places, :]
        )
        pairs[block] = _pairs(estimates, layout.control, level, unit)
        tables.append(estimates.table(level, with_df=True))
    data = interleaved(tables, math.prod(fitted.sample.groups)).data
    means = {key: data[key] for key in ("estimate", "std_error", "df", "lower", "upper")}
    if unit:
        means |= {key: scale.to_measured_units(data[key]) for key in ("estimate", "lower", "upper")}
        means["std_error"] = data["std_error"] * scale.measured_units_slope(data["estimate"])
    return means, pairs


def _relative(fitted: Fitted, layout: Layout, with_pairs: bool) -> tuple[dict[str, Array], Pairs]:
    assert fitted.estimates is not None
    shares, level = shares_of(fitted, layout), fitted.model.level
    pairs = {
        block: ratios(shares.take(places), layout.names, layout.control, fitted.estimates, level)
        for block, places in _blocks(layout)
        if with_pairs and shares.take(places).errors.any()  # a block of controls has nothing to compare
    }
    if with_pairs and not pairs:
        raise DataError("--relative: every mean is its own control, so there is nothing to compare.")
    return per_cents(shares, fitted.estimates, level), pairs


def _means_table(
    fitted: Fitted, layout: Layout, means: dict[str, Array], pairs: Pairs, slope: Numeric | None
) -> ResultTable:
    model, groups = fitted.model, math.prod(fitted.sample.groups)
    count = len(means["estimate"]) // groups

    def shown(rows: Rows) -> Array:
        if layout.relative:
            return 100 * observed_shares(rows, model, layout.relative)
        is_link = not model.scale.has_normal_errors
        return (
            model.scale.observed_amounts(rows)
            if is_link
            else model.scale.observed(rows, bool(model.scale.log_unit))
        )

    def cell_of(rows: Rows) -> Array:
        return fitted.sample.cells_apart(layout.cell_of(rows, fitted), count)

    of_rows = spreads(fitted.sample, cell_of, groups * count, shown)
    estimates = means["estimate"].reshape(groups, count)
    marks = np.full((groups, count), None)
    for block, places in _blocks(layout) if layout.control is None else ():
        for group, p_values in (
            enumerate(pairs[block].data["p_value"].reshape(groups, -1)) if block in pairs else ()
        ):
            marks[group, places] = letters(estimates[group, places], p_values, 1 - model.level)
    blocks = [block or None for block in layout.block_names for _ in layout.levels] * groups
    names = {"level": layout.names * len(layout.block_names) * groups, "within": blocks}
    if not layout.compared.factors:
        names = {"level": blocks, "within": [None] * count}
    scatter = (
        dict.fromkeys(("sd", "sem"), np.full(count, np.nan))
        if slope
        else {"sd": of_rows.sd, "sem": of_rows.sem}
    )
    table = ResultTable({**names, "n": of_rows.rows, **means, "letters": marks.ravel().tolist(), **scatter})
    return shown_means(
        table.take((count * np.arange(groups)[:, None] + layout.shown_order(fitted)).ravel()),
        layout.headings,
        _title(model, layout, slope),
        fitted,
    )


def _title(model: Model, layout: Layout, slope: Numeric | None) -> str:
    scale = model.scale
    if slope:
        return f"Slopes on {slope.label}"
    if layout.relative:
        return f"Means of {scale.amounts_label}, in per cent of that at {layout.relative.text}"
    title = f"Means of {scale.measured_label if scale.log_unit else scale.left_side}"
    return f"{title}, {scale.per_offset}" if scale.log_unit and "offset" in model.formula.roles else title


def _pairs(estimates: Estimates, control: int | None, level: float, unit: float | None) -> ResultTable:
    """With `unit`, the estimates times it are logarithms, and the differences become ratios."""
    table = compare_pairs(estimates, control, level)
    if not unit:
        return table
    factors = {key: np.exp(unit * table.data[key]) for key in ("estimate", "lower", "upper")}
    return table.plus(**factors, std_error=table.data["std_error"] * unit * factors["estimate"])


def _compare_parameters(fitted: Fitted, layout: Layout) -> ResultTable:
    """Each that the levels do not share: by ratio if it must be positive, or is in per cent of control."""
    estimates, level, tables = fitted.estimates, fitted.model.level, []
    assert estimates is not None
    logged = estimates.with_logs()
    for symbol, level_names in fitted.by_level.items():
        places = list(map(estimates.names.index, level_names))
        is_log, gradients = estimates.is_log[places[0]], np.eye(len(estimates.names))[places]
        if layout.relative and symbol in fitted.heights:
            table, measure = relative_heights(fitted, layout, places), "ratio of %"
        else:
            levels = logged.combined(layout.names, logged.values[places], gradients)
            table = _pairs(levels, layout.control, level, 1.0 if is_log else None)
            measure = "ratio" if is_log else "difference"
        by = [measure] * len(table)
        tables.append(ResultTable({"parameter": [symbol] * len(table), **table.data, "by": by}))
    shown = shown_pairs(joined(tables), [layout.headings[0], ""], "estimate", layout.control, fitted)
    names_shown, numbers = shown.columns[:2], shown.columns[2:]
    columns = (Column("parameter", "parameter", "text"), *names_shown, Column("by", "by", "text"), *numbers)
    return shown.shown_as(*columns, title=shown.title)


def _empty_cells(means: ResultTable) -> list[Notice]:
    blank = [
        ", ".join(filter(None, (row.level, row.within)))
        for row in means.take(np.flatnonzero(~np.isfinite(means.data["estimate"])))
    ]
    message = f"No mean for {listing(map(quoted, blank))}: it needs a combination of levels that has no rows."
    return [Notice("empty_cell", message)] if blank else []


def _interactions(fitted: Fitted, layout: Layout, is_slope: bool) -> list[Notice]:
    compared, within = list(layout.compared.factors), list(layout.compared.within)
    terms = [
        term for term in fitted.model.formula.terms if any(each.key in compared for each in term.factors)
    ]
    others = list(
        dict.fromkeys(
            each.name for term in terms for each in term.factors if each.key not in compared + within
        )
    )
    if others:
        advice = f"{','.join(compared)}|{','.join(within + others)}"
        message = (
            f"These means are averaged over {listing(others)}, "
            "but the model lets the differences change with it. "
            f"To compare within each level, use --compare {quoted(advice, 200)}."
        )
        return [Notice("interaction", message)]
    if not is_slope and (part := next((part for term in terms for part in term.numerics), None)):
        message = (
            f"The differences change with {part.label}, and these are at its column's mean. "
            f"To compare the slopes, add --slope {quoted(part.label)}."
        )
        return [Notice("interaction", message)]
    return []
