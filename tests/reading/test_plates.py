"""Plates as grids, numbers in labels, and dates without a year."""

from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from support import close, codes, csv_rows, run, same_fit

import regfit
from regfit import limits
from regfit.read.text.head import Head

LETTERS = [*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AA", "AB", "AC", "AD", "AE", "AF"]


def plate(rows=8, columns=12):
    random = np.random.default_rng(rows)
    conc = random.integers(1, 99, (rows, columns))
    return (0.01 * conc + random.normal(0, 0.1, conc.shape)).round(3), conc


def grid(corner, values, title=None):
    rows = [
        [corner, *range(1, values.shape[1] + 1)],
        *([letter, *row] for letter, row in zip(LETTERS, values.tolist(), strict=False)),
    ]
    return [[title], *rows] if title else rows


def save(rows, name="p.csv", separator=",", point="."):
    Path(name).write_text("".join(separator.join(map(str, row)).replace(".", point) + "\n" for row in rows))


def long_fit(od, conc):
    return regfit.fit({"OD": od.ravel(), "conc": conc.ravel()}, "OD", "conc")


@pytest.mark.parametrize("size", [(2, 3), (4, 6), (8, 12), (16, 24), (32, 48)])
def test_every_size_is_its_long_table(size):
    od, conc = plate(*size)
    save([*grid("OD", od), [], *grid("conc", conc)])
    same_fit(regfit.fit("p.csv", "OD"), long_fit(od, conc))


@pytest.mark.parametrize("style", [(",", "."), (";", ","), ("\t", ",")])
def test_grids_as_they_are_typed(style):
    od, conc = plate()
    beside = [[*left, "", *right] for left, right in zip(grid("", od), grid("", conc), strict=True)]
    for rows in (
        [["Assay 7"], [], *grid("", od, "OD"), *grid("<>", conc, "conc:")],
        [["", "", *row] for row in (["OD"], [""], *grid("", od), [], *grid("conc", conc, "Layout"))],
        [["OD", *[""] * 13, "conc"], *beside],
        [line for row in (*grid("OD", od), *grid("conc", conc)) for line in (row, [""] * 13)],
    ):
        save(rows, "p.csv", *style)
        same_fit(regfit.fit("p.csv", "OD", "conc"), long_fit(od, conc))


def test_a_workbook_with_the_layout_on_another_sheet():
    (od, conc), book = plate(), Workbook()
    for sheet, rows in (
        (book.active, grid("OD", od)),
        (book.create_sheet("Layout"), grid(None, conc, "conc")),
    ):
        for row in rows:
            sheet.append(row)
    book.save("p.xlsx")
    same_fit(regfit.fit("p.xlsx", "OD", "conc", join="p.xlsx#Layout"), long_fit(od, conc))


def test_several_plates_share_one_layout():
    od, conc = plate()
    save([*grid("conc", conc), [], *grid("OD", od), [], *grid("OD", od + 1)])
    fit = regfit.fit("p.csv", "OD", "conc,factor(plate)")
    close(
        [fit.n, fit.estimates["plate[2]"], fit.estimates["conc"]],
        [192, 1, long_fit(od, conc).estimates["conc"]],
    )


def test_a_readers_export_with_a_stopped_run_and_results_after_it(monkeypatch):
    monkeypatch.setattr(limits, "HEAD_BYTES", 300)
    (od, conc), wells = plate(2, 3), ["A1", "A2", "A3", "B1", "B2", "B3"]
    run_rows = [[f"0:{minute:02}:00", *(od.ravel() * minute + minute % 2).round(3)] for minute in range(50)]
    results = [["", 1, 2, 3]]
    for letter, first, second in zip("AB", od, conc, strict=True):
        results += [[letter, *first, "Max V"], ["", *second, "Lag"]]
    save(
        [["Reader", "x"], [], ["Time", *wells], *run_rows, *[["0:00:00"]] * 9, [], ["Results"], *results],
        separator="\t",
    )
    save(grid("strain", np.array([list("aab"), list("abb")])), "l.csv")
    close(regfit.fit("p.csv", "Max V", "Lag").estimates["Lag"], long_fit(od, conc).estimates["conc"])
    fit = regfit.fit("p.csv", "A1..B3", "minutes(Time)*strain", stack="well", join="l.csv")
    assert fit.n == 300 and "after_table" in codes(fit)
    close(
        fit.estimates["minutes(Time):strain[b]"],
        od.ravel()[[2, 4, 5]].mean() - od.ravel()[[0, 1, 3]].mean(),
        1e-6,
    )


def test_a_table_that_only_looks_like_a_grid_stays_a_table():
    save(grid("line", plate(3, 3)[0]))
    assert regfit.fit("p.csv", "1..3", "line", stack="replicate").n == 9


def test_a_very_wide_table_with_a_letter_b_in_it_stays_a_table():
    """Its lines count "2,3" thousands of times, as the head of a grid does once."""
    header = ["y", "batch", *(f"v{i}" for i in range(20_000))]
    save([header, *([i**2, f"b{i % 2}", *[2, 3 + i / 10] * 10_000] for i in range(8))])
    assert regfit.fit("p.csv", "y", "v1").n == 8


def test_a_long_table_that_counts_above_a_letter_is_not_read_ahead(monkeypatch):
    """Looking through all of it for grids would hold it in memory."""
    save([["trt", "rep", "day", "y"], *([trt, 2, 3, i % 7 + 0.5] for i in range(300) for trt in "ab")])
    monkeypatch.setattr(limits, "HEAD_BYTES", 300)
    sizes, read_to = [], Head.read_to
    monkeypatch.setattr(Head, "read_to", lambda head, size: sizes.append(size) or read_to(head, size))
    assert regfit.fit("p.csv", "y", "trt").n == 600
    assert sizes == [300]


def test_a_bad_cell_is_named_by_its_well():
    od, conc = plate()
    cells = od.astype(object)
    cells[2, 4] = "OVRFLW"
    save([*grid("OD", cells), [], *grid("conc", conc)])
    assert "p.csv, well C5, column 'OD': 'OVRFLW'" in run("fit", "p.csv", "-y", "OD", status=1).err
    assert regfit.fit("p.csv", "OD", na="OVRFLW").n == 95


def test_the_limit_on_a_file_of_plates(monkeypatch):
    save(grid("OD", plate()[0]) * 20)
    monkeypatch.setattr(limits, "HEAD_BYTES", 300)
    monkeypatch.setattr(limits, "MAX_PLATE_BYTES", 5000)
    with pytest.raises(regfit.DataError, match="limit of 5,000 bytes"):
        regfit.fit("p.csv", "OD", "row")


@given(
    st.lists(
        st.tuples(
            st.integers(0, 7),
            st.integers(0, 4),
            st.sampled_from(["", "A", "B", "1", "2", "3", "OD", '"', ",", "\n"]),
        ),
        max_size=6,
    )
)
def test_a_damaged_plate_is_read_or_refused(edits):
    rows = [[*row, ""] for row in (*grid("OD", plate(3, 3)[0]), *grid("conc", plate(3, 3)[1]))]
    for row, column, cell in edits:
        rows[row][column] = cell
    save(rows)
    with suppress(regfit.RegfitError):
        assert regfit.fit("p.csv", "OD", "conc").n <= 20


def numbers_in(labels, term="number(x)"):
    """By fitting a column of them to the same column's position."""
    fit = regfit.fit({"x": labels, "id": [f"r{i}" for i in range(len(labels))]}, term, "id", ridge=1e-12)
    return regfit.predict(fit, {"id": [f"r{i}" for i in range(len(labels))]})["predicted"]


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["Day 3", "day-10", "Day -2", "Week 2"], [3, 10, -2, 14]),
        (["t08", "t9", "t10.5"], [8, 9, 10.5]),
        (["0", "10 nM", "0.1 µM", "1uM", "１ mM"], [0, 10, 100, 1e3, 1e6]),
        (["GA3 0,5 mg/L", "GA3 1 g/L", "GA3_20mg/L"], [0.5, 1000, 20]),
        (["10⁻⁶ M", "10^-5 M", "3×10^-7 M", "1e-8 M"], [1e-6, 1e-5, 3e-7, 1e-8]),
        (["30 min", "2 h", "1 day"], [30, 120, 1440]),
        (["3日目", "1週", "１０日"], [3, 7, 10]),
    ],
)
def test_the_number_in_a_label(labels, numbers):
    close(numbers_in(labels), numbers, 1e-6, 1e-8 * max(numbers))


@pytest.mark.parametrize("odd", ["Mock", "5 mg", "50", "1:100", "2,4-D 10 nM", "<1 nM"])
def test_a_label_that_is_in_doubt_is_refused_and_its_hint_works(odd):
    with pytest.raises(regfit.DataError, match="Give its number") as caught:
        numbers_in(labels := ["10 nM", "1 uM", odd])
    close(numbers_in(labels, str(caught.value).split("as in ")[1][:-1]), [10, 1000, 0], 1e-6, 1e-5)


@pytest.mark.parametrize("term", ["number(dose,Mock=0)", "factor(number(dose,Mock=0))"])
def test_a_saved_model_keeps_its_unit(term):
    Path("d.csv").write_text("Mock,10 nM,1 µM,10 µM\n40,36,30,9\n42,39,28,8\n")
    assert (
        "is in nM"
        in run("fit", "d.csv", "-y", "@1..@4", "--stack", "dose", "-x", term, "--save", "m.json").err
    )
    first, second = (
        csv_rows(run("predict", "m.json", "--at", f"dose={dose}").out)[0]["predicted"]
        for dose in ("10 µM", "10000 nM")
    )
    assert first == second and float(first) < 9


@given(st.text("0123456789.,-+e^ ⁻⁶×xnMµ%日", max_size=8))
def test_any_label_is_read_or_refused(label):
    with suppress(regfit.RegfitError):
        assert regfit.fit({"x": ["1 nM", "2 nM", "4 nM", label], "y": [1, 2, 3, 5]}, "y", "number(x)").n in (
            3,
            4,
        )


def days_of(text, term, **options):
    Path("d.csv").write_text(text)
    rows = regfit.fit(
        "d.csv", term, "1", date_format=options.pop("form", "%m%d"), show="rows", **options
    ).table("rows")
    return [row.fitted + row.residual for row in rows]


def test_a_date_without_a_year_takes_its_rows():
    close(days_of("year,d\n2000,328\n2001,328\n2004,229\n2001,111\n", "doy(d,01-01)"), [88, 87, 60, 11])
    close(days_of("年,d\n2000,3/28\n2001,3/28\n2003,4/1\n", "doy(d)", form="%m/%d"), [88, 87, 91])
    close(
        days_of(
            "site,2000,rm,2001,rm,2002\na,1228,8,103,8,0\n", "doy(2000..2002,10-01)", stack="year", na="0"
        ),
        [-3, 3],
    )
    close(
        days_of("year,d\n2000,328\n2001,301\n", "days(d)"),
        [(date(*each) - date(1970, 1, 1)).days for each in ((2000, 3, 28), (2001, 3, 1))],
    )
    with pytest.raises(regfit.DataError, match=r"line 3: 'd' has a date that the year 2001 lacks"):
        days_of("year,d\n2000,328\n2001,229\n", "doy(d)")
    Path("d.csv").write_text("d\n328\n401\n")
    assert "no_year" in codes(regfit.fit("d.csv", "doy(d)", "1", date_format="%m%d"))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y/%-m/%-d", "%d.%m.%Y", "%-m/%-d/%Y"])
def test_many_dates_at_once_are_those_one_by_one(form):
    days = pd.date_range("1899-11-20", periods=400, freq="97D")
    frame = pd.DataFrame(
        {
            "d": days.strftime(form),
            "doy": days.day_of_year,
            "year": days.year,
            "days": (days - pd.Timestamp(0)).days,
        }
    )
    frame.to_csv("d.csv", index=False)
    for name in ("doy", "year", "days"):
        close(list(regfit.fit("d.csv", name, f"{name}(d)").estimates.values()), [0, 1], atol=1e-9)
    frame.loc[300, "d"] = pd.Timestamp("2001-02-28").strftime(form).replace("28", "29")
    frame.to_csv("d.csv", index=False)
    with pytest.raises(regfit.DataError, match="line 302"):
        regfit.fit("d.csv", "doy", "year(d)")
