"""Defaults that must not lead to a false conclusion."""

import json
from pathlib import Path

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats
from statsmodels.stats.diagnostic import linear_reset
from support import CURVE, close, codes, column, csv_rows, lab_data, run

import regfit

DATA = lab_data()


def textbook_cr2(x, y, weights, clusters, tested):
    """Standard errors, df and the HTZ test, from n × n matrices."""
    x, y = x * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    bread = np.linalg.inv(x.T @ x)
    maker = np.eye(len(y)) - x @ bread @ x.T
    parts = []  # for each cluster, the (n, p) matrix that takes the errors to its share of the estimates
    for rows in (clusters == each for each in np.unique(clusters)):
        sizes, axes = np.linalg.eigh(maker[np.ix_(rows, rows)])
        adjustment = axes * np.where(sizes > 1e-9, sizes, np.inf) ** -0.5 @ axes.T
        parts.append(maker[:, rows] @ adjustment @ x[rows] @ bread)
    covariance = sum(np.outer(y @ part, y @ part) for part in parts)

    def wishart(columns):
        whiten = np.linalg.inv(np.linalg.cholesky(bread[np.ix_(columns, columns)])).T
        blocks = [whiten.T @ a[:, columns].T @ b[:, columns] @ whiten for a in parts for b in parts]
        return len(columns) * (len(columns) + 1) / sum(np.trace(p @ p) + np.trace(p) ** 2 for p in blocks)

    slopes, count = (bread @ x.T @ y)[tested], len(tested)
    df = wishart(tested) - count + 1
    statistic = (
        slopes @ np.linalg.solve(covariance[np.ix_(tested, tested)], slopes) / count * df / wishart(tested)
    )
    return np.sqrt(np.diag(covariance)), [wishart([j]) for j in range(x.shape[1])], [statistic, df]


@pytest.mark.parametrize("count", [6, 50])
@pytest.mark.parametrize("in_blocks", [False, True])
def test_cr2_against_the_textbook(count, in_blocks, small_blocks):
    data = DATA.assign(site=np.random.default_rng(0).integers(count, size=120))
    if in_blocks:
        small_blocks()
    fit = regfit.fit(data, "y", "a,g", weights="w", cluster="site", anova=True)
    x = np.column_stack([np.ones(120), data.a, data.g == "high", data.g == "low"])
    errors, df, joint = textbook_cr2(x, data.y.to_numpy(), data.w.to_numpy(), data.site.to_numpy(), [2, 3])
    close([column(fit, "std_error"), column(fit, "df")], [errors, df], 1e-7)
    close([fit.anova[1].f_statistic, fit.anova[1].df_denominator], joint, 1e-7)
    close(fit.anova[1].p_value, stats.f.sf(joint[0], 2, joint[1]), 1e-6)


@pytest.mark.parametrize("options", [{}, {"robust": "hc1"}, {"family": "gamma"}], ids=str)
def test_one_cluster_a_treatment_has_no_test(options):
    fit = regfit.fit(DATA, "y", "g", cluster="g", anova=True, save="m.json", **options)
    assert [row.p_value for row in (*fit.coefficients, *fit.anova)] == [None] * 4
    assert "single cluster of 'g'" in dict(fit.notices)["no_variance"]
    assert np.isnan(regfit.predict("m.json", at={"g": "low"})["lower"][0])


@pytest.mark.parametrize("kind", ["hc0", "hc3", "hac"])
def test_a_level_of_one_row_has_no_robust_test(kind):
    fit = regfit.fit(DATA.assign(g=["odd", *DATA.g[1:]]), "y", "g", robust=kind)
    assert [row.term for row in fit.coefficients if row.p_value is None] == ["g[odd]"]


def test_newey_west(small_blocks):
    small_blocks()
    data = lab_data(n=2600)
    oracle = smf.ols("y ~ a + b", data).fit(cov_type="HAC", cov_kwds={"maxlags": 8, "use_correction": True})
    close(column(regfit.fit(data, "y", "a,b", robust="hac"), "std_error"), oracle.bse)


def test_default_terms_survive_filters_and_weights():
    data = DATA[["y", "a", "b", "f"]]
    assert list(regfit.fit(data, "y", where="a>3", weights="1/b").estimates)[1:] == ["a", "b", "f"]
    assert list(regfit.fit(data, "y", where="f>2", weights="b").estimates)[1:] == ["a"]
    text = data.to_csv(index=False, header=False).encode()
    assert len(csv_rows(run("fit", "-", "--y", "@3", "--no-header", "--format", "csv", stdin=text).out)) == 4


@pytest.mark.parametrize("options", [{}, {"robust": "hc3"}, {"family": "gamma"}], ids=str)
def test_a_polynomial_is_tested_whole(options):
    ours, other = (
        regfit.fit(DATA, "y", f"h*poly(log({b}),2)", anova=True, **options) for b in ("b", "b/1000")
    )
    assert [(row.term, row.df) for row in ours.anova] == [
        ("h", 1),
        ("poly(log(b),2)", 2),
        ("h:poly(log(b),2)", 2),
    ]
    close([row.p_value for row in ours.anova], [row.p_value for row in other.anova], 1e-6)


@pytest.mark.parametrize(
    "make", [lambda d: d.a / 2.54, lambda d: d.a / 1e3 + 273.15, lambda d: 1 - d.a / 7 - d.b / 9]
)
def test_a_column_repeated_to_ten_digits_is_collinear(make):
    fit = regfit.fit(DATA.assign(k=[float(f"{value:.10g}") for value in make(DATA)]), "y", "a,b,k")
    assert fit.estimates["k"] is None and "'k' is a combination of a" in fit.notices[0].message


@pytest.mark.parametrize("seed", range(3))
def test_more_candidates_than_rows_do_not_run_on(seed):
    x = np.random.default_rng(seed).normal(size=(401, 50))
    data = {f"x{j}": x[j] for j in range(400)} | {"y": 3 * x[4] - 3 * x[40] + x[400]}
    found = regfit.select(data, "y").selection
    assert found.criterion == "ebic" and {"x4", "x40"} <= set(found.selected) and len(found.selected) <= 3
    close(found.trace[2].value, regfit.fit(data, "y", "x4,x40").statistics.bic + 2 * np.log(400 * 399 / 2))
    assert "--criterion ebic" in dict(regfit.select(data, "y", criterion="aicc").notices)["many_candidates"]


def test_lack_of_fit_is_reported_unasked():
    x, noise = np.repeat(np.arange(6.0), 3), np.tile([0.1, 0, -0.1], 6)
    assert codes(regfit.fit({"x": x, "y": x + noise}, "y")) == []
    assert codes(regfit.fit({"x": x, "y": np.sqrt(x) + noise}, "y")) == ["lack_of_fit"]
    data = {"g": np.repeat(np.arange(30), 18), "x": np.tile(x, 30), "y": np.tile(x + noise, 30)}
    data["y"][18:36] = np.sqrt(x) + noise
    groups = regfit.fit(data, "y", "x", by="g").groups
    assert [name for name, fit in groups.items() if codes(fit)] == ["1"]


def test_reset_finds_curvature_without_replicates():
    data = DATA.assign(y=DATA.y + (DATA.a - 5) ** 2 / 3)
    found = regfit.fit(data, "y", "a,b", diagnostics=True).diagnostics
    oracle = linear_reset(smf.ols("y ~ a + b", data).fit(), power=3, use_f=True)
    close([found.reset.statistic, found.reset.p_value], [oracle.fvalue, oracle.pvalue], 1e-6)
    assert "shape is wrong" in found.findings[0] and "hc3" not in " ".join(found.findings)


def test_drift_gets_the_errors_that_allow_for_it():
    data = DATA.assign(y=DATA.c.cumsum())
    assert "--scatter serial" in " ".join(regfit.fit(data, "y", "b", diagnostics=True).diagnostics.findings)


def test_a_glm_has_influence_checks():
    import statsmodels.api as sm

    found = regfit.fit(DATA, "events", "a,b", family="poisson", scatter="equal", diagnostics=True).diagnostics
    oracle = smf.glm("events ~ a + b", DATA, family=sm.families.Poisson()).fit(tol=1e-13).get_influence()
    cook = np.asarray(oracle.cooks_distance[0])
    close(
        [found.influential[0].line - 1, found.influential[0].cooks_distance],
        [cook.argmax(), cook.max()],
        1e-5,
    )


def test_predictions_do_not_depend_on_the_scale_of_weights():
    ours, scaled = (
        regfit.predict(regfit.fit(DATA, "y", "a", weights=w), at={"a": 1}) for w in ("w", "1e4*w")
    )
    close(ours["upper"], scaled["upper"])
    assert codes(ours) == ["mean_weight"]
    released = Path(__file__).parent.parent / "fitting" / "models" / "v1-grouped.json"
    with pytest.raises(regfit.DataError, match="mean weight"):
        regfit.predict(released, at={"a": 5, "g": "low", "h": "F"})


def test_commas_in_at_separate_values():
    regfit.fit(DATA.assign(g=DATA.g.replace("low", "a, b")), "y", "a,g", save="m.json")
    rows = csv_rows(run("predict", "m.json", "--at", "a=10,20", "--at", "g=ctl,high").out)
    assert [(row["a"], row["g"]) for row in rows] == [
        ("10", "ctl"),
        ("10", "high"),
        ("20", "ctl"),
        ("20", "high"),
    ]
    assert len(regfit.predict("m.json", at={"a": [1, 2, 3], "g": "a, b"})["predicted"]) == 3
    assert "thousands" in run("predict", "m.json", "--at", "a=1,000", "--at", "g=ctl", status=2).err


def test_save_spares_what_is_not_a_model(write):
    name = write("x,y\n1,2\n", "precious.csv")
    assert "not a regfit model" in run("fit", CURVE, "--y", "absorbance", "--save", name, status=2).err
    assert Path(name).read_text() == "x,y\n1,2\n"


@pytest.mark.parametrize("seed", range(20))
def test_a_skewed_gamma_fit_reaches_its_maximum(seed):
    random = np.random.default_rng(seed)
    x, y = np.arange(8.0), random.gamma(0.15, size=8) * np.exp(random.normal(0, 2, 8))
    fit = regfit.fit({"x": x, "y": y}, "y", family="gamma")
    slope = optimize.brentq(lambda b: np.average(x, weights=y * np.exp(-b * x)) - x.mean(), -30, 30)
    close(fit.estimates["x"], slope, 1e-6)


def test_one_huge_weight_pins_the_line_to_its_row():
    data = DATA.assign(w=np.append(np.ones(119), 1e16))
    dx, dy = data.a - data.a[119], data.y - data.y[119]
    close(regfit.fit(data, "y", "a", weights="w").estimates["a"], dx @ dy / (dx @ dx), 1e-7)
    with pytest.raises(regfit.DataError, match="nearly all of the weight"):
        regfit.fit(data.assign(w=data.w**3), "y", "a", weights="w")


def test_inverse_sees_both_roots_beside_a_turning_point():
    x = np.arange(-4.0, 6)
    fit = regfit.fit({"x": x, "y": 20 - (x - 0.03) ** 2 + np.resize([0.01, -0.01], 10)}, "y", "poly(x,2)")
    a, b, c = fit.estimates.values()
    assert regfit.predict(fit, at={"y": a - b * b / (4 * c) - 1e-6}, inverse=True)["note"][0].startswith(
        "no unique"
    )


def test_a_switch_of_zero_is_off():
    assert regfit.fit(DATA, "y", "a", bayes=0).method.name == "least squares"
    with pytest.raises(regfit.UsageError, match="True or False"):
        regfit.fit(DATA, "y", "a", bayes="no")


@pytest.mark.parametrize("key, junk", [("df", 1e308), ("ranges", [[25.0], [0.0]])])
def test_a_model_file_with_absurd_numbers(write, key, junk):
    regfit.fit(CURVE, "absorbance", save="m.json")
    document = json.loads(Path("m.json").read_text())
    document["equations"][""][key] = junk
    run("predict", write(json.dumps(document)), "--inverse", "--at", "absorbance=0.3", status=1)
