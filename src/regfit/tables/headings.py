"""--stack: which columns of a wide table hold readings, and what their headings call them."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from regfit.arrays import Array
from regfit.errors import Notice, UsageError, counted, listing, quoted
from regfit.read.cells.columns import Column, Columns
from regfit.read.cells.values import last_place, to_number
from regfit.read.layout.tally import Tally

_BESIDE_REPLICATES = ("mean", "sum", "sd", "population", "se", "median")
_JUDGED_ROWS = 50
_LIKELIEST_MATCH = 0.05


def with_replicates(named: Sequence[Column], columns: Columns, notices: list[Notice]) -> list[Column]:
    """The named columns, and the unnamed ones that their headings cover."""
    covered = [[column, *columns.replicates(column)] for column in named]
    # Where each of the others has a heading to itself, what follows the last is not more of it.
    has_one_each = len(named) > 1 and all(len(run) == 1 for run in covered[:-1])
    members: list[Column] = []
    spare: list[Column] = []
    for run in covered:
        size = 1
        while size < len(run) and not has_one_each:
            if any(_summarises(run[size], earlier) for earlier in (run[:size], members + run[:size])):
                break
            size += 1
        members += run[:size]
        spare += run[size:]
    if spare:
        message = (
            f"{counted(len(spare), 'column')} without a heading left out of --stack "
            f"({listing(column.name for column in spare)}). If they are replicates too, "
            f"write --y @{members[0].position + 1}..@{max(members[-1].position, spare[-1].position) + 1}."
        )
        notices.append(Notice("unused_replicates", message))
    return list({column.key: column for column in members}.values())


def _numbers(column: Column) -> Array:
    return np.array([to_number(cell, column.point or ".") for cell in column.sample[:_JUDGED_ROWS]], float)


def _summarises(column: Column, others: Sequence[Column]) -> bool:
    """Whether it is, to its printed digits, one statistic of the others in every row."""
    if len(others) < 2 or not column.sample:
        return False
    values, across = _numbers(column), Tally.of(np.column_stack(list(map(_numbers, others))))
    present = np.flatnonzero(~np.isnan(values))
    units = np.array([last_place(column.sample[row], column.point or ".") for row in present.tolist()])
    # Readings that hardly vary would match their mean by chance.
    chance = np.prod(np.fmin(units / across.statistic("sd")[present], 1.0))
    return bool(chance < _LIKELIEST_MATCH) and any(
        (np.abs(values - across.statistic(name))[present] <= 0.5001 * units).all()
        for name in _BESIDE_REPLICATES
    )


def headings_of(members: Sequence[Column], names: Sequence[str], columns: Columns) -> dict[str, list[str]]:
    """For each of the new columns, each member's heading."""
    rows = [row for row in zip(*(column.headings for column in members), strict=True) if len(set(row)) > 1]
    if len(names) > 1:
        if len(rows) != len(names):
            raise UsageError(
                f"--stack {','.join(names)} needs {len(names)} rows of headings that differ, "
                f"and these columns have {len(rows)}."
            )
        return dict(zip(names, map(list, rows), strict=True))
    is_crossed = len(rows) > 1 and all(len(set(row)) < len(row) and all(row) for row in rows)
    if is_crossed and len(set(zip(*rows, strict=True))) > len(set(rows[0])):
        examples = " and ".join(listing(map(quoted, dict.fromkeys(row)), 3) for row in rows)
        raise UsageError(
            f"these columns have {len(rows)} rows of headings ({examples}). Name each, from the top, "
            f"as in --stack {names[0]},{columns.unused_name('replicate')}."
        )
    return {names[0]: [_covering(column, columns).name for column in members]}


def _covering(column: Column, columns: Columns) -> Column:
    """The nearest named column to its left, if only numbers stand between."""
    if column.is_named:
        return column
    leftwards = reversed(columns.between(next(iter(columns)), column, by_position=True))
    run = takewhile(lambda other: other.kind == "number", leftwards)
    return next((other for other in run if other.is_named), column)
