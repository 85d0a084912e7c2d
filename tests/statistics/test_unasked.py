"""The checks that nobody asks for: each finds its fault, its hint mends it, and sound fits are left in
peace."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import SAMPLES, codes, run

import regfit


def experiment(random, plate_sd=0.0, spread=1.0, cv=0.0):
    g, plate, _ = np.indices((3, 4, 5)).reshape(3, -1)
    x = random.uniform(1, 20, 60)
    noise = random.normal(size=60) * np.where(g == 0, spread, 1) * (cv * x if cv else 1)
    y = 3 * x + plate_sd * random.normal(size=(3, 4))[g, plate] + noise
    return pd.DataFrame({"g": np.array(list("ABC"))[g], "dish": plate + 1, "x": x, "y": y})


def hint(error_text):
    words = " ".join(error_text.split())
    return shlex.split(words.partition("Add ")[2].partition(".")[0])


@pytest.mark.parametrize(
    ("fault", "option"),
    [({"plate_sd": 2}, "--random dish"), ({"spread": 5}, "--scatter g"), ({"cv": 0.2}, "--scatter mean")],
)
def test_a_fault_gets_one_notice_whose_hint_mends_it(fault, option):
    experiment(np.random.default_rng(0), **fault).to_csv("d.csv", index=False)
    call = ("fit", "d.csv", "-y", "y", "-x", "g,x")
    said = run(*call).err
    assert said.count("Note:") == 1 and hint(said) == option.split()
    assert run(*call, *hint(said)).err == ""


def test_paired_columns_under_stack_point_to_their_lines():
    random = np.random.default_rng(0)
    wide = pd.DataFrame(
        3 * random.normal(size=(12, 1)) + random.normal([0, 1], size=(12, 2)), columns=["pre", "post"]
    )
    wide.to_csv("d.csv", index=False)
    call = ("fit", "d.csv", "-y", "pre,post", "--stack", "when", "--compare", "when")
    mended = run(*call, *hint(run(*call).err), "--get", "when[post].p_value").out
    assert float(mended) == pytest.approx(stats.ttest_rel(wide.pre, wide.post).pvalue, 1e-5)


def test_counts_on_plates_are_pointed_out_in_each_group():
    data = experiment(np.random.default_rng(1), plate_sd=8).assign(y=lambda data: (data.y + 30).round())
    grouped = regfit.fit(data, "y", "x", family="poisson", by="g")
    assert any("grouped_rows" in codes(fit) for fit in grouped.groups.values())


def test_a_share_that_the_data_reject_is_named():
    call = (SAMPLES / "root_growth.csv", "root_mm", "auxin_nM,genotype")
    (notice,) = regfit.fit(*call, curve="4pl", share="top,ec50").notices
    assert notice.code == "share_rejected" and "differ in ec50" in notice.message
    assert codes(regfit.fit(*call, curve="4pl", share="top,bottom,hill")) == []


def test_sound_fits_seldom_get_a_notice():
    random = np.random.default_rng(0)
    found = [code for _ in range(600) for code in codes(regfit.fit(experiment(random), "y", "g,x"))]
    assert all(1 <= found.count(code) <= 13 for code in ("uneven_scatter", "grouped_rows")), found
