"""Adjusted means and comparisons, against SciPy and plain averages."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from support import close, codes, lab_data, run

import regfit


def groups(sizes, seed=0, spread=1.0):
    random = np.random.default_rng(seed)
    samples = [random.normal(spread * random.normal(), 1, size) for size in sizes]
    names = np.repeat([f"g{i:02}" for i in range(len(sizes))], sizes)
    return samples, {"g": names, "y": np.concatenate(samples)}


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3, 3), (2, 9, 4, 30), (5,) * 8])
def test_tukey(sizes):
    samples, data = groups(sizes)
    oracle = stats.tukey_hsd(*samples)
    limits = oracle.confidence_interval()
    for row in regfit.fit(data, "y", compare="g").comparisons:
        pair = int(row.level[1:]), int(row.versus[1:])
        want = [each[pair] for each in (oracle.statistic, oracle.pvalue, limits.low, limits.high)]
        close([row.estimate, row.p_value, row.lower, row.upper], want, 1e-6, 1e-9)


def test_tukey_on_two_df():
    fit = regfit.fit(groups((2, 1, 2, 1))[1], "y", compare="g")
    for row in fit.comparisons:
        close(row.p_value, stats.studentized_range.sf(abs(row.statistic) * 2**0.5, 4, 2), 1e-6)


@pytest.mark.parametrize("sizes", [(2, 1, 2), (4, 4, 4, 4), (12, 3, 7, 2)])
def test_dunnett(sizes):
    (control, *others), data = groups(sizes)
    fit = regfit.fit(data, "y", compare="g", control="g00")
    close(fit.comparisons.data["p_value"], stats.dunnett(*others, control=control, rng=0).pvalue, 0, 1e-3)
    assert regfit.fit(data, "y", compare="g", control="g00").comparisons == fit.comparisons


@pytest.mark.parametrize("seed", range(12))
def test_levels_share_a_letter_just_when_they_do_not_differ(seed):
    fit = regfit.fit(groups(np.random.default_rng(seed).integers(2, 30, 9), seed)[1], "y", compare="g")
    letters = {row.level: set(row.letters) for row in fit.means}
    for row in fit.comparisons:
        assert bool(letters[row.level] & letters[row.versus]) == (row.p_value >= 0.05)


def test_means_average_other_factors_evenly_and_hold_numbers_at_their_means():
    data = lab_data()
    fit, oracle = regfit.fit(data, "y", "g*h,a", compare="g"), smf.ols("y ~ g*h + a", data).fit()
    for row in fit.means:
        grid = pd.DataFrame({"g": row.level, "h": ["F", "M"], "a": data.a.mean()})
        close(row.estimate, oracle.predict(grid).mean())
    assert "'g|h'" in fit.notices[-1].message
    within = regfit.fit(data, "y", "g*h", compare="g|h")
    cells = data.groupby(["h", "g"]).y.mean()
    close(within.means.data["estimate"], [cells[row.within, row.level] for row in within.means])
    assert "interaction" not in codes(within)


def test_slopes():
    data = lab_data()
    fit = regfit.fit(data, "y", "g*log(b)", compare="g", slope="log(b)")
    want = [np.polyfit(np.log(group.b), group.y, 1)[0] for _, group in data.groupby("g", sort=False)]
    close(fit.means.data["estimate"], want, 1e-7)


@pytest.mark.parametrize("options", [{"y": "log10(mass)"}, {"y": "mass", "family": "gamma"}])
def test_a_log_scale_gives_ratios(options):
    data = lab_data()
    average = np.mean if "family" in options else stats.gmean
    want = data.groupby("g").mass.apply(average).to_numpy()
    fit = regfit.fit(data, compare="g", control="ctl", **options)
    close(fit.means.data["estimate"], want, 1e-7)
    close(fit.comparisons.data["estimate"], want[1:] / want[0], 1e-7)


@pytest.mark.parametrize(
    "options", [{"cluster": "site"}, {"robust": "hc3"}, {"weights": "w"}, {"bayes": True}]
)
def test_two_levels_need_no_adjustment(options):
    fit = regfit.fit(lab_data(), "y", "h,a", compare="h", **options)
    for key in ("estimate", "std_error", "lower", "upper"):
        close(getattr(fit.comparisons[0], key), getattr(fit.coefficients[1], key), 1e-6)


def test_an_empty_cell_leaves_a_blank():
    fit = regfit.fit(lab_data().query("g != 'low' or h != 'M'"), "y", "g*h", compare="g")
    assert [row.estimate is None for row in fit.means] == [False, False, True]
    assert "empty_cell" in codes(fit)


def test_twenty_levels_print_letters_and_not_every_pair():
    text = pd.DataFrame(groups((4,) * 20)[1]).to_csv(index=False).encode()
    printed = run("fit", "-", "--y", "y", "--compare", "g", stdin=text).out
    assert "of 190 pairs differ" in printed and printed.count("\n") < 70
