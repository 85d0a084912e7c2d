"""--estimate: any function of the coefficients, with its error by the delta method."""

import numpy as np

from regfit.analyses import EstimateSettings
from regfit.errors import UsageError, quoted
from regfit.formula.derivatives import differentiate, variable
from regfit.formula.parser import parse_value
from regfit.inference.estimates import tell_derived
from regfit.inference.fitted import Finding, Fitted, Refit
from regfit.read.cells.columns import Columns, Traits
from regfit.results.table import joined


def run(fitted: Fitted, refit: Refit, settings: EstimateSettings) -> Finding:
    estimates = fitted.estimates
    assert estimates is not None
    size = len(estimates.names)
    columns = Columns(
        estimates.names, [Traits("number")] * size, [None] * size, "the fit", noun="coefficient"
    )
    names = []
    values = []
    gradients = np.zeros((len(settings.estimate), size))
    for gradient, text in zip(gradients, settings.estimate, strict=True):
        name, sign, formula = text.partition("=")
        if not sign or not name.strip():
            raise UsageError(f"--estimate {quoted(text)} must be NAME=EXPRESSION, such as 'ratio=@2/@3'.")
        expr = parse_value(formula.strip(), columns).base
        places = {leaf: columns.find(leaf.args[0]).position for leaf in expr.leaves()}
        value, slopes = differentiate(
            expr, {leaf: variable(str(i), estimates.values[i]) for leaf, i in places.items()}
        )
        gradient[list(map(int, slopes))] = list(slopes.values())
        names.append(name.strip())
        values.append(value)
    table = estimates.combined(names, np.array(values), gradients).table(fitted.model.level)
    shown = {column.key for column in fitted.coefficients.columns}
    table = table.shown_as(*(column for column in table.columns if column.key in shown))
    earlier = fitted.tables.get("derived")
    return Finding({"derived": joined([earlier, table]) if earlier else table}, tell_derived)
