"""Which levels of a factor differ."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from regfit import limits
from regfit.analyses import CompareSettings
from regfit.analyses.compare.blocks import with_numbered_factors
from regfit.analyses.compare.means import adjusted_means
from regfit.analyses.compare.pairs import compare_pairs, letters
from regfit.errors import DataError, Notice, UsageError, listing, quoted
from regfit.formula.parser import parse_compared, parse_value
from regfit.formula.terms import Term
from regfit.inference.estimates import Estimates, interval_columns, test_name
from regfit.inference.fitted import Finding, Fitted, Refit
from regfit.read.cells.columns import Columns
from regfit.read.cells.values import number_level, to_level, to_number
from regfit.results.document import Section, prose
from regfit.results.fit import Fit
from regfit.results.table import Column, ResultTable, joined
from regfit.sample.sample import Sample

LONG_TABLE = 28  # comparisons: past this the letters say it better
_METHODS = ("Tukey's method", "Dunnett's method")
_UNPOOLED_METHODS = ("the Games-Howell method", "Dunnett's method for unequal SDs")


def terms(x: list[str], settings: CompareSettings, columns: Columns, notices: list[Notice]) -> list[str]:
    """Without --x, the factors that are named, crossed."""
    if x:
        return x
    factors = [_as_factor(key, columns) for keys in parse_compared(settings.compare, columns) for key in keys]
    return ["*".join(factors + ([settings.slope] if settings.slope else []))]


def revised(
    sample: Sample, settings: CompareSettings, is_needed: Callable[[Term], bool], notices: list[Notice]
) -> Sample:
    sloped = Term((parse_value(settings.slope, sample.columns),)).keys if settings.slope else set()
    return with_numbered_factors(sample, lambda term: bool(term.keys & sloped) or is_needed(term), notices)


def _as_factor(key: str, columns: Columns) -> str:
    if key not in columns:  # a term, such as year(date)
        return f"factor({key})"
    column = columns.find(key)
    return f"@{column.position + 1}" if column.kind == "text" else f"factor(@{column.position + 1})"


def run(fitted: Fitted, refit: Refit, settings: CompareSettings) -> Finding:
    assert fitted.estimates is not None
    columns, factors = fitted.sample.columns, fitted.model.formula.factors
    compared, within = parse_compared(settings.compare, columns)
    if len({*compared, *within}) < len(compared + within):
        raise UsageError(f"--compare {quoted(settings.compare)} names a factor twice.")
    for key in (key for key in compared + within if key not in factors):
        term = key if key in columns and columns.find(key).kind == "text" else f"factor({key})"
        raise UsageError(f"--compare: {quoted(key)} is not a factor of the model. It needs {term} in --x.")
    levels = fitted.model.predictor.levels
    names, blocks = (
        [", ".join(in_block) for in_block in product(*map(levels.__getitem__, keys))]
        for keys in (compared, within)
    )
    if len(names) > limits.MAX_COMPARED:
        raise DataError(
            f"--compare takes at most {limits.MAX_COMPARED} levels, and there are {len(names):,}."
        )
    control = _control(settings, names)
    headings = [", ".join(factors[key].name for key in keys) for keys in (compared, within)]
    if fitted.by_level:
        return _compare_parameters(fitted, names, control, headings[0])
    slope = parse_value(settings.slope, columns) if settings.slope else None
    found, scale = adjusted_means(fitted, within + compared, slope), fitted.model.scale
    contrasts = found.gradients @ fitted.estimates.parameter_contrasts
    unit = None if slope else scale.log_unit
    means, pairs = [], []
    for i, block in enumerate(blocks):
        in_block = slice(i * len(names), (i + 1) * len(names))
        estimates = fitted.estimates._replace(
            names=names, values=found.values[in_block], contrasts=contrasts[in_block]
        )
        pairs.append(_pairs(estimates, control, fitted.model.level, unit, block or None))
        data = estimates.table(fitted.model.level, with_df=True).data
        table = {"level": names, "within": [block or None] * len(names), "n": found.counts[in_block]}
        table |= {key: data[key] for key in ("estimate", "std_error", "df", "lower", "upper")}
        if unit:
            table |= {key: scale.to_measured_units(data[key]) for key in ("estimate", "lower", "upper")}
            table["std_error"] = data["std_error"] * scale.measured_units_slope(data["estimate"])
        marks = (
            letters(estimates.values, pairs[-1].data["p_value"], 1 - fitted.model.level)
            if control is None
            else None
        )
        means.append(ResultTable(table | {"letters": marks or [None] * len(names)}))
    what = (
        f"Slopes on {slope.label}"
        if slope
        else f"Means of {scale.measured_label if unit else scale.left_side}"
    )
    if unit and (offset := fitted.model.formula.roles.get("offset")):
        what += (
            f", per unit of {next(offset.base.leaves()).args[0]}"
            if offset.base.op == "log"
            else ", at no offset"
        )
    shown = _shown_means(joined(means), headings, what, fitted)
    ratio = scale.ratio_name if unit else "difference"
    return Finding(
        {"means": shown, "comparisons": _shown_pairs(joined(pairs), headings, ratio, control, fitted)},
        _tell,
        _empty_cells(shown) + _interactions(fitted, compared, within, slope is not None),
        compared=None if slope else (compared, within),
    )


def _control(settings: CompareSettings, names: list[str]) -> int | None:
    if settings.control is None:
        return None
    given = to_level(settings.control)
    value = to_number(given, ".")
    for spelling in (
        given,
        ", ".join(map(str.strip, given.split(","))),
        value is not None and number_level(value),
    ):
        if spelling in names:
            return names.index(str(spelling))
    raise DataError(f"--control {quoted(given)} is none of the levels: {listing(map(quoted, names))}.")


def _pairs(
    estimates: Estimates, control: int | None, level: float, unit: float | None, within: str | None
) -> ResultTable:
    """With `unit`, the estimates times it are logarithms, and the differences become ratios."""
    table = compare_pairs(estimates, control, level)
    if unit:
        ratios = {key: np.exp(unit * table.data[key]) for key in ("estimate", "lower", "upper")}
        table = table.plus(**ratios, std_error=table.data["std_error"] * unit * ratios["estimate"])
    return table.plus(within=[within] * len(table))


def _compare_parameters(fitted: Fitted, names: list[str], control: int | None, heading: str) -> Finding:
    """Each that the levels do not share: by ratio if it must be positive."""
    estimates, tables = fitted.estimates, []
    assert estimates is not None
    logged = estimates.with_logs()
    for symbol, level_names in fitted.by_level.items():
        places = list(map(estimates.names.index, level_names))
        is_log, gradients = estimates.is_log[places[0]], np.eye(len(estimates.names))[places]
        levels = logged.combined(names, logged.values[places], gradients)
        table = _pairs(levels, control, fitted.model.level, 1.0 if is_log else None, None)
        tables.append(
            ResultTable(
                {
                    "parameter": [symbol] * len(table),
                    **table.data,
                    "by": ["ratio" if is_log else "difference"] * len(table),
                }
            )
        )
    shown = _shown_pairs(joined(tables), [heading, ""], "estimate", control, fitted)
    names_shown, numbers = shown.columns[:2], shown.columns[2:]
    columns = (Column("parameter", "parameter", "text"), *names_shown, Column("by", "by", "text"), *numbers)
    return Finding({"comparisons": shown.shown_as(*columns, title=shown.title)}, _tell)


def _df_column(fitted: Fitted) -> list[Column]:
    return (
        [Column("df", "df", "df")] if fitted.estimates and fitted.estimates.covariance.has_separate_df else []
    )


def _names(headings: Sequence[str]) -> list[Column]:
    return [
        *([Column("within", headings[1], "text")] if headings[1] else []),
        Column("level", headings[0], "text"),
    ]


def _shown_means(table: ResultTable, headings: Sequence[str], title: str, fitted: Fitted) -> ResultTable:
    numbers = [
        Column("n", "n", "count"),
        Column("estimate", "estimate", "resolved"),
        Column("std_error", "SE"),
    ]
    marks = [Column("letters", "letters", "text")] if any(table.data["letters"]) else []
    return table.shown_as(
        *_names(headings),
        *numbers,
        *_df_column(fitted),
        *interval_columns(fitted.model.level),
        *marks,
        title=title,
    )


def _shown_pairs(
    table: ResultTable, headings: Sequence[str], measure: str, control: int | None, fitted: Fitted
) -> ResultTable:
    assert fitted.estimates is not None
    covariance = fitted.estimates.covariance
    tests = [Column("statistic", test_name(covariance), "fixed"), Column("p_value", "adjusted p", "p")]
    of_all_pairs, with_control = _UNPOOLED_METHODS if covariance.is_unpooled else _METHODS
    title = f"Comparisons, adjusted by {of_all_pairs if control is None else with_control}"
    return table.shown_as(
        *_names(headings),
        Column("versus", "versus", "text"),
        Column("estimate", measure, "resolved"),
        Column("std_error", "SE"),
        *_df_column(fitted),
        *(tests if covariance.has_tests else []),
        *interval_columns(fitted.model.level),
        title=title if covariance.has_tests else "Comparisons, with posterior intervals",
    )


def _empty_cells(means: ResultTable) -> list[Notice]:
    blank = [", ".join(filter(None, (row.level, row.within))) for row in means if row.estimate is None]
    message = f"No mean for {listing(map(quoted, blank))}: it needs a combination of levels that has no rows."
    return [Notice("empty_cell", message)] if blank else []


def _interactions(fitted: Fitted, compared: list[str], within: list[str], is_slope: bool) -> list[Notice]:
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


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    means: Any = fit.means
    has_letters = bool(means) and any(means.data["letters"])
    if means:
        key = prose(f"Levels that share a letter do not differ at p < {1 - fit.method.level:.2g}.", "dim")
        yield [means.grid(digits), *([key] if has_letters else [])]
    if has_letters and len(fit.comparisons) > LONG_TABLE:
        differing = sum(
            (row.p_value or 0) < 1 - fit.method.level for row in fit.comparisons if row.p_value is not None
        )
        yield [
            prose(
                f"{differing:,} of {len(fit.comparisons):,} pairs differ, "
                f"{fit.comparisons.title.replace('Comparisons, adjusted ', '')}. "
                "--show comparisons lists them all."
            )
        ]
    else:
        yield [fit.comparisons.grid(digits)]
