"""A dose-response curve relates the dose itself to the response itself, however they were written."""

import re

from regfit.errors import Notice, UsageError, quoted
from regfit.formula.expressions import LOG_UNITS, Expr, is_multiple, undo
from regfit.formula.parser import name_of
from regfit.formula.terms import Numeric, Part
from regfit.read.cells.columns import Columns

# logM, log_dose, Log10(conc), ln c and dose_log, but not logger or longevity
_LOGARITHM = re.compile(
    r"(?i:^log(?!ger|ging|ged|ic|istic|o|s\b))|(?i:(?:^|[\W_])(?:log(?:10|2)?|ln|lg)(?:$|[\W_]))|^ln[A-Z]|対数"
)


def dose_of(term: Numeric, curve_name: str, columns: Columns, notices: list[Notice]) -> Numeric:
    """The curve is already a function of log dose, so `log10(dose)` means the dose. I() insists."""
    if term.label.startswith("I("):
        return term
    if term.base.op == "column" and _LOGARITHM.search(name := name_of(term.base.args[0], columns)):
        raise UsageError(
            f"--curve {curve_name} takes the dose itself, and {quoted(name)} looks like its logarithm. "
            f"Write {quoted(antilogarithm(name), 200)} in --x, "
            f"or {quoted(f'I({name})', 200)} if it is the dose."
        )
    logarithm = term.base.args[0] if term.base.op == "neg" else term.base
    if logarithm.op not in LOG_UNITS:
        return term
    inside: Expr = logarithm.args[0]
    column = undo(inside)[0]
    # A change of units stays. The 1 of log(dose+1) was only there to admit a dose of zero.
    if column.op == "column" and (inside == column or not is_multiple(inside)):
        dose = Numeric(name_of(column.args[0], columns), column)
    else:
        dose = Numeric(term.label.partition("(")[2].removesuffix(")"), inside)
    message = (
        f"--curve {curve_name} is a curve in log dose already, so it was fitted to {quoted(dose.label)}."
    )
    notices.append(Notice("dose_itself", message))
    return dose


def antilogarithm(name: str) -> str:
    """The term that undoes the logarithm which a column is named after."""
    if re.search(r"(?i:(?:^|[\W_])ln(?:$|[\W_]))|^ln[A-Z]", name):
        return f"exp({name})"
    return f"{2 if re.search('(?i)log_?2', name) else 10}^{name}"


def logged_response(response: Part) -> Numeric | None:
    """The response, if it is a column's logarithm. Both sides are then logged, so an EC50 keeps its
    meaning."""
    if not isinstance(response, Numeric) or response.label.startswith("I("):
        return None
    return response if response.base.op in LOG_UNITS and undo(response.base)[0].op == "column" else None
