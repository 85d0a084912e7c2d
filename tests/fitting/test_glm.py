"""Generalised linear models against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from support import close, codes, column, lab_data, same_fit

import regfit

DATA = lab_data(4, 200).assign(ten=10)
LINKS = sm.families.links
X = sm.add_constant(np.column_stack([DATA.a, DATA.g == "high", DATA.g == "low"]))
CASES = {
    "logit": ("hit", {"family": "binomial"}, sm.families.Binomial()),
    "probit": ("hit", {"family": "binomial", "link": "probit"}, sm.families.Binomial(LINKS.Probit())),
    "cloglog": ("hit", {"family": "binomial", "link": "cloglog"}, sm.families.Binomial(LINKS.CLogLog())),
    "trials": ("of_ten", {"family": "binomial", "trials": "ten"}, sm.families.Binomial()),
    "poisson": ("events", {"family": "poisson"}, sm.families.Poisson()),
    "offset": ("events", {"family": "poisson", "offset": "log(w)"}, sm.families.Poisson()),
    "sqrt": ("events", {"family": "poisson", "link": "sqrt"}, sm.families.Poisson(LINKS.Sqrt())),
    "gamma": ("mass", {"family": "gamma"}, sm.families.Gamma(LINKS.Log())),
    "weighted gamma": ("mass", {"family": "gamma", "weights": "w"}, sm.families.Gamma(LINKS.Log())),
    "inverse": ("mass", {"family": "gamma", "link": "inverse"}, sm.families.Gamma()),
}
pytestmark = pytest.mark.filterwarnings("ignore:The .* link function")


def oracle(name, x=X, **settings):
    y, options, family = CASES[name]
    response = np.column_stack([DATA[y], 10 - DATA[y]]) if "trials" in options else DATA[y].to_numpy()
    offset, weights = (
        np.log(DATA.w) if "offset" in options else None,
        DATA.w if "weights" in options else None,
    )
    return sm.GLM(response, x, family, offset=offset, var_weights=weights).fit(
        tol=1e-13, tol_criterion="params", **settings
    )


@pytest.mark.parametrize("name", CASES)
def test_against_statsmodels(name):
    y, options, _ = CASES[name]
    fit, want = (
        regfit.fit(DATA, y, "a,g", anova=True, scatter="equal", **options),
        oracle(name, use_t=options["family"] == "gamma"),
    )
    for field, values in (
        ("estimate", want.params),
        ("std_error", want.bse),
        ("p_value", want.pvalues),
        ("lower", want.conf_int()[:, 0]),
    ):
        close(column(fit, field), values, 1e-5)
    close(
        [fit.statistics.deviance, fit.statistics.null_deviance, fit.statistics.dispersion],
        [want.deviance, want.null_deviance, want.scale],
        1e-6,
    )
    if options["family"] != "gamma":
        close(fit.statistics.aic, want.aic)
    close(regfit.predict(fit, DATA)["predicted"], want.fittedvalues, 1e-6)
    close(fit.anova[1].chi_squared, (oracle(name, X[:, :2]).deviance - want.deviance) / want.scale, 1e-5)


def test_the_gamma_likelihood_uses_the_mean_deviance():
    fit, want = regfit.fit(DATA, "mass", "a,g", family="gamma"), oracle("gamma")
    spread = want.deviance / 200
    close(
        fit.statistics.aic,
        10 - 2 * stats.gamma.logpdf(DATA.mass, 1 / spread, scale=want.fittedvalues * spread).sum(),
    )


@pytest.mark.parametrize(
    "options, settings",
    [
        ({"robust": "hc0"}, {"cov_type": "HC0"}),
        ({"cluster": "site", "robust": "hc1"}, {"cov_type": "cluster", "cov_kwds": {"groups": DATA.site}}),
    ],
)
def test_sandwich_errors(options, settings):
    close(
        column(regfit.fit(DATA, "events", "a,g", family="poisson", **options), "std_error"),
        oracle("poisson", **settings).bse,
        1e-6,
    )


def test_a_text_response_states_its_level():
    data = DATA.assign(state=np.where(DATA.hit, "rooted", "dead"))
    fit, flipped = (
        regfit.fit(data, y, "a", family="binomial") for y in ("state", "factor(state,ref=rooted)")
    )
    same_fit(fit, regfit.fit(data, "hit", "a", family="binomial"))
    close(column(flipped, "estimate"), -column(fit, "estimate"), 1e-7)
    close(column(fit, "ratio"), np.exp(column(fit, "estimate")))
    assert "P(state = rooted)" in regfit.render(fit)


def test_a_steep_fit_is_not_separation():
    x = np.append(np.linspace(-50, 50, 400), [0.2, -0.2])
    y = np.append(x[:400] > 0, [0, 1])
    close(
        column(regfit.fit({"x": x, "y": y}, "y", family="binomial"), "std_error"),
        sm.Logit(y, sm.add_constant(x)).fit(disp=0).bse,
        1e-5,
    )


@pytest.mark.parametrize(
    "y, options, words",
    [
        ("of_ten", {"family": "binomial"}, "trials="),
        ("of_ten", {"family": "binomial", "trials": "f"}, "more than trials="),
        ("g", {"family": "binomial"}, "two levels"),
        ("mass", {"family": "poisson"}, "row 1.*count"),
        ("c", {"family": "gamma"}, "positive"),
        ("hit*0", {"family": "binomial"}, "constant"),
    ],
)
def test_responses_that_do_not_suit(y, options, words):
    with pytest.raises(regfit.DataError, match=words):
        regfit.fit(DATA, y, "a", **options)


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise"])
def test_selection(method):
    options = {"family": "binomial", "trials": "ten"}
    fit = regfit.select(DATA, "of_ten", "a,b,c,g,h", method=method, criterion="bic", **options)
    assert set(fit.selection.selected) == {"a", "b", "g"}
    close(fit.selection.value, regfit.fit(DATA, "of_ten", "a,b,g", **options).statistics.bic)


def test_selection_counts_a_dispersion():
    fit = regfit.select(DATA, "mass", "a,b,c", family="gamma")
    close(fit.selection.value, fit.statistics.aic)


def test_groups():
    grouped = regfit.fit(
        DATA.assign(hit=np.where(DATA.g == "low", DATA.a > 5, DATA.hit)),
        "hit",
        "a",
        family="binomial",
        by="g",
    )
    same_fit(grouped.groups["ctl"], regfit.fit(DATA, "hit", "a", family="binomial", where="g==ctl"))
    assert "separation" in codes(grouped.groups["low"])


def test_one_row_of_trials_is_enough_for_a_group():
    data = {"id": ["p", "q"], "k": [3, 6], "of": [10, 8]}
    groups = regfit.fit(data, "k", "1", by="id", family="binomial", trials="of").groups
    close([fit.coefficients[0].ratio for fit in groups.values()], [3 / 7, 3], 1e-7)


@pytest.mark.parametrize(
    ("family", "link"), [("poisson", "log"), ("poisson", "identity"), ("gamma", "inverse")]
)
def test_a_level_in_one_cluster_never_gets_an_error(family, link):
    random, plate = np.random.default_rng(0), np.arange(60) // 6
    data = {"plate": plate, "g": np.where(plate == 0, "solo", np.where(plate % 2, "a", "b"))}
    for _ in range(25):
        data |= {"x": random.normal(size=60), "y": 1 + random.poisson(6, 60)}
        fit = regfit.fit(data, "y", "x,g", family=family, link=link, cluster="plate")
        assert [row.std_error is None for row in fit.coefficients] == [False, False, False, True]
