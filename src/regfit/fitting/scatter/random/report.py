"""What is said of random effects: the heading, and the table `random`."""

from collections.abc import Iterator, Sequence

import numpy as np

from regfit.arrays import Array
from regfit.fitting.scatter.random.groups import Grouping, RandomFactors
from regfit.formula.rows import EachRow
from regfit.results.document import Section
from regfit.results.fit import Account, Fit
from regfit.results.table import Column, ResultTable, plain

_COLUMNS = (
    Column("term", "varies by", "text"),
    Column("of", "in", "text"),
    Column("levels", "levels", "count"),
    Column("variance", "variance"),
    Column("sd", "SD"),
    Column("correlation", "correlation", "fixed"),
)


def mixed_account(
    independent: Account,
    factors: RandomFactors,
    roots: Sequence[Array],
    sigma: float | None,
    log_likelihood: float,
    is_restricted: bool,
) -> Account:
    """`roots` are those of each factor's covariance. Counts have no `sigma`."""
    pairs = zip(factors.sizes, factors.labels, strict=True)
    counts = ", ".join(_counted(size, label) for size, label in pairs if label != EachRow.KEY)
    how = f"by REML, {counts}" if is_restricted else f"by Laplace's approximation, {counts}"
    is_replaced = independent.names_method_only
    kept = {key: independent.statistics[key] for key in ("theta",) if key in independent.statistics}
    return Account(
        f"Mixed model {how}" if is_replaced else f"{independent.title}, mixed model {how}",
        {**independent.method, **({"name": "mixed"} if is_replaced else {})},
        {"sigma": sigma, "log_likelihood": plain(log_likelihood), **kept},
        (
            "σ = {sigma:number}",
            "theta = {theta:number}",
            "REML " * is_restricted + "log-likelihood = {log_likelihood:fixed}",
        ),
        (Column("statistics.sigma", "σ"),) if sigma else (),
        (*independent.details, _tell),
        {"random": _table(factors, roots, sigma)},
        allowance=_what_varies(factors.groupings),
    )


def _counted(size: int, name: str) -> str:
    has_plural = name.isascii() and name.isalpha() and len(name) > 3 and name[-1] not in "sxyh"
    return f"{size:,} {name}s" if has_plural else f"{size:,} levels of {name}"


def _and(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _what_varies(groupings: Sequence[Grouping]) -> str:
    labels: dict[tuple[str, ...], list[str]] = {}
    for label, varying in reversed(groupings):
        name = "row, as the counts are overdispersed" if label == EachRow.KEY else label
        labels.setdefault(tuple(each.words for each in varying), []).append(name)
    clauses = [
        f"{_and(words)} {'vary' if len(words) > 1 else 'varies'} by {_and(names)}"
        for words, names in labels.items()
    ]
    return f"Random effects: {'; '.join(clauses)}."


def _table(factors: RandomFactors, roots: Sequence[Array], sigma: float | None) -> ResultTable:
    rows: list[tuple[object, ...]] = []
    for (label, varying), size, root in zip(factors.groupings, factors.sizes, roots, strict=True):
        sds = np.linalg.norm(root, axis=1)
        correlations = np.clip(root @ root[0] / (sds * sds[0]), -1.0, 1.0)
        for i, each in enumerate(varying):
            name = "row" if label == EachRow.KEY else str(label)
            rows.append(
                (
                    name,
                    each.label,
                    size,
                    float(sds[i] ** 2),
                    float(sds[i]),
                    plain(correlations[i]) if i else None,
                )
            )
    has_slopes = any(each.key is not None for _, varying in factors.groupings for each in varying)
    shown = [column for column in _COLUMNS if has_slopes or column.key not in ("of", "correlation")]
    rows += [("Residual", None, None, sigma**2, sigma, None)] if sigma else []
    return ResultTable.of_rows(" ".join(column.key for column in _COLUMNS), rows, shown)


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    yield [fit.random.grid(digits)]
