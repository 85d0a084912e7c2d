"""--anova: the model's own tests of its terms."""

from collections.abc import Iterator

from regfit.analyses import NoSettings
from regfit.formula.request import Formula
from regfit.inference.fitted import Finding, Fitted, Refit
from regfit.results.document import Section
from regfit.results.fit import Fit
from regfit.results.table import joined


def takes_batches(settings: NoSettings, formula: Formula) -> bool:
    return True


def run(fitted: Fitted, refit: Refit, settings: NoSettings) -> Finding:
    assert fitted.tests is not None
    return Finding(fitted.tests(), _tell, place="answers")


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    tests = fit.anova
    if not fit.variation or not any(column.key == "sum_of_squares" for column in tests.columns):
        yield [tests.grid(digits)]
        return
    residual = fit.variation[1:2]
    grid = joined([tests, residual.plus(term=["Residual"])]).grid(digits)
    # The residual row has nothing to test.
    pairs = zip(tests.columns, grid.columns, strict=True)
    yield [
        grid._replace(
            columns=[
                [*cells[:-1], ""] if column.key in ("f_statistic", "p_value") else cells
                for column, cells in pairs
            ]
        )
    ]
