"""Several columns in --y: stacked into one response, or fitted as a group each."""

from typing import NamedTuple

from regfit.errors import UsageError
from regfit.formula.responses import Responses, several_responses, unused_replicates
from regfit.options import Options, as_list
from regfit.read.base import Table


class Layout(NamedTuple):
    table: Table
    y: str
    options: Options
    responses: Responses | None = None  # if each is a group


def laid_out(table: Table, y: str, options: Options, may_group: bool) -> Layout:
    columns = table.columns
    responses = several_responses(y, columns, "stack" in options)
    if responses is None:
        return Layout(table, y, options)
    from regfit.read.stacked import StackedTable

    if "stack" in options:
        members = {
            own.key: (own, column.name)
            for column in responses.columns
            for own in (column, *columns.replicates(column))
        }
        stacked = StackedTable(table, list(members.values()), str(options["stack"]))
        return Layout(stacked, responses.label(f"`{stacked.value}`"), options)
    if not may_group:
        raise UsageError("select takes one response. To treat several columns as one, add --stack NAME.")
    table.notices += unused_replicates(responses.columns, columns)
    stacked = StackedTable(
        table, [(own, own.name) for own in responses.columns], columns.unused_name("response"), True
    )
    by = ",".join([f"`{stacked.name}`", *as_list(options.get("by"))])
    return Layout(stacked, responses.label(f"`{stacked.value}`"), {**options, "by": by}, responses)
