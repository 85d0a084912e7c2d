"""A large chunk's cells through pyarrow, but only where that must agree with the plain reader."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from regfit.arrays import Array
from regfit.read.cells.fields import Cells, NumberField, Texts
from regfit.read.cells.values import MissingMarks
from regfit.read.layout.first_rows import Layout
from regfit.read.table import Converter
from regfit.read.text.spans import cell_spans, single_spaced, unpadded
from regfit.read.text.syntax import LF, SPACES, Records

_DISTINCT = pa.dictionary(pa.int32(), pa.binary())


class Parsed(NamedTuple):
    columns: dict[int, Cells]  # by field, for those that still need the field's own rules
    numbers: Array  # a row for each field of numbers, final for all the others


class _Unreadable(Exception):
    """Some cell is neither a plain number nor a missing mark."""


class _Text(NamedTuple):
    data: bytes
    encoding: str
    spans: Array  # (rows, width, 2)


class ArrowReader:
    def __init__(self, layout: Layout, converter: Converter, marks: MissingMarks) -> None:
        self._layout, self._converter, self._marks = layout, converter, marks
        self._positions = np.array([field.column.position for field in converter.fields], int)
        # What one chunk shows of the file is expected of the next, which then saves a failed attempt.
        self._has_odd_cells = False
        self._may_be_plain = np.array(
            [isinstance(field, NumberField) and not converter.is_filled(field) for field in converter.fields],
            bool,
        )

    def read(self, records: Records, data: bytes) -> Parsed | None:
        """None leaves the chunk to the plain reader."""
        if (text := self._split(records, data)) is None:
            return None
        fields, count = self._converter.fields, self._converter.number_count
        is_settled = np.array([getattr(field, "point", None) is not None for field in fields], bool)
        points = [getattr(field, "likely_point", None) for field in fields]
        point = "," if points[:count].count(",") > points[:count].count(".") else "."
        is_plain = self._may_be_plain & (np.array(points, object) == point)
        is_plain, values = self._plain_numbers(text, is_plain, point)
        numbers = values if len(values) == count else np.empty((count, len(records.lines)))
        if numbers is not values:
            numbers[is_plain[:count]] = values
        if (is_plain & ~is_settled).any():  # whole numbers need no decimal mark, and only text can prove one
            is_plain[is_plain] = is_settled[is_plain] | ~(values > np.floor(values)).any(axis=1)
        is_final = is_plain & (not self._marks.values(point))
        columns: dict[int, Cells] = {
            i: numbers[i] if is_plain[i] else _texts(text, text.spans[:, self._positions[i]])
            for i in np.flatnonzero(~is_final).tolist()
        }
        return Parsed(columns, numbers)

    def _split(self, records: Records, data: bytes) -> _Text | None:
        chunk, layout = records.chunk, self._layout
        if not chunk.is_regular:
            return None
        if layout.delimiter == SPACES:
            spaced, data = data, single_spaced(data)
            if len(chunk.quotes) and data != spaced:  # the spaces may have been inside quotes
                return None
        if (spans := cell_spans(data, layout.delimiter, len(records.lines), layout.width)) is None:
            return None
        text, surplus = _Text(data, chunk.encoding, spans), spans[:, len(layout.columns) :].reshape(-1, 2)
        return None if len(surplus) and not self._are_missing(text, surplus) else text

    def _plain_numbers(self, text: _Text, is_plain: Array, point: str) -> tuple[Array, Array]:
        """Which of those fields hold only plain numbers, and a row of values for each."""
        with suppress(_Unreadable):
            return is_plain, self._numbers(text, self._positions[is_plain], point)
        is_awkward, rows = np.zeros(len(is_plain), bool), [np.zeros((0, len(text.spans)))]
        for i in np.flatnonzero(is_plain).tolist():
            try:
                rows.append(self._numbers(text, self._positions[i : i + 1], point))
            except _Unreadable:
                is_awkward[i] = True
        self._may_be_plain = self._may_be_plain & ~is_awkward
        return is_plain & ~is_awkward, np.concatenate(rows)

    def _numbers(self, text: _Text, positions: Array, point: str) -> Array:
        """A row for each of those columns."""
        rows, width, _ = text.spans.shape
        if not len(positions):
            return np.zeros((0, rows))
        used, places = _in_order(positions, width)
        spans = text.spans if len(used) == width else text.spans.view(np.int64).take(used, axis=1)
        values = self._floats(text, spans.view(np.int32).reshape(-1, 2), point)
        return np.asarray(values.reshape(rows, len(used)).T[places])

    def _floats(self, text: _Text, spans: Array, point: str) -> Array:
        view = digits = np.frombuffer(text.data, np.uint8)
        if point == ",":
            digits = _with_marks_swapped(view)
        if not self._has_odd_cells:
            with suppress(_Unreadable):
                return _finite(digits, spans)
            self._has_odd_cells = True
        if b" " in text.data:
            spans = unpadded(view, spans)
        is_missing = view.take(spans[:, 1] - 1) - np.uint8(ord("0")) > 9  # a number ends in a digit
        if is_missing.any() and not self._are_missing(text, spans[is_missing]):
            raise _Unreadable
        return _finite(digits, spans, np.flatnonzero(is_missing))

    def _are_missing(self, text: _Text, spans: Array) -> bool:
        return all(map(self._marks.in_numbers, _texts(text, spans).values))


def _with_marks_swapped(text: Array) -> Array:
    """Commas for points and points for commas. Their bytes differ in one bit, so that bit is flipped."""
    bit = ord(".") ^ ord(",")
    is_mark = (text | bit) == ord(".")
    return np.asarray(text ^ (is_mark.view(np.uint8) * np.uint8(bit)))


def _in_order(positions: Array, width: int) -> tuple[Array, Array]:
    """The distinct positions in order, and each one's place among them."""
    is_used = np.bincount(positions, minlength=width) > 0
    return np.flatnonzero(is_used), is_used.cumsum()[positions] - 1


def _cast(data: Any, spans: Array, kind: Any, skipped: Array | None = None) -> Any:
    """An array with each of the (cells, 2) spans at an even place. The gaps between them are its nulls."""
    length = 2 * len(spans) - 1
    is_cell = np.full(length // 8 + 1, 0b01010101, np.uint8)
    if skipped is not None:  # a byte of that bitmap has four cells, each with its gap
        byte, place_in_byte = skipped // 4, skipped % 4
        np.subtract.at(is_cell, byte, (1 << 2 * place_in_byte).astype(np.uint8))
    buffers = [pa.py_buffer(buffer) for buffer in (is_cell, np.ascontiguousarray(spans), data)]
    cells = pa.RecordBatch.from_arrays([pa.Array.from_buffers(pa.binary(), length, buffers)], ["cell"])
    try:  # `Array.cast` would import pyarrow.compute, which takes as long as pyarrow itself
        batches = pa.RecordBatchReader.from_batches(cells.schema, [cells]).cast(pa.schema([("cell", kind)]))
        return batches.read_next_batch().column(0)
    except pa.ArrowInvalid:
        raise _Unreadable from None
    except pa.ArrowException as error:  # on a buffer, all else is want of room
        raise MemoryError from error


# Arrays are read through their buffers because `to_numpy` imports pandas where it is installed.
def _finite(digits: Array, spans: Array, missing: Array | None = None) -> Array:
    values = np.frombuffer(
        _cast(digits, spans, pa.float64(), missing).buffers()[1], float, 2 * len(spans) - 1
    )
    if not np.isfinite(values).all():  # pyarrow takes inf and nan for numbers
        raise _Unreadable
    if missing is None:
        return values[::2]
    values = values[::2].copy()
    values[missing] = np.nan
    return values


def _texts(text: _Text, spans: Array) -> Texts:
    array = _cast(text.data, spans, _DISTINCT)
    _, offsets, content = array.dictionary.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(array.dictionary) + 1)
    joined = np.insert(np.frombuffer(content or b"", np.uint8, bounds[-1]), bounds[1:-1], LF).tobytes()
    values = joined.replace(b'""', b'"').decode(text.encoding, "replace").split("\n")
    if len(values) != len(array.dictionary):  # some hold line breaks
        cells = array.dictionary.to_pylist()
        values = [cell.replace(b'""', b'"').decode(text.encoding, "replace") for cell in cells]
    return Texts(values, np.frombuffer(array.indices.buffers()[1], np.int32, len(array))[::2])
