"""Data laid out across the page, and terms that name many columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import close, codes, lab_data, run, same_fit

import regfit

PLATE = "dose,WT,,,mut,,\n0,1.1,1.4,0.9,1.0,1.3,\n1,2.9,3.3,3.0,1.7,1.4,1.9\n2,5.2,4.7,5.1,2.2,2.3,1.8\n"


@pytest.mark.parametrize("is_small", [True, False])
def test_each_response_has_its_own_rows(is_small, small_blocks, write):
    data = lab_data(n=300)
    data.loc[::7, "a"] = np.nan
    if not is_small:
        small_blocks()
    result = regfit.fit(write(data.to_csv(index=False)), "a..c", "w,g", where="f>1")
    assert list(result.groups) == ["a", "b", "c"]
    for name, fit in result.groups.items():
        same_fit(fit, regfit.fit(data, name, "w,g", where="f>1"))
        assert fit.response == name


def test_many_responses_with_a_transform_and_groups():
    random = np.random.default_rng(0)
    data = {"x": random.normal(size=20), "g": ["p", "q"] * 10} | {
        f"y{i}": random.gamma(3, size=20) for i in range(40)
    }
    result = regfit.fit(data, "log(y0..y39)", by="g")
    assert len(result.groups) == 80 and result.groups["y7, q"].response == "log(y7)"
    same_fit(result.groups["y7, q"], regfit.fit(data, "log(y7)", "x", where="g==q"))


def test_stacked_replicates_are_the_long_table(write):
    wide = pd.read_csv(write(PLATE), header=0, names=["dose", *range(6)])
    long = wide.melt("dose").assign(line=lambda rows: np.where(rows.variable < 3, "WT", "mut"))
    for y in ("WT,mut", "WT..mut", ["WT", "mut"]):
        same_fit(regfit.fit("data.csv", y, "line*dose", stack="line"), regfit.fit(long, "value", "line*dose"))
    assert "unused_replicates" in codes(regfit.fit("data.csv", "WT", "dose"))


def test_numbers_as_headings_become_a_numeric_column(write):
    write("tree,2001,2002,2004\na,9,7,4\nb,8,8,2\n")
    fit = regfit.fit("data.csv", "2001..2004", "year", stack="year", where="year>2001")
    close(fit.estimates["year"], (3 - 7.5) / 2)
    assert "product_not_range" in codes(
        regfit.fit({"1": [1, 2, 4], "3": [3, 1, 7], "y": [1, 0, 3]}, "y", "1:3")
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("a..g", "a + b + c + g"),
        ("pairs(a,b,h)", "(a + b + h)**2"),
        ("g/h", "g/h"),
        ("factor(f)/g/h", "C(f)/g/h"),
        ("I(a>5),I(f!=2)", "I(a>5) + I(f!=2)"),
        ("g＊log（b）、I（a＞＝5）", "g*np.log(b) + I(a>=5)"),
    ],
)
def test_terms(ours, theirs):
    data = lab_data(n=300)
    close(regfit.fit(data, "y", ours).statistics.log_likelihood, smf.ols(f"y ~ {theirs}", data).fit().llf)


def test_a_dot_is_every_other_column_that_could_explain():
    data = lab_data()[["y", "a", "g", "w", "c"]].assign(name=[f"plant {i}" for i in range(120)])
    fit = regfit.fit(data, "y", ".", weights="w", exclude="c")
    same_fit(fit, regfit.fit(data, "y", "a,g", weights="w"))
    assert "name (different in every row)" in fit.notices[0].message


def test_a_test_of_a_missing_value_is_missing():
    saved = regfit.fit(lab_data(), "y", "I(a>5)")
    assert np.isnan(regfit.predict(saved, {"a": [np.nan, 6]})["predicted"]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("fit --y log(WT),mut", "same transform"),
        ("select --y WT,mut", "--stack"),
        ("fit --y WT --stack dose", "new column"),
    ],
)
def test_refusals(flags, says):
    assert says in run(*flags.split(), stdin=PLATE.encode(), status=2).err


def test_several_responses_are_each_predicted():
    data = lab_data()
    both = regfit.fit(data, "log(mass),log(w)", "a")
    for new in ({"a": [1, 2]}, data):
        found = regfit.predict(both, new)
        for i, name in enumerate(("mass", "w")):
            alone = regfit.predict(regfit.fit(data, f"log({name})", "a"), new)
            assert found.keys() == alone.keys()
            close([values[i::2] for values in found.values()], list(alone.values()), 1e-8)


def test_dates_across_the_page(write):
    write("site,2021,2022\na,2021/3/16,2022/3/20\nb,2021/3/20,2022/3/26\n")
    close(regfit.fit("data.csv", "doy(2021..2022)", "year", stack="year").estimates["year"], 5)


def test_responses_that_share_their_rows_and_weights():
    data, random = lab_data(), np.random.default_rng(1)
    data = data.assign(**{f"r{i}": data.y * i + random.normal(size=120) for i in range(30)})
    for name, fit in regfit.fit(data, "r0..r29", "a,b,g", weights="w").groups.items():
        same_fit(fit, regfit.fit(data, name, "a,b,g", weights="w"))


def test_stacked_rows_keep_their_lines_and_their_faults(write):
    write("x,p,q\n1,2,5\n2,3,7\n3,5,8\n")
    rows = regfit.fit("data.csv", "p,q", "x", stack="k", show="rows").table("rows")
    assert rows.lists["line"] == [2, 2, 3, 3, 4, 4]
    with pytest.raises(regfit.DataError, match="line 3"):
        regfit.fit(write("x,p,q\n1,2,5\n2,3x,7\n3,5,8\n4,4,4\n"), "p,q", "x", stack="k", where="k==p")


def test_dots_in_a_name_make_no_range():
    data = lab_data().rename(columns={"mass": "Mass..g."})
    for y in ("log(Mass..g.)", "Mass..g./b"):
        assert regfit.fit(data, y, "a").response == y
    with pytest.raises(regfit.DataError, match="no column 'q'"):
        regfit.fit(data, "a..q", "w")
