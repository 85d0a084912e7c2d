"""Doses on a log scale, joint fits with local minima, flat levels, and curves that miss."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit, least_squares
from support import close, codes, column, same_fit

import regfit

DOSES = np.repeat([0.1, 1, 3, 10, 30, 100, 300, 1000], 3)


def four_pl(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def lines(seed, ec50s, hills, noise):
    random = np.random.default_rng(seed)
    parts = [
        pd.DataFrame({"g": f"g{i}", "x": DOSES, "y": four_pl(DOSES, 8, 95, ec50, hill)})
        for i, (ec50, hill) in enumerate(zip(ec50s, hills, strict=True))
    ]
    data = pd.concat(parts, ignore_index=True)
    return data.assign(y=data.y + noise * random.normal(size=len(data)))


ONE = lines(0, [20], [-1.2], 2)


@pytest.mark.parametrize("term", ["log10(x)", "log(x+1)", "-log2(x)"])
def test_a_log_dose_is_the_dose(term):
    same_fit(regfit.fit(ONE, "y", term, curve="4pl"), regfit.fit(ONE, "y", "x", curve="4pl"))


@pytest.mark.parametrize("name, log, hint", [("logM", np.log10, "10^logM"), ("ln_c", np.log, "exp(ln_c)")])
def test_a_column_of_logarithms_is_refused(name, log, hint):
    data = ONE.assign(**{name: log(ONE.x * 100)})
    with pytest.raises(regfit.UsageError) as refusal:
        regfit.fit(data, "y", name, curve="4pl")
    assert f"'{hint}'" in str(refusal.value)
    ec50s = [regfit.fit(data, "y", x, curve="4pl").estimates["ec50"] for x in (hint, "x", f"I({name})")]
    close(ec50s[0], 100 * ec50s[1], 1e-6)
    assert ec50s[2] < 10


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 76])
def test_a_joint_fit_is_no_worse_than_one_started_at_the_truth(seed):
    random = np.random.default_rng(seed)
    ec50s, hills = 10 ** random.uniform(-0.5, 3.5, 3), -random.uniform(0.6, 3, 3)
    data = lines(seed, ec50s, hills, 7)
    level = data.g.str[1].astype(int).to_numpy()

    def residuals(values):
        return data.y - four_pl(data.x, *values[:2], np.exp(values[2:5])[level], values[5:][level])

    best = 2 * least_squares(residuals, [8, 95, *np.log(ec50s), *hills]).cost
    for start in (None, ["ec50=300", "hill=-2"]):
        found = regfit.fit(data, "y", "x,g", curve="4pl", share="top,bottom", start=start).statistics
        assert found.sigma**2 * found.df_residual <= best * (1 + 1e-6)


@pytest.mark.parametrize("share", [None, "top,bottom"])
@pytest.mark.parametrize("seed", range(4))
def test_a_resistant_line_gets_no_parameters_and_stops_no_other(seed, share):
    fit = regfit.fit(
        lines(seed, [20, 1e12], [-1, -1], 2), "y", "x,g", curve="4pl", share=share, compare="g", save="m"
    )
    assert fit.estimates["ec50[g0]"] == pytest.approx(20, rel=0.2) and "not_estimable" in codes(fit)
    assert all(row.p_value is None for row in fit.comparisons)
    close(regfit.predict("m", at={"x": 10, "g": "g1"})["predicted"], 95, 0.03)


def test_sharing_everything_leaves_nothing_to_compare():
    with pytest.raises(regfit.UsageError, match="share"):
        regfit.fit(
            lines(0, [9, 20], [-1, -1], 2), "y", "x,g", curve="4pl", share="top,bottom,ec50,hill", compare="g"
        )


def growth(hours, baseline, capacity, rate, midpoint):
    return baseline + (capacity - baseline) / (1 + np.exp(-rate * (hours - midpoint)))


def wells(count, blank):
    hours = np.tile(np.arange(0, 16, 0.5), count)
    noise = 0.01 * np.random.default_rng(3).normal(size=len(hours))
    return {"well": np.arange(len(hours)) // 32, "h": hours, "od": growth(hours, blank, 1.2, 0.8, 7) + noise}


def test_growth_above_a_blank():
    data = wells(1, 0.1)
    fit = regfit.fit(data, "od", "h", curve="growth")
    (baseline, capacity, rate, midpoint), covariance = curve_fit(
        growth, data["h"], data["od"], [0.1, 1, 1, 7]
    )
    close(column(fit, "estimate"), [baseline, capacity, rate, midpoint], 1e-6)
    close(column(fit, "std_error"), np.diag(covariance) ** 0.5, 1e-4)
    derived = [np.log(2) / rate, (capacity - baseline) * rate / 4, midpoint - 2 / rate]
    close([row.estimate for row in fit.derived], derived, 1e-6)
    assert "curve growth" in dict(regfit.fit(data, "od", "h", curve="logistic").notices)["lack_of_fit"]


@pytest.mark.parametrize("blank, least, most", [(0, 3, 20), (0.1, 1000, 1000)])
def test_a_miss_is_noticed_in_every_well_and_a_sound_fit_in_one_per_cent(blank, least, most):
    notices = regfit.fit(wells(1000, blank), "od", "h", curve="logistic", by="well").groups.notices()
    assert least <= sum(notice.code == "lack_of_fit" for _, notice in notices) <= most


def test_a_wide_search_does_not_run_away():
    random, sizes = np.random.default_rng(0), []
    for _ in range(40):
        x = random.normal(size=(1000, 24))
        data = {"y": 4 * x[0] + 2 * x[1] + random.normal(size=24), **{f"x{j}": x[j] for j in range(1000)}}
        sizes.append(len(regfit.select(data, "y").selection.selected))
    assert max(sizes) <= 4 and np.mean(sizes) > 1.7


def test_a_logged_response_logs_both_sides():
    data = ONE.assign(y=four_pl(DOSES, 8, 95, 20, -1.2) * np.exp(0.05 * np.sin(np.arange(24))))
    fit = regfit.fit(data, "log(y)", "x", curve="4pl", save="m.json")
    values, covariance = curve_fit(
        lambda *given: np.log(four_pl(*given)), data.x, np.log(data.y), [8, 95, 20, -1.2]
    )
    close([column(fit, "estimate"), column(fit, "std_error")], [values, np.sqrt(np.diag(covariance))], 1e-4)
    close(regfit.predict("m.json", data)["predicted"], four_pl(data.x, *values), 1e-5)
    assert regfit.fit(data, "I(log(y))", "x", curve="4pl").estimates["top"] < 5
