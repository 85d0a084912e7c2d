"""A column of a data frame, an array or a list, with the type that its author gave it."""

import math
from copy import copy
from datetime import timedelta
from typing import Any

import numpy as np
lazy import pyarrow as pa

from regfit.arrays import Array
from regfit.errors import DataError
from regfit.read.cells.dates import duration_text
from regfit.read.cells.fields import Texts
from regfit.read.cells.values import number_level, to_level


class Series:
    """Numbers or objects in a NumPy array."""

    is_categorical = False

    def __init__(self, values: Any) -> None:
        self.values = values

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "fiub"

    @property
    def declared_levels(self) -> list[str]:
        return []

    def part(self, rows: slice) -> Series:
        part = copy(self)
        part.values = self.values[rows]
        if self.is_numeric and self.values.dtype == np.float32:
            part.values = _as_typed(part.values)
        return part

    def as_texts(self) -> Texts:
        if self.values.dtype.kind not in "fiubmM":
            return Texts(_texts(self.values))
        used, codes = np.unique(self.values, return_inverse=True)
        return Texts(_texts(used), codes)

    def cells(self) -> list[str]:
        texts = self.as_texts()
        return list(texts.values) if texts.codes is None else [texts.values[i] for i in texts.codes.tolist()]


class _ArrowSeries(Series):
    """Text, times or categories. They stay in Arrow until some are asked for, as most never are."""

    def __init__(self, values: Any, is_categorical: bool, is_ordered: bool) -> None:
        super().__init__(values)
        self.is_categorical, self._is_ordered = is_categorical, is_ordered

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.values),)

    @property
    def is_numeric(self) -> bool:
        return False

    @property
    def declared_levels(self) -> list[str]:
        names = map(_text, self.values.dictionary.to_pylist() if self._is_ordered else ())
        return [to_level(name) for name in names if name]

    def as_texts(self) -> Texts:
        coded = (self.values.indices if self.is_categorical else self.values).dictionary_encode()
        distinct = _as_objects(coded.dictionary)
        if self.is_categorical:
            distinct = [self.values.dictionary[i].as_py() for i in distinct]
        return Texts([*map(_text, distinct), ""], _as_numpy(coded.indices, len(distinct)))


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
    try:
        is_stream = hasattr(column, "__arrow_c_stream__")
        array = pa.chunked_array(column).combine_chunks() if is_stream else pa.array(column)
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if pa.types.is_integer(array.type) and not array.null_count:
            return Series(_as_numpy(array, 0))
        if any(
            check(array.type) for check in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
        ):
            is_read_as_is = array.type in ("double", "float")
            return Series(_as_numpy(array if is_read_as_is else array.cast("double", safe=False), np.nan))
        is_categorical = pa.types.is_dictionary(array.type)
        # Parquet and polars' Categorical list unordered levels in whatever order they met them.
        is_declared = is_categorical and (
            array.type.ordered or str(getattr(column, "dtype", "")).startswith(("category", "Enum"))
        )
        series = _ArrowSeries(array, is_categorical, is_declared)
        series.part(slice(1)).as_texts()  # can it be done?
    except pa.ArrowException, TypeError, ValueError:  # a type that Arrow lacks, or cannot list
        return Series(np.fromiter(column.to_pylist() if hasattr(column, "to_pylist") else column, object))
    return series


def _as_objects(array: Any) -> list[Any]:
    if getattr(kind := array.type, "unit", "") == "ns":  # Python's own times stop at microseconds
        coarser = pa.time64 if pa.types.is_time(kind) else pa.duration
        is_moment = pa.types.is_timestamp(kind)
        array = array.cast(pa.timestamp("us", kind.tz) if is_moment else coarser("us"), safe=False)
    try:
        return list(array.to_pylist())
    except OverflowError as error:
        raise DataError(f"a column has a date or duration too large to be one: {error}.") from error


def _as_numpy(array: Any, missing: float) -> Array:
    """Through its buffers, because `to_numpy` imports pandas wherever that is installed."""
    (validity, data), rows = array.buffers(), slice(array.offset, array.offset + len(array))
    kind = "float32" if array.type == "float" else str(array.type)
    values = np.frombuffer(data or b"", kind, rows.stop)[rows]
    if not array.null_count:
        return values
    is_present = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows]
    return np.where(is_present, values, missing)


def _as_typed(singles: Array) -> Array:
    """The shortest decimals that round to these float32s: 0.4, which would otherwise be 0.4000000059."""
    values = singles.astype(float)
    waiting = np.flatnonzero(np.isfinite(values) & (values != 0))
    for digits in (6, 7, 8):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values[waiting])))
        up, down = 10 ** np.maximum(decimals, 0), 10 ** np.maximum(-decimals, 0)
        shortened = np.rint(values[waiting] * up / down) / up * down
        is_same = shortened.astype(np.float32) == singles[waiting]
        values[waiting[is_same]] = shortened[is_same]
        waiting = waiting[~is_same]
    return values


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
