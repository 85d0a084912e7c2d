"""Rows with their predictions, written as they come so that memory stays flat."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from regfit.errors import DataError
from regfit.prediction.job import Job, Predicted
from regfit.report.as_csv import csv_cell, csv_numbers, guarded
from regfit.report.formats import Style
from regfit.results.document import Grid
from regfit.results.styles import DEFAULT_DIGITS, digits_to_resolve, number

_FLAGS = (b"false", b"true", b"")
_MINUS_TEXT = re.compile(rb'-(?<![^,\n" \t]-)(?!\d+(?:\.\d*)?(?:[eE][-+]?\d+)?[,\r\n])')
_PLUS_TEXT = re.compile(rb'\+(?<![^,\n" \t]\+)')


def input_names(job: Job) -> list[str]:
    """The input's header. The results keep their names, so an input column of the same name yields."""
    return [f"{name}_input" if name in job.names else name for name in job.header]


def unique_names(job: Job) -> list[str]:
    names = input_names(job)
    return [name if name and names.count(name) == 1 else f"{name}@{i}" for i, name in enumerate(names, 1)]


def cell_rows(job: Job, predicted: Predicted) -> Sequence[Sequence[str]]:
    rows, size = predicted.block.cells(), len(job.header)
    if "\ufffd" in "".join(map("".join, rows)):
        line = predicted.block.lines[next(i for i, row in enumerate(rows) if "\ufffd" in "".join(row))]
        raise DataError(
            f"{job.table.place(line)} has bytes that the file's encoding lacks. "
            "Name the right one with --encoding."
        )
    return rows if len(rows[0]) == size else [row[:size] for row in rows]


def result_columns(predicted: Predicted) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for name, values in predicted.numbers.items():
        kind = bool if name == "extrapolated" else float
        columns[name] = [kind(value) if math.isfinite(value) else None for value in values.tolist()]
    return (
        columns if predicted.notes is None else columns | {"note": [note or None for note in predicted.notes]}
    )


def write_predictions(job: Job, style: Style) -> Iterator[bytes]:
    format, digits, verbatim = style[:3]
    if format == "csv":
        header = _csv_line([*input_names(job), *job.names], verbatim) + b"\n"
        for text in job.scan(lambda predicted: _csv(job, predicted, verbatim)):
            yield header + text if header else text  # an error in the first block leaves no output at all
            header = b""
        yield header
    elif format == "json":
        opening = b'{"predictions": [\n'
        for text in job.scan(lambda predicted: _json(job, predicted)):
            yield opening + text
            opening = b",\n"
        yield (b"" if opening == b",\n" else opening) + b"\n]}\n"
    else:
        for i, table in enumerate(job.scan(lambda predicted: _grid(job, predicted, digits))):
            yield (b"\n" if i else b"") + style.module.draw([[table]], style).encode()


def _csv_line(cells: Sequence[str], verbatim: bool) -> bytes:
    return ",".join(map(csv_cell, cells if verbatim else map(guarded, cells))).encode(errors="replace")


def _may_need_care(text: bytes, all_numeric: bool, verbatim: bool) -> bool:
    """Whether some cell may need a guard or have lost bytes. A false alarm only costs time."""
    if not text.isascii() and "\ufffd" in text.decode(errors="replace"):
        return True
    if verbatim or all_numeric:
        return False
    return b"=" in text or b"@" in text or bool(_PLUS_TEXT.search(text) or _MINUS_TEXT.search(text))


def _input_lines(job: Job, predicted: Predicted, verbatim: bool) -> list[bytes]:
    block = predicted.block
    if block.as_csv is not None:
        all_numeric = len(block.numbers) == len(job.header) and "na" not in job.options
        if not _may_need_care(block.as_csv, all_numeric, verbatim):
            lines = block.as_csv.splitlines()
            if len(lines) == len(block.lines):
                return lines
    rows = cell_rows(job, predicted)
    text = "\n".join([*map(",".join, rows), ""]).encode(errors="replace")
    is_plain = text.count(b",") + text.count(b"\n") == len(rows) * len(rows[0]) and b'"' not in text
    if is_plain and b"\r" not in text and not _may_need_care(text, False, verbatim):
        return text.splitlines()
    return [_csv_line(row, verbatim) for row in rows]


def _csv(job: Job, predicted: Predicted, verbatim: bool) -> bytes:
    numbers = predicted.numbers
    leading = np.column_stack([numbers[name] for name in ("predicted", "lower", "upper") if name in numbers])
    flags = np.nan_to_num(numbers["extrapolated"], nan=2).astype(int).tolist()
    columns = [
        _input_lines(job, predicted, verbatim),
        csv_numbers(leading),
        [_FLAGS[flag] for flag in flags],
    ]
    if "residual" in numbers:
        columns.append(csv_numbers(numbers["residual"][:, None]))
    if predicted.notes is not None:
        columns.append([note.encode() for note in predicted.notes])
    return b"\n".join([*map(b",".join, zip(*columns, strict=True)), b""])


def _json(job: Job, predicted: Predicted) -> bytes:
    results = result_columns(predicted)
    names = [*unique_names(job), *results]
    rows = zip(cell_rows(job, predicted), zip(*results.values(), strict=True), strict=True)
    records = (dict(zip(names, (*cells, *own), strict=True)) for cells, own in rows)
    return ",\n".join([orjson.dumps(record).decode() for record in records]).encode()


def _grid(job: Job, predicted: Predicted, digits: int | None) -> Grid:
    columns: list[Sequence[str]] = list(zip(*cell_rows(job, predicted), strict=True))
    is_numeric = [False] * len(columns)
    results = result_columns(predicted)
    if digits is None:
        centre, upper = results["predicted"][0], results.get("upper", [None])[0]
        digits = digits_to_resolve(centre, upper - centre) if centre and upper else DEFAULT_DIGITS
    for name, values in results.items():
        is_numeric.append(name not in ("extrapolated", "note"))
        columns.append(
            [
                "" if value is None else number(value, digits) if is_numeric[-1] else str(value).lower()
                for value in values
            ]
        )
    return Grid("", [*input_names(job), *results], columns, is_numeric)
