"""The table `scatter`: what a scatter estimated."""

from collections.abc import Iterator, Mapping

from regfit.results.document import Section
from regfit.results.fit import Account, Fit
from regfit.results.table import Column, ResultTable


def with_scatter_table(account: Account, estimates: Mapping[str, float], is_told: bool = True) -> Account:
    columns = [Column("term", "scatter", "text"), Column("estimate", "estimate")]
    table = ResultTable({"term": list(estimates), "estimate": list(estimates.values())}, columns)
    return account._replace(
        tables={**account.tables, "scatter": table}, details=(*account.details, *([_tell] if is_told else []))
    )


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    yield [fit.scatter.grid(digits)]
