"""Several columns in --y: stacked into one response, or fitted as a group each."""

from typing import NamedTuple

from regfit.errors import UsageError, quoted
from regfit.formula.responses import Responses, several_responses, unused_replicates
from regfit.model.predictor import Model
from regfit.read.table import Table
from regfit.settings import Given, Reading
lazy from regfit.tables.headings import headings_of, with_replicates
lazy from regfit.tables.stacked import StackedTable

# The new columns' names. Underscores are added to one that is taken.
RESPONSE, VALUE = "response", "value"


class Arranged(NamedTuple):
    table: Table
    y: str
    given: Given
    responses: Responses | None = None  # if each is a group


def laid_out(table: Table, y: str, given: Given, may_group: bool) -> Arranged:
    columns, reading = table.columns, given.settings(Reading)
    names = reading.stacked_names
    if (responses := several_responses(y, columns, bool(names))) is None:
        return Arranged(table, y, given)
    value = columns.unused_name(VALUE + "_" * (VALUE in names))
    y = responses.label(f"`{value}`")
    if names:
        for taken in (name for name in names if name in columns or not name or names.count(name) > 1):
            raise UsageError(f"--stack names a new column, so it cannot be {quoted(taken)}.")
        members = responses.columns
        if not responses.by_position:
            members = with_replicates(members, columns, table.notices)
        return Arranged(
            StackedTable(table, members, headings_of(members, names, columns), value, reading), y, given
        )
    if not may_group:
        raise UsageError("select takes one response. To treat several columns as one, add --stack NAME.")
    table.notices += unused_replicates(responses.columns, columns)
    name, headings = columns.unused_name(RESPONSE), tuple(column.name for column in responses.columns)
    given = given.replacing(by=",".join([f"`{name}`", *given.texts("by")]))
    return Arranged(
        StackedTable(table, responses.columns, {name: headings}, value, reading, True), y, given, responses
    )


def for_each_response(table: Table, model: Model, reading: Reading) -> Table:
    """For a model of several responses, new rows that do not say which they want get them all."""
    if not model.responses or model.responses[0] in table.columns:
        return table
    by, (heading, value) = model.formula.labels["by"], model.responses
    groups = [name.split(", ")[0] if len(by.parts) > 1 else name for name in model.predictors]
    headings, columns = list(dict.fromkeys(groups)), table.columns
    members = list(map(columns.find, headings)) if all(name in columns for name in headings) else []
    return StackedTable(table, members, {heading: headings}, value, reading, True)
