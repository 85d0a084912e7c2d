"""Curves against SciPy started at the truth, and what they say when the data hold no answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import SAMPLES, close, codes, column, lab_data

import regfit

DOSES, TIMES = np.repeat([0, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], 3), np.linspace(0, 12, 40)
ROOTS = pd.read_csv(SAMPLES / "root_growth.csv").rename(
    columns={"auxin_nM": "x", "root_mm": "y", "genotype": "g"}
)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Covariance")


def logistic4(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


CURVES = {
    "4pl": (DOSES, logistic4, [1, 9, 2, -1.3]),
    "5pl": (DOSES, lambda x, b, t, c, h, a: b + (t - b) / (1 + (c / x) ** h) ** a, [1, 9, 2, 1.5, 0.5]),
    "hormesis": (DOSES, lambda x, b, t, f, c, h: b + (t - b + f * x) / (1 + (x / c) ** h), [1, 6, 8, 1.5, 2]),
    "michaelis-menten": (DOSES, lambda x, v, k: v * x / (k + x), [8, 0.7]),
    "exponential": (TIMES, lambda x, p, s, r: p + (s - p) * np.exp(-r * x), [1, 9, 0.4]),
    "logistic": (TIMES, lambda x, c, r, m: c / (1 + np.exp(-r * (x - m))), [9, 1.1, 5]),
    "gompertz": (TIMES, lambda x, c, r, m: c * np.exp(-np.exp(-r * (x - m))), [9, 0.6, 4]),
    "peak": (TIMES, lambda x, b, h, c, w: b + h * np.exp(-((x - c) ** 2) / (2 * w * w)), [1, 6, 8.2, 0.7]),
    "broken-line": (TIMES, lambda x, a, b, c, k: a + b * x + c * np.maximum(x - k, 0), [1, 0.2, 1.5, 7.2]),
    "a*sin(f*x+1)+b*x^c": (
        TIMES + 1,
        lambda x, a, w, b, c: a * np.sin(w * x + 1) + b * x**c,
        [2, 2.3, 1, 0.6],
    ),
    "a*exp(-j*x)+b*exp(-k*x)": (
        TIMES,
        lambda x, a, j, b, k: a * np.exp(-j * x) + b * np.exp(-k * x),
        [5, 0.2, 9, 2],
    ),
}


def simulated(name, seed=2):
    x, function, truth = CURVES[name]
    return pd.DataFrame(
        {"x": x, "y": function(x, *truth) + np.random.default_rng(seed).normal(0, 0.1, len(x))}
    )


def fit_curve(data, name="4pl", **options):
    return regfit.fit(data, "y", None if "*" in name else "x", curve=name, **options)


def oracle(function, data, start, **settings):
    return optimize.curve_fit(
        function, data.x, data.y, start, xtol=1e-14, ftol=1e-14, maxfev=20000, **settings
    )


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_against_scipy(name, is_weighted):
    data = simulated(name).assign(w=lambda d: 1 + np.arange(len(d)) % 3 * is_weighted)
    fit = fit_curve(data, name, weights="w", save="m.json")
    values, covariance = oracle(CURVES[name][1], data, CURVES[name][2], sigma=data.w**-0.5)
    close([column(fit, "estimate"), column(fit, "std_error")], [values, np.sqrt(np.diag(covariance))], 2e-5)
    close(regfit.predict("m.json", data)["predicted"], CURVES[name][1](data.x, *values), 1e-5, 1e-6)
    assert set(codes(fit)) <= {"uneven_scatter"}  # the weights are not the noise's


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("x_unit, y_unit", [(1e-9, 1e4), (3600, 1e-6)])
def test_units_do_not_change_the_minimum(name, x_unit, y_unit):
    data = simulated(name)
    scaled = fit_curve(data.assign(x=data.x * x_unit, y=data.y * y_unit), name)
    close(scaled.statistics.sigma / y_unit, fit_curve(data, name).statistics.sigma, 1e-7)


@pytest.mark.parametrize(
    "name, curve",
    [(name, name) for name in ("exponential", "logistic", "gompertz", "peak", "broken-line")]
    + [("logistic", "c/(1+exp(a-r*x))")],
)
def test_calendar_years(name, curve):
    data = simulated(name)
    years = fit_curve(data.assign(x=data.x + 2000), curve, save="m.json")
    close(
        regfit.predict("m.json", {"x": data.x + 2000})["upper"],
        regfit.predict(fit_curve(data, name), data)["upper"],
        1e-5,
    )
    assert "not_estimable" not in codes(years) or name == "exponential"  # whose value in year 0 is past 1e308


def test_derived_values_lie_on_the_curve():
    for name, key, share in (
        ("4pl", "ec10", 0.9),
        ("4pl", "ec90", 0.1),
        ("5pl", "ec50", 0.5),
        ("hormesis", "ec50", 0.5),
    ):
        fit = fit_curve(simulated(name), name)
        found, (bottom, top) = {row.term: row for row in fit.derived}, column(fit, "estimate")[:2]
        close(
            regfit.predict(fit, at={"x": found[key].estimate})["predicted"], [bottom + share * (top - bottom)]
        )
    around = regfit.predict(
        fit, at={"x": found["peak_dose"].estimate * np.array([0.999, 1, 1.001])}, interval="confidence"
    )
    assert around["predicted"].argmax() == 1
    close([around["predicted"][1], around["upper"][1]], [found["peak"].estimate, found["peak"].upper])


def test_a_joint_fit_and_its_tests():
    fit = regfit.fit(ROOTS, "y", "x,g", curve="4pl", share="top", fix="bottom=4", anova=True)
    is_mutant = (ROOTS.g == "tir1").to_numpy()

    def joint(x, top, ours, theirs, hill, other=None):
        return logistic4(
            x, 4, top, np.where(is_mutant, theirs, ours), np.where(is_mutant, other or hill, hill)
        )

    def rss(start):
        return ((ROOTS.y - joint(ROOTS.x, *oracle(joint, ROOTS, start)[0])) ** 2).sum()

    assert list(fit.estimates) == ["top", "ec50[WT]", "ec50[tir1]", "hill[WT]", "hill[tir1]"]
    close(column(fit, "estimate"), oracle(joint, ROOTS, [40, 30, 150, -1, -1])[0], 1e-6)
    statistic = (rss([40, 30, 150, -1]) / rss([40, 30, 150, -1, -1]) - 1) * 67
    assert [(row.term, row.df) for row in fit.anova] == [("ec50", 1), ("hill", 1), ("g", 2)]
    close([fit.anova[1].f_statistic, fit.anova[1].p_value], [statistic, stats.f.sf(statistic, 1, 67)], 1e-5)


@pytest.mark.parametrize("options", [{"robust": "hc3"}, {"robust": "hac"}, {"cluster": "site"}], ids=str)
def test_a_straight_curve_is_least_squares(options):
    data = lab_data()
    curve = regfit.fit(data, "y", "h", curve="p+q*a", anova=True, diagnostics=True, **options)
    line = regfit.fit(data, "y", "h,h:a", no_intercept=True, diagnostics=True, **options)
    close(
        [column(curve, key) for key in ("estimate", "lower")],
        [column(line, key) for key in ("estimate", "lower")],
        1e-7,
    )
    close(curve.diagnostics.press, line.diagnostics.press)
    close(curve.anova[1].p_value, regfit.fit(data, "y", "h*a", **options).coefficients[3].p_value, 1e-6)


NOISE = np.random.default_rng(3).normal(0, 0.2, len(DOSES))


@pytest.mark.parametrize(
    "y, words",
    [
        (5 + NOISE, "flat"),
        (1 + DOSES**0.8 / 4 + NOISE, "plateau"),
        (np.where(DOSES > 2, 1, 9) + NOISE, "step"),
    ],
)
def test_no_confident_ec50_where_the_data_hold_none(y, words):
    fit = fit_curve({"x": DOSES, "y": y})
    assert fit.coefficients[2].upper is None and words in " ".join(notice.message for notice in fit.notices)


def test_an_ec50_beyond_the_doses_says_so():
    fit = fit_curve({"x": DOSES, "y": logistic4(DOSES, 0, 9, 200, 1) + NOISE / 200})
    assert codes(fit) == ["outside_range"] and fit.estimates["ec50"] == pytest.approx(200, 0.05)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"curve": "v*doze/(k+dose)"}, "Did you mean 'dose'"),
        ({"curve": "p*q*dose"}, "p, q cannot be told apart"),
        ({"curve": "4lp"}, "4pl"),
        ({"curve": "__import__('os')"}, "__import__"),
        ({"curve": "4pl", "fix": "floor=0"}, "bottom, top"),
        ({"curve": "4pl", "fix": "hill=1"}, "negative hill"),
        ({"curve": "4pl", "x": "I(log(dose))", "where": "dose>0"}, "is a logarithm"),
        ({"curve": "4pl", "where": "dose<0.2"}, "too few different values"),
    ],
)
def test_mistakes(options, words):
    with pytest.raises(regfit.RegfitError, match=words):
        regfit.fit(simulated("4pl").rename(columns={"x": "dose"}), "y", **options)


def test_select_ranks_curves():
    fit = regfit.select(simulated("gompertz"), "y", curve=["logistic", "gompertz", "a+b*x"], criterion="bic")
    assert [each.terms for each in fit.selection.best] == [["gompertz"], ["logistic"], ["a+b*x"]]
    close(fit.selection.value, fit.statistics.bic)


@pytest.mark.parametrize("name", ["4pl", "logistic", "a*exp(-j*x)+b*exp(-k*x)"])
def test_a_batch_equals_its_fits(name):
    groups = [
        simulated(name, seed).assign(g=seed, x=lambda d, seed=seed: d.x * (1 + seed % 2))[seed % 3 :]
        for seed in range(24)
    ]
    groups[5] = groups[5].assign(y=NOISE[0] + np.resize(NOISE, len(groups[5])))
    grouped = fit_curve(pd.concat(groups), name, by="g")
    for seed in (0, 1, 2, 23):
        close(
            column(grouped.groups[str(seed)], "upper"), column(fit_curve(groups[seed], name), "upper"), 1e-5
        )
    assert "*" in name or {group for group, _ in grouped.groups.notices()} == {"5"}


def test_more_rows_than_the_search_takes(small_blocks, monkeypatch):
    data = pd.concat(simulated("4pl", seed) for seed in range(100))
    small_blocks()
    monkeypatch.setattr("regfit.limits.SEARCH_ROWS", 100)
    close(column(fit_curve(data), "estimate"), oracle(logistic4, data, CURVES["4pl"][2])[0], 1e-6)


@pytest.mark.parametrize("options", [{}, {"family": "gamma"}, {"cluster": "site"}, {"bayes": True}], ids=str)
def test_an_estimate_of_a_difference_is_its_coefficient(options):
    data = lab_data()
    (row,) = regfit.fit(data, "y", "g,a", estimate="gap=g[low]-@2", **options).derived
    wanted = regfit.fit(data, "y", "factor(g,ref=high),a", **options).coefficients[2]
    close(
        [row.estimate, row.std_error],
        [wanted.estimate, wanted.std_error],
        0.02 if "bayes" in options else 1e-6,
    )


def test_the_delta_method():
    fit = fit_curve(data := simulated("michaelis-menten"), "michaelis-menten", estimate="efficiency=vmax/km")
    (v, k), covariance = oracle(CURVES["michaelis-menten"][1], data, [8, 1])
    gradient = np.array([1 / k, -v / k**2])
    close(fit.derived[0][1:3], [v / k, np.sqrt(gradient @ covariance @ gradient)], 1e-5)


@pytest.mark.parametrize("by", [None, "g"])
def test_a_falling_curve_is_never_given_as_its_mirror_image(by):
    random, x = np.random.default_rng(0), np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
    curves = [
        10 + 90 / (1 + (x / random.uniform(1, 10)) ** 1.2) + random.normal(0, 4.5, 24) for _ in range(80)
    ]
    if by:
        data = {"x": np.tile(x, 80), "y": np.ravel(curves), "g": np.arange(80).repeat(24)}
        fits = regfit.fit(data, "y", "x", curve="4pl", by=by).groups.values()
    else:
        fits = [regfit.fit({"x": x, "y": y}, "y", curve="4pl") for y in curves]
    assert all(fit.estimates["hill"] < 0 < fit.estimates["top"] - fit.estimates["bottom"] for fit in fits)


@pytest.mark.parametrize("share", [None, "plateau", "rate", "start,rate"])
def test_many_levels_of_unlike_sizes_reach_the_joint_minimum(share, monkeypatch):
    random = np.random.default_rng(2)
    level = random.permutation(np.repeat(np.arange(12), [7, 9, 40, 8, 17, 70] * 2))
    x = random.uniform(0, 2.8, len(level)) ** 2
    y = 2 + (9 + level / 4) * np.exp(-(0.5 + level / 60) * x) + random.normal(0, 0.2, len(x))
    data, options = {"x": x, "y": y, "g": level}, {"curve": "exponential", "share": share}
    fit = regfit.fit(data, "y", "x,factor(g)", **options)
    names = list(fit.estimates)

    def curve(x, *values):
        known = dict(zip(names, values, strict=True))
        plateau, start, rate = (
            np.array([known.get(f"{name}[{i}]", known.get(name)) for i in range(12)])[level]
            for name in ("plateau", "start", "rate")
        )
        return plateau + (start - plateau) * np.exp(-rate * x)

    start = [{"p": 2, "s": 12, "r": 0.6}[name[0]] for name in names]
    values, covariance = optimize.curve_fit(curve, x, y, start, xtol=1e-14, ftol=1e-14)
    close([column(fit, "estimate"), column(fit, "std_error")], [values, np.sqrt(np.diag(covariance))], 1e-4)
    monkeypatch.setattr("regfit.limits.MAX_CURVE_LEVELS", 11)
    with pytest.raises(regfit.DataError, match="by="):
        regfit.fit(data, "y", "x,factor(g)", **options)


def test_a_shared_curve_that_is_nowhere_defined_is_an_error():
    data = {"x": [-1.0, 1, 2, 3, 4] * 2, "g": list("aaaaabbbbb"), "y": [1, 2, 4, 9, 15, 2, 3, 5, 8, 17]}
    with pytest.raises(regfit.DataError, match="no value"):
        regfit.fit(data, "y", "g", curve="k*x^power", share="power")
