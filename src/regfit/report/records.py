"""A result as plain data, and so as JSON or CSV, at full precision."""

from itertools import islice
from operator import attrgetter
from typing import Any

from regfit.models.results import Coefficient, Fit, GroupedFit, Statistics
from regfit.report.text import csv_cell, guarded

_ALWAYS = 7  # a coefficient's keys that every fit has
_STATISTICS = Statistics._fields[: Statistics._fields.index("f_df")]
_EXTRAS = ("anova", "variation", "diagnostics", "penalty", "selection")


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if hasattr(value, "_fields"):
        return {name.removesuffix("_"): _plain(item) for name, item in zip(value._fields, value, strict=True)}
    return value


def _coefficient_keys(fit: Fit) -> list[str]:
    keys = list(Coefficient._fields[:_ALWAYS])
    keys += ["vif"] * bool(fit.diagnostics)
    keys += ["ratio", "ratio_lower", "ratio_upper"] * (fit.method.link in ("logit", "log"))
    return keys + ["probability_positive", "prior_mean", "prior_sd"] * (fit.method.name == "bayes")


def _fit_record(fit: Fit, record: dict[str, Any]) -> dict[str, Any]:
    keys = _coefficient_keys(fit)
    if len(keys) == _ALWAYS:
        coefficients = [dict(zip(keys, row, strict=False)) for row in fit.coefficients]
    else:
        coefficients = [{key: getattr(row, key) for key in keys} for row in fit.coefficients]
    statistics = dict(zip(_STATISTICS, fit.statistics, strict=False))
    for name in Statistics._fields[len(_STATISTICS) + 1 :] if fit.method.name != "least squares" else ():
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
    if isinstance(result, Fit):
        return _fit_record(result, {})
    groups = [
        {"group": name, "error": fit} if isinstance(fit, str) else _fit_record(fit, {"group": name})
        for name, fit in result.groups.items()
    ]
    return {"by": result.by, "groups": groups, "notices": _plain(result.notices)}


def as_json(result: Fit | GroupedFit) -> str:
    import orjson

    return orjson.dumps(to_dict(result), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def as_csv(result: Fit | GroupedFit, verbatim: bool) -> str:
    """The coefficient table."""
    import orjson

    def text(cell: str) -> str:
        return csv_cell(cell if verbatim else guarded(cell))

    groups = {"": result} if isinstance(result, Fit) else result.groups
    fits = [fit for fit in groups.values() if isinstance(fit, Fit)]
    keys = _coefficient_keys(fits[0])
    rows = [row for fit in fits for row in fit.coefficients]
    terms = {term: text(term) for term in {row.term for row in rows}}
    numbers = orjson.dumps(list(map(attrgetter(*keys[1:]), rows))).decode()[2:-2].replace("null", "")
    lines = iter(
        [f"{terms[row.term]},{cells}" for row, cells in zip(rows, numbers.split("],["), strict=False)]
    )
    if isinstance(result, Fit):
        return "\n".join([",".join(keys), *lines, ""])
    table = [",".join(["group", *keys, "error"])]
    for name, fit in zip(map(text, groups), groups.values(), strict=True):
        if isinstance(fit, str):
            table.append(f"{name},{',' * len(keys)}{text(fit)}")
        else:
            table += [f"{name},{line}," for line in islice(lines, len(fit.coefficients))]
    return "\n".join([*table, ""])
