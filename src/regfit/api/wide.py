"""Several columns in --y: stacked into one response, or fitted as a group each."""

from typing import NamedTuple

from regfit.errors import UsageError, quoted
from regfit.formula.responses import Responses, several_responses, unused_replicates
from regfit.formula.terms import Term
from regfit.model.predictor import Model
from regfit.options import Options, as_list, stacked_names
from regfit.read.base import Table

# The new columns' names. Underscores are added to one that is taken.
RESPONSE, VALUE = "response", "value"


class Arranged(NamedTuple):
    table: Table
    y: str
    options: Options
    responses: Responses | None = None  # if each is a group


def laid_out(table: Table, y: str, options: Options, may_group: bool) -> Arranged:
    columns, name = table.columns, options.get("stack")
    if (responses := several_responses(y, columns, name is not None)) is None:
        return Arranged(table, y, options)
    from regfit.tables.stacked import StackedTable

    names = [] if name is None else stacked_names(name)
    value = columns.unused_name(VALUE + "_" * (VALUE in names))
    y = responses.label(f"`{value}`")
    if names:
        from regfit.tables.headings import headings_of, with_replicates

        for taken in (name for name in names if name in columns or not name or names.count(name) > 1):
            raise UsageError(f"--stack names a new column, so it cannot be {quoted(taken)}.")
        members = responses.columns
        if not responses.by_position:
            members = with_replicates(members, columns, table.notices)
        return Arranged(StackedTable(table, members, headings_of(members, names, columns), value), y, options)
    if not may_group:
        raise UsageError("select takes one response. To treat several columns as one, add --stack NAME.")
    table.notices += unused_replicates(responses.columns, columns)
    name, headings = columns.unused_name(RESPONSE), tuple(own.name for own in responses.columns)
    options = {**options, "by": ",".join([f"`{name}`", *as_list(options.get("by"))])}
    return Arranged(
        StackedTable(table, responses.columns, {name: headings}, value, True), y, options, responses
    )


def for_each_response(table: Table, model: Model) -> Table:
    """For a model of several responses, new rows that do not say which they want get them all."""
    by, (value, *_) = model.formula.labels.get("by"), Term((model.formula.response,)).keys
    if (
        not by
        or (by.parts[0].rstrip("_"), value.rstrip("_")) != (RESPONSE, VALUE)
        or by.parts[0] in table.columns
    ):
        return table
    from regfit.tables.stacked import StackedTable

    groups = [name.split(", ")[0] if len(by.parts) > 1 else name for name in model.predictors]
    headings, columns = list(dict.fromkeys(groups)), table.columns
    members = list(map(columns.find, headings)) if all(name in columns for name in headings) else []
    return StackedTable(table, members, {by.parts[0]: headings}, value, True)
