"""Least squares against statsmodels, and what must not change an answer."""

import re
from io import StringIO

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson
from support import close, codes, column, lab_data, same_fit

import regfit

DATA = lab_data()
MODELS = {
    "a,b,c": "a + b + c",
    "g*log(b)": "g * np.log(b)",
    "g*h + a": "g * h + a",
    "g + g:a": "g + g:a",
    "h:a": "h:a",
    "poly(a,3),1/b": "a + I(a**2) + I(a**3) + I(1/b)",
    "h*poly(b,2)": "h * (b + I(b**2))",
    "a*b,I(a-c),factor(f,ref=2)": "a*b + I(a-c) + C(f, Treatment(2))",
    "a^2,sqrt(b)": "I(a**2) + np.sqrt(b)",
}


def canonical(name):
    """A coefficient's name, in a spelling that regfit and statsmodels share."""
    name = re.sub(r"np\.|T\.| ", "", name).replace("**", "^")
    name = re.sub(r"[CI]\(([^,)]*)(,Treatment\(2\))?\)", r"\1", name)
    return frozenset(name.strip("()").split(":")) if "Intercept" in name else frozenset(name.split(":"))


def matches(fit, oracle, rtol=1e-8):
    names = [canonical(name) for name in oracle.params.index]
    theirs = [names.index(canonical(row.term)) for row in fit.coefficients]
    assert len(theirs) == len(names)
    wanted = (oracle.params, oracle.bse, oracle.pvalues, *oracle.conf_int().T.to_numpy())
    for field, values in zip(("estimate", "std_error", "p_value", "lower", "upper"), wanted, strict=True):
        close(column(fit, field), np.asarray(values)[theirs], rtol * 100 if field == "p_value" else rtol)


@pytest.mark.parametrize("terms", MODELS)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("no_intercept", [False, True])
def test_against_statsmodels(terms, weights, no_intercept):
    fit = regfit.fit(DATA, "y", terms, weights=weights, no_intercept=no_intercept)
    oracle = smf.wls(
        f"y ~ {MODELS[terms]}{' - 1' * no_intercept}", DATA, weights=DATA.w if weights else 1
    ).fit()
    matches(fit, oracle)
    s = fit.statistics
    close(
        [s.sigma, s.log_likelihood, s.aic, s.bic],
        [oracle.scale**0.5, oracle.llf, oracle.aic + 2, oracle.bic + np.log(120)],
    )
    if no_intercept:
        close(s.r_squared, 1 - oracle.ssr / oracle.uncentered_tss)
    else:
        close(
            [s.r_squared, s.adj_r_squared, s.f_statistic, s.f_p_value],
            [oracle.rsquared, oracle.rsquared_adj, oracle.fvalue, oracle.f_pvalue],
            1e-7,
        )


def test_r_has_the_sign_of_a_single_slope():
    close(regfit.fit(DATA, "y", "b").statistics.r, np.corrcoef(DATA.y, DATA.b)[0, 1])


@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc2", "hc3", "cluster"])
@pytest.mark.parametrize("levels", [3, 45])
def test_sandwich_errors(kind, levels):
    data = DATA.assign(g=np.arange(120) % levels, site=np.arange(120) // 10)
    options, settings = (
        ({"cluster": "site", "robust": "hc1"}, {"groups": data.site})
        if kind == "cluster"
        else ({"robust": kind}, None)
    )
    fit = regfit.fit(data, "y", "a,factor(g)", weights="w", **options)
    oracle = smf.wls("y ~ a + C(g)", data, weights=DATA.w).fit(cov_type=kind, cov_kwds=settings, use_t=True)
    matches(fit, oracle)
    if kind == "cluster" and levels > 12:  # too few clusters to test so many slopes at once
        assert fit.statistics.f_statistic is None
    else:
        close([fit.statistics.f_statistic, fit.statistics.f_p_value], [oracle.fvalue, oracle.f_pvalue], 1e-7)


@pytest.mark.parametrize("terms", ["g*h + a", "g*log(b)", "a,b,c"])
@pytest.mark.parametrize("robust", [None, "hc3"])
def test_type_two_tests(terms, robust):
    fit = regfit.fit(DATA, "y", terms, anova=True, robust=robust)
    oracle = anova_lm(smf.ols(f"y ~ {MODELS[terms]}", DATA).fit(), typ=2, robust=robust)[:-1]
    wanted = {canonical(name): value for name, value in oracle.F.items()}
    close([row.f_statistic for row in fit.anova], [wanted[canonical(row.term)] for row in fit.anova], 1e-7)
    close(fit.variation[-1].sum_of_squares, ((DATA.y - DATA.y.mean()) ** 2).sum())


@pytest.mark.filterwarnings("ignore:The design matrix")
def test_type_two_tests_with_an_empty_cell():
    data = DATA[(DATA.g != "low") | (DATA.h != "M")]
    fit = regfit.fit(data, "y", "g*h", anova=True)
    rss = {terms: smf.ols(f"y ~ {terms}", data).fit().ssr for terms in ("g", "h", "g+h", "g*h")}
    assert [row.df for row in fit.anova] == [2, 1, 1]
    close(
        [row.sum_of_squares for row in fit.anova],
        [rss["h"] - rss["g+h"], rss["g"] - rss["g+h"], rss["g+h"] - rss["g*h"]],
    )


def test_diagnostics(small_blocks):
    small_blocks()
    data = lab_data(n=2500).round({"a": 0, "b": 0})
    fit = regfit.fit(data, "y", "poly(a,2),b", diagnostics=True)
    oracle = smf.ols("y ~ a + I(a**2) + b", data).fit()
    found, influence, x = fit.diagnostics, oracle.get_influence(), oracle.model.exog
    close([found.durbin_watson, found.press], [durbin_watson(oracle.resid), influence.ess_press])
    close(found.breusch_pagan[:2], het_breuschpagan(oracle.resid, x)[:2], 1e-7)
    close(column(fit, "vif")[1:], [variance_inflation_factor(x, j) for j in (1, 2, 3)])
    cook = influence.cooks_distance[0]
    assert [row.line - 1 for row in found.influential] == list(np.argsort(-cook)[:10])
    close(found.influential[0].cooks_distance, cook.max())
    pure = data.groupby(["a", "b"]).y.transform(lambda y: y - y.mean())
    cells = data.groupby(["a", "b"]).ngroups
    statistic = (oracle.ssr - (pure**2).sum()) / (cells - 4) / ((pure**2).sum() / (2500 - cells))
    close(
        found.lack_of_fit,
        [statistic, stats.f.sf(statistic, cells - 4, 2500 - cells), cells - 4, 2500 - cells],
        1e-7,
    )
    assert any("scatter changes" in finding for finding in found.findings)


def test_diagnostics_clear_only_what_was_tested():
    x, noise = np.arange(40.0), np.tile([1.0, -2, -1, 2], 10)
    single = regfit.fit({"x": x, "y": x + noise}, "y", diagnostics=True).diagnostics
    assert single.lack_of_fit is None
    assert single.findings[0] == "No sign of a wrong shape, uneven scatter, drift or collinearity."
    two = regfit.fit({"x": x // 20, "y": x // 20 + noise}, "y", diagnostics=True).diagnostics
    assert "shape" not in two.findings[0] and "shape could not be tested" in two.findings[-1]


OPTIONS = [
    {},
    {"weights": "w", "robust": "hc3"},
    {"cluster": "site"},
    {"ridge": 2.0},
    {"elastic_net": 0.05, "l1_ratio": 0.5},
    {"bayes": True},
    {"family": "gamma"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_frequencies_equal_repeated_rows(options):
    repeated = DATA.loc[DATA.index.repeat(DATA.f)]
    same_fit(
        regfit.fit(DATA, "y", "a,g", frequency="f", **options),
        regfit.fit(repeated, "y", "a,g", **options),
        1e-7,
    )


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("terms", ["a,b", "poly(a,2),g*b"])
def test_row_order_block_size_and_source_change_nothing(options, terms, small_blocks):
    data = lab_data(1, 2500)
    whole = regfit.fit(data, "y", terms, **options)
    small_blocks()
    data.sort_values(["g", "a"]).to_csv("sorted.csv", index=False)
    same_fit(regfit.fit("sorted.csv", "y", terms, **options), whole, 1e-7 if "family" in options else 1e-9)


@pytest.mark.parametrize("scale", [1e-100, 1e-12, 1e12, 1e100])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_units_change_nothing(scale, options):
    scaled, plain = (
        regfit.fit(data, "y", "a,b", **options) for data in (DATA.assign(a=DATA.a * scale), DATA)
    )
    close(column(scaled, "estimate") * [1, scale, 1], column(plain, "estimate"), 1e-8)


@pytest.mark.parametrize("n", [30, 60_000])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_collinear_column_is_named_in_any_units(n, scale):
    data = lab_data(2, n).round(3)
    data["total"] = [float(f"{value:.15g}") for value in (data.a + data.b) * scale]
    fit = regfit.fit(data, "y", "a,b,total,c")
    assert fit.estimates["total"] is None
    assert "'total' is a combination of a, b" in fit.notices[0].message
    close(np.delete(column(fit, "std_error"), 3), column(regfit.fit(data, "y", "a,b,c"), "std_error"))


def test_a_collinear_column_among_powers():
    data = DATA.assign(twice=2 * DATA.a)
    fit, reduced = regfit.fit(data, "y", "twice,poly(a,2)"), regfit.fit(data, "y", "twice,a^2")
    assert fit.estimates["a"] is None
    close(np.delete(column(fit, "estimate"), 2), column(reduced, "estimate"))
    close(np.delete(column(fit, "std_error"), 2), column(reduced, "std_error"))


def test_a_perfect_fit_has_no_tests():
    fit = regfit.fit(
        {"x": [0.1, 0.2, 0.3, 0.7], "y": [1.3, 1.6, 1.9, 3.1]},
        "y",
        diagnostics=True,
        anova=True,
        robust="hc1",
    )
    close(column(fit, "estimate"), [1, 3], 1e-14)
    assert (
        codes(fit) == ["perfect_fit"] and fit.coefficients[1].p_value is None and fit.statistics.aic is None
    )


def test_zero_weights_and_filters_leave_rows_out():
    fit = regfit.fit(DATA.assign(k=DATA.f - 1), "y", "a", weights="k", where=["g!=low", "log(b)>=0.5"])
    kept = DATA[(DATA.f > 1) & (DATA.g != "low") & (np.log(DATA.b) >= 0.5)]
    same_fit(fit, regfit.fit(kept, "y", "a", weights="f-1"))


@pytest.mark.parametrize(
    "terms, options",
    [
        ("a,b", {}),
        ("a,h", {"weights": "w"}),
        ("poly(a,2)", {"frequency": "f"}),
        ("a", {"no_intercept": True}),
        ("a", {"robust": "hc1"}),
    ],
)
@pytest.mark.parametrize("is_small", [False, True])
def test_each_group_equals_its_own_fit(terms, options, is_small, small_blocks):
    data = lab_data(3, 900)
    data["plate"] = np.minimum(np.random.default_rng(0).geometric(0.06, 900), 70)
    data.loc[data.plate == 5, "a"] += 1e9  # needs its own origin
    data.loc[data.plate == 6, "y"] = 3 * data.a + 1e-7 * data.c  # needs more digits
    data.loc[data.plate == 7, "a"] = 2.0
    data.loc[data.index[data.plate == 8][0], "y"] = np.nan
    if is_small:
        small_blocks()
    grouped = regfit.fit(data, "y", terms, by="plate", **options)
    assert list(grouped.groups) == [str(plate) for plate in sorted(set(data.plate))]
    assert grouped.groups["8"].rows_dropped == 1 and "groups_failed" in codes(grouped)
    table = pd.read_csv(StringIO(regfit.render(grouped, "csv")), dtype={"group": str}).groupby("group")
    for name, fit in grouped.groups.items():
        plate = data[data.plate == int(name)]
        if isinstance(fit, str):
            with pytest.raises(regfit.DataError):
                regfit.fit(plate, "y", terms, **options)
        else:
            alone = regfit.fit(plate, "y", terms, **options)
            same_fit(fit, alone, 1e-6 if name == "6" else 1e-9)
            close(fit.statistics.aic, alone.statistics.aic)
            close(table.get_group(name).upper, column(fit, "upper"))


@pytest.mark.parametrize(
    "change, options, words",
    [
        ({"y": 0.1}, {}, "constant"),
        ({"w": -1.0}, {"weights": "w"}, "row 1: weights= must not be negative"),
        ({"f": 1.5}, {"frequency": "f"}, "whole number"),
        ({"a": np.inf}, {}, "row 1, column 'a'"),
        ({"a": DATA.a * 1e200}, {}, "Rescale"),
        ({"a": DATA.a * 1e-200}, {}, "Rescale"),
        ({"g": "one"}, {}, "only one level"),
        ({}, {"where": "g==typo"}, "no row has that level"),
        ({"site": 1}, {"cluster": "site"}, "two clusters"),
    ],
)
def test_faults_in_the_data(change, options, words):
    with pytest.raises(regfit.DataError, match=words):
        regfit.fit(DATA.assign(**change), "y", "a,g", **options)


def test_frames_with_their_own_missing_values_and_types():
    frame = pd.DataFrame(
        {
            "x": pd.array([1, 2, None, 4, 7, 9, 3], "Int64"),
            "g": pd.Categorical(["a", "b", "a", None, "b", "a", "b"]),
            "day": pd.to_datetime([f"2024-01-{day:02}" for day in (1, 9, 2, 3, 4, 20, 8)]),
            "y": [1, 3, 2, 5, 4, 9, 1],
        }
    )
    plain = {"x": [1, 2, 7, 9, 3], "g": list("abbab"), "doy(day)": [1, 9, 4, 20, 8], "y": [1, 3, 4, 9, 1]}
    same_fit(regfit.fit(frame, "y", "x,g,doy(day)"), regfit.fit(plain, "y", "x,g,doy(day)"))


def test_groups_with_too_few_rows_are_refused_unread(monkeypatch):
    data = {"g": list("aabccc"), "x": [1, 2, 3, 4, 5, 7], "y": [1, 3, 2, 5, 4, 9], "f": [2, 2, 1, 1, 1, 1]}
    assert list(regfit.fit(data, "y", "x", by="g", frequency="f").groups.fits()) == ["a", "c"]
    with pytest.raises(regfit.DataError) as alone:
        regfit.fit(data, "y", "x", where="g==a")
    assert regfit.fit(data, "y", "x", by="g").groups["a"][:40] == str(alone.value)[:40]
    monkeypatch.setattr("regfit.sample.sample.Sample.moments", None)
    with pytest.raises(regfit.DataError, match="no group could be fitted"):
        regfit.fit(data, "y", "x", by="f,g", where="x<5")
