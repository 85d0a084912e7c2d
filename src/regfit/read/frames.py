"""A column of a data frame, an array or a list, with the type that its author gave it."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from regfit.errors import DataError
from regfit.read.cells import number_level, to_level
from regfit.read.dates import duration_text
from regfit.read.fields import Texts
from regfit.read.syntax import Array


class Series(NamedTuple):
    """Numbers or objects. With `distinct`, each of the values is a position in that list instead."""

    values: Array
    distinct: Sequence[str] | None = None
    is_categorical: bool = False
    is_ordered: bool = False  # `distinct` is in the order that the author declared

    @property
    def is_numeric(self) -> bool:
        return self.distinct is None and self.values.dtype.kind in "fiub"

    def part(self, rows: slice) -> "Series":
        return self._replace(values=self.values[rows])

    def as_texts(self) -> Texts:
        if self.distinct is None and self.values.dtype.kind not in "fiubmM":
            return Texts(_texts(self.values))
        used, codes = np.unique(self.values, return_inverse=True)
        return Texts(_texts(used) if self.distinct is None else [self.distinct[i] for i in used], codes)

    def cells(self) -> list[str]:
        texts = self.as_texts()
        return list(texts.values) if texts.codes is None else [texts.values[i] for i in texts.codes.tolist()]

    @property
    def declared_levels(self) -> list[str]:
        return [to_level(name) for name in self.distinct or () if name] if self.is_ordered else []


def series_of(column: Any) -> Series:
    if isinstance(column, np.ndarray) and hasattr(column, "mask"):
        filled = np.ma.filled(column.astype(float if column.dtype.kind in "fiub" else object), np.nan)
        return Series(np.atleast_1d(filled))
    dtype = getattr(column, "dtype", None)
    is_arrow = hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__")
    if not isinstance(dtype, np.dtype) and (is_arrow or dtype is not None):
        return _from_arrow(column)
    try:
        # As objects, a list keeps None and NaN apart from the text beside them.
        values = np.asarray(column)
        return Series(np.atleast_1d(np.asarray(column, object) if values.dtype.kind in "US" else values))
    except ValueError as error:
        raise DataError(f"a column is not one flat sequence: {error}") from error


def _from_arrow(column: Any) -> Series:
    """pandas, polars and pyarrow all speak Arrow, so each type is handled once."""
    import pyarrow as pa

    try:
        is_stream = hasattr(column, "__arrow_c_stream__")
        array = pa.chunked_array(column).combine_chunks() if is_stream else pa.array(column)
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if pa.types.is_integer(array.type) and not array.null_count:
            return Series(array.to_numpy())
        if any(
            check(array.type) for check in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
        ):
            return Series(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        is_categorical = pa.types.is_dictionary(array.type)
        coded = array if is_categorical else array.dictionary_encode()
        distinct = [*map(_text, coded.dictionary.to_pylist()), ""]
        codes = coded.indices.cast(pa.int64()).fill_null(len(distinct) - 1).to_numpy()
    except (pa.ArrowException, TypeError, ValueError):  # a type that Arrow lacks, or cannot list
        return Series(np.fromiter(column.to_pylist() if hasattr(column, "to_pylist") else column, object))
    # A polars Categorical, unlike its Enum, lists its levels in whatever order it met them.
    is_declared = is_categorical and not str(getattr(column, "dtype", "")).startswith("Categorical")
    return Series(codes, distinct, is_categorical, is_declared)


def _texts(array: Array) -> list[str]:
    if array.dtype.kind in "mM":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return [value if type(value) is str else _text(value) for value in array.tolist()]


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, timedelta):
        return duration_text(value.total_seconds())
    if isinstance(value, float):
        return "" if math.isnan(value) else number_level(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if (text := str(value)) in ("None", "NaT", "<NA>", "--") else text
