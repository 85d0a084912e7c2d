"""Overdispersion, the negative binomial, separation, and counts with a curve."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from dense import minimum
from scipy import special, stats
from support import close, codes, column, lab_data

import regfit

DATA = lab_data()
CLUMPED = DATA.assign(events=np.random.default_rng(0).poisson(np.exp(0.3 * DATA.a) * DATA.mass))


def test_overdispersed_counts_get_quasi_likelihood_tests():
    fit = regfit.fit(CLUMPED, "events", "a,h", family="poisson", anova=True, versus="a")
    want, smaller = (
        smf.glm(f"events ~ {x}", CLUMPED, family=sm.families.Poisson()).fit(scale="X2", use_t=True, tol=1e-12)
        for x in ("a + h", "a")
    )
    close(column(fit, "p_value"), want.pvalues[["Intercept", "a", "h[T.M]"]], 1e-5)
    close([fit.statistics.dispersion, fit.scatter[0].estimate], want.scale, 1e-6)
    close(
        [fit.anova[1].f_statistic, fit.models[1].f_statistic],
        (smaller.deviance - want.deviance) / want.scale,
        1e-5,
    )
    assert fit.method.scatter == "extra" and "overdispersion" in regfit.render(fit)


def test_counts_that_vary_as_they_should_keep_z_tests():
    data = DATA.assign(events=np.random.default_rng(1).poisson(np.exp(DATA.a / 3) * DATA.w))
    fit = regfit.fit(data, "events", "a", family="poisson", offset="log(w)")
    assert (fit.method.scatter, fit.method.test, codes(fit)) == ("equal", "z", [])


def test_the_textbook_s_tests_of_overdispersed_counts_point_to_extra():
    fit = regfit.fit(CLUMPED, "events", "a", family="poisson", scatter="equal")
    assert "overdispersion" in codes(fit) and "extra" in fit.notices[0].message


def test_a_search_among_overdispersed_counts_uses_qaic():
    fit = regfit.select(CLUMPED, "events", "a,c,h", family="poisson")
    dispersion = regfit.fit(CLUMPED, "events", "a,c,h", family="poisson").statistics.dispersion
    assert fit.selection.criterion == "qaic"
    close(
        fit.selection.value, 2 * (len(fit.coefficients) + 1) - 2 * fit.statistics.log_likelihood / dispersion
    )


def test_the_negative_binomial_against_statsmodels():
    fit = regfit.fit(CLUMPED, "events", "a,b", family="negative-binomial", scatter="equal", save="m.json")
    want = smf.negativebinomial("events ~ a + b", CLUMPED).fit(disp=0, gtol=1e-10, maxiter=500)
    close([*column(fit, "estimate"), 1 / fit.statistics.theta], want.params, 1e-5)
    close(fit.statistics.aic, want.aic, 1e-9)
    close(regfit.predict("m.json", CLUMPED)["predicted"], want.predict(), 1e-5)


def test_a_negative_binomial_of_counts_that_vary_too_little_is_poisson():
    data = {"x": np.arange(12), "y": 5 + np.arange(12) // 3}
    ours, poisson = (regfit.fit(data, "y", family=name) for name in ("negative-binomial", "poisson"))
    close(*([*column(fit, "estimate"), *column(fit, "std_error")] for fit in (ours, poisson)), 1e-3)


SEPARATED = {
    "complete": (DATA.assign(hit=DATA.a > 5), "a", "'a'"),
    "one level": (DATA.assign(hit=DATA.hit | (DATA.g == "low")), "g", "g = 'low'"),
    "a tie": (DATA.assign(hit=np.where(DATA.f == 2, DATA.hit, DATA.f > 2)), "f", "'f'"),
}


@pytest.mark.parametrize(
    "link", [sm.families.links.Logit, sm.families.links.Probit, sm.families.links.CLogLog]
)
@pytest.mark.parametrize("kind", SEPARATED)
def test_under_separation_the_estimates_are_firth_s(link, kind):
    data, term, culprit = SEPARATED[kind]
    fit = regfit.fit(data, "hit", ["b", term], family="binomial", link=link.__name__.lower())
    x = np.column_stack([np.ones(120), data.b, pd.get_dummies(data[[term]], drop_first=True)]).astype(float)

    def penalised(slopes):
        p = link().inverse(x @ slopes).clip(1e-15, 1 - 1e-15)
        weights = link().inverse_deriv(x @ slopes) ** 2 / (p * (1 - p))
        return -stats.bernoulli.logpmf(data.hit * 1, p).sum() - np.linalg.slogdet(x.T * weights @ x)[1] / 2

    close(minimum(penalised, column(fit, "estimate")), column(fit, "estimate"), 1e-3, 1e-4)
    assert culprit in fit.notices[0].message and "Firth" in fit.notices[0].message


def test_a_treatment_of_zeros_keeps_its_likelihood_ratio_test_and_does_not_dilute_the_dispersion():
    data = CLUMPED.assign(events=CLUMPED.events * (CLUMPED.g != "ctl"))
    fit = regfit.fit(data, "events", "g", family="poisson", anova=True, scatter="equal")
    means = data.groupby("g").events.transform("mean")
    close(fit.anova[0].chi_squared, 2 * special.xlogy(data.events, means / data.events.mean()).sum(), 1e-6)
    whole, others = (
        regfit.fit(rows, "events", "g", family="poisson") for rows in (data, data[data.g != "ctl"])
    )
    close(whole.statistics.dispersion, others.statistics.dispersion, 0.01)


def test_a_curve_of_proportions_allows_for_deaths_among_controls():
    dose = np.repeat([0, 1, 2, 4, 8, 16, 32.0], 2)

    def share(bottom, ec50, hill):
        return 1 - (1 - bottom) / (1 + (dose / ec50) ** hill)

    data = {"dose": dose, "n": [40] * 14, "dead": np.random.default_rng(1).binomial(40, share(0.1, 6, 2))}
    fit = regfit.fit(data, "dead", "dose", curve="4pl", fix="top=1", family="binomial", trials="n")
    best = minimum(
        lambda logs: -stats.binom.logpmf(data["dead"], 40, share(*np.exp(logs))).sum(), np.log([0.1, 6, 2])
    )
    close(column(fit, "estimate"), np.exp(best), 1e-5)


def test_adjusted_means_with_an_offset_are_rates_for_one_unit():
    fit = regfit.fit(DATA, "events", compare="g", family="poisson", offset="log(w)")
    totals = DATA.groupby("g", sort=False)[["events", "w"]].sum()
    close([row.estimate for row in fit.means], totals.events / totals.w, 1e-7)
