"""The table that the user means, and no other rows."""

import random
import re
import shlex
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close, codes, run, run_json

import regfit

TITLES = ["Growth assay", "Operator: K. Sato,,", "実験ノート,,", "Gain,5", "Date,2024-03-01,", "# exported"]
BELOW = [
    "\nslope,1.94,0.15\nSE,0.09,0.25",
    "\nMax V,,\n,1,2\nA,58.0,75.0\nB,20.4,37.6",
    "\nwell,OD\nA1,0.3\nA2,0.5",
    "\n傾き,1.94,\n切片,0.3,",
    "\nsugar weighed,,\n,33.2g,",
    "\nRun 2\ng,x,y\nA,1,5\nA,2,7",
    "See the lab book,,",
    "※備考",
    ",,\n" * 40,
]
STATISTICS = {
    "Total": sum,
    "合計": sum,
    "Mean": statistics.mean,
    "平均": statistics.mean,
    "SD": statistics.stdev,
}


def summary(draw, rows, prefix=""):
    label = draw.choice(list(STATISTICS))
    values = [f"{STATISTICS[label]([row[i] for row in rows]):.3f}" for i in (1, 2)]
    return ",".join([draw.choice([label, prefix + label, ""]), *values])


def buried(seed):
    """A known table among titles, gaps, summaries and trailing blocks."""
    draw = random.Random(seed)
    lines, table = draw.sample(TITLES, draw.randrange(3)) + [""] * draw.randrange(2), []
    lines += ["g,x,y", *[",µM,mm"] * draw.randrange(2)]
    has_subtotals, has_gaps = draw.random() < 0.4, draw.random() < 0.4
    for group in draw.sample(["A", "B", "AVG", "SD", "Max", "対照", "N"], draw.randint(1, 4)):
        rows = [
            (group, round(draw.uniform(0, 9), 2), round(draw.gauss(5, 3), 2))
            for _ in range(draw.randint(5, 30))
        ]
        lines += [""] * (has_gaps and bool(table)) + [",".join(map(str, row)) for row in rows]
        lines += [summary(draw, rows, "Lot 1 ")] * has_subtotals
        table += rows
    lines += [summary(draw, table)] * draw.randrange(2) + draw.sample(BELOW, draw.randrange(3))
    return "\n".join(lines) + "\n", table


def fit_of(table):
    return regfit.fit({"x": [row[1] for row in table], "y": [row[2] for row in table]}, "y")


@pytest.mark.parametrize("in_blocks", [False, True])
@settings(max_examples=200)
@given(seed=st.integers(0, 10**9))
def test_a_buried_table_is_found_or_refused(write, small_blocks, in_blocks, seed):
    text, table = buried(seed)
    if in_blocks:
        small_blocks(300)
    try:
        fit = regfit.fit(write(text), "y", "x")
    except regfit.DataError as error:
        assert "lines=" in str(error) or "header_line=" in str(error)
        return
    assert fit.n == len(table)
    close(list(fit.estimates.values()), list(fit_of(table).estimates.values()))


def test_most_buried_tables_are_found(write):
    found = 0
    for text, table in (case for case in map(buried, range(150)) if "Run 2" not in case[0]):
        try:
            found += regfit.fit(write(text), "y", "x").n == len(table)
        except regfit.DataError:
            found -= 4
    assert found > 80


ROWS = "g,x,y\nA,1,2.1\nA,2,3.9\nB,3,6.2\nB,4,7.8\n"
WANTED = fit_of([("", 1, 2.1), ("", 2, 3.9), ("", 3, 6.2), ("", 4, 7.8)]).estimates


@pytest.mark.parametrize(
    "text, flag",
    [
        (ROWS.replace("B,3", "Total,9,9\nB,3"), "--where"),
        (ROWS + "Mean,7,7\n", "--where"),
        (ROWS + "B,5,lost\n", "--na"),
        (ROWS + "\n" + ROWS.replace("2.1", "9"), "--lines"),
        (ROWS + "\n" + ROWS.replace("2.1", "9"), "--header-line"),
        ("x,y\nµM,mm\n1,2.1\n2,3.9\n3,6.2\n4,7.8\nA,58\nB,20\n", "--lines"),
        (ROWS + "Results\nA,58,75\n", "--lines"),
    ],
)
def test_following_the_hint_gives_the_right_answer(write, text, flag):
    command = ("fit", write(text), "--y", "y", "--x", "x")
    error = run(*command, status=1).err
    assert ("--na" in error) == (flag == "--na")
    hint = shlex.split(re.search(rf"{flag} ('[^']*'|[\d-]+)", error)[0])
    close([row["estimate"] for row in run_json(*command, *hint)["coefficients"]], list(WANTED.values()))


def test_lines_takes_every_row_as_it_stands(write):
    name = write(f"Title\n{ROWS}Total,10,20\n\nslope,2,0\n")
    assert [regfit.fit(name, "y", lines=lines).n for lines in ("2-", "2-7", "2-5")] == [6, 5, 3]
    assert regfit.fit(name, "@3", "@2", lines="3-6", no_header=True).n == 4


def test_what_is_set_aside_is_named_by_its_lines(write):
    notices = dict(regfit.fit(write(f"{ROWS}Total,10,20\n\nslope,2,0\nSE,1,1\n"), "y", "x").notices)
    assert "line 6" in notices["closing_row"] and "lines 8-9" in notices["after_table"]


@pytest.mark.parametrize("total, status", [("{},{}", 0), ("5,5", 1)])
def test_a_total_deep_in_a_pipe(total, status):
    xs = [i % 97 for i in range(200_000)]
    rows = "".join(f"s{i},{x},{2 * x + i % 2}\n" for i, x in enumerate(xs))
    total = total.format(sum(xs), 2 * sum(xs) + 100_000)
    done = run("fit", "-", "--y", "y", stdin=f"id,x,y\n{rows}Total,{total}\n{rows}".encode(), status=status)
    assert "200002" in done.err and ("400,000 rows" in done.out) == (status == 0)


STATIONS = (
    "時刻：2024/01/05\n\n,京都,京都,奈良,奈良\n年月日,気温(℃),気温(℃),気温(℃),気温(℃)\n,,品質情報,,品質情報\n"
    + "".join(
        f"2023/3/{day},{day * 7 % 5}.5,{5 + day % 2},{day % 3}.1,{8 - day % 3}\n" for day in range(1, 9)
    )
)


@pytest.mark.parametrize("y", ["京都 気温(℃)", "京都", "@2"])
def test_names_do_not_depend_on_what_was_asked(write, y):
    fit = regfit.fit(write(STATIONS), y)
    assert (fit.response, list(fit.estimates)[1:]) == ("京都 気温(℃)", ["奈良 気温(℃)"])


def test_a_row_of_numbers_is_not_the_header(write):
    name = write(
        "Site,Count,,Rank,\n,low,high,low,high\nAll,1,2.1,(X),(X)\nN,2,3.9,4,4\nS,3,6.2,1,1\nE,4,7.8,2,2\n"
    )
    fit = regfit.fit(name, "@3", "@2")
    assert (fit.n, fit.response) == (4, "Count high")


@pytest.mark.parametrize("in_blocks", [False, True])
def test_fill(write, small_blocks, in_blocks):
    rows = [(f"g{i // 40}", i // 40 * 5, i * 7 % 11) for i in range(400)]
    sparse = "".join(f"{g},{d},{y}\n" if i % 40 == 0 else f",,{y}\n" for i, (g, d, y) in enumerate(rows))
    name, full = (
        write("g,dose,y\n" + sparse),
        dict(zip(("g", "dose", "y"), zip(*rows, strict=True), strict=True)),
    )
    if in_blocks:
        small_blocks(200)
    with pytest.raises(regfit.DataError, match=r"too few rows.*390 rows with missing.*fill='g'"):
        regfit.fit(name, "y", "g")
    for term in ("g", "dose"):
        assert regfit.fit(name, "y", term, fill=["g", "dose"]).estimates == pytest.approx(
            regfit.fit(full, "y", term).estimates
        )


@pytest.mark.parametrize(
    "text, options",
    [
        (ROWS + "NTC,,Undetermined\nNTC,,no signal\n", {"where": "g!=NTC"}),
        ("x,y,flag\n1,2.1,\n2,3.9,\n9,1,bad\n3,6.2,\n4,7.8,\n", {"where": "flag!=bad"}),
        ("x;y\n1;2,1\n2;3,9\n3;6,2\n4;7,8\n4,9;1,5\n", {"where": "x<4,750"}),
        *(
            (
                ROWS.replace("g,", "t,").replace("A,", f"{a},").replace("B,", f"{b},") + f"{c},5,0\n",
                {"where": test},
            )
            for a, b, c, test in [
                ("2024-03-28 09:00", "2024-03-29 15:00", "2024-03-30 00:00", "t<=2024-03-29"),
                ("28/01/2024", "02/03/2024", "03/04/2024", "t<04/03/2024"),
                (
                    "2024-03-28T09:00+09:00",
                    "2024-03-29T23:00+09:00",
                    "2024-03-30T01:00+09:00",
                    "t<2024-03-30",
                ),
                ("0:10:00", "9:00:00", "36:00:00", "t<10:00:00"),
            ]
        ),
    ],
)
def test_where_reads_by_the_columns_rules(write, text, options):
    fit = regfit.fit(write(text), "y", "x", **options)
    assert fit.estimates == pytest.approx(WANTED) and fit.rows_dropped == 0


@pytest.mark.parametrize(
    "cells, term, values, pattern",
    [
        ("0:10:00 12:00:00 36:30:00", "hours", [1 / 6, 12, 36.5], None),
        ("0:00:01.5 0:01:00 1:00:00", "seconds", [1.5, 60, 3600], None),
        ("00:30 01:00 75:30", "minutes", [0.5, 1, 75.5], "%M:%S"),
        ("00:30 06:00 36:00", "days", [1 / 48, 0.25, 1.5], "%H:%M"),
        ("S49.9.24 H1.2.1 R5.1.4", "year", [1974, 1989, 2023], None),
        ("1990/3 1990/11 令和元年5月", "month", [3, 11, 5], None),
    ],
)
def test_functions_of_time(write, cells, term, values, pattern):
    name = write("t,y\n" + "".join(f"{cell},{y}\n" for cell, y in zip(cells.split(), (1, 2, 5), strict=True)))
    fit = regfit.fit(name, "y", f"{term}(t)", date_format=pattern, save="m.json")
    close(
        list(fit.estimates.values()), list(regfit.fit({"x": values, "y": [1, 2, 5]}, "y").estimates.values())
    )
    close(regfit.predict("m.json", name, date_format=pattern)["residual"].sum(), 0, atol=1e-9)


@pytest.mark.parametrize(
    "term, words", [("t", r"hours\(t\)"), ("hours(t)", "%M:%S or %H:%M"), ("doy(t)", "no date")]
)
def test_a_duration_is_never_guessed_at(write, term, words):
    with pytest.raises(regfit.DataError, match=words):
        regfit.fit(write("t,y\n00:30,1\n01:00,2\n01:30,4\n"), "y", term)


@pytest.mark.parametrize("level", ["TNFα", "IL-1β", "5μM", "25℃", "≥1", "H₂O", "é", "対照"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_a_legacy_encoding(write, level, encoding):
    fit = regfit.fit(write(f"g,y\n0h,1\n0h,2\n{level},3\n{level},5\n".encode(encoding)), "y", "g")
    assert f"g[{level}]" in fit.estimates and codes(fit) == []


@pytest.mark.parametrize("name, encoding", [("濃度", "cp932"), ("Temp (°C)", "cp1252")])
def test_a_legacy_encoding_is_named(write, name, encoding):
    rows = "".join(f"{i},{i * 7 % 5}.25\n" for i in range(200))
    (notice,) = regfit.fit(write(f"{name},y\n{rows}".encode(encoding)), "y", name).notices
    assert encoding in notice.message and "--encoding" in notice.message
