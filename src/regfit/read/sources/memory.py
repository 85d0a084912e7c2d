"""A data frame, a mapping of columns or a Parquet file as a table."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
lazy import pyarrow
lazy from pyarrow import parquet

from regfit import limits
from regfit.errors import DataError, Notice, UsageError, quoted
from regfit.options import flag
from regfit.read.cells.columns import Columns, Traits, kind_of
from regfit.read.cells.fields import Cells, Field, NumberField, Unsettled
from regfit.read.cells.values import MissingMarks, proven_point
from regfit.read.layout.header import SAMPLE_ROWS
from regfit.read.sources.frames import Series, series_of
from regfit.read.table import Block, Converter, Request, bad_cell_error
from regfit.read.text.source import Source
from regfit.runtime.threads import ordered_map
from regfit.settings import Reading

_NUMBERS_SAMPLED = 20
DATA_FORMS = (
    "data must be a path, a list of paths, a data frame, or a mapping from names to columns. "
    "For arrays, write fit({'y': y, 'x1': X[:, 0], 'x2': X[:, 1]}, 'y')."
)


class MemoryTable:
    computed: Sequence[int] = ()

    def __init__(
        self, data: Any, settings: Reading, source: str = "the data", auxiliary: Collection[str] = ()
    ) -> None:
        """The `auxiliary` columns are used only when they are asked for."""
        for option in ("encoding", "delimiter", "header_line", "no_header", "sheet", "lines"):
            if getattr(settings, option):
                raise UsageError(f"{flag(option)} applies only to text files and workbooks.")
        self.header, self._series = _named_columns(data)
        self.notices: list[Notice] = []
        self._settings = settings
        if not self.header:
            raise DataError(f"{source} is empty.")
        for name, series in zip(self.header, self._series, strict=True):
            if series.shape != self._series[0].shape[:1]:
                raise DataError(f"column {quoted(name)} must be one sequence, as long as the other columns.")
        traits = [
            self._traits(series)._replace(is_flag=name in auxiliary)
            for name, series in zip(self.header, self._series, strict=True)
        ]
        points = [
            "." if series.is_numeric else settings.point(proven_point(series_traits.sample))
            for series, series_traits in zip(self._series, traits, strict=True)
        ]
        self.columns = Columns(self.header, traits, points, source, has_extra_marks=bool(settings.na))

    def _traits(self, series: Series) -> Traits:
        if series.is_numeric:
            # Only whole numbers have anything to tell: they may be labels.
            first = series.values[:_NUMBERS_SAMPLED].tolist()
            return Traits(
                "number",
                [f"{value:.0f}" for value in first] if all(value % 1 == 0 for value in first) else (),
            )
        sample = series.part(slice(SAMPLE_ROWS)).cells()
        if series.is_categorical:
            return Traits("text", sample, levels=series.declared_levels)
        return Traits(kind_of(sample, MissingMarks(self._settings.na)), sample)

    def locate(self, line: int) -> tuple[str | None, int]:
        return None, line

    def place(self, line: int) -> str:
        return f"{self.columns.source}, row {line}"

    def frames(self) -> Iterable[list[Series]]:
        return [self._series]

    def _parts(self, size: int) -> Iterator[tuple[int, list[Series]]]:
        done = 0
        for frame in self.frames():
            for start in range(0, len(frame[0].values), size):
                yield done + start, [series.part(slice(start, start + size)) for series in frame]
            done += len(frame[0].values)

    def scan[T](
        self, request: Request, work: Callable[[Block], T], order: list[int] | None = None, base: int = 0
    ) -> Iterator[T]:
        converter = Converter(
            self.columns, request, self._settings, lambda bad: bad_cell_error(self.place(bad.line), bad)
        )

        def read(start: int, part: list[Series], may_settle: bool) -> T:
            def cells() -> list[tuple[str, ...]]:
                columns = [
                    part[i].cells() if i >= 0 else [""] * len(lines) for i in order or range(len(part))
                ]
                return list(zip(*columns, strict=True))

            lines = np.arange(start + 1, start + 1 + len(part[0].values))
            columns = [_cells(converter, field, part[field.column.position]) for field in converter.fields]
            return work(
                Block(*converter.convert(dict(enumerate(columns)), lines, may_settle), lines + base, cells)
            )

        def attempt(piece: tuple[int, list[Series]]) -> Callable[[], T]:
            """A part that would settle a style is read again in its turn."""
            try:
                result = read(*piece, may_settle=False)
            except Unsettled:
                return lambda: read(*piece, may_settle=True)
            return lambda: result

        size = max(2000, limits.BLOCK_CELLS // max(len(converter.fields), 1))
        return (finish() for finish in ordered_map(attempt, self._parts(size)))


class ParquetTable(MemoryTable):
    """Read a batch at a time, so that memory stays flat."""

    def __init__(self, source: Source, settings: Reading) -> None:
        self._source, self._errors = source, (pyarrow.ArrowException, OSError)
        content = source.whole()
        try:
            self._file = parquet.ParquetFile(
                pyarrow.py_buffer(content) if isinstance(content, bytes) else content
            )
            first = next(self._file.iter_batches(SAMPLE_ROWS), None) or self._file.schema_arrow.empty_table()
        except self._errors as error:
            raise self._damaged(error) from error
        super().__init__(first, settings, source.name)

    def _damaged(self, error: Exception) -> DataError:
        return DataError(f"{self._source.name} is a cut-off or damaged Parquet file: {error}")

    def frames(self) -> Iterator[list[Series]]:
        try:
            for batch in self._file.iter_batches(max(2000, limits.BLOCK_CELLS // len(self.header))):
                yield _named_columns(batch)[1]
        except self._errors as error:
            raise self._damaged(error) from error


def _named_columns(data: Any) -> tuple[list[str], list[Series]]:
    for step in ("collect", "compute"):
        if hasattr(type(data), step):
            raise UsageError(f"data is a lazy frame. Pass data.{step}() instead.")
    if hasattr(type(data), "column_names"):  # pyarrow
        pairs = list(zip(data.column_names, data.columns, strict=True))
    elif hasattr(data, "items") and getattr(data, "ndim", 2) == 2:  # pandas, or a dict
        pairs = list(data.items())
    elif names := getattr(data, "columns", None) or getattr(getattr(data, "dtype", None), "names", None):
        pairs = [(name, data[name]) for name in names]  # polars, or a structured array
    elif hasattr(data, "keys") and not hasattr(data, "ndim"):
        pairs = [(name, data[name]) for name in data.keys()]  # noqa: SIM118
    else:
        raise UsageError(DATA_FORMS)
    return [str(name) for name, _ in pairs], [series_of(column) for _, column in pairs]


def _cells(converter: Converter, field: Field, series: Series) -> Cells:
    is_plain = isinstance(field, NumberField) and series.is_numeric and not converter.is_filled(field)
    return series.values if is_plain and not np.isinf(series.values).any() else series.as_texts()
