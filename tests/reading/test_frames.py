"""Data frames, Parquet files and workbooks: a column's own type is its author's word."""

import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import close, codes, run_json

import regfit

Y = [1.0, 3, 2, 7, 4, 9]
X = [1, 2, None, 5, 3, 8]


def each(make):
    return [None if x is None else make(x) for x in X]


def as_parquet(table):
    parquet.write_table(table, "data.parquet")
    return "data.parquet"


LIBRARIES = {
    "pyarrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "dict": lambda table: {name: cells for name, cells in table.to_pydict().items() if name != "unused"},
    "parquet": as_parquet,
}
TOKYO = ZoneInfo("Asia/Tokyo")
TYPES = {
    **{str(kind): (pa.array(X, kind), "x") for kind in (pa.int8(), pa.uint64(), pa.float32(), pa.float64())},
    "NaN": (pa.array(np.array(X, float)), "x"),
    "decimal": (pa.array(each(Decimal)), "x"),
    "digits as text": (pa.array(each(str)), "x"),
    "date": (pa.array(each(lambda x: date(2024, 1, x))), "doy(x)"),
    "timestamp": (pa.array(each(lambda x: datetime(2024, 1, x, 12)), pa.timestamp("ns")), "doy(x)"),
    "zoned": (pa.array(each(lambda x: datetime(2024, 1, x, 1, tzinfo=TOKYO))), "doy(x)"),
    "duration": (pa.array(each(lambda x: timedelta(days=x))), "days(x)"),
    "time": (pa.array(each(time)), "hours(x)"),
}


def numbers(fit):
    return [fit.n, fit.rows_dropped, *fit.estimates.values()]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", TYPES)
def test_every_type_of_column(library, kind):
    column, term = TYPES[kind]
    data = LIBRARIES[library](pa.table({"x": column, "y": Y, "unused": [[1]] * 6}))
    slope, intercept = np.polyfit([1, 2, 5, 3, 8], [1, 3, 7, 4, 9], 1)
    close(numbers(regfit.fit(data, "y", term)), [5, 1, intercept, slope])


@pytest.mark.parametrize("library", LIBRARIES)
def test_text_and_truth(library):
    data = LIBRARIES[library](
        pa.table({"g": each(lambda x: "ba"[x % 2]), "t": each(lambda x: x > 2), "y": Y})
    )
    assert regfit.fit(data, "y", "g").estimates == pytest.approx({"(Intercept)": 4, "g[b]": 2})
    close(numbers(regfit.fit(data, "y", "t")), [5, 1, 2, 14 / 3])


STATES = ["alive", "dead", "dead", "alive", "alive", "alive"]
ORDERED = pd.DataFrame({"s": pd.Categorical(STATES, ["unused", "dead", "alive"]), "y": Y})


@pytest.mark.parametrize(
    "make",
    [
        lambda: ORDERED,
        lambda: {"s": ORDERED.s.array, "y": Y},
        lambda: pa.table(ORDERED.assign(s=ORDERED.s.cat.as_ordered())),
        lambda: as_parquet(pa.table(ORDERED.assign(s=ORDERED.s.cat.as_ordered()))),
        lambda: pl.DataFrame({"s": pl.Series(STATES, dtype=pl.Enum(["dead", "alive"])), "y": Y}),
    ],
)
def test_a_categorical_keeps_its_order(make):
    assert list(regfit.fit(make(), "y", "s").estimates)[1:] == ["s[alive]"]
    assert regfit.fit(make(), "s", "y", family="binomial").method.modelled_level == "alive"


def test_a_polars_categorical_has_no_order_to_keep():
    frame = pl.DataFrame({"s": pl.Series(list("zzyyxx"), dtype=pl.Categorical), "y": Y})
    assert list(regfit.fit(frame, "y", "s").estimates)[1:] == ["s[y]", "s[z]"]


def test_a_categorical_of_numbers_is_a_factor():
    frame = pd.DataFrame({"dose": pd.Categorical([10, 10, 0.5, 0.5, 2, 2], [10, 0.5, 2]), "y": Y})
    fit = regfit.fit(frame, "y", "dose")
    assert fit.estimates == pytest.approx({"(Intercept)": 2, "dose[0.5]": 2.5, "dose[2]": 4.5})
    close(regfit.predict(fit, frame)["predicted"], [2, 2, 4.5, 4.5, 6.5, 6.5])


def test_masked_values_are_missing():
    masked = np.ma.masked_equal([1, 2, -999, 5, 3, 8], -999)
    close(numbers(regfit.fit({"x": masked, "y": Y}, "y")), numbers(regfit.fit({"x": X, "y": Y}, "y")))


@pytest.mark.parametrize(
    "data, y, words",
    [
        (np.ones((6, 2)), np.array(Y), r"fit\({'y': y"),
        (np.ones((6, 2)), "y", r"fit\({'y': y"),
        (pl.LazyFrame({"x": X, "y": Y}), "y", r"data.collect\(\)"),
    ],
)
def test_other_data_gets_a_pointer(data, y, words):
    with pytest.raises(regfit.UsageError, match=words):
        regfit.fit(data, y)


def test_parquet_through_a_pipe():
    with open(as_parquet(pa.table({"x": X, "y": Y})), "rb") as file:
        assert run_json("fit", "-", "--y", "y", stdin=file.read())["n"] == 5


def workbook(rows, change=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(content := io.BytesIO())
    return content.getvalue()


PLAIN = [("x", "y"), (1, 2), (2, 3), (4, 4)]


def test_hidden_sheets_are_passed_over(write):
    def hide(book):
        sheet = book.create_sheet("old", 0)
        for row in [*PLAIN, (9, 9)]:
            sheet.append(row)
        sheet.sheet_state = "hidden"

    name = write(workbook(PLAIN, hide), "book.xlsx")
    assert [regfit.fit(name, "y", sheet=sheet).n for sheet in (None, "1", "old")] == [3, 3, 4]


def test_merged_labels_fill_their_cells(write):
    def merge(book):
        for cells in ("A1:B1", "A3:A4", "A5:A6"):
            book.active.merge_cells(cells)

    rows = [("Trial",), ("g", "y"), (0.1 + 0.2, 1), (None, 2), (1, 4), (None, 7)]
    fit = regfit.fit(write(workbook(rows, merge), "book.xlsx"), "y", "factor(g)")
    assert fit.method.baselines == {"g": "0.3"} and fit.estimates["g[1]"] == 4


@pytest.mark.parametrize("style", ["[h]:mm:ss", "h:mm"])
def test_times_in_a_workbook_are_durations(write, style):
    def book(days):
        def restyle(book):
            for cell in book.active["A"][1:]:
                cell.number_format = style

        return write(workbook([("t", "y"), *zip(days, (6, 24, 37), strict=True)], restyle), "book.xlsx")

    close(numbers(regfit.fit(book([0.25, 1, 37 / 24]), "y", "hours(t)")), [3, 0, 0, 1], atol=1e-9)
    with pytest.raises(regfit.DataError):
        regfit.fit(book([0.25, 1, 1e12]), "y", "hours(t)")


@pytest.mark.parametrize("place", ["Z1048576", "XFD1048576"])
def test_one_far_note_does_not_make_a_huge_sheet(write, place):
    fit = regfit.fit(
        write(workbook(PLAIN, lambda book: book.active.__setitem__(place, "note")), "b.xlsx"), "y"
    )
    assert (fit.n, codes(fit)) == (3, ["far_cells"]) and place in fit.notices[0].message


def test_a_slice_of_a_frame_keeps_its_own_nulls():
    table = pa.table({"x": [9, None, 9, *X], "g": list("zzzababab"), "y": [0.0, 0, 0, *Y]})
    want = regfit.fit({"x": X, "g": list("ababab"), "y": Y}, "y", "x,g")
    for frame in (table.to_batches()[0][3:], pl.from_arrow(table)[3:]):
        assert numbers(regfit.fit(frame, "y", "x,g")) == numbers(want)


def test_times_that_python_cannot_hold():
    nanoseconds = pa.array([x * 10**9 + 1 for x in range(6)], pa.duration("ns"))
    close(
        *(
            numbers(regfit.fit({"t": t, "y": Y}, "y", x))
            for t, x in ((nanoseconds, "seconds(t)"), (range(6), "t"))
        )
    )
    with pytest.raises(regfit.DataError, match="too large"):
        regfit.fit({"t": pa.array([0, 1, 2, 3, 4, 10**17], pa.timestamp("s")), "y": Y}, "y", "days(t)")
