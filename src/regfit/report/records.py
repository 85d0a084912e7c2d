"""A result as plain data, and so as JSON or CSV, at full precision."""

from collections.abc import Callable
from functools import cache
from itertools import cycle
from typing import Any

import numpy as np
import orjson

from regfit.models.grouped import GroupedFit
from regfit.models.least_squares import Batch
from regfit.models.results import Coefficient, Fit, Statistics
from regfit.numerics.double import Array
from regfit.report.csv_cells import csv_cell, csv_numbers, guarded

_ALWAYS = list(Coefficient._fields[: Coefficient._fields.index("df")])
_STATISTICS = Statistics._fields[: Statistics._fields.index("deviance")]
_EXTRAS = ("anova", "variation", "diagnostics", "penalty", "selection")


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if hasattr(value, "_fields"):
        return {name.removesuffix("_"): _plain(item) for name, item in zip(value._fields, value, strict=True)}
    return value


def _coefficient_keys(fit: Fit) -> list[str]:
    keys = _ALWAYS + ["df"] * (fit.method.standard_errors == "cluster") + ["vif"] * bool(fit.diagnostics)
    keys += ["ratio", "ratio_lower", "ratio_upper"] * (fit.method.link in ("logit", "log"))
    return keys + ["probability_positive", "prior_mean", "prior_sd"] * (fit.method.name == "bayes")


def _fit_record(fit: Fit, record: dict[str, Any]) -> dict[str, Any]:
    keys = _coefficient_keys(fit)
    if keys == _ALWAYS:
        coefficients = [dict(zip(keys, row, strict=False)) for row in fit.coefficients]
    else:
        coefficients = [{key: getattr(row, key) for key in keys} for row in fit.coefficients]
    statistics: dict[str, Any] = dict(zip(_STATISTICS, fit.statistics, strict=False))
    statistics["f_df"] = list(fit.statistics.f_df) if fit.statistics.f_df else None
    for name in Statistics._fields[len(_STATISTICS) :] if fit.method.name != "least squares" else ():
        if (value := getattr(fit.statistics, name)) is not None:
            statistics[name] = value
    record |= {
        "response": fit.response,
        "n": fit.n,
        "rows_dropped": fit.rows_dropped,
        "method": {
            name: value
            for name, value in zip(fit.method._fields, fit.method, strict=True)
            if value is not None
        },
        "coefficients": coefficients,
        "statistics": statistics,
    }
    for name in _EXTRAS:
        if (extra := getattr(fit, name)) is not None:
            record[name] = _plain(extra)
    record["notices"] = _plain(fit.notices)
    return record


def to_dict(result: Fit | GroupedFit) -> dict[str, Any]:
    """What `--format json` prints, as Python data."""
    return _record(result, lambda record: record)


def _record(result: Fit | GroupedFit, pack: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    if isinstance(result, Fit):
        return _fit_record(result, {})
    groups = [
        pack({"group": name, "error": fit} if isinstance(fit, str) else _fit_record(fit, {"group": name}))
        for name, fit in result.groups.items()
    ]
    return {"by": result.by, "groups": groups, "notices": _plain(result.notices)}


def as_json(result: Fit | GroupedFit) -> str:
    """Indented, except that a group takes one line: there may be a great many."""
    record = _record(result, lambda group: orjson.Fragment(orjson.dumps(group).decode()))
    return orjson.dumps(record, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def as_csv(result: Fit | GroupedFit, verbatim: bool) -> str:
    """The coefficient table."""
    entries = {"": result} if isinstance(result, Fit) else result.groups.entries
    keys = next((_coefficient_keys(fit) for fit in entries.values() if isinstance(fit, Fit)), _ALWAYS)

    def text(cell: str) -> str:
        return csv_cell(cell if verbatim else guarded(cell))

    def lines(terms: list[str], numbers: Array) -> list[str]:
        return [
            f"{term},{cells.decode()}" for term, cells in zip(cycle(map(text, terms)), csv_numbers(numbers))
        ]

    def lines_of_fit(fit: Fit) -> list[str]:
        numbers = np.array([[getattr(row, key) for key in keys[1:]] for row in fit.coefficients], float)
        return lines([row.term for row in fit.coefficients], numbers)

    @cache
    def lines_of_batch(batch: Batch) -> list[str]:
        return lines(batch.terms, np.column_stack([batch.columns[key].ravel() for key in keys[1:]]))

    if isinstance(result, Fit):
        return "\n".join([",".join(keys), *lines_of_fit(result), ""])
    table = [",".join(["group", *keys, "error"])]
    for name, entry in zip(map(text, entries), entries.values(), strict=True):
        if isinstance(entry, str):
            table.append(f"{name},{',' * len(keys)}{text(entry)}")
        elif isinstance(entry, Fit):
            table += [f"{name},{line}," for line in lines_of_fit(entry)]
        else:
            batch, place = entry
            size = len(batch.terms)
            table += [f"{name},{line}," for line in lines_of_batch(batch)[place * size : (place + 1) * size]]
    return "\n".join([*table, ""])
