"""A mapping of columns, such as a dict of lists or a data frame, as a table."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from regfit.errors import DataError, Notice, UsageError, quoted
from regfit.options import ReadOptions, as_list, flag
from regfit.table.base import Block, Request, convert, read_blocks
from regfit.table.cells import MissingMarks, number_level, proven_point
from regfit.table.columns import Columns, Kind, kind_of
from regfit.table.date_field import DateField
from regfit.table.fields import Cells, Field, LevelField, NumberField, Texts
from regfit.table.syntax import Array

T = TypeVar("T")

BLOCK_CELLS = 300_000


class MemoryTable:
    def __init__(self, data: Any, options: ReadOptions, source: str = "the data") -> None:
        for option in ("encoding", "delimiter", "header_line", "no_header", "sheet"):
            if option in options:
                raise UsageError(f"{flag(option)} applies only to files.")
        keys = _column_names(data)
        self.header = [str(key) for key in keys]
        self.notices: list[Notice] = []
        self._options, self._marks = options, MissingMarks(as_list(options.get("na")))
        self._arrays = [_as_array(data[key]) for key in keys]
        if not keys:
            raise DataError(f"{source} is empty.")
        for name, array in zip(self.header, self._arrays, strict=True):
            if array.ndim != 1 or len(array) != len(self._arrays[0]):
                raise DataError(f"column {quoted(name)} must be one sequence, as long as the other columns.")
        self.columns = Columns(self.header, [self._kind(array) for array in self._arrays], source)

    def _kind(self, array: Array) -> Kind:
        return "number" if array.dtype.kind in "fiub" else kind_of(_texts(array[:1000]), self._marks)

    def locate(self, line: int) -> tuple[str | None, int]:
        return None, line

    def place(self, line: int) -> str:
        return f"{self.columns.source}, row {line}"

    def scan(self, request: Request, work: Callable[[Block], T]) -> Iterator[T]:
        fields = [self._number_field(key, measure) for key, measure in request.numbers]
        point = self._options.get("decimal")
        fields += [
            LevelField(self.columns.find(each.key), self._marks, each, point) for each in request.labels
        ]
        size = max(2000, BLOCK_CELLS // max(len(fields), 1))

        def read(start: int, may_settle: bool) -> T:
            arrays = [array[start : start + size] for array in self._arrays]
            lines = np.arange(start + 1, start + 1 + len(arrays[0]))
            columns = [_cells(field, arrays[field.column.position]) for field in fields]
            numbers, codes = convert(fields, columns, lines, self.place, may_settle)
            return work(Block(numbers, codes, lines, lambda: list(zip(*map(_texts, arrays), strict=True))))

        return read_blocks(read, range(0, len(self._arrays[0]), size))

    def _number_field(self, key: str, measure: str) -> Field:
        column = self.columns.find(key)
        array = self._arrays[column.position]
        if measure != "column":
            return DateField(column, self._marks, measure, self._options.get("date_format"))
        if array.dtype.kind in "fiub":
            return NumberField(column, self._marks, ".")
        return NumberField(
            column, self._marks, self._options.get("decimal") or proven_point(_texts(array[:1000]))
        )


def _column_names(data: Any) -> list[Any]:
    if hasattr(data, "keys"):
        return list(data.keys())
    for attribute in ("column_names", "columns"):  # pyarrow, polars
        if hasattr(data, attribute):
            return list(getattr(data, attribute))
    raise UsageError("data must be a path, a list of paths, or a mapping from names to columns.")


def _as_array(column: Any) -> Array:
    try:
        return np.atleast_1d(np.asarray(column))
    except ValueError as error:
        raise DataError(f"a column is not one flat sequence: {error}") from error


def _cells(field: Field, array: Array) -> Cells:
    if isinstance(field, NumberField) and array.dtype.kind in "fiub" and not np.isinf(array).any():
        return array
    if array.dtype.kind in "fiubM":
        distinct, codes = np.unique(array, return_inverse=True)
        return Texts(_texts(distinct), codes)
    return Texts(_texts(array))


def _texts(array: Array) -> list[str]:
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]")
    return [value if type(value) is str else _text(value) for value in array.tolist()]


def _text(value: object) -> str:
    text = number_level(float(value)) if isinstance(value, float) else str(value)
    return "" if text in ("None", "nan", "NaT", "<NA>") else text
