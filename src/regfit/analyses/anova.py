"""--anova: the kind of model's own tests of its terms."""

from collections.abc import Iterator
from functools import partial

from regfit.inference.fitted import Fitted
from regfit.options import Options
from regfit.results.document import Section
from regfit.results.fit import Fit


def run(fitted: Fitted, options: Options) -> None:
    assert fitted.tests is not None
    tables = fitted.tests()
    fitted.add(partial(_tell, tuple(tables)), **tables)


def _tell(keys: tuple[str, ...], fit: Fit, digits: int | None) -> Iterator[Section]:
    for key in keys:
        yield [fit.table(key).grid(digits)]
