"""A file as people save it gives the same fit as a clean one, or an error that names the cause."""

import bz2
import gzip
import io
import lzma
from datetime import date, timedelta

import openpyxl
import pyarrow
import pytest
from support import close, codes, csv_rows, run, same_fit

import regfit

ROWS = [
    ("p1", "0.25", "-1.5"),
    ("p2", "1", "0.75"),
    ("p3", "2.5", "3"),
    ("p4", "4", "4.25"),
    ("p5", "9", "12.5"),
]
NAMES = ("plant", "dose", "growth")


def table(separator=",", names=NAMES, rows=ROWS, cell=str, end="\n"):
    return "".join(separator.join(map(cell, row)) + end for row in (names, *rows) if row)


CLEAN = table()
HEADER, BODY = CLEAN.split("\n", 1)
SAME = {
    "CRLF": table(end="\r\n"),
    "CR": table(end="\r"),
    "doubled CR": table(end="\r\r\n"),
    "no last line end": CLEAN[:-1],
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": table("\t", end="\r\n").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": ("Größe der Blätter\n" + CLEAN).encode("cp1252"),
    "cp932 with bars": table("|", ("ポット番号", "dose", "growth")).encode("cp932"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": table(";", cell=lambda cell: cell.replace(".", ",")),
    "quoted decimal commas": table(cell=lambda cell: f'"{cell.replace(".", ",")}"'),
    "sep line": "sep=;\n" + table(";"),
    "aligned": table("", cell=lambda cell: f"{cell:>9}"),
    "padded": table(" , "),
    "padded quotes": table(" , ", cell=lambda cell: f'"{cell}"'),
    "trailing separators": table(end=",\n"),
    "trailing separators in rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header only": HEADER + ",\n" + BODY,
    "title": "growth against dose, 2024\n\n" + CLEAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "settings that use the names": "response,growth\ndose,5\n\n" + CLEAN,
    "header as a comment": "# " + table(" "),
    "row names": '"dose" "growth"\n' + table(" ", names=None),
    "units": f"{HEADER}\n,µM,mm\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-\n{BODY}",
    "blank rows": CLEAN.replace("p3", "\n,,\n  \np3") + ",,\n" * 500,
    "comments": CLEAN.replace("p3", "# p9,9,99\n#p8,8,8\np3"),
    "labels that start with #": CLEAN.replace("\np", "\n#"),
    "totals": CLEAN + "Total,16.75,19\nMean,3.35,3.8\nSD,3.5,5.3\nn,5,5\n",
    "a summary for each group": CLEAN.replace("p3", "Mean,0.625,-0.375\nSD,0.53,1.59\np3") + "Mean,5.2,6.6\n",
    "results below": CLEAN + "\nslope,1.5,0.1\nintercept,-1.2,0.4\n",
    "another table below": CLEAN + "\nWells\nwell,OD\nA1,0.3\nA2,0.4\n",
    "numbers of another shape below": CLEAN + "\n1,2\n3,4\n",
    "another table above": "well,OD\nA1,0.3\nA2,0.4\n\n" + CLEAN,
    "joined by cat": CLEAN.replace("p3", f"\ufeff{HEADER}\np3"),
    "xz": lzma.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "zstd": pyarrow.compress(CLEAN.encode(), "zstd", asbytes=True),
    "Japanese totals": CLEAN + ",,\n合計,16.75,19\n※備考,,\n",
    "footnote": CLEAN + "\nMeasured at 25 C, twice\n",
    "other case and width": table(names=("Plant", " ＤＯＳＥ", "Growth ")),
    "typographic digits": CLEAN.replace("-1.5", "−１.５").replace("0.25", ".25").replace(",9,", ",9E+00,"),
    "inch marks": CLEAN.replace("p2", '6" pot').replace("p4", '"big" pot'),
    "line break in a cell": CLEAN.replace("p2", '"two\nlines"'),
}


def numbers(fit):
    return [fit.n, fit.rows_dropped, *fit.estimates.values(), fit.statistics.sigma]


@pytest.mark.parametrize("form", SAME)
@pytest.mark.parametrize("y, x", [("growth", "dose"), ("@3", "@2")])
def test_same_as_clean(write, form, y, x):
    assert numbers(regfit.fit(write(SAME[form]), y, x)) == numbers(regfit.fit(write(CLEAN), "growth", "dose"))


REFUSED = {
    "stray text": (CLEAN.replace("2.5,3", "n.d.,3"), ["line 4", "'dose'", "n.d.", "na='n.d.'"]),
    "a failed first reading": (CLEAN.replace("0.25,-1.5", "#DIV/0!,#DIV/0!"), ["line 2", "#DIV/0!"]),
    "a failed last reading": (CLEAN + "p6,<0.01,<0.01\n", ["line 7", "<0.01"]),
    "mostly text": (table(rows=[("p", "low", "1")] * 4 + ROWS[:1]), ["line 2", "factor(dose)"]),
    "units in every cell": (table(rows=[(p, f"{x} mg", y) for p, x, y in ROWS]), ["line 2", "0.25 mg"]),
    **{
        text: (CLEAN.replace(",4,", f",{text},"), ["line 5", text])
        for text in ("1_0", "10²", "inf", "1e999", "0x1")
    },
    "short row": (CLEAN.replace("p2,1,", "p2,"), ["line 3", "2 cells"]),
    "short row among trailing separators": (table(end=",\n").replace("p2,1,", "p2,"), ["line 3"]),
    "every row short": (table(names=(*NAMES, "more")), ["line 2", "3 cells"]),
    "long row": (CLEAN.replace("2.5,3", "2,5,3"), ["line 4", "4 cells"]),
    "every row long": (table(rows=[(p, "1,5", y) for p, _, y in ROWS]), ["line 2", "4 cells"]),
    "two stray quotes": (CLEAN.replace("p2", '"p2').replace("p4", 'p4"'), ["line 3", "quote"]),
    "open quote": (CLEAN.replace("p3", '"p3'), ["line 4", "quote"]),
    "line numbers count breaks in cells": (CLEAN.replace("p1", '"a\nb"').replace(",4,", ",x,"), ["line 6"]),
    "either mark": ("dose\tgrowth\n1,250\t1\n2,500\t3\n3,750\t4\n", ["line 2", "decimal=','"]),
    "two marks": (table(";").replace("0.25", "0,25").replace(";4;", ";4.5;"), ["line 2", "0,25"]),
    "repeated name": (table(names=("dose", "dose", "growth")), ["@1, @2"]),
    "cut archive": (gzip.compress(CLEAN.encode())[:-12], ["data.csv", "gzip"]),
    "not a workbook": (b"PK\x03\x04nothing", ["workbook"]),
    "empty": ("\n\n", ["empty"]),
    "header only": (HEADER, ["no rows"]),
    "misspelt": (CLEAN.replace("dose", "does"), ["Did you mean 'does'", "delimiter="]),
    "a total that the numbers deny": (CLEAN.replace("p3", "Total"), ["line 4", "where=", "lines='1-6'"]),
    "two tables": (f"{CLEAN}\nRun 2\n{CLEAN}", ["1-6 and 9-14", "lines="]),
    "a tar archive": (gzip.compress(bytes(257) + b"ustar" + bytes(300)), ["tar archive"]),
    "a PDF": (b"%PDF-1.4\n\xe2\xe3\xcf\xd3", ["PDF"]),
    "cut xz": (lzma.compress(CLEAN.encode())[:-12], ["xz"]),
    "cut zstd": (pyarrow.compress(CLEAN.encode(), "zstd", asbytes=True)[:-5], ["zstd"]),
}


@pytest.mark.parametrize("form", REFUSED)
def test_refused_with_the_cause(write, form):
    content, words = REFUSED[form]
    with pytest.raises(regfit.DataError) as caught:
        regfit.fit(write(content), "growth", "dose")
    assert [word for word in words if word not in str(caught.value)] == []


def test_numeric_levels_share_one_decimal_mark(write, small_blocks):
    doubtful = write("dose;y\n1,125;1\n1,125;2\n1,250;3\n1,250;5\n")
    with pytest.raises(regfit.DataError, match=r"line 2.*decimal="):
        regfit.fit(doubtful, "y", "factor(dose)")
    assert "dose[1.25]" in regfit.fit(doubtful, "y", "factor(dose)", decimal=",").estimates
    small_blocks()
    doses = ["0"] * 2500 + ["0,5"] * 2500 + ["1,250"] * 2500
    late = write("dose;y\n" + "".join(f"{dose};{i % 7}\n" for i, dose in enumerate(doses)))
    for data in (late, {"dose": doses, "y": [i % 7 for i in range(len(doses))]}):
        assert list(regfit.fit(data, "y", "factor(dose)").estimates)[1:] == ["dose[0.5]", "dose[1.25]"]


def test_every_row_set_aside_gets_a_notice(write):
    fit = regfit.fit(write(f"Trial\n{HEADER}\n,µM,mm\n# old\n{BODY}Total,1,2\nSee notes\n"), "growth", "dose")
    assert sorted(codes(fit)) == ["closing_row", "closing_row", "comment_rows", "sub_header", "title_rows"]


def test_a_level_called_sd_is_not_a_summary(write):
    fit = regfit.fit(write("day,y\nLD,1\nLD,2\nSD,4\nSD,6\n"), "y", "day")
    assert fit.estimates == {"(Intercept)": 1.5, "day[SD]": 3.5}


def test_missing_marks(write):
    marks = ["", "NA", "n/a", "#N/A", "NaN", "null", ".", "-", "---", "***", "///", "欠測", "-999.0", "lost"]
    content = "dose,growth\n" + "".join(f"{mark},1\n" for mark in marks) + "1,2\n2,3\n4,4\n"
    fit = regfit.fit(write(content), "growth", na=["-999", "lost"])
    assert (fit.n, fit.rows_dropped) == (3, len(marks))


def test_levels(write):
    fit = regfit.fit(write("g,y\nWT,1\nWT ,2\nＷＴ,3\nNone,5\n-,7\nwt,8\nNA,9\n,9\nx²,1\nx2,4\n"), "y", "g")
    assert list(fit.estimates)[1:] == ["g[None]", "g[WT]", "g[wt]", "g[x2]", "g[x²]"]
    assert fit.rows_dropped == 2 and "similar_levels" in codes(fit)


@pytest.mark.parametrize(
    "cells, decimal",
    [("1,250.5 2,000 3,000,000", None), ("1.250,5 2.000 3.000.000", None), ("1.250,5 2.000 3.000.000", ",")],
)
def test_thousands(write, cells, decimal):
    content = "x\ty\n" + "".join(f"{cell}\t{y}\n" for cell, y in zip(cells.split(), (1, 2, 4), strict=True))
    same_fit(
        regfit.fit(write(content), "y", decimal=decimal),
        regfit.fit({"x": [1250.5, 2e3, 3e6], "y": [1, 2, 4]}, "y"),
    )


def test_a_weather_download_with_flags(write):
    lines = [
        "ダウンロードした時刻：2024/01/05",
        "",
        ",京都,京都,京都,京都",
        "年月日,平均気温(℃),平均気温(℃),日照時間(時間),日照時間(時間)",
        ",,品質情報,,品質情報",
    ]
    lines += [
        f"2023/3/{day},{2 * sun + 1 + day % 2},8,{sun},{5 + day % 4}"
        for day, sun in enumerate((1, 4, 2, 8, 6), 1)
    ]
    fit = regfit.fit(write("\r\n".join(lines).encode("cp932")), "平均気温(℃)")
    assert list(fit.estimates) == ["(Intercept)", "日照時間(時間)"] and fit.n == 5


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d", "%Y/%m/%d 00:00", "%Y年%m月%d日", "%d.%m.%Y", "%d %b %Y", "%m/%d/%Y", "%B %d, %Y"]
)
def test_dates(write, pattern):
    days = [date(2023, 12, 5) + timedelta(step) for step in (0, 20, 45, 100)]
    name = write("day;y\n" + "".join(f"{day.strftime(pattern)};{i}\n" for i, day in enumerate(days)))
    for term, values in (("doy", [339, 359, 19, 74]), ("days", [19696, 19716, 19741, 19796])):
        close(
            numbers(regfit.fit(name, "y", f"{term}(day)")),
            numbers(regfit.fit({"x": values, "y": range(4)}, "y")),
        )


def test_dates_that_could_be_swapped(write):
    name = write("day,y\n01/02/2024,1\n01/03/2024,2\n01/05/2024,3\n")
    with pytest.raises(regfit.DataError, match="date_format="):
        regfit.fit(name, "y", "doy(day)")
    same_fit(
        regfit.fit(name, "y", "doy(day)", date_format="%m/%d/%Y"),
        regfit.fit({"doy(day)": [2, 3, 5], "y": [1, 2, 3]}, "y"),
    )


def test_two_columns_of_one_name_can_both_be_used(write):
    fit = regfit.fit(write("x,x,y\n1,5,2\n2,3,3\n3,9,7\n4,1,5\n"), "y", "@1,@2")
    assert list(fit.estimates)[1:] == ["x@1", "x@2"]


def test_no_header(write):
    name = write(BODY)
    with pytest.raises(regfit.DataError, match="no_header=True"):
        regfit.fit(name, "@3", "@2")
    assert regfit.fit(name, "@3", "@2", no_header=True).n == 5
    assert regfit.fit(name, "@3", "@2", header_line=1).n == 4


def workbook(*extra):
    book = openpyxl.Workbook()
    book.active.append(["notes only"])
    sheet = book.create_sheet("結果")
    for row in [["Trial"], [], NAMES, *((p, float(x), float(y)) for p, x, y in ROWS), *extra]:
        sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_workbook(write):
    want = numbers(regfit.fit(write(CLEAN), "growth"))
    for sheet in ("結果", "2"):
        assert (
            numbers(regfit.fit(write(workbook(["Total", 1, 2]), "book.xlsx"), "growth", sheet=sheet)) == want
        )
    with pytest.raises(regfit.DataError, match=r"line 9.*#DIV/0!"):
        regfit.fit(write(workbook(["p6", "#DIV/0!", 2]), "book.xlsx"), "growth", sheet="2")
    with pytest.raises(regfit.DataError, match="sheet="):
        regfit.fit("book.xlsx", "growth")


def test_several_files(write):
    first = write(table(rows=ROWS[:2], end=",\n"), "a.csv")
    second = write(table(";", NAMES[::-1], [row[::-1] for row in ROWS[2:]]), "b.csv")
    same_fit(regfit.fit([first, second], "growth"), regfit.fit(write(CLEAN), "growth"))
    with pytest.raises(regfit.DataError, match="same columns"):
        regfit.fit([first, write("dose,growth\n1,2\n", "c.csv")], "growth")
    with pytest.raises(regfit.DataError, match=r"d\.csv, line 3"):
        regfit.fit([first, write(CLEAN.replace("p2,1", "p2,0"), "d.csv")], "growth", "log(dose)")


def test_predict_returns_cells_as_they_were(write):
    regfit.fit(write(CLEAN), "growth", save="m.json")
    cells = ["007", 'say "hi"', "a,b", "two\r\nlines", "ʤ", " padded ", ""]
    content = (
        "note,dose\r\n"
        + "".join('"' + cell.replace('"', '""') + '",1.50\r\n' for cell in cells)
        + "last,\r\n"
    )
    rows = csv_rows(run("predict", "m.json", write(content)).out)
    assert [row["note"] for row in rows] == [*cells, "last"]
    assert rows[0]["dose"] == "1.50" and rows[-1]["predicted"] == ""


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_known_whatever_its_letters(write, encoding):
    """Some have a byte that, taken out of its place, would be half of a surrogate pair."""
    for label in [*map(chr, range(0x30D0, 0x30E2)), "葉", "吸光度", "Größe", "𠮷"]:
        text = f"\ufeff試験の結果\nx\ty\tg\n1\t2\ta\n2\t4\t{label}\n3\t5\ta\n4\t9\t{label}\n5\t9\ta\n"
        assert f"g[{label}]" in regfit.fit(write(text.encode(encoding)), "y", "x,factor(g,ref=a)").estimates
