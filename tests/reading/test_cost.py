"""Ordinary mess must not be examined row by row. The work is counted, never timed."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regfit
from regfit.read.layout import shape
from regfit.read.text import spans, syntax

ROWS = 40_000
MESSES = {
    "blank cells beside the label": lambda i: f"{i % 7},{i % 5},ab,,1",
    "labels that are often missing": lambda i: f"{i % 7},{i % 5},{'ab' if i % 3 else ''},2,1",
    "levels named like statistics": lambda i: f"{i % 7},{i % 5},{('Max', 'AVG')[i % 2]},2,1",
    "a blank line after every few": lambda i: f"{i % 7},{i % 5},ab,2,1" + "\n" * (i % 4 == 0),
}


@pytest.mark.parametrize("mess", MESSES)
def test_few_rows_need_a_closer_look(mess, write, monkeypatch):
    looked_at, make = [], shape.Row.at
    monkeypatch.setattr(shape.Row, "at", lambda *given: looked_at.append(1) or make(*given))
    assert regfit.fit(write("\n".join(["x,y,g,u,v", *map(MESSES[mess], range(ROWS))])), "y", "x").n == ROWS
    assert len(looked_at) < ROWS / 8


def test_an_unlabelled_mean_is_found_among_blank_cells(write):
    rows = [f'{i % 7},{i % 5},"a,,b",,1' for i in range(35)]
    fit = regfit.fit(write("\n".join(["x,y,g,u,v", *rows, "3.000,2.000,,,1", *rows])), "y", "x")
    assert fit.n == 70


@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from(["\n", "\r\n"]))
def test_spans_hold_the_cells_that_the_plain_reader_finds(seed, width, end):
    draw = random.Random(seed)
    cells = ["", "1", "long " * 20, '""', '"a,b"', '"x\ny"', '"q""q"', '"' + "a," * 70 + '"', "表"]
    rows = [",".join(draw.choices(cells, k=width)) for _ in range(draw.randint(1, 20))]
    data = "".join(row + end for row in rows).encode()
    found = spans.cell_spans(data, ",", len(rows), width).tolist()
    texts = [[data[start:stop].decode().replace('""', '"') for start, stop in row] for row in found]
    assert texts == [syntax.split(row, ",") for row in rows]
    assert spans.cell_spans(b"," + data, ",", len(rows), width) is None


@pytest.mark.parametrize("copies", [1, 9000])
def test_a_missing_mark_with_a_decimal_comma(write, copies):
    fit = regfit.fit(write("x;y\n" + "1,5;2\n2,5;-9,9\n3,5;5\n4,5;6\n5,5;9\n" * copies), "y", na="-9,9")
    assert (fit.n, fit.rows_dropped) == (4 * copies, copies)


def test_padding_and_marks_stay_on_the_fast_path(write, monkeypatch):
    monkeypatch.setattr("regfit.read.cells.fields.NumberField._numbers", None)
    fit = regfit.fit(write("x, y\n" + "1.5,  2 \n 2.5, NA\n3.5, 5\n,1\n5.5,  9\n" * 9000), "y")
    assert np.isclose(fit.estimates["x"], 1.75) and fit.rows_dropped == 18_000


@pytest.mark.parametrize(
    "tail",
    [
        ["R2,9,7", "gain,5,3"],
        ["ab,9,9", "ab,1", "ab,2", "ab,3"],
    ],
)
def test_among_many_gaps_the_one_that_ends_the_table_is_found(tail, write):
    rows = [f"ab,{i % 7},{i % 5}" + "\n" * (i % 4 == 3) for i in range(400)]
    path = write("\n".join(["g,x,y", *rows, *tail, "", *rows[:40]]))
    assert regfit.fit(path, "y", "x").n == 400
