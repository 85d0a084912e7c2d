"""--join, against pandas' merge."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from support import close, codes, csv_rows, run, run_json, same_fit

import regfit
from regfit import limits

READINGS = "well,od\nA01,0.11\nA02,0.22\nB01,0.29\nB02,0.45\n"
LAYOUT = "well,dose\nA1,1\nA2,2\nB1,3\nB2,4\n"


def write(**files):
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text)


def tables(seed=0, n=400):
    random = np.random.default_rng(seed)
    pots = pd.DataFrame(
        [(site, pot) for site in ("東", "west") for pot in range(1, 21)], columns=["site", "pot"]
    )
    pots = pots.assign(dose=random.uniform(0, 5, 40).round(3), line=random.choice(["WT", "m1", "m2"], 40))
    main = pots.sample(n, replace=True, random_state=seed)[["site", "pot"]].reset_index(drop=True)
    return main.assign(age=random.uniform(size=n).round(3), y=random.normal(size=n).round(3)), pots


def message(result, code):
    return next(notice.message for notice in result.notices if notice.code == code)


@pytest.mark.parametrize("chunk", [limits.CHUNK_BYTES, 500])
def test_it_is_the_merge_whatever_the_order_the_blocks_or_the_source(chunk, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", chunk)
    monkeypatch.setattr(limits, "HEAD_BYTES", min(chunk, limits.HEAD_BYTES))
    main, pots = tables()
    wanted = regfit.fit(main.merge(pots), "y", "age,line*dose", where="dose>1")
    main.sample(frac=1, random_state=1).to_csv("main.csv", index=False)
    pots[:25].to_csv("pots1.csv", index=False)
    pots[25:].iloc[:, ::-1].to_csv("pots2.csv", index=False, sep=";", decimal=",")
    for data, join in (
        (main, pots),
        ("main.csv", "pots*.csv"),
        (main, ["pots2.csv", "pots1.csv"]),
        ("main.csv", dict(pots)),
    ):
        same_fit(regfit.fit(data, "y", "age,line*dose", where="dose>1", join=join), wanted)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["1.0", "2.50", "3", "4"], ["1", "2.5", "3.0", "4"]),
        ([" a", "Ｂ", "c ", "d"], ["a", "B", "c", "d"]),
        (["a01", "A2", "AF48", "P09"], ["A1", "A02", "AF48", "P9"]),
        (["S01", "S1", "S2", "S3"], ["S01", "S1", "S2", "S3"]),
        (["2024/3/1", "2024/3/2", "2024年3月3日", "4 Mar 2024"], [f"2024-03-0{day}" for day in range(1, 5)]),
    ],
)
def test_keys_match_as_levels_do(ours, theirs):
    write(
        d="id,y\n" + "".join(map("{},{}\n".format, ours, (2, 4, 6, 9), strict=True)),
        l="ID,x\n" + "".join(map("{},{}\n".format, theirs[::-1], (4, 3, 2, 1), strict=True)),
    )
    fit = regfit.fit("d.csv", "y", "x", join="l.csv")
    assert fit.n == 4 and message(fit, "joined") == "Joined l.csv on id."
    close(fit.estimates["x"], 2.3)


def test_rows_without_a_match_are_named_even_behind_a_filter():
    write(d="pot,od\np,1\nq,2\nr,4\nlost,5\n,6\n", l="id,dose,line\np,1,a\nq,2,a\nr,3,a\n,4,a\n")
    for where in (None, "line==a", "dose>0"):
        fit = regfit.fit("d.csv", "od", "dose", join="l.csv", on="pot=id", where=where)
        assert fit.n == 3 and "no match for 2 rows, which count as missing: lost, (blank)." in message(
            fit, "unmatched"
        )
    assert "unmatched" not in codes(
        regfit.fit("d.csv", "od", "dose", join="l.csv", on="pot=id", where="od<5")
    )


def test_several_matches_are_an_error_only_for_a_row_that_is_used():
    write(d=READINGS, l=LAYOUT + "A2,7\n")
    error = run("fit", "d.csv", "--join", "l.csv", "-y", "od", "-x", "dose", status=1).err
    assert "d.csv, line 3: 'A2' has 2 matches, such as l.csv, line 3 and l.csv, line 6" in error
    assert regfit.fit("d.csv", "od", "dose", join="l.csv", where="well!=A02").n == 3


def test_no_column_hides_another_and_the_hints_lead_to_each():
    write(d="id,y,t\na,1,1\nb,2,3\nc,4,4\nd,5,9\n", l="id,t\na,10\nb,20\nc,40\nd,50\n")
    error = run("fit", "d.csv", "--join", "l.csv", "--on", "id", "-y", "y", "-x", "t", status=1).err
    ours, theirs = re.search(r"Write '(.*)' for d.csv, or '(.*)' for l.csv", error).groups()
    same_fit(regfit.fit("d.csv", "y", ours, join="l.csv", on="id"), regfit.fit("d.csv", "y", "t"))
    close(regfit.fit("d.csv", "y", theirs, join="l.csv", on="id").estimates["t"], 0.1)


def test_a_shared_column_that_is_no_key_is_pointed_out():
    write(d="id,y,note\na,1,u\nb,2,v\nc,4,w\n", l="id,x,note\na,1,p\nb,2,q\nc,3,r\n")
    assert "name them with --on" in run("fit", "d.csv", "--join", "l.csv", "-y", "y", "-x", "x", status=1).err
    write(l="name,x\na,1\n")
    assert "share no column" in run("fit", "d.csv", "--join", "l.csv", "-y", "y", status=1).err


def test_reading_options_are_the_main_files():
    write(d="id,y\na,1\nb,0\nc,4\nd,5\ne,7\nf,8\n", l="id;x\na;0\nb;1\nc;2,000\nd;3\ne;n.d.\nf;4\n")
    fit = regfit.fit("d.csv", "y", "x", join="l.csv", na=["0", "n.d."], decimal=",")
    same_fit(fit, regfit.fit({"y": [1, 4, 5, 8], "x": [0, 2, 3, 4]}, "y"))
    write(l="id,x\na,1.5\nb,2.5\nc,3.5\nd,4,4\n")
    with pytest.raises(regfit.DataError, match="Reading options are the main file's") as caught:
        regfit.fit("d.csv", "y", "x", join="l.csv", decimal=",")
    assert "lines" not in str(caught.value)


def test_a_sheet_is_named_after_a_hash():
    book = Workbook()
    for sheet, text in ((book.active, READINGS), (book.create_sheet("Lay out"), LAYOUT)):
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save("b.xlsx")
    assert run_json("fit", "b.xlsx", "--join", "b.xlsx#Lay out", "-y", "od", "-x", "dose")["n"] == 4


def test_predictions_and_rows_carry_the_joined_cells():
    write(d=READINGS + "C01,0.5\n", l=LAYOUT)
    flags = ("d.csv", "--join", "l.csv")
    rows = csv_rows(
        run(
            "fit", *flags, "-y", "od", "-x", "dose", "--save", "m.json", "--show", "rows", "--format", "csv"
        ).out
    )
    predicted = csv_rows(run("predict", "m.json", *flags).out)
    assert [row["dose"] for row in predicted] == ["1", "2", "3", "4", ""] and not predicted[4]["predicted"]
    close([row["predicted"] for row in predicted[:4]], [row["fitted"] for row in rows])


def test_the_joined_file_is_never_written_over_and_a_bare_pattern_is_caught():
    write(d=READINGS, l=LAYOUT, l2="well,dose\nC1,5\n")
    assert "in use" in run("fit", "d.csv", "--join", "l*.csv", "-y", "od", "-o", "l.csv", status=2).err
    assert Path("l.csv").read_text() == LAYOUT
    hint = run("fit", "d.csv", "--join", "l.csv", "l2.csv", "-y", "od", status=2).err.split("regfit ")[-1]
    assert run_json(*hint.split())["n"] == 4


def test_the_limit_on_joined_rows(monkeypatch):
    write(d=READINGS, l=LAYOUT)
    monkeypatch.setattr(limits, "MAX_JOINED_ROWS", 4)
    assert regfit.fit("d.csv", "od", join="l.csv").n == 4
    monkeypatch.setattr(limits, "MAX_JOINED_ROWS", 3)
    with pytest.raises(regfit.DataError, match="limit of 3 rows"):
        regfit.fit("d.csv", "od", join="l.csv")


def test_a_thing_is_said_once_for_all_files_and_losses_come_first():
    for i in range(1, 6):
        write(**{f"d{i}": f"Downloaded 2024-0{i}-01\n\nx,y\n{i},{i * i}\n{i + 1},\n"})
    fit = regfit.fit([f"d{i}.csv" for i in range(1, 6)], "y", "x")
    assert codes(fit) == ["rows_dropped", "title_rows"] and fit.notices[1].message.endswith(
        "Likewise in 4 more files."
    )


def test_the_limit_on_the_values_of_a_key(monkeypatch):
    write(d=READINGS, l=LAYOUT)
    monkeypatch.setattr(limits, "MAX_JOINED_LEVELS", 4)
    assert regfit.fit("d.csv", "od", join="l.csv").n == 4
    monkeypatch.setattr(limits, "MAX_JOINED_LEVELS", 3)
    with pytest.raises(regfit.DataError, match="limit of 3 different values of 'well'"):
        regfit.fit("d.csv", "od", join="l.csv")
