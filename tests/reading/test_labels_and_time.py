"""Labels that look like numbers, terms as labels, and time that wraps."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from pyarrow import parquet
from support import close, codes, run, same_fit

import regfit

PLANTS = "plant,y\n" + "".join(f"1.{i},{i % 4 + j / 5}\n" for i in range(1, 13) for j in (0, 1))


def test_a_unit_is_named_as_it_is_written(write):
    assert regfit.fit(write(PLANTS), "y", "1", random="plant").random[0].levels == 12
    assert regfit.fit(write(PLANTS), "y", "1", cluster="plant").method.clusters == 12


def test_elsewhere_two_spellings_are_one_level_with_a_notice(write):
    fit = regfit.fit(write(PLANTS), "y", "factor(plant)")
    assert len(fit.coefficients) == 11 and "'1.1' and '1.10'" in dict(fit.notices)["similar_levels"]
    assert "similar_levels" in codes(regfit.fit(write(PLANTS), "y", "1", where="plant==1.1"))


def test_a_second_spelling_is_noticed_in_a_later_block(write, small_blocks):
    small_blocks()
    rows = "".join(f"{i % 5},{i % 7}\n" for i in range(1000))
    fit = regfit.fit(write(f"plant,y\n{rows}" + "3.0,1\n" * 300), "y", "factor(plant)")
    assert len(fit.coefficients) == 5 and "'3' and '3.0'" in dict(fit.notices)["similar_levels"]


@pytest.mark.parametrize("test, mean", [("id==007", 1.5), ("id==7", 15), ("id!=007", 20), ("id==8", 25)])
def test_where_tells_007_from_7(write, test, mean):
    fit = regfit.fit(write("id,y\n007,1\n007,2\n7,10\n7,20\n08,20\n08,30\n"), "y", "1", where=test)
    assert fit.estimates["(Intercept)"] == pytest.approx(mean)


DAYS = pd.DataFrame({"date": pd.date_range("2001-01-05", periods=80, freq="23D")}).assign(
    year=lambda data: data.date.dt.year,
    x=np.random.default_rng(0).normal(size=80),
    y=lambda data: data.x + np.random.default_rng(1).normal(size=80) + data.year % 3,
)


@pytest.mark.parametrize("option", ["cluster", "random", "fold_column"])
def test_a_term_serves_as_a_label(option):
    same_fit(
        regfit.fit(DAYS, "y", "x", **{option: "year(date)"}), regfit.fit(DAYS, "y", "x", **{option: "year"})
    )


def test_a_term_makes_groups_and_factors_that_a_saved_model_keeps():
    new = DAYS.drop(columns="year")
    for computed, plain in [
        ({"x": "x", "by": "year(date)"}, {"x": "x", "by": "year"}),
        ({"compare": "year(date)"}, {"compare": "year"}),
    ]:
        regfit.fit(new, "y", save="m.json", **computed)
        close(
            regfit.predict("m.json", new)["upper"],
            regfit.predict(regfit.fit(DAYS, "y", **plain), DAYS)["upper"],
        )


BLOOMS = "year,date\n2001,2000-12-27\n2002,2001-12-30\n2003,2003-01-02\n2004,2003-12-31\n2005,2005-01-09\n"


def test_blooms_on_both_sides_of_new_year(write):
    assert "doy(date,10-01)" in run("fit", write(BLOOMS), "--y", "doy(date)", "--x", "year", status=1).err
    fit = regfit.fit(write(BLOOMS), "doy(date,10-01)", "year", save="m.json")
    close(fit.estimates["year"], np.polyfit(range(5), [-4, -1, 2, 0, 9], 1)[0])
    assert regfit.predict("m.json", at={"year": 2001})["month_day"] == ["Dec 27"]
    assert regfit.fit(write(BLOOMS), "doy(date,01-01)", "1").estimates["(Intercept)"] == pytest.approx(220.4)
    assert "new_year" in codes(regfit.fit(write(BLOOMS), "year", "doy(date)"))


def test_groups_may_flower_in_different_seasons(write):
    text = "tree,date\n" + "".join(f"plum,200{i}-01-1{i}\nmaple,200{i}-12-0{i}\n" for i in (1, 2, 4))
    assert len(regfit.fit(write(text), "doy(date)", "1", by="tree").groups.fits()) == 2


def workbook(rows, number_format, epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for row in [("t", "y"), *rows]:
        book.active.append(row)
    for cell in book.active["A"][1:]:
        cell.number_format = number_format
    book.save("book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_hours_past_a_day_in_either_date_system(epoch):
    fit = regfit.fit(
        workbook([(h / 24, 2 * h + h % 5) for h in (0, 6, 24, 36, 48)], "h:mm", epoch), "y", "hours(t)"
    )
    close(fit.estimates["hours(t)"], 2 + np.polyfit([0, 6, 24, 36, 48], [0, 1, 4, 1, 3], 1)[0])


def test_real_dates_of_1904_stay_dates():
    rows = [(datetime.date(year, 1, 20), year % 3) for year in range(1902, 1908)]
    assert regfit.fit(workbook(rows, "yyyy-mm-dd"), "y", "year(t)").n == 6


def test_parquet_gives_what_csv_would():
    x = pa.array([0.1, 0.2, 0.4, 0.7, 1234.56, 3e-9], pa.float32())
    g = pa.array(["treated", "control"] * 3).dictionary_encode()
    parquet.write_table(pa.table({"x": x, "g": g, "y": [1, 3, 2, 5, 4, 9]}), "d.parquet")
    assert regfit.fit("d.parquet", "y", "x", where="x<=0.4").n == 4
    assert regfit.fit("d.parquet", "y", "g").method.baselines == {"g": "control"}
    assert [regfit.fit("d.parquet", "y", "1", where=f"x!={x}").n for x in ("1234.56", "3e-9")] == [5, 5]


def test_an_open_document_sheet():
    cells = [["x", "y"], [1, 2.1], [2, 3.9], [3, 6.2]]
    as_text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    as_number = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = (
        "".join((as_text if isinstance(cell, str) else as_number).format(cell) for cell in row)
        for row in cells
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("d.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr(
            "content.xml",
            f'<office:spreadsheet><table:table table:name="S">{table}</table:table></office:spreadsheet>',
        )
    assert regfit.fit("d.ods", "y").estimates["x"] == pytest.approx(2.05)


def test_a_file_named_twice_is_refused(write):
    assert "same file" in run("fit", write("x,y\n1,2\n2,3\n3,5\n"), "./data.csv", "--y", "y", status=2).err


def test_micro_in_cp1252(write):
    fit = regfit.fit(write("conc (µM),y\r\n1,1\r\n2,2.1\r\n3,2.9\r\n".encode("cp1252")), "y")
    assert "conc (µM)" in fit.estimates
