"""One-liners, files of results, first attempts and notebooks."""

import json
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest
from support import AUXIN, BLOSSOM, close, csv_rows, run, run_json

import regfit

FIT = ("fit", AUXIN, "-y", "elongation", "-x", "genotype,dose")
ODD = "=1+1,<b>,y\n1,0,2\n2,1,3\n3,0,7\n5,1,8\n"


def test_get():
    result, names = run_json(*FIT), ["dose", "dose.p_value", "r_squared", "n"]
    row = result["coefficients"][2]
    printed = run(*FIT, *(word for name in names for word in ("--get", name))).out
    assert list(map(float, printed.split("\t"))) == [
        row["estimate"],
        row["p_value"],
        result["statistics"]["r_squared"],
        result["n"],
    ]
    assert "genotype[tir1]" in run(*FIT, "--get", "dosage", status=2).err
    groups = run("fit", AUXIN, "-y", "elongation", "-x", "dose", "--by", "genotype", "--get", "n").out
    assert groups == "".join(
        f"{name}\t{n}\n" for name, n in pd.read_csv(AUXIN).groupby("genotype").size().items()
    )


def test_a_term_named_like_a_statistic_is_not_guessed_at():
    text = b"n,y\n1,2\n2,5\n4,6\n"
    assert "n.estimate" in run("fit", "-y", "y", "--get", "n", stdin=text, status=2).err
    assert run("fit", "-y", "y", "--get", "statistics.n", stdin=text).out == "3\n"


def test_any_table_is_csv():
    want = run_json(*FIT, "--anova")
    assert "--show anova" in run(*FIT, "--anova", "--format", "csv").err
    assert not run(*FIT, "--anova", "--format", "csv", "-q").err
    rows = csv_rows(run(*FIT, "--anova", "--show", "anova", "--format", "csv").out)
    assert [float(row["p_value"]) for row in rows] == [row["p_value"] for row in want["anova"]]
    assert run_json(*FIT, "--show", "statistics") == {"statistics": want["statistics"]}
    assert (
        "statistics" in run(*FIT, "--show", "anova", "--save", "m.json", status=2).err
        and not Path("m.json").exists()
    )


@pytest.mark.parametrize(
    ("suffix", "format"),
    [("csv", "csv"), ("tsv", "tsv"), ("md", "markdown"), ("tex", "latex"), ("json", "json")],
)
def test_a_file_holds_what_would_be_printed(suffix, format):
    assert not run(*FIT, "-o", f"out.{suffix}").out
    assert (
        Path(f"out.{suffix}").read_text() == "\ufeff" * (suffix == "csv") + run(*FIT, "--format", format).out
    )


def test_text_stays_text(write):
    for name in ("out.xlsx", "out.html"):
        run("fit", write(ODD), "-y", "y", "--anova", "-o", name)
    book = openpyxl.load_workbook("out.xlsx")
    assert {"coefficients", "statistics", "anova"} <= set(book.sheetnames)
    cell = book["coefficients"]["A3"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    close(book["coefficients"]["B3"].value, regfit.fit("data.csv", "y").estimates["=1+1"], 1e-15)
    assert "&lt;b&gt;" in Path("out.html").read_text()


def test_a_failure_leaves_the_old_file_and_the_data(write):
    run(*FIT, "--save", "m.json")
    run("predict", "m.json", "-o", write("old", "out.csv"), stdin=b"genotype,dose\nWT,1\nnew,2\n", status=1)
    run("fit", write(ODD), "-y", "y", "-o", "data.csv", status=2)
    assert (Path("out.csv").read_text(), Path("data.csv").read_text()) == ("old", ODD)


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["bloom_doy ~ temp_feb + temp_mar"],
        ["--y", "bloom_doy~temp_feb+temp_mar"],
        ["bloom_doy", "temp_feb", "temp_mar"],
        ["--y", "bloom_doy", "--x", "temp_feb", "temp_mar"],
    ],
)
def test_a_first_attempt_gets_a_command_that_works(words):
    advice = run("fit", BLOSSOM, *words, status=2).err.splitlines()[-1]
    result = run_json(*shlex.split(advice)[1:])
    assert len(result["coefficients"]) == (3 if words else 2)


def test_a_lasso_prints_only_what_it_kept():
    fit = regfit.fit(BLOSSOM, "bloom_doy", lasso=0.5)
    dropped = [term for term, value in fit.estimates.items() if not value]
    assert f"{len(dropped)} other terms" in repr(fit) and f"\n{dropped[0]} " not in repr(fit)


def test_in_a_notebook():
    fit = regfit.fit(AUXIN, "elongation", "genotype,dose", anova=True)
    assert repr(fit) == run(*FIT, "--anova").out.rstrip() and "<td" in fit._repr_html_()
    for frame in (pd.DataFrame(fit.anova), pl.DataFrame(fit.anova)):
        assert list(frame["p_value"]) == [row.p_value for row in fit.anova]
    assert regfit.get(fit, "dose") == fit.estimates["dose"] and "no_intercept: " in regfit.fit.__doc__
    with pytest.raises(regfit.UsageError, match=r"^trials= needs family='binomial'\.$"):
        regfit.fit(AUXIN, "elongation", trials="dose")
    assert json.loads(regfit.render(fit, "json", show="anova"))["anova"][0]["term"] == "genotype"
