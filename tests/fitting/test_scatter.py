"""Scatter by level, by the mean and in time, against SciPy and dense likelihoods."""

import numpy as np
import pandas as pd
import pytest
from dense import gls, gls_df, reml, satterthwaite
from scipy import stats
from support import close, codes, column, csv_rows, lab_data, run, same_fit

import regfit

DATA = lab_data(2, 60)


def groups(sizes=(5, 9, 14), sds=(4, 1, 0.5), seed=0):
    g = np.repeat(range(len(sizes)), sizes)
    y = 20 + g + np.array(sds)[g] * np.random.default_rng(seed).normal(size=len(g))
    return pd.DataFrame({"g": np.array(list("ABCDEF"))[g], "y": y})


def test_groups_of_unequal_spread_get_welch_s_and_games_howell_s_tests():
    data = groups()
    fit, samples = regfit.fit(data, "y", compare="g", anova=True), [each for _, each in data.groupby("g").y]
    close(
        [fit.anova[0].f_statistic, fit.anova[0].p_value],
        list(stats.f_oneway(*samples, equal_var=False)),
        1e-6,
    )
    wanted = stats.tukey_hsd(*samples, equal_var=False).pvalue[np.triu_indices(3, 1)]
    close([row.p_value for row in fit.comparisons], wanted, 1e-4)
    close([row.estimate for row in fit.scatter], [each.std() for each in samples], 1e-7)
    close([row.df for row in fit.means], [4, 8, 13], 1e-6)
    assert fit.method.scatter == "g" and "Games-Howell" in regfit.render(fit)


@pytest.mark.parametrize(("sizes", "scatter"), [((6, 6, 6), "equal"), ((6, 6, 9), "g"), ((3, 6, 9), "equal")])
def test_groups_of_like_spread_are_pooled_unless_their_sizes_differ(sizes, scatter):
    data = groups(sizes)
    data["y"] = data.groupby("g").y.transform(stats.zscore)
    assert regfit.fit(data, "y", compare="g").method.scatter == scatter


def test_a_plain_fit_stays_plain_and_names_the_option():
    fit = regfit.fit(groups(), "y", "g")
    assert fit.method.scatter == "equal" and "scatter" in fit.notices[0].message
    same_fit(regfit.fit(groups(), "y", compare="g", scatter="equal"), fit)


def test_tied_readings_are_not_taken_as_exact():
    data = {"g": np.repeat(list("ABC"), 3), "y": [3, 3, 3, 4, 4, 4, 2, 9, 6]}
    fit = regfit.fit(data, "y", compare="g")
    close(fit.scatter[0].estimate, 12**-0.5, 1e-6)
    assert fit.comparisons[0].p_value > 0.01


def test_a_level_of_one_row_has_the_widest_spread():
    fit = regfit.fit(groups((6, 6, 1)), "y", "g", scatter="g")
    close(fit.scatter[2].estimate, fit.scatter[0].estimate)


@pytest.mark.parametrize("in_blocks", [False, True])
def test_a_spread_for_each_level_beside_covariates_and_weights(in_blocks, small_blocks):
    x, y, level = np.column_stack([np.ones(60), DATA.a, DATA.b]), DATA.y.to_numpy(), DATA.g.factorize(True)[0]

    def v_of(logs):
        return np.diag(np.exp(2 * logs)[level] / DATA.w)

    best, want = reml(x, y, v_of, np.zeros(3))
    if in_blocks:
        small_blocks()
    fit = regfit.fit(DATA, "y", "a,b", scatter="g", weights="w")
    close([column(fit, "estimate"), column(fit, "std_error")], [want.slopes, want.errors], 1e-5)
    close([row.estimate for row in fit.scatter], np.exp(best), 1e-5)
    close(column(fit, "df"), np.minimum(gls_df(x, y, v_of, best), 57), 1e-3)


def test_a_new_reading_has_its_own_level_s_spread():
    data = groups()
    regfit.fit(data, "y", compare="g", save="m.json")
    found = regfit.predict("m.json", {"g": list("ABC")})
    wanted = [
        stats.t.ppf(0.975, len(y) - 1) * y.std() * (1 + 1 / len(y)) ** 0.5 for _, y in data.groupby("g").y
    ]
    close(found["upper"] - found["predicted"], wanted, 1e-6)


def test_new_rows_without_the_level_get_the_widest():
    fit = regfit.fit(DATA, "y", "a", scatter="g")
    unknown, known = (
        regfit.predict(fit, {"a": [5]}),
        regfit.predict(fit, {"a": [5] * 3, "g": ["ctl", "high", "low"]}),
    )
    close(unknown["upper"], known["upper"][np.argmax([row.estimate for row in fit.scatter])])


def standards(seed=0, cv=0.06):
    random, x = np.random.default_rng(seed), np.repeat([1.0, 3, 10, 30, 100, 300, 1000], 4)
    return pd.DataFrame({"x": x, "y": 1 + 2 * x * random.normal(1, cv, 28) + random.normal(0, 0.5, 28)})


def test_scatter_that_grows_with_the_mean():
    data = standards()
    fit = regfit.fit(data, "y", "x", calibration=True, save="m.json")
    x = np.column_stack([np.ones(28), data.x])
    fitted = x @ column(fit, "estimate")

    def v_of(logs):
        return np.diag(np.exp(2 * logs) @ [np.ones(28), fitted**2])

    best, want = reml(x, data.y.to_numpy(), v_of, [0, -3])
    (a, b), new = np.exp(best), regfit.predict("m.json", {"x": [1, 1000]})
    close([row.estimate for row in fit.scatter], [a, b], 1e-4)
    close([column(fit, "estimate"), column(fit, "std_error")], [want.slopes, want.errors], 1e-4)
    close(column(fit, "df"), gls_df(x, data.y.to_numpy(), v_of, best), 1e-3)
    close(fit.calibration.lod, 3.3 * np.hypot(a, b * fitted[0]) / fit.estimates["x"], 1e-4)
    assert 2 < (new["upper"] - new["predicted"])[1] / (b * fitted[-1]) < 2.5
    assert fit.method.scatter == "mean" and (new["upper"] - new["lower"])[0] < 5


def test_even_standards_keep_one_sigma():
    assert regfit.fit(standards(cv=0), "y", "x", calibration=True).method.scatter == "equal"


def test_a_curve_is_weighted_by_its_own_fitted_values():
    x = np.repeat([0.5, 1, 2, 4, 8, 16, 32], 4)
    y = 50 * x / (4 + x) * np.random.default_rng(0).normal(1, 0.08, 28) + np.sin(np.arange(28))
    fit = regfit.fit({"x": x, "y": y}, "y", curve="michaelis-menten", scatter="mean")
    a, b = (row.estimate for row in fit.scatter)
    weights = 1 / (a**2 + (b * regfit.predict(fit, {"x": x})["predicted"]) ** 2)
    weighted = regfit.fit({"x": x, "y": y, "w": weights}, "y", "x", curve="michaelis-menten", weights="w")
    close(
        [column(fit, key) for key in ("estimate", "std_error")],
        [column(weighted, key) for key in ("estimate", "std_error")],
        1e-4,
    )


def years(rho=0.7, seed=3):
    """With gaps, and out of order."""
    random = np.random.default_rng(seed)
    noise = np.convolve(random.normal(size=100), rho ** np.arange(41), "valid")
    data = pd.DataFrame({"year": 1960 + np.arange(60), "t": random.normal(size=60), "y": 90 + noise})
    return data.sample(frac=0.8, random_state=0)


def test_a_trend_keeps_its_least_squares_slope_and_gets_serial_errors():
    data = years()
    x, y = np.column_stack([np.ones(48), data.year - 1990, data.t]), data.y.to_numpy()
    lags, pseudo = np.abs(np.subtract.outer(*[data.year.to_numpy()] * 2)), np.linalg.pinv(x)

    def v_of(values):
        return np.exp(values[0]) * np.tanh(values[1]) ** lags

    def variances(values):
        return np.diag(pseudo @ v_of(values) @ pseudo.T)

    best, _ = reml(x, y, v_of, [0, 0.5])
    fit = regfit.fit(data, "y", "year,t")
    close(column(fit, "estimate")[1:], (pseudo @ y)[1:])
    close(
        [fit.scatter[0].estimate, *column(fit, "std_error")[1:]],
        [np.tanh(best[1]), *variances(best)[1:] ** 0.5],
        1e-5,
    )
    df = satterthwaite(lambda values: gls(x, y, v_of(values)).deviance, variances, best)
    close(column(fit, "df")[1:], np.minimum(df[1:], 45), 1e-3)


def test_time_is_known_by_its_name_its_values_or_as_a_date():
    data = years()
    want = regfit.fit(data, "y", "year")
    dated = data.assign(x=data.year, 年=data.year - 1100, date=[f"{year}-04-01" for year in data.year])
    for term in ("x", "年", "year(date)"):
        close(regfit.fit(dated, "y", term).coefficients[1].p_value, want.coefficients[1].p_value, 1e-5)
    close(regfit.fit(dated, "y", "days(date)").coefficients[1].p_value, want.coefficients[1].p_value, 0.01)
    assert want.method.scatter == "serial"


def test_what_is_no_series_of_runs_stays_plain():
    data = years()
    for rows, term in (
        (years(-0.7), "year"),
        (pd.concat([data, data]), "year"),
        (data.assign(n=data.year - 1900), "n"),
    ):
        assert regfit.fit(rows, "y", term).method.scatter == "equal"


def test_without_time_the_order_is_the_file_s():
    data = years().sort_values("year").assign(year=range(1960, 2008), n=range(48))
    close(*(column(regfit.fit(data, "y", x, scatter="serial"), "p_value")[1] for x in ("n", "year")), 1e-6)


def test_each_group_of_many_gets_its_own_scatter():
    data = pd.concat([years(0.8 * (i % 2), i).assign(site=i) for i in range(24)])
    grouped = regfit.fit(data, "y", "year", by="site", save="m.json")
    assert {fit.method.scatter for fit in grouped.groups.values()} == {"equal", "serial"}
    rows = csv_rows(regfit.render(grouped, "csv"))
    for name, fit in grouped.groups.items():
        same_fit(fit, regfit.fit(data[data.site == int(name)], "y", "year"))
        close([float(row["p_value"]) for row in rows if row["group"] == name], column(fit, "p_value"))
    assert len(csv_rows(regfit.render(grouped, "csv", show="scatter"))) >= 12


@pytest.mark.parametrize("scatter", ["g", "mean", "serial"])
def test_rivals_terms_and_functions_have_one_test(scatter):
    fit = regfit.fit(DATA, "y", "a,b", scatter=scatter, anova=True, versus="a", estimate="twice=2*b")
    close(
        [fit.anova[1].p_value, fit.models[1].p_value, fit.derived[0].p_value],
        fit.coefficients[2].p_value,
        1e-6,
    )


def test_a_search_allows_for_runs_in_time():
    trials = [years(0.8, seed) for seed in range(30)]
    chosen = [
        sum("year" in regfit.select(data, "y", "year,t", **options).selection.selected for data in trials)
        for options in ({}, {"scatter": "equal"})
    ]
    assert chosen[0] <= 12 < chosen[1]


@pytest.mark.parametrize("scatter", ["g", "mean"])
def test_units_order_and_frequencies_change_nothing(scatter):
    want = regfit.fit(DATA.loc[DATA.index.repeat(DATA.f)], "y", "a,b", scatter=scatter)
    fit = regfit.fit(DATA[::-1].assign(y=DATA.y * 1e-7), "y", "a,b", scatter=scatter, frequency="f")
    close(column(fit, "p_value"), column(want, "p_value"), 1e-3)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--scatter extra", "for counts"),
        ("--scatter mean --family gamma", "sets the variance"),
        ("--scatter eqaul", "one of equal"),
        ("--scatter g --robust hc3", "cannot be used"),
        ("--scatter serial --frequency f", "cannot be used"),
    ],
)
def test_refusals(options, says):
    DATA.to_csv("d.csv", index=False)
    assert says in run("fit", "d.csv", "-y", "y", "-x", "a", *options.split(), status=2).err


def test_numbered_blocks_are_a_factor_beside_a_comparison():
    data = groups((5, 5, 5), (1, 1, 1)).assign(block=np.tile(range(1, 6), 3))
    fit = regfit.fit(data, "y", "g,block", compare="g", save="m.json", show="rows")
    same_fit(fit, regfit.fit(data, "y", "g,factor(block)", compare="g"))
    close(regfit.predict("m.json", data)["predicted"], fit.table("rows").data["fitted"])
    assert codes(fit) == ["numbered_factor"]
    for rows, x in ((data, "g,I(block)"), (data, "g*block"), (data.assign(block=2 * data.block), "g,block")):
        assert "block[" not in regfit.render(regfit.fit(rows, "y", x, compare="g"))


@pytest.mark.parametrize("sites", [list("aabbccddee"), list("aabbaabbcc")])
def test_means_average_over_the_sites_that_exist(sites):
    data = pd.DataFrame({"zone": list("CCCCIIIIII"), "site": sites, "y": DATA.y[:10]}).drop(9)
    fit = regfit.fit(data, "y", "zone/site", compare="zone", scatter="equal")
    close([row.estimate for row in fit.means], data.groupby(["zone", "site"]).y.mean().groupby("zone").mean())


def test_comparisons_with_an_exact_control_are_independent_t_tests():
    data = groups((40, 4, 6, 5), (1e-4, 1, 2, 1))
    fit = regfit.fit(data, "y", compare="g", control="A", scatter="g", level=0.9)
    control, *others = (y for _, y in data.groupby("g").y)
    tests = [stats.ttest_ind(y, control, equal_var=False) for y in others]
    close([row.p_value for row in fit.comparisons], [1 - (1 - test.pvalue) ** 3 for test in tests], 1e-3)
    close(
        [row.upper for row in fit.comparisons],
        [test.confidence_interval(0.9 ** (1 / 3))[1] for test in tests],
        1e-3,
    )


def test_a_triplicate_beside_larger_groups_gets_its_own_spread_if_that_is_wider():
    data = groups((3, 10, 10))
    data["y"] = data.groupby("g").y.transform(stats.zscore) * np.where(data.g == "A", 1.4, 1)
    assert "smaller groups scatter more" in regfit.fit(data, "y", compare="g").story.allowance
