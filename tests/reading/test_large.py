"""The fast reader agrees with the plain one, and row 1,400,001 is read as row 5 is."""

import random
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run, run_json, same_fit

import regfit
from regfit import limits
from regfit.read.cells.fields import Levels
from regfit.read.scan import arrow, parser
from regfit.read.sources import files
from regfit.read.table import Request
from regfit.settings import Reading

ODD_NUMBERS = [
    "",
    "NA",
    "-",
    " NA",
    "nan",
    "-nan",
    "inf",
    "1e999",
    "+1",
    " 2 ",
    "1.",
    ".5",
    "1e3",
    "1,5",
    "1.5",
    "1,234",
    "−３",
    "1_0",
    "0x1",
    "e",
    "欠測",
    '"7"',
    '""',
    "1 000",
    "\t3",
    "3\0",
]
ODD_LABELS = [
    "",
    "NA",
    "a ",
    '"a"',
    '"a,b"',
    '"a;b"',
    '"x\ny"',
    '"x\r\ny"',
    '"q""q"',
    '5"',
    '"open',
    '"a"b',
    ' "a"',
    "表",
    "ポ",
    "#1",
]
ODD_ROWS = ["", "  ", "# note", ",,", ";;", '"",""', "1", "1,2,3,4", "1,2,a,", "\ufeff1,2,a"]


def scan(path):
    try:
        table = files.FileTable([path], {"x", "y", "g"}, Reading())
        levels = Levels("g", False)
        blocks = list(table.scan(Request([("x", "column"), ("y", "column")], [levels]), lambda block: block))
    except regfit.DataError as error:
        return str(error)
    names = [*levels.names, None]
    return [
        (int(line), repr(numbers.tolist()), names[code])
        for block in blocks
        for line, numbers, code in zip(block.lines, block.numbers.T, block.codes[0], strict=True)
    ]


@given(
    st.sampled_from(",;\t| "),
    st.sampled_from(".,"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "cp932", "utf-16"]),
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 99)), max_size=4),
    st.integers(0, 10**6),
)
def test_fast_and_plain_readers_agree(write, separator, point, end, encoding, oddities, seed):
    draw = random.Random(seed)
    point = "." if separator == "," else point
    rows = [
        [f"{draw.gauss(0, 9):.2f}".replace(".", point), str(draw.randrange(99)), draw.choice("abc")]
        for _ in range(300)
    ]
    for place, choice in oddities:
        row = draw.choice(rows[60:])
        options = (ODD_NUMBERS, ODD_NUMBERS, ODD_LABELS, ODD_ROWS)[place]
        row[slice(None) if place == 3 else slice(place, place + 1)] = [options[choice % len(options)]]
    path = write(
        ("試験の結果" + end + end.join(separator.join(row) for row in [["x", "y", "g"], *rows])).encode(
            encoding, "replace"
        )
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HEAD_BYTES", "CHUNK_BYTES"):
            patch.setattr(limits, name, 400)
        fast = scan(path)
        patch.setattr(arrow.ArrowReader, "read", lambda *_: None)
        assert fast == scan(path)
    whole = scan(path)
    if isinstance(fast, str):  # of two faults, block size may decide which is named
        assert isinstance(whole, str) or "--decimal" in fast
    else:
        assert fast == whole


@pytest.mark.parametrize(
    "row, options",
    [
        ("1.5,2,a\r\n", {}),
        ('1.5,2,"a, b"\n', {}),
        ("NA,2.5,a\n", {}),
        ("1,5;2;a\n", {}),
        ('1.5,2,"a\nb"\n', {}),
        ("  1.5   2  a\n", {}),
    ],
)
def test_ordinary_mess_stays_on_the_fast_path(write, monkeypatch, row, options):
    separator = ";" if ";" in row else " " if "  " in row else ","
    path = write(f"Title\nx{separator}y{separator}g\n" + row * 60_000)
    monkeypatch.setattr(parser.ChunkParser, "_rows", None)
    assert len(scan(path)) == 60_000


PIECES = [
    b",",
    b";",
    b"\t",
    b" ",
    b"\n",
    b"\r",
    b'"',
    b"x",
    b"y",
    b"1",
    b"2.5",
    b"0",
    b"-",
    b"#",
    b"\0",
    b"\xff\xfe",
    b"\x83",
    "合計".encode(),
    b"sep=",
    b"NA",
    b"x,y\n",
    b"1,2\n",
    b"3,7\n",
    b"2024-01-02",
]


@given(
    st.binary(max_size=200) | st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join),
    st.booleans(),
    st.sampled_from([("y", "x"), ("y", None), ("@2", "@1")]),
)
def test_any_bytes_give_a_result_or_a_clean_error(write, content, after_header, terms):
    with suppress(regfit.RegfitError):
        fit = regfit.fit(write(b"x,y\n1,3\n2,4\n" * after_header + content), *terms)
        assert fit.n <= content.count(b"\n") + content.count(b"\r") + 3


def long_pipe(late_row, separator=","):
    rows = [f"{i % 89}{separator}{3 * (i % 89) + 2}{separator}ok\n".encode() for i in range(89)] * 4500
    rows[350_000] = late_row
    return separator.join("xyg").encode() + b"\n" + b"".join(rows)


@pytest.mark.parametrize(
    "row, words", [(b"n.d.,1,ok\n", "'n.d.'"), (b'1,5,"ok\n', "quote"), (b"1,5\n", "2 cells")]
)
def test_a_late_fault_has_its_true_line(row, words):
    error = run("fit", "-", "--y", "y", stdin=long_pipe(row), status=1).err
    assert "line 350002" in error and words in error


def test_a_late_decimal_comma_is_read():
    fit = run_json("fit", "-", "--y", "y", stdin=long_pipe(b"0,5;3,5;ok\n", ";"))
    assert fit["n"] == 400_500 and fit["coefficients"][1]["estimate"] == pytest.approx(3, rel=1e-14)


def test_a_late_encoding_is_found():
    fit = run_json(
        "fit", "-", "--y", "y", "--x", "x,g", stdin=long_pipe("1,9,測定に失敗しました\n".encode("cp932"))
    )
    assert fit["coefficients"][2]["term"] == "g[測定に失敗しました]"


def test_a_total_before_many_blank_rows(write, small_blocks):
    small_blocks()
    assert regfit.fit(write("x,y\n" + "1,2\n2,3\n3,5\n" * 200 + "Total,9\n" + ",\n" * 200_000), "y").n == 600


@pytest.mark.parametrize("size, status", [(15_900_000, 0), (16_100_000, 1)])
def test_the_limit_on_a_line(size, status):
    done = run(
        "fit", "-", "--y", "y", stdin=b"x,y,note\n1,2,a\n2,3," + b"z" * size + b"\n3,5,b\n", status=status
    )
    assert ("16 MB" in done.err) == bool(status)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_short_row_and_a_long_one_do_not_cancel(ending, small_blocks, write):
    values = np.random.default_rng(0).normal(size=(200, 24)).round(4).astype(str)
    values[::17, 0], values[5::31, -1] = "", "NA"
    lines = [",".join([*(f"x{j}" for j in range(12)), "g", *(f"x{j}" for j in range(12, 24))])]
    lines += [",".join([*row[:12], "甲乙"[i % 2], *row[12:]]) for i, row in enumerate(values)]
    want = regfit.fit(write(ending.join(lines)), "x0", ".")
    small_blocks(4000)
    same_fit(regfit.fit("data.csv", "x0", "."), want)
    lines[150], lines[151] = lines[150].rpartition(",")[0], "1," + lines[151]
    with pytest.raises(regfit.DataError, match="line 151"):
        regfit.fit(write(ending.join(lines)), "x0", ".")


@pytest.mark.parametrize("y", ["y", "n"])
@pytest.mark.parametrize("cell", ["1.234", "1.000", "1,234", "1,000", "2.5", "2,5"])
def test_a_first_mark_among_whole_numbers_means_the_same_early_and_late(cell, y, write, small_blocks):
    def read(place):
        rows = [f"{i % 7};{i % 5},5;{i % 3}" for i in range(600)]
        rows.insert(place, f"{cell};2,5;1")
        try:
            return regfit.fit(write("\n".join(["x;y;n", *rows])), y, "x").estimates["x"]
        except regfit.DataError as error:
            return str(error).replace(f"line {place + 2},", "")

    early = read(3)
    small_blocks()
    assert read(400) == pytest.approx(early)
    assert isinstance(early, str) == cell.startswith("1.")


def test_a_late_fraction_settles_the_mark_of_whole_numbers(write, small_blocks):
    small_blocks()
    rows = [f"{i % 7};{i % 5}" for i in range(900)]
    rows[400], rows[800] = "1.5;2", "2,5;2"
    with pytest.raises(regfit.DataError, match=r"line 802.*decimal mark"):
        regfit.fit(write("\n".join(["x;y", *rows])), "y")


def test_a_late_cell_beyond_the_header_is_an_error(write, small_blocks):
    small_blocks()
    rows = [f"{i % 7},{i % 5}," for i in range(600)]
    rows[400] = "1,2,5"
    with pytest.raises(regfit.DataError, match="line 402"):
        regfit.fit(write("\n".join(["x,y", *rows])), "y")


def test_a_doubled_quote_in_a_late_label_is_one(write, small_blocks):
    small_blocks()
    rows = [f'{i % 7},"{4 + i // 400}"" pot"' for i in range(600)]
    fit = regfit.fit(write("\n".join(["y,g", *rows])), "y", "g")
    assert list(fit.estimates) == ["(Intercept)", 'g[5" pot]']
