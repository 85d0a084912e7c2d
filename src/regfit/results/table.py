"""Records and tables: what all results are made of. Their keys are those of the JSON output."""

from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.options import OPTIONAL_KEYS
from regfit.results import display
from regfit.results.document import Grid
from regfit.results.styles import DEFAULT_DIGITS, STYLES, WORDS, digits_to_resolve


def absent(owner: object, key: str) -> None:
    """What does not apply is None, but a misspelt name is still an error."""
    if key not in OPTIONAL_KEYS:
        raise AttributeError(f"{type(owner).__name__} has no {key!r}")


@cache
def _record_type(keys: tuple[str, ...]) -> Any:
    base = namedtuple("Record", [key + "_" if key == "lambda" else key for key in keys], rename=True)  # type: ignore[misc]
    methods = {
        "__slots__": (),
        "__getattr__": absent,
        "__reduce__": lambda self: (_record, (keys, tuple(self))),
    }
    return type("Record", (base,), methods)


def _record(keys: tuple[str, ...], values: Any) -> Any:
    return _record_type(keys)._make(values)


def record(fields: Mapping[str, Any]) -> Any:
    """A named tuple of whatever keys it is given."""
    return _record(tuple(fields), fields.values())


def plain(values: Any) -> Any:
    """Python floats, in lists if there are several, with None for whatever is not finite."""
    values = np.asarray(values, float)
    finite = np.isfinite(values)
    if not finite.all():
        values = values.astype(object)
        values[~finite] = None
    return values.tolist()


class Column(NamedTuple):
    """How one key is printed."""

    key: str
    heading: str
    style: str = "number"  # a name in STYLES


class ResultTable(Sequence[Any]):
    """A list of records, held by column. Every key goes to JSON and CSV; people see the `columns`."""

    def __init__(self, data: Mapping[str, Any], columns: Sequence[Column] = (), title: str = "") -> None:
        """Each of `data` is a list, or an array with NaN where a number does not apply."""
        self.data, self.columns, self.title = data, columns, title

    @staticmethod
    def of_rows(
        keys: str, rows: Sequence[Sequence[Any]], columns: Sequence[Column] = (), title: str = ""
    ) -> ResultTable:
        return ResultTable(
            {key: [row[i] for row in rows] for i, key in enumerate(keys.split())}, columns, title
        )

    @cached_property
    def lists(self) -> dict[str, list[Any]]:
        return {key: _as_list(values) for key, values in self.data.items()}

    @cached_property
    def _records(self) -> list[Any]:
        return list(map(_record_type(tuple(self.data))._make, zip(*self.lists.values(), strict=True)))

    def __len__(self) -> int:
        return len(next(iter(self.data.values()), ()))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._records)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._records[index]
        return ResultTable(
            {key: values[index] for key, values in self.lists.items()}, self.columns, self.title
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return display.as_text(OneTable("", self))

    def _repr_html_(self) -> str:
        return display.as_html(OneTable("", self))

    def take(self, rows: Sequence[int] | Array) -> ResultTable:
        places = np.asarray(rows, int)
        listed = places.tolist()
        data = {
            key: values[places] if isinstance(values, np.ndarray) else list(map(values.__getitem__, listed))
            for key, values in self.data.items()
        }
        return ResultTable(data, self.columns, self.title)

    def plus(self, **data: Any) -> ResultTable:
        return ResultTable({**self.data, **data}, self.columns, self.title)

    def shown_as(self, *columns: Column, title: str = "") -> ResultTable:
        return ResultTable(self.data, columns, title)

    def cells(self, column: Column, digits: int | None) -> list[str]:
        style, values = STYLES[column.style], self.lists[column.key]
        if column.style == "resolved" and digits is None:
            resolving_digits = map(
                digits_to_resolve, self.lists["estimate"], self.lists["std_error"], strict=True
            )
            return list(map(style, values, resolving_digits, strict=True))
        return [style(value, digits or DEFAULT_DIGITS) for value in values]

    def grid(self, digits: int | None) -> Grid:
        columns = self.columns or [Column(key, key, _style_of(values)) for key, values in self.lists.items()]
        return Grid(
            self.title,
            [column.heading for column in columns],
            [self.cells(column, digits) for column in columns],
            [column.style not in WORDS for column in columns],
        )


class OneTable(NamedTuple):
    """A table as a whole result."""

    key: str
    content: ResultTable
    is_record: bool = False  # its one row stands in JSON as an object

    @property
    def parts(self) -> dict[str, Any]:
        return {self.key: self.content[0] if self.is_record else self.content}

    @property
    def table_keys(self) -> list[str]:
        return [self.key]

    def table(self, key: str) -> ResultTable:
        return self.content


def tables_in(parts: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The tables and records among some parts, and within those records."""
    for key, part in parts.items():
        if isinstance(part, ResultTable) or hasattr(type(part), "_fields"):
            yield key, part
            yield from () if isinstance(part, ResultTable) else tables_in(part._asdict())


def as_table(part: Any) -> ResultTable:
    """A record becomes one row, without the tables that it holds."""
    if isinstance(part, ResultTable):
        return part
    nested = dict(tables_in(part._asdict()))
    scalars = {
        key: value
        for key, value in part._asdict().items()
        if key not in nested and not isinstance(value, dict)
    }
    return ResultTable({key.removesuffix("_"): [value] for key, value in scalars.items()})


def _as_list(values: Any) -> list[Any]:
    if not isinstance(values, np.ndarray):
        return values if isinstance(values, list) else list(values)
    return list(plain(values) if values.dtype.kind == "f" else values.tolist())


def _style_of(values: list[Any]) -> str:
    first = next((value for value in values if value is not None), 0.0)
    if isinstance(first, list | tuple):
        return "terms"
    return "number" if isinstance(first, float) else "count" if type(first) is int else "text"


def joined(tables: Sequence[ResultTable]) -> ResultTable:
    """One below the other. A key that some lack is empty there."""
    data: dict[str, Any] = {}
    for key in dict.fromkeys(key for table in tables for key in table.data):
        parts = [table.data.get(key) for table in tables]
        if all(isinstance(part, np.ndarray) and part.dtype == float for part in parts if part is not None):
            filled = [
                np.full(len(table), np.nan) if part is None else part
                for table, part in zip(tables, parts, strict=True)
            ]
            data[key] = np.concatenate(filled)
        else:
            pairs = zip(tables, parts, strict=True)
            data[key] = list(
                chain.from_iterable(
                    [None] * len(table) if part is None else _as_list(part) for table, part in pairs
                )
            )
    return ResultTable(data, tables[0].columns, tables[0].title)


def interleaved(tables: Sequence[ResultTable], groups: int) -> ResultTable:
    """Each has its rows group by group. So has the whole, with each group's rows table by table."""
    if len(tables) == 1 or groups == 1:
        return joined(tables)
    group_of_row = np.concatenate([np.arange(groups).repeat(len(table) // groups) for table in tables])
    return joined(tables).take(group_of_row.argsort(kind="stable"))
