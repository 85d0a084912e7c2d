"""--estimate: any function of the coefficients, with its error by the delta method."""

import numpy as np

from regfit.errors import UsageError, quoted
from regfit.formula.derivatives import differentiate, variable
from regfit.formula.parser import parse_value
from regfit.inference.estimates import tell_derived
from regfit.inference.fitted import Fitted
from regfit.options import Options, as_list
from regfit.read.columns import Columns, Traits
from regfit.results.table import joined


def run(fitted: Fitted, options: Options) -> None:
    estimates = fitted.estimates
    assert estimates is not None
    size = len(estimates.names)
    columns = Columns(
        estimates.names, [Traits("number")] * size, [None] * size, "the fit", noun="coefficient"
    )
    names, values, gradients = [], [], np.zeros((len(as_list(options["estimate"])), size))
    for gradient, text in zip(gradients, as_list(options["estimate"]), strict=True):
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
    table.columns = [
        column for column in table.columns if column.key in {each.key for each in fitted.coefficients.columns}
    ]
    earlier = fitted.extras.get("derived")
    fitted.extras["derived"] = joined([earlier, table]) if earlier else table
    details = tuple(tell for tell in fitted.story.details if tell is not tell_derived)
    fitted.story = fitted.story._replace(details=details)
    fitted.add(tell_derived)
