"""--get: a result's numbers by name."""

from collections.abc import Iterator
from typing import Any

from regfit.errors import DataError, UsageError, listing, quoted
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit


def get(result: Fit | GroupedFit, name: str) -> Any:
    """One number: a coefficient or derived value, NAME.std_error and the like, a statistic, or n.

    For groups, a dict of them, with None where a group has none.
    """
    if isinstance(result, Fit):
        found = {"": _matches(result, name)}
    else:
        found = {
            of_group: _matches(fit, name) if isinstance(fit, Fit) else []
            for of_group, fit in result.groups.items()
        }
    if any(len(values) > 1 for values in found.values()):
        raise UsageError(
            f"--get {quoted(name)} is a term and a statistic. Write {name}.estimate or statistics.{name}."
        )
    if not any(found.values()):
        fit = result if isinstance(result, Fit) else next(iter(result.groups.fits().values()))
        terms = [*fit.estimates, *(row.term for row in fit.derived or ())]
        statistics = [key for key, value in _statistics(fit).items() if isinstance(value, int | float)]
        raise UsageError(
            f"--get: there is no {quoted(name)}. The terms: {listing(terms, 30)}; add .std_error, .p_value, "
            f".lower or .upper to one. The statistics: {listing(statistics, 30)}."
        )
    if isinstance(result, Fit) and found[""][0] is None:
        raise DataError(f"--get: this fit has no value for {quoted(name)}.")
    values = {group: of_group[0] if of_group else None for group, of_group in found.items()}
    return values[""] if isinstance(result, Fit) else values


def _statistics(fit: Fit) -> dict[str, Any]:
    return {"n": fit.n, "rows_dropped": fit.rows_dropped, **fit.statistics._asdict()}


def _matches(fit: Fit, name: str) -> list[Any]:
    return [value for value in _candidates(fit, name) if value is None or isinstance(value, int | float)]


def _candidates(fit: Fit, name: str) -> Iterator[Any]:
    stem, _, field = name.rpartition(".")
    for table in filter(None, (fit.coefficients, fit.derived)):
        terms = table.lists["term"]
        if name in terms:
            yield table.lists["estimate"][terms.index(name)]
        elif stem in terms and field in table.lists:
            yield table.lists[field][terms.index(stem)]
    if stem in ("", "statistics") and field in (statistics := _statistics(fit)):
        yield statistics[field]
    elif stem in fit.extras and len(table := fit.table(stem)) == 1 and field in table.lists:
        yield table.lists[field][0]
