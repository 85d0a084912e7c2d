"""Random intercepts, against the balanced analysis of variance and a dense likelihood."""

import numpy as np
import pandas as pd
import pytest
from dense import reml, same
from scipy import stats
from support import SAMPLES, close, column, lab_data, run, same_fit

import regfit

SEEDLINGS = SAMPLES / "seedlings.csv"


def test_a_balanced_design_is_the_analysis_of_the_plates_means():
    data = pd.read_csv(SEEDLINGS)
    means = data.groupby(["treatment", "plate"]).height_mm.mean()
    samples = [group for _, group in means.groupby("treatment")]
    fit = regfit.fit(SEEDLINGS, "height_mm", compare="treatment", random="plate", anova=True)
    close([fit.anova[0].f_statistic, fit.anova[0].p_value], list(stats.f_oneway(*samples)), 1e-6)
    close(column(fit, "df"), len(means) - len(samples), 1e-6)
    close(fit.comparisons[0].p_value, stats.tukey_hsd(*samples).pvalue[1, 0], 1e-5)
    assert f"{len(means)} plates" in regfit.render(fit)


def intercepts(factors):
    return [f"1|{factor}" for factor in factors]


def dense_reml(data, factors, weights):
    x, y = np.column_stack([np.ones(len(data)), data.a]), data.y.to_numpy()
    parts = [same(data[name]) for name in factors] + [np.diag(1 / weights)]
    best, found = reml(x, y, lambda logs: np.tensordot(np.exp(logs), parts, 1), np.zeros(len(parts)))
    return np.exp(best), found.slopes, found.errors


def grouped_data():
    data, random = lab_data(n=90), np.random.default_rng(1)
    data["day"] = random.integers(5, size=90)
    return data.assign(y=data.y + 2 * random.normal(size=13)[data.site] + 2 * random.normal(size=5)[data.day])


@pytest.mark.parametrize("factors", [["site"], ["site", "day"]])
@pytest.mark.parametrize("weights", [None, "w"])
def test_unbalanced_crossed_and_weighted(factors, weights):
    data = grouped_data()
    fit = regfit.fit(data, "y", "a", random=intercepts(factors), weights=weights)
    variances, slopes, errors = dense_reml(data, factors, data.w.to_numpy() if weights else np.ones(90))
    close([row.variance for row in fit.random], variances, 1e-4)
    close([column(fit, "estimate"), column(fit, "std_error")], [slopes, errors], 1e-4)


def test_nested_factors_are_solved_in_blocks(monkeypatch):
    data = grouped_data().assign(plot=lambda data: data.site * 10 + data.day % 3)
    data["y"] += 2 * np.sin(data["plot"] * 7)
    options = {"random": "1|site/plot", "anova": True, "show": "rows"}
    monkeypatch.setattr("regfit.limits.RANDOM_BLOCK", 99)
    want = regfit.fit(data, "y", "a", **options)
    monkeypatch.setattr("regfit.limits.RANDOM_BLOCK", 2)
    monkeypatch.setattr("regfit.limits.MAX_CROSSED_CELLS", 150)
    fit = regfit.fit(data, "y", "a", **options)
    variances, slopes, errors = dense_reml(data, ["plot", "site"], np.ones(90))
    close([row.variance for row in fit.random], variances, 1e-4)
    close([column(fit, "estimate"), column(fit, "std_error")], [slopes, errors], 1e-4)
    close(column(fit, "df"), column(want, "df"), 1e-7)
    close(*(each.table("rows").data["leverage"] for each in (fit, want)), 1e-7)
    with pytest.raises(regfit.DataError, match="crossed"):
        regfit.fit(data, "y", "a", random=["plot", "day"])


@pytest.mark.parametrize(
    "options",
    [
        {"y": "y", "random": ["1|site/plot", "1|day"]},
        {"y": "y", "random": ["1|site/plot", "a|half", "1|third"]},
        {"y": "y", "random": ["1|site/plot", "1|day"], "scatter": "half"},
        {"y": "count", "random": ["1|site/plot", "1|day"], "family": "poisson", "scatter": "equal"},
    ],
)
def test_a_factor_that_crosses_a_nest_gives_what_the_dense_solution_does(options, monkeypatch):
    random, row = np.random.default_rng(3), np.arange(480)
    data = pd.DataFrame({"site": row // 24, "plot": row // 8, "a": random.normal(size=480)})
    data = data.assign(day=random.integers(5, size=480), half=random.integers(2, size=480), third=row % 3)
    effects = sum(random.normal(size=60)[data[name]] for name in ("site", "plot", "day", "half", "third"))
    data["y"] = effects + data.a * (1 + data.half) + random.normal(size=480)
    data["count"] = random.poisson(np.exp(1 + 0.3 * effects + 0.2 * data.a))
    monkeypatch.setattr("regfit.limits.RANDOM_BLOCK", 99)
    want = regfit.fit(data, x="a", show="rows", **options)
    monkeypatch.setattr("regfit.limits.RANDOM_BLOCK", 2)
    monkeypatch.setattr("regfit.limits.MAX_CROSSED_CELLS", 1000)  # too few for the dense solution
    fit = regfit.fit(data, x="a", show="rows", **options)
    for key in ("estimate", "std_error", "df"):
        close(column(fit, key), column(want, key), 1e-6)
    close(*([row.variance for row in each.random] for each in (fit, want)), 1e-6)
    close(fit.statistics.log_likelihood, want.statistics.log_likelihood, 1e-9)
    for key in ("fitted", "leverage"):
        close(*(each.table("rows").data[key] for each in (fit, want)), 1e-6)


@pytest.mark.parametrize("factors", [["plot", "site"], ["site", "day"]])
def test_leverages_are_the_diagonal_of_the_hat_matrix(factors):
    data = grouped_data().assign(plot=lambda data: data.site * 10 + data.day % 3)
    data["y"] += 2 * np.sin(data["plot"] * 7)
    fit = regfit.fit(data, "y", "a", random=intercepts(factors), show="rows")
    *variances, noise = (row.variance for row in fit.random)
    shared = [np.equal.outer(*[data[name].to_numpy()] * 2) for name in factors]
    inverse = np.linalg.inv(np.tensordot(variances, shared, 1) + noise * np.eye(90))
    x = np.column_stack([np.ones(90), data.a])
    to_residuals = noise * (inverse - inverse @ x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse))
    close(fit.table("rows").data["leverage"], 1 - np.diag(to_residuals), 1e-7)


def test_row_order_and_block_size_change_nothing(small_blocks):
    data = grouped_data()
    want = regfit.fit(data, "y", "a,g", random="day/site")
    small_blocks()
    same_fit(regfit.fit(data.sample(frac=1, random_state=0), "y", "a,g", random="day/site"), want, 1e-6)


def test_a_variance_of_zero_is_least_squares():
    data = lab_data()
    data["y"] -= data.groupby("site").y.transform("mean")
    fit = regfit.fit(data, "y", "c", random="1|site")
    assert fit.random[0].variance == 0
    same_fit(fit, regfit.fit(data, "y", "c"), 1e-7)


def test_a_prediction_is_for_a_new_group():
    fit = regfit.fit(grouped_data(), "y", "1", random="site")
    (row,), new = fit.coefficients, regfit.predict(fit, at={"a": 1})
    spread = np.sqrt(row.std_error**2 + sum(each.variance for each in fit.random))
    close(new["upper"], row.estimate + stats.t.ppf(0.975, row.df) * spread, 1e-7)


def test_select_refits_what_it_chose():
    data = grouped_data()
    chosen = regfit.select(data, "y", "a,b,c,w", random="site")
    assert "a" in chosen.selection.selected
    same_fit(chosen, regfit.fit(data, "y", chosen.selection.selected, random="site"))


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--random treatment", "fixed"),
        ("--random 1+height_mm|plate", "no slope"),
    ],
)
def test_refusals(flags, says):
    status = 1 if says == "fixed" else 2
    assert (
        says
        in run("fit", SEEDLINGS, "--y", "height_mm", "--x", "treatment", *flags.split(), status=status).err
    )


def test_plates_numbered_within_treatments_get_a_pointer():
    data = pd.read_csv(SEEDLINGS)
    renumbered = data.assign(plate=data.groupby("treatment").plate.rank(method="dense"))
    fit = regfit.fit(renumbered, "height_mm", "treatment", random="1|plate")
    assert "treatment:plate" in fit.notices[-1].message
    followed = regfit.fit(renumbered, "height_mm", "treatment", random="treatment:plate")
    same_fit(followed, regfit.fit(data, "height_mm", "treatment", random="plate"))


def test_variances_that_leave_no_residual_are_refused():
    data = {
        "y": [
            5.965603326566388,
            11.030352830916861,
            9.507052704816347,
            10.536142340940206,
            10.062019371778861,
        ],
        "b": [3.196424670860522, 1.0667238221934, 1.5599558869452865, 2.3337472019474585, 1.9040803935794879],
    } | {"h": list("MFFMM"), "site": [5, 7, 8, 1, 5], "f": [1, 2, 1, 3, 3]}
    with pytest.raises(regfit.DataError, match="σ cannot be estimated"):
        regfit.fit(data, "y", "log(b),h", random=["site", "f"])
