"""What the real command prints and draws."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len
from support import AUXIN, BLOSSOM, COMMAND, CURVE, ROOTING, close, csv_rows, lab_data, run, run_json

import regfit

SLOPES = ("fit", AUXIN, "--y", "elongation", "--x", "genotype*log10(dose)", "--where", "dose>0")
KINDS = {
    "checks": (*SLOPES, "--anova", "--diagnostics"),
    "groups": ("fit", AUXIN, "--y", "elongation", "--x", "dose", "--by", "genotype", "--diagnostics"),
    "glm": (
        "fit",
        ROOTING,
        "--y",
        "rooted",
        "--x",
        "log(dose)",
        "--family",
        "binomial",
        "--trials",
        "cuttings",
        "--anova",
    ),
    "bayes": ("fit", CURVE, "--y", "absorbance", "--bayes"),
    "lasso": ("fit", BLOSSOM, "--y", "bloom_doy", "--lasso", "1se"),
    "stepwise": ("select", BLOSSOM, "--y", "bloom_doy", "--folds", "5"),
    "subsets": ("select", BLOSSOM, "--y", "bloom_doy", "--method", "all-subsets", "--each-size"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_shows_the_same_estimate(kind):
    arguments = KINDS[kind]
    result = run_json(*arguments, "--plot", "p.png")
    estimate = result.get("groups", [result])[0]["coefficients"][0]["estimate"]
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert float(csv_rows(run(*arguments, "--format", "csv").out)[0]["estimate"]) == estimate
    for name in ("markdown", "latex"):
        assert f"{estimate:#.7g}" in run(*arguments, "--format", name, "--digits", "7").out
    table = run(*arguments, "--digits", "7", "--plot", "-", env={"COLUMNS": "80"}).out
    assert f"{estimate:#.7g}" in table and "└──" in table and "\x1b" not in table
    assert max(map(cell_len, table.splitlines())) <= 80


def test_json_keys():
    result = run_json(*SLOPES)
    assert list(result) == [
        "response",
        "n",
        "rows_dropped",
        "method",
        "coefficients",
        "statistics",
        "notices",
    ]
    assert list(result["coefficients"][0]) == [
        "term",
        "estimate",
        "std_error",
        "statistic",
        "p_value",
        "lower",
        "upper",
    ]
    assert (
        " ".join(result["statistics"])
        == "r r_squared adj_r_squared sigma f_statistic f_p_value df_residual log_likelihood aic bic f_df"
    )
    assert result == regfit.to_dict(regfit.fit(AUXIN, "elongation", "genotype*log10(dose)", where="dose>0"))


def test_points_line_up_under_japanese_names_at_any_scale():
    data = lab_data()
    fit = regfit.fit({"濃度（モル）": data.a * 1e-12, "p": data.b * 1e12, "y": data.y}, "y")
    rows = [line for line in regfit.render(fit).splitlines() if re.match(r"\(Int|濃度|p  ", line)][:3]
    assert len(rows) == 3 and len({cell_len(row[: row.index(".")]) for row in rows}) == 1
    close([float(row.split()[1]) for row in rows], list(fit.estimates.values()), 1e-3)


def test_the_printed_equation_is_precise_enough_to_use():
    fit = regfit.fit(BLOSSOM, "bloom_doy", "poly(year,3)")
    equation = regfit.render(fit, width=200).splitlines()[0].replace("− ", "-").replace("−", "-")
    slopes = [float(text) for text in re.findall(r"(?<![\^\d])-?\d[\d.]*(?:e-\d+)?", equation)]
    assert np.polyval(slopes[::-1], 2000) == pytest.approx(
        regfit.predict(fit, at={"year": 2000})["predicted"][0], abs=0.5
    )


HOSTILE = ["[red]a[/]", "\x1b[2Jb", "=cmd()", "$\\frac{$_%&", "*c*|<b>"]


@pytest.fixture
def hostile(write):
    rows = np.random.default_rng(0).normal(size=(12, 6)).round(2)
    return write("\n".join([",".join(["y", *HOSTILE]), *(",".join(map(str, row)) for row in rows)]))


def test_names_stay_text(hostile):
    fit = ("fit", hostile, "--y", "y")
    table = run(*fit).out
    assert "[red]a[/]" in table and "\\x1b[2Jb" in table and "\x1b" not in table
    assert r"\*c\*\|\<b\>" in run(*fit, "--format", "markdown").out
    assert r"\${\textbackslash}frac\{\$\_\%\&" in run(*fit, "--format", "latex").out
    assert "\n'=cmd()," in run(*fit, "--format", "csv").out
    assert "\n=cmd()," in run(*fit, "--format", "csv", "--verbatim").out
    assert [row["term"] for row in run_json(*fit)["coefficients"][1:]] == HOSTILE
    assert "\x1b" not in run("fit", hostile, "--y", "nope", status=1).err


@pytest.mark.parametrize("suffix, magic", [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_plots_take_any_label_and_are_repeatable(hostile, suffix, magic):
    for name in "ab":
        run("fit", hostile, "--y", "y", "--x", "@5", "--plot", f"{name}.{suffix}")
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()
    assert Path(f"a.{suffix}").read_bytes().startswith(magic)


@pytest.mark.parametrize("padding", [0, 40_000])
def test_predict_guards_cells_on_both_paths(write, padding):
    regfit.fit(CURVE, "absorbance", save="m.json")
    cells = {
        "=1+1": "'=1+1",
        "-2+3": "'-2+3",
        "@x": "'@x",
        "+a": "'+a",
        "-2.5": "-2.5",
        "-": "-",
        "a-b": "a-b",
    }
    for cell, want in cells.items():
        name = write("id,conc\n" + "plain,100\n" * (padding + 1) + f"{cell},-5\n")
        last = csv_rows(run("predict", "m.json", name).out)[-1]
        assert (last["id"], last["conc"], last["extrapolated"]) == (want, "-5", "true")


def test_predict_formats(write):
    regfit.fit(CURVE, "absorbance", save="m.json")
    name = write("predicted,conc\nx,100\ny,\n")
    first, second = json.loads(run("predict", "m.json", name, "--format", "json").out)["predictions"]
    assert (first["predicted_input"], first["extrapolated"], second["predicted"]) == ("x", False, None)
    assert float(csv_rows(run("predict", "m.json", name).out)[0]["upper"]) == first["upper"]
    assert (
        f"{first['upper']:#.5g}"
        in run("predict", "m.json", name, "--format", "markdown", "--digits", "5").out
    )
    assert run("predict", "m.json", write("conc\n")).out == "conc,predicted,lower,upper,extrapolated\n"


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {
        "TERM": "xterm"
    }
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment
    )
    os.close(theirs)
    printed = b""
    with suppress(OSError):
        while piece := os.read(ours, 1 << 16):
            printed += piece
    os.close(ours)
    assert process.wait() == 0
    return printed.decode()


def test_a_terminal_gets_styles_and_tables():
    assert "\x1b[1mabsorbance = " in on_terminal("fit", CURVE, "--y", "absorbance", "--save", "m.json")
    Path("new.csv").write_text("id,conc\n\x1b[2J,5\n")
    assert "\\x1b[2J,5," in on_terminal("predict", "m.json", "new.csv", "--format", "csv")
    assert "───" in on_terminal("predict", "m.json", "--at", "conc=5")


def test_a_long_search_shows_progress_on_a_terminal(write):
    rows = np.random.default_rng(0).normal(size=(130, 121))
    name = write(
        "\n".join([",".join(f"x{j}" for j in range(121)), *(",".join(map(str, row)) for row in rows)])
    )
    assert "Searching" in on_terminal(
        "select", name, "--y", "x0", "--method", "all-subsets", "--time-limit", "1.5"
    )


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs control of the cores")
def test_file_pipe_and_one_core_give_the_same_bytes():
    lab_data(0, 40_000).to_csv("big.csv", index=False)
    options = ("--y", "y", "--x", "a,b,g", "--cluster", "site", "--diagnostics", "--format", "json")
    one_core = {min(os.sched_getaffinity(0))}
    piped = run(
        "fit",
        "-",
        *options,
        stdin=Path("big.csv").read_bytes(),
        preexec_fn=lambda: os.sched_setaffinity(0, one_core),
    )
    assert piped.out == run("fit", "big.csv", *options).out


def test_too_many_rows_for_a_sheet_are_refused_before_any_is_written(monkeypatch):
    fit = regfit.fit(lab_data(), "y", "a", show="rows")
    monkeypatch.setattr("regfit.report.as_xlsx._SHEET_ROWS", 121)
    regfit.write(fit, "rows.xlsx", show="rows")
    monkeypatch.setattr("regfit.report.as_xlsx._SHEET_ROWS", 120)
    monkeypatch.setattr("regfit.report.as_xlsx.Workbook", None)
    with pytest.raises(regfit.DataError, match=r"\.csv"):
        regfit.write(fit, "rows.xlsx", show="rows")
