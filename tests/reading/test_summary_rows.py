"""Numbers, not names, decide which rows are summaries."""

import random
import re
import shlex
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close, codes, run, run_json

import regfit
from regfit.read.layout.vocabulary import _words

NAMES = [*(word.upper() for word in _words() if word.isascii()), "平均", "傾き", "R", "WT", "Col-0"]


def experiment(seed, names):
    """Levels of three to six rows, perhaps each with its average beneath, perhaps with gaps between."""
    draw = random.Random(seed)
    has_averages, has_gaps = draw.random() < 0.6, draw.random() < 0.3
    lines, count = ["light,x,y"], 0
    for name in names:
        rows = [(round(draw.uniform(0, 9), 2), round(draw.gauss(5, 3), 2)) for _ in range(draw.randint(3, 6))]
        lines += [""] * (has_gaps and count > 0) + [f"{name},{x},{y}" for x, y in rows]
        means = [f"{statistics.mean(column):.2f}" for column in zip(*rows, strict=True)]
        lines += [",".join([f"{name} Average", *means])] * has_averages
        count += len(rows)
    return "\n".join(lines) + "\n", count


@pytest.mark.parametrize("in_blocks", [False, True])
@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**9),
    names=st.lists(
        st.sampled_from(NAMES) | st.from_regex(r"[B-Z][b-z]{0,5}", fullmatch=True),
        min_size=2,
        max_size=4,
        unique_by=str.casefold,
    ),
)
def test_no_name_of_a_level_changes_which_rows_are_fitted(write, small_blocks, in_blocks, seed, names):
    if in_blocks:
        small_blocks(120)
    text, count = experiment(seed, names)
    plain = regfit.fit(write(experiment(seed, ["a", "b", "c", "d"][: len(names)])[0]), "y", "x")
    fit = regfit.fit(write(text), "y", "x")
    assert fit.n == plain.n == count
    close(list(fit.estimates.values()), list(plain.estimates.values()))


ROWS = "g,x,y\nA,1.0,2.1\nA,2.0,3.9\nB,3.0,6.2\nB,5.0,7.8\n"
MEAN = "Mean,2.75,5.0\n"


@pytest.mark.parametrize(
    "below",
    [
        MEAN + "Median,2.5,5.05\nCV,62.1,50.2\nVariance,2.92,6.3\nRange,4,5.7\n",
        MEAN + "CV,62%,50%\nr,0.98,\n",
        ",,\n,2.75,5.00\nk=,A/mV,\n,,\n" + ",3,\n" * 30,
    ],
)
def test_statistics_that_the_numbers_bear_out_are_set_aside(write, below):
    assert regfit.fit(write(ROWS + below), "y", "x").n == 4


def test_a_mean_below_a_gap_where_no_row_has_a_label(write):
    rows = "x,y\n1.03,2.11\n2.10,3.93\n3.07,6.24\n5.00,7.88\n\n"
    assert [regfit.fit(write(rows + last), "y").n for last in ("2.80,5.04\n", "2.80,5.44\n")] == [4, 5]


@pytest.mark.parametrize(
    "text, which, n",
    [
        (ROWS + MEAN + "CV,4,7.1\n", "To fit it", 5),
        (ROWS + MEAN + "CV,4,7.1\n", "To leave it out", 4),
        (ROWS + "Mean,7,7\n\nmeans\nA,1.5,3\nB,4,7\n", "To fit it", 5),
        (ROWS + "\n,9.1,3.3\n,4.4,1.2\n", "To leave it out", 4),
        (ROWS + MEAN + "k=,A/mV,3\nk2=,7,3\n", "If the table ends", 4),
        (ROWS.replace("B,3", "Mean,1.5,3.0\nB,3") + "\n" + ROWS, "exact lines", 4),
    ],
)
def test_each_hint_leaves_the_summaries_out(write, text, which, n):
    command = ("fit", write(text), "--y", "y", "--x", "x")
    error = run(*command, status=1).err
    hint = re.search(rf"{which}.*?((?: --\w+ (?:'[^']*'|[\d-]+))+)", error)[1]
    assert "--na" not in error and run_json(*command, *shlex.split(hint))["n"] == n


@pytest.mark.parametrize("marks", ["(X),(X),(X)", "*,**,(D)", "none,none,none"])
def test_marks_in_unused_columns_lose_no_row(write, marks):
    text = f"area,x,y,a,b,c\nN,10,11,1,1,1\nS,8,9,2,2,2\nE,6,6,3,3,3\n,,,,,\nIsle,3,4,{marks}\n"
    assert regfit.fit(write(text), "y", "x").n == 4


def test_a_preamble_above_a_table_with_no_names(write):
    name = write("Logger 7\nstarted at noon\n1,2.1\n2,3.9\n3,6.2\n4,7.8\n\nmean\n2.5,5\n")
    assert "--no-header" in run("fit", name, "--y", "y", status=1).err
    fit = regfit.fit(name, "@2", "@1", no_header=True)
    assert fit.n == 4 and "title_rows" in codes(fit)


@pytest.mark.parametrize(
    "text, names",
    [
        ("4,開花,,,,\n番号,地点,1953,rm,1954,rm\n" + "401,稚内,521,6,517,6\n" * 5, ["地点", "1953"]),
        (
            ",京都,京都\n年月日,気温,気温\n,,\n,,品質情報\n" + "2010/1/1,5.8,8\n" * 5,
            ["年月日", "気温 品質情報"],
        ),
    ],
)
def test_the_columns_are_listed_by_their_real_names(write, text, names):
    listed = run("fit", write(text), status=2).err
    assert all(f"\n  {name} " in listed for name in names)
