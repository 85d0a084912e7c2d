"""Numbers that stand in no headline table, each against its definition."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from scipy import stats
from support import SAMPLES, close, column, lab_data, run, run_here

import regfit
from regfit.numerics.cholesky import plain_factor
from regfit.results.styles import STYLES

DATA = lab_data()


def test_a_workbook_keeps_its_zeros():
    fit = regfit.fit(DATA, "y", "a,b,c", lasso=5)
    regfit.write(fit, "out.xlsx")
    rows = list(load_workbook("out.xlsx")["coefficients"].values)
    assert [row[rows[0].index("estimate")] for row in rows[2:]] == [0, 0, 0]


def test_a_weighted_detection_limit_has_the_scatter_of_the_lowest_standard():
    x = np.repeat([2.0, 10, 50, 250], 3)
    data = {"x": x, "y": 3 * x * np.random.default_rng(0).normal(1, 0.05, 12)}
    fit = regfit.fit(data, "y", weights="1/x^2", calibration=True)
    close(fit.calibration.lod, 3.3 * fit.statistics.sigma * 2 / fit.estimates["x"], 1e-6)


def test_the_df_of_a_mixed_model_s_f_lie_between_those_of_its_directions():
    random, plate = np.random.default_rng(0), np.repeat(range(8), 6)
    # A and B share their plates, and C has others, so one direction has many df and one has few.
    g = np.where(plate < 4, np.tile(["A", "B"], 24), "C")
    data = {"g": g, "plate": plate, "y": 2 * random.normal(size=8)[plate] + random.normal(size=48)}
    fit = regfit.fit(data, "y", "g", random="1|plate", anova=True)
    each = column(fit, "df")[1:]
    mean = (each / (each - 2)).sum()
    close(fit.anova[0].df_denominator, 2 * mean / (mean - 2), 0.05)


def test_a_new_reading_has_every_random_variance():
    random = np.random.default_rng(1)
    data = DATA.assign(y=DATA.y + 3 * random.normal(size=13)[DATA.site] + 3 * random.normal(size=4)[DATA.f])
    fit = regfit.fit(data, "y", "1", random=["site", "f"])
    row, new = fit.coefficients[0], regfit.predict(fit, data[:1])
    variance = row.std_error**2 + sum(each.variance for each in fit.random)
    close(new["upper"] - new["predicted"], stats.t.ppf(0.975, row.df) * variance**0.5, 1e-6)


def test_a_logistic_curve_doubles_in_its_doubling_time():
    x = np.arange(0, 24.0)
    fit = regfit.fit(
        {"x": x, "y": 2 / (1 + np.exp(-0.5 * (x - 12))) + 1e-4 * np.sin(x)}, "y", curve="logistic"
    )
    early = regfit.predict(fit, {"x": [-20, -20 + regfit.get(fit, "doubling_time")]})["predicted"]
    close(early[1] / early[0], 2, 1e-5)


def test_a_long_comparison_says_how_many_pairs_differ():
    fit = regfit.fit(DATA.assign(y=DATA.y + 9 * (DATA.site == 3)), "y", compare="site")
    assert f"{sum(row.p_value < 0.05 for row in fit.comparisons)} of 66 pairs" in regfit.render(fit)


def test_no_adjusted_p_is_above_one():
    data = {"g": np.repeat(range(12), 3), "y": np.tile([1.0, 2, 3], 12) + np.repeat(np.arange(12), 3) * 1e-3}
    assert all(0.99 < row.p_value <= 1 for row in regfit.fit(data, "y", compare="g").comparisons)


def test_diagnostics_count_frequencies():
    data = DATA.assign(a=DATA.a.round())
    ours = regfit.fit(data, "y", "a", frequency="f", diagnostics=True).diagnostics
    theirs = regfit.fit(data.loc[data.index.repeat(data.f)], "y", "a", diagnostics=True).diagnostics
    close(
        [ours.reset.statistic, ours.lack_of_fit.statistic],
        [theirs.reset.statistic, theirs.lack_of_fit.statistic],
    )


def test_a_row_s_residual_under_a_family_is_in_the_response_s_units():
    rows = regfit.fit(DATA, "events", "a", family="poisson", show="rows").table("rows").data
    close(rows["residual"], DATA.events - rows["fitted"])


def test_a_refitted_held_out_r_squared_keeps_its_digits_far_from_zero():
    near, far = (
        regfit.fit(DATA.assign(y=DATA.y + shift), "y", "a", random="site", fold_column="f")
        for shift in (0, 1e9)
    )
    close(far.cross_validation.r_squared, near.cross_validation.r_squared, 1e-4)


def test_estimate_may_be_repeated():
    call = ("fit", SAMPLES / "standard_curve.csv", "-y", "absorbance", "--estimate=p=@1", "--estimate=q=@2")
    assert len(run_here(*call, "--get", "p", "--get", "q").split()) == 2


def test_an_unbalanced_mixed_model_s_f_is_the_square_of_its_t():
    fit = regfit.fit(DATA.assign(y=DATA.y + DATA.site % 4), "y", "a,b,c", random="1|site", anova=True)
    close([row.f_statistic for row in fit.anova], column(fit, "statistic")[1:] ** 2, 1e-8)


def test_responses_that_share_their_columns_are_factorised_as_each_would_be():
    random = np.random.default_rng(0)
    x = random.normal(size=(30, 4))
    grams = np.array([(both := np.column_stack([x, y])).T @ both for y in random.normal(size=(3, 30))])
    factor, is_trusted = plain_factor(grams, np.einsum("gii->gi", grams))
    close(factor.r, np.linalg.cholesky(grams).mT, 1e-10, 1e-12)
    assert is_trusted.all()


def test_columns_close_up_before_a_table_is_cut_in_two():
    def heading(columns):
        arguments = ("fit", SAMPLES / "auxin.csv", "-y", "elongation", "-x", "genotype,dose")
        return next(
            line
            for line in run(*arguments, env={"COLUMNS": str(columns)}).out.splitlines()
            if line[:4] == "term"
        )

    assert heading(len(heading(200)) - 6).endswith("95% upper") and not heading(
        len(heading(200)) - 7
    ).endswith("upper")


def test_a_formula_whose_parameters_are_tied_is_refused_though_one_is_known():
    with pytest.raises(regfit.DataError, match=r"p.*q"):
        regfit.fit(DATA, "y", curve="base+p*q*a")


def test_a_growth_curve_takes_negative_times():
    x = np.arange(-12.0, 12)
    fit = regfit.fit({"x": x, "y": 2 / (1 + np.exp(-0.5 * x)) + 1e-4 * np.sin(x)}, "y", curve="logistic")
    close(fit.estimates["rate"], 0.5, 1e-3)


def test_a_curve_needs_more_rows_than_parameters():
    with pytest.raises(regfit.DataError, match="too few"):
        regfit.fit({"x": [1, 2, 4, 8], "y": [1, 2, 4, 4.5]}, "y", curve="4pl")


def test_a_curve_on_many_rows_uses_them_all():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 6000)
    data = {"x": x, "y": 5 * x / (2 + x) + random.normal(0, 0.5, 6000)}
    fit = regfit.fit(data, "y", curve="michaelis-menten")
    residuals = regfit.predict(fit, data)["residual"]
    assert abs(residuals @ (x / (fit.estimates["km"] + x))) < 1e-5


def test_an_interval_open_below_is_called_unbounded():
    x = np.repeat([1, 2, 4, 8, 16, 32.0], 2)
    data = {"x": x, "y": 10 * np.exp(-0.1 * (32 - x)) + 0.4 * np.sin(np.arange(12) * 2.0)}
    fit = regfit.fit(data, "y", curve="k*exp(r*x)")
    found = regfit.predict(fit, {"y": [0.3]}, inverse=True)
    assert np.isnan(found["lower"][0]) and found["upper"][0] > 0 and "unbounded" in found["note"][0]


def test_a_model_file_with_a_root_of_the_wrong_shape_is_refused():
    regfit.fit(DATA, "y", "a,b", save="m.json")
    document = json.loads(Path("m.json").read_text())
    document["equations"][""]["root"].pop()
    Path("m.json").write_text(json.dumps(document))
    with pytest.raises(regfit.DataError, match="root"):
        regfit.load("m.json")


def test_one_group_of_values_out_of_range_does_not_spoil_a_batch():
    data = pd.DataFrame({"k": np.arange(120) % 30, "a": DATA.a, "y": DATA.y})
    data.loc[data.k == 4, "a"] *= 1e-170
    groups = regfit.fit(data, "y", "a", by="k").groups
    assert isinstance(groups["4"], str) and len(groups.fits()) == 29


def test_tied_models_are_listed_smallest_first():
    data = DATA.assign(twin=DATA.a, sum=DATA.a + DATA.b)
    best = regfit.select(data, "y", "a,twin,b,sum", method="all-subsets", top=12).selection.best
    for earlier, later in pairwise(best):
        assert later.value > earlier.value + 1e-7 or len(earlier.terms) <= len(later.terms)


def test_probabilities_and_values_near_one_keep_their_digits():
    assert [STYLES["probability"](value, 4) for value in (0.12345, 0.9999)] == ["0.123", ">0.999"]
    assert [STYLES["near_one"](value, 4) for value in (0.999961234, 1.00001)] == ["0.999961", "1.000"]
