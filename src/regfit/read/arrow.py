"""Split large chunks with pyarrow, but only where it must agree with the plain reader."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from regfit import limits
from regfit.read.base import Converter
from regfit.read.cells import MISSING_NUMBERS, MissingMarks
from regfit.read.fields import Cells, NumberField, Texts
from regfit.read.layout import Layout
from regfit.read.syntax import CR, LF, SPACES, Array, Records

_TEXT = pa.dictionary(pa.int32(), pa.binary())


class ArrowReader:
    def __init__(self, layout: Layout, converter: Converter, marks: MissingMarks) -> None:
        self._layout, self._fields = layout, converter.fields
        self._names = [str(i) for i in range(layout.width)]
        self._nulls = [*MISSING_NUMBERS, "nan", "n/a", "NULL", *marks.extra]
        # A column with cells that only the cell rules can read is taken as text from then on.
        self._as_text = {
            field.column.position
            for field in self._fields
            if not isinstance(field, NumberField) or converter.is_filled(field)
        }

    def read(self, records: Records, data: bytes) -> list[Cells] | None:
        """The fields' cells, or None to leave the chunk to the plain reader."""
        chunk = records.chunk
        if not chunk.is_regular or data.startswith(b"\xef\xbb\xbf"):
            return None
        if self._layout.delimiter == SPACES:
            spaced, data = data, _single_spaced(data)
            if len(chunk.quotes) and data != spaced:  # the spaces may have been inside quotes
                return None
        points = {f.column.position: f.point or "." for f in self._fields if isinstance(f, NumberField)}
        point = Counter(points.values()).most_common(1)[0][0] if points else "."
        floats = {position for position, own in points.items() if own == point} - self._as_text
        columns = self._attempt(data, records, floats, point)
        if columns is None and floats and (columns := self._attempt(data, records, set(), point)):
            for field, column in zip(self._fields, columns, strict=True):
                if isinstance(column, Texts) and self._is_awkward(column.values, point):
                    self._as_text = self._as_text | {field.column.position}
        return columns

    def _is_awkward(self, texts: Sequence[str], point: str) -> bool:
        odd = set("".join(set(texts).difference(self._nulls)))
        return not odd <= set("0123456789+-eE " + point)

    def _parse(
        self, data: bytes, records: Records, names: list[str], types: dict[str, Any], point: str
    ) -> Any:
        """One batch, or None."""
        nulls = [mark.encode(records.chunk.encoding, "backslashreplace") for mark in self._nulls]
        try:
            batches = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=self._layout.delimiter, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=nulls, decimal_point=point
                ),
            ).to_batches()
        except pa.ArrowInvalid:
            return None
        except pa.ArrowException as error:  # on a buffer, all else is want of room, if only for a thread
            raise MemoryError from error
        return batches[0] if len(batches) == 1 else None

    def _attempt(self, data: bytes, records: Records, floats: set[int], point: str) -> list[Cells] | None:
        positions, width = [field.column.position for field in self._fields], self._layout.width
        is_wide = len(floats) > max(limits.WIDE_FILE, 0.9 * width) and width == len(self._layout.columns)
        if is_wide and not len(records.chunk.quotes):
            return self._as_one_column(data, records, floats, point)
        types = {str(i): pa.float64() if i in floats else _TEXT for i in positions or [0]}
        types |= dict.fromkeys(self._names[len(self._layout.columns) :], pa.null())
        batch = self._parse(data, records, self._names, types, point)
        if batch is None or batch.num_rows != len(records.lines):
            return None
        arrays = dict(zip(map(int, types), batch.columns, strict=True))
        columns: list[Cells] = []
        for position in positions:
            array = arrays[position]
            column = _floats(array) if position in floats else _texts(array, records.chunk.encoding)
            if column is None:
                return None
            columns.append(column)
        return columns

    def _as_one_column(
        self, data: bytes, records: Records, floats: set[int], point: str
    ) -> list[Cells] | None:
        """pyarrow spends more on setting up each of very many columns than on reading it."""
        shape, text = (
            (len(records.lines), self._layout.width),
            data.replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n",
        )
        flat = bytearray(text.replace(self._layout.delimiter.encode(), b"\n"))
        ends = np.flatnonzero(np.frombuffer(flat, np.uint8) == LF)
        if len(ends) != shape[0] * shape[1] or any(
            text[end] != LF for end in ends[shape[1] - 1 :: shape[1]].tolist()
        ):
            return None
        texts = {}
        for position in set(range(shape[1])) - floats:
            places = range(position, len(ends), shape[1])
            spans = [slice(ends[i - 1] + 1 if i else 0, ends[i]) for i in places]
            texts[position] = Texts([text[span].decode(records.chunk.encoding, "replace") for span in spans])
            for span in spans:
                flat[span] = b"0" * (span.stop - span.start)
        batch = self._parse(bytes(flat), records, ["0"], {"0": pa.float64()}, point)
        if batch is None or batch.num_rows != len(ends) or (values := _floats(batch.column(0))) is None:
            return None
        columns = values.reshape(shape).T
        return [texts.get(field.column.position) or columns[field.column.position] for field in self._fields]


# Arrays are read through their buffers because `to_numpy` imports pandas where it is installed.
def _floats(array: Any) -> Array | None:
    validity, buffer = array.buffers()
    values = np.frombuffer(buffer, np.float64, len(array))
    if array.null_count:
        present = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(array), bitorder="little").view(
            bool
        )
        values = np.where(present, values, np.nan)
    # pyarrow takes inf and -nan for numbers
    return values if np.count_nonzero(np.isfinite(values)) == len(array) - array.null_count else None


def _texts(array: Any, encoding: str) -> Texts:
    _, offsets, content = array.dictionary.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(array.dictionary) + 1)
    data = np.frombuffer(content or b"", np.uint8, bounds[-1])
    values = np.insert(data, bounds[1:-1], LF).tobytes().decode(encoding, "replace").split("\n")
    if len(values) != len(array.dictionary):  # some hold line breaks
        values = [value.decode(encoding, "replace") for value in array.dictionary.to_pylist()]
    return Texts(values, np.frombuffer(array.indices.buffers()[1], np.int32, len(array)))


def _single_spaced(data: bytes) -> bytes:
    """One space between cells, and none at the ends of a line."""
    view = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    following = np.append(view[1:], np.uint8(LF))
    view = view[(view != 32) | (following != 32)]
    following, preceding = np.append(view[1:], np.uint8(LF)), np.append(np.uint8(LF), view[:-1])
    return bytes(view[(view != 32) | ((preceding != LF) & (following != LF) & (following != CR))])
