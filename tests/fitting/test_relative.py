"""--relative, against the textbook's formulas for ratios. `statistics/designs.py` has its error rates."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import SAMPLES, close

import regfit


def roots(seed=0):
    g, dose, _ = np.indices((2, 3, 6)).reshape(3, -1)
    y = np.array([[40, 25, 10], [28, 24, 14]])[g, dose] + np.random.default_rng(seed).normal(0, 3, 36)
    return pd.DataFrame({"g": np.array(["WT", "m"])[g], "dose": 10 * dose, "y": y})


def by_cell(fit):
    return {(row.level, row.within): row for row in fit.means}


def test_per_cents_have_fiellers_intervals():
    data = roots()
    fit = regfit.fit(data, "y", compare="g|dose", relative="dose=0", scatter="equal")
    means, variance, t = (
        data.groupby(["g", "dose"]).y.mean(),
        fit.statistics.sigma**2 / 6,
        stats.t.ppf(0.975, 30),
    )
    for (g, dose), row in by_cell(fit).items():
        top, bottom = means[g, int(dose)], means[g, 0]
        close(
            [row.estimate, row.sd],
            100 / bottom * np.array([top, data.y[(data.g == g) & (data.dose == int(dose))].std()]),
        )
        if dose == "0":
            assert row.std_error is row.lower is row.letters is None
            continue
        ends = np.roots([bottom**2 - t**2 * variance, -2 * top * bottom, top**2 - t**2 * variance])
        close([row.lower, row.upper], 100 * np.sort(ends))
        close(row.std_error, row.estimate * np.sqrt(variance / top**2 + variance / bottom**2))
    assert [row.within for row in fit.comparisons] == ["10", "20"]
    for row in fit.comparisons:
        cells = means[:, int(row.within)].tolist() + means[:, 0].tolist()
        close(row.estimate, cells[1] / cells[3] / (cells[0] / cells[2]))
        close(row.std_error, row.estimate * np.sqrt(variance * np.sum(np.power(cells, -2.0))))


def test_on_the_log_scale_per_cents_are_ratios_of_geometric_means():
    data = roots()
    fit = regfit.fit(data, "log(y)", compare="g|dose", relative="dose=0", scatter="equal")
    logs = np.log(data.y).groupby([data.g, data.dose]).mean()
    margin = stats.t.ppf(0.975, 30) * fit.statistics.sigma * np.sqrt(2 / 6)
    row = by_cell(fit)["m", "20"]
    ends = logs["m", 20] - logs["m", 0] + np.array([-margin, 0, margin])
    close([row.lower, row.estimate, row.upper], 100 * np.exp(ends))


def test_an_interval_leaves_out_one_exactly_when_the_test_rejects():
    p_value = (
        regfit.fit(roots(), "y", compare="g|dose", relative="dose=0", scatter="equal").comparisons[0].p_value
    )
    fit = regfit.fit(roots(), "y", compare="g|dose", relative="dose=0", scatter="equal", level=1 - p_value)
    close(fit.comparisons[0].lower, 1, 1e-6)


def test_a_shared_control_leaves_the_usual_tests():
    options = {"compare": "dose|g", "control": "0"}
    plain, relative = (regfit.fit(roots(), "y", **options, **more) for more in ({}, {"relative": "dose=0"}))
    close(relative.comparisons.data["p_value"], plain.comparisons.data["p_value"], 1e-6)


@pytest.mark.parametrize("options", [{"y": "log10(y)"}, {"y": "y", "family": "gamma"}])
def test_under_a_logarithm_a_ratio_of_per_cents_is_the_interaction(options):
    fit = regfit.fit(roots(), compare="g|dose", relative="dose=0", scatter="equal", **options)
    term, base = fit.coefficients[-1], np.e if "family" in options else 10
    ratio = fit.comparisons[-1]
    close(
        [ratio.estimate, ratio.lower, ratio.p_value],
        [base**term.estimate, base**term.lower, term.p_value],
        1e-6,
    )


def test_units_change_nothing_and_a_blank_stays_subtracted():
    data = roots()
    wanted = regfit.fit(data, "y", compare="g|dose", relative="dose=0")
    for y, changed in (("y", data.y * 1e-6), ("y-5", data.y + 5)):
        fit = regfit.fit(
            data.assign(y=changed).sample(frac=1, random_state=0), y, compare="g|dose", relative="dose=0"
        )
        close([by_cell(fit)[cell].estimate for cell in by_cell(wanted)], wanted.means.data["estimate"])
        close(fit.comparisons.data["p_value"], wanted.comparisons.data["p_value"], 1e-7)


def test_a_curve_in_per_cent_of_its_own_top():
    fit = regfit.fit(
        SAMPLES / "root_growth.csv",
        "root_mm",
        "auxin_nM,genotype",
        curve="4pl",
        compare="genotype",
        relative="auxin_nM=0",
    )
    heights = regfit.predict(fit, at={"genotype": "tir1", "auxin_nM": [100, 0]})["predicted"]
    close(by_cell(fit)["tir1", "100"].estimate, 100 * heights[0] / heights[1])
    floors = {g: fit.estimates[f"bottom[{g}]"] / fit.estimates[f"top[{g}]"] for g in ("WT", "tir1")}
    assert [row.parameter for row in fit.comparisons] == ["bottom", "ec50", "hill"]
    close(fit.comparisons[0].estimate, floors["tir1"] / floors["WT"])


def test_it_needs_no_comparison():
    fit = regfit.fit(roots(), "y", "dose", relative="dose=0")
    assert [row.level for row in fit.means] == ["0", "10", "20"] and fit.comparisons is None
    close(fit.means[2].estimate, 100 + 2000 * fit.estimates["dose"] / fit.estimates["(Intercept)"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"compare": "g", "relative": "dose=0"}, "after a bar"),
        ({"compare": "g|dose", "relative": "dose=5"}, "none of the levels"),
        ({"compare": "g|dose", "relative": "dose>0"}, "as in dose=0"),
        ({"x": "log(dose+1)", "relative": "dose=-1"}, "no value there"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(regfit.RegfitError, match=words):
        regfit.fit(roots(), "y", **options)
