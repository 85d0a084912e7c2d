"""Random slopes, counts and curves: against dense likelihoods, and the analysis of each unit's own
summary."""

import numpy as np
import pandas as pd
import pytest
from dense import gls_df, minimum, reml, same
from scipy import optimize, stats
from support import SAMPLES, close, column, run, same_fit

import regfit

COURSE = pd.read_csv(SAMPLES / "time_course.csv")
UNEVEN = COURSE.sample(frac=0.7, random_state=1).sort_index()
SLOPES = {"x": "genotype*day", "compare": "genotype", "slope": "day"}


def varying(fit):
    return [(row.term, row.of) for row in fit.random if row.of]


def test_growth_rates_are_compared_as_the_plants_own_slopes_would_be():
    fit = regfit.fit(COURSE, "root_mm", random="plant", **SLOPES)
    slopes = COURSE.groupby(["genotype", "plant"]).apply(
        lambda rows: np.polyfit(rows.day, rows.root_mm, 1)[0]
    )
    close(
        [fit.comparisons[0].p_value, fit.comparisons[0].df],
        [stats.ttest_ind(slopes["WT"], slopes["tir1"]).pvalue, 14],
        1e-5,
    )
    assert "the intercept and the slope of day vary by plant" in " ".join(regfit.render(fit).split())


@pytest.mark.parametrize("place", [0, 13, 29])
def test_the_one_slope_that_varies_is_found_among_many_in_any_units(place):
    random, plate = np.random.default_rng(place), np.arange(20).repeat(15)
    x = random.normal(size=(30, len(plate)))
    y = (
        random.normal(size=20)[plate]
        + 0.6 * random.normal(size=20)[plate] * x[place]
        + random.normal(size=300)
    )
    x[place] = 2000 + x[place] / 1000
    data = {"y": y, "plate": plate, **{f"x{i}": column for i, column in enumerate(x)}}
    assert ("plate", f"x{place}") in varying(regfit.fit(data, "y", "x0..x29", random="plate"))


def with_slopes(data, values):
    z = np.column_stack([np.ones(len(data)), data.day]) @ [[values[0], 0], values[1:3]]
    return z @ z.T * same(data.plant)


NOISES = {
    None: (lambda values: np.exp(values[0]) * np.eye(len(UNEVEN)), [0]),
    "genotype": (lambda values: np.diag(np.exp(values)[(UNEVEN.genotype == "WT") * 1]), [0, 0]),
    "serial": (
        lambda values: (
            np.exp(values[0])
            * np.tanh(values[1]) ** np.abs(np.subtract.outer(*[np.arange(len(UNEVEN))] * 2))
            * same(UNEVEN.plant)
        ),
        [0, 0.1],
    ),
}


@pytest.mark.parametrize("scatter", NOISES)
def test_unbalanced_slopes_with_any_noise(scatter):
    x, y, (noise, start) = (
        np.column_stack([np.ones(len(UNEVEN)), UNEVEN.day]),
        UNEVEN.root_mm.to_numpy(),
        NOISES[scatter],
    )

    def v_of(values):
        return with_slopes(UNEVEN, values) + noise(values[3:])

    best, want = reml(x, y, v_of, [1, 0, 1, *start])
    fit, sd = regfit.fit(UNEVEN, "root_mm", "day", random="day|plant", scatter=scatter), np.hypot(*best[1:3])
    close([column(fit, "estimate"), column(fit, "std_error")], [want.slopes, want.errors], 1e-4)
    close([fit.random[1].sd, fit.random[1].correlation], [sd, np.sign(best[0]) * best[1] / sd], 1e-3)
    close(fit.statistics.log_likelihood, -want.deviance / 2, 1e-8)
    close(column(fit, "df"), gls_df(x, y, v_of, best), 2e-3)


def test_calendar_years_and_molar_units_change_nothing(small_blocks):
    want = regfit.fit(UNEVEN, "root_mm", "day", random="plant").coefficients[1]
    small_blocks()
    for day in (UNEVEN.day + 2015, UNEVEN.day * 1e-9):
        row = regfit.fit(UNEVEN.assign(day=day)[::-1], "root_mm", "day", random="plant").coefficients[1]
        close([row.statistic, row.df], [want.statistic, want.df], 1e-5)


def test_a_new_plant_s_interval_widens_with_time():
    fit = regfit.fit(COURSE, "root_mm", "day", random="plant", save="m.json")
    level, slope, noise = fit.random
    new, mean = (
        regfit.predict("m.json", {"day": [0, 6]}, interval=kind) for kind in ("prediction", "confidence")
    )
    added = ((new["upper"] - new["predicted"]) ** 2 - (mean["upper"] - mean["predicted"]) ** 2) / stats.t.ppf(
        0.975, 15
    ) ** 2
    by_day = 12 * slope.correlation * level.sd * slope.sd + 36 * slope.variance
    close(added, noise.variance + level.variance + np.array([0, by_day]), 1e-5)


def test_the_design_decides_what_varies():
    random = np.random.default_rng(0)
    data = COURSE.assign(idle=random.normal(size=112), light=random.normal(size=112))
    data["root_mm"] += 2 * data.light * random.normal(size=16).repeat(7)
    fit = regfit.fit(data, "root_mm", random="plant", **SLOPES | {"x": "genotype*day,idle,light"})
    assert [of for _, of in varying(fit)] == ["(Intercept)", "day", "light"]
    twice = regfit.fit(COURSE[COURSE.day.isin([0, 6])], "root_mm", random="plant", **SLOPES)
    assert varying(twice) == [("plant", "(Intercept)")]


def runs(sd, seed=0):
    g, number, _ = np.indices((3, 3, 6)).reshape(3, -1)
    random = np.random.default_rng(seed)
    noise = random.normal(size=(9, 6))
    y = (
        3 * number
        + sd * random.normal(size=(3, 3))[g, number]
        + (noise - 0.9 * noise.mean(axis=1)[:, None]).ravel()
    )
    return pd.DataFrame({"g": np.array(list("ABC"))[g], "run": number, "y": y})


def test_a_repeated_experiment_is_judged_by_its_runs():
    data = runs(2)
    fit = regfit.fit(data, "y", "g", random="run", anova=True, versus="1")
    want = regfit.fit(data.groupby(["g", "run"]).y.mean().reset_index(), "y", "g,factor(run)", anova=True)
    close([fit.anova[0].p_value, fit.models[1].p_value], want.anova[0].p_value, 1e-5)
    assert [term for term, _ in varying(fit)] == ["run:g", "run"]
    assert len(varying(regfit.fit(data.groupby(["g", "run"]).head(1), "y", "g", random="run"))) == 1


def test_a_variance_of_zero_keeps_the_design_s_df():
    fit = regfit.fit(runs(0), "y", "g", random="run", anova=True)
    assert fit.random[0].variance == 0
    close(fit.anova[0].df_denominator, 4, 1e-6)


def plates(family, seed=0):
    random, plate = np.random.default_rng(seed), np.repeat(range(9), 6)
    x = random.normal(size=54)
    linear = 0.5 + 0.4 * x + 0.8 * random.normal(size=9)[plate]
    y = (
        random.poisson(np.exp(linear))
        if family == "poisson"
        else random.binomial(5, 1 / (1 + np.exp(-linear)))
    )
    return pd.DataFrame({"plate": plate, "x": x, "n": 5, "y": y, "g": np.array(list("ABC"))[plate // 3]})


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_counts_reach_the_optimum_of_laplace_s_approximation(family):
    data = plates(family)
    x, y = data.x.to_numpy().reshape(9, 6), data.y.to_numpy().reshape(9, 6)

    def moments(linear):
        p = 1 / (1 + np.exp(-linear))
        return (np.exp(linear),) * 2 if family == "poisson" else (5 * p, 5 * p * (1 - p))

    def deviance(values):
        modes, variance = np.zeros((9, 1)), np.exp(2 * values[2])
        for _ in range(30):
            means, weights = moments(values[0] + values[1] * x + modes)
            modes += (
                ((y - means).sum(axis=1) - modes[:, 0] / variance) / (weights.sum(axis=1) + 1 / variance)
            ).clip(-1, 1)[:, None]
        logs = stats.poisson.logpmf(y, means) if family == "poisson" else stats.binom.logpmf(y, 5, means / 5)
        return -2 * logs.sum() + (modes**2).sum() / variance + np.log1p(variance * weights.sum(axis=1)).sum()

    best, options = minimum(deviance, [0, 0, 0]), {"trials": "n"} if family == "binomial" else {}
    fit = regfit.fit(data, "y", "x", family=family, random="1|plate", scatter="equal", **options)
    close([*column(fit, "estimate"), fit.random[0].sd], [*best[:2], np.exp(best[2])], 1e-4)
    close(fit.statistics.log_likelihood, -deviance(best) / 2, 1e-6)


@pytest.mark.parametrize("family", ["poisson", "negative-binomial", "gamma"])
def test_in_every_family_a_treatment_has_about_its_plates_df(family):
    data = plates("poisson").assign(y=lambda data: 3 * data.y + 1)
    fit = regfit.fit(data, "y", compare="g", family=family, random="plate", anova=True, save="m.json")
    assert 4.5 < fit.anova[0].df_denominator < 7.5
    close(
        regfit.predict("m.json", {"g": list("ABC")})["predicted"], [row.estimate for row in fit.means], 1e-7
    )


@pytest.mark.parametrize("in_blocks", [False, True])
def test_overdispersed_counts_get_a_variance_for_each_row(in_blocks, small_blocks):
    data = plates("poisson").assign(y=lambda data: 5 * data.y, row=range(54))
    want = regfit.fit(data, "y", "g", family="poisson", random=["plate", "row"], scatter="equal")
    data.to_csv("d.csv", index=False)
    if in_blocks:
        small_blocks()
    fit = regfit.fit("d.csv", "y", "g", family="poisson", random="plate")
    same_fit(fit, want, 1e-4)
    assert fit.method.scatter == "extra"


DOSES = np.array([0, 1, 3, 10, 30, 100, 300, 3000])


def assay(noise=1.0):
    g, number, dose, _ = np.indices((2, 5, 8, 2)).reshape(4, -1)
    random, run_number = np.random.default_rng(2), 5 * g + number
    top, shift = random.normal(size=(2, 10))[:, run_number]
    y = (
        5
        + (95 + 6 * top) / (1 + DOSES[dose] / (20 * np.exp(0.5 * g + 0.3 * shift)))
        + random.normal(0, noise, 160)
    )
    return pd.DataFrame({"g": np.array(["WT", "mut"])[g], "run": run_number, "x": DOSES[dose], "y": y})


def test_an_ec50_is_compared_as_the_runs_own_would_be():
    data = assay(0.3)
    fit = regfit.fit(data, "y", "x,g", curve="4pl", random="run", compare="g", anova=True)

    def curve(x, bottom, top, place, hill):
        return bottom + (top - bottom) / (1 + (x / np.exp(place)) ** hill)

    places = [
        optimize.curve_fit(curve, rows.x, rows.y, [5, 100, 3, 1])[0][2] for _, rows in data.groupby("run")
    ]
    row = next(row for row in fit.comparisons if row.parameter == "ec50")
    close([row.p_value, row.df], [stats.ttest_ind(places[:5], places[5:]).pvalue, 8], 0.03)
    close(row.estimate, np.exp(np.mean(places[5:]) - np.mean(places[:5])), 0.01)
    close(fit.anova[2].p_value, row.p_value, 1e-4)


def test_a_curve_that_is_linear_in_its_parameters_is_the_mixed_line():
    line = regfit.fit(UNEVEN, "root_mm", "day", random="plant")
    curve = regfit.fit(UNEVEN, "root_mm", curve="p+q*day", random="plant")
    for key in ("estimate", "std_error", "df"):
        close(column(curve, key), column(line, key), 1e-5)
    close(*(regfit.predict(fit, {"day": [6]})["upper"] for fit in (curve, line)), 1e-5)


def test_plates_of_one_dose_get_a_shift_and_named_parameters_vary_alone():
    data = assay().assign(plate=np.arange(160) // 2)
    assert varying(regfit.fit(data, "y", "x", curve="4pl", random="plate")) == [("plate", "(Intercept)")]
    fit = regfit.fit(data, "y", "x", curve="4pl", random="ec50|run", save="m.json")
    widths = np.ptp([regfit.predict("m.json", {"x": [0, 25]})[end] for end in ("lower", "upper")], axis=0)
    assert varying(fit) == [("run", "ec50")] and widths[1] > 1.5 * widths[0]


def test_folds_hold_out_whole_groups():
    dealt, named = (
        regfit.fit(COURSE, "root_mm", "day", random="plant", **options)
        for options in ({"folds": 16}, {"fold_column": "plant"})
    )
    close(dealt.cross_validation.cv_error, named.cross_validation.cv_error)
    with pytest.raises(regfit.DataError, match="16 levels of 'plant' cannot make 17"):
        regfit.fit(COURSE, "root_mm", "day", random="plant", folds=17)


def test_a_search_keeps_a_slope_that_is_named_and_judges_the_rest_by_plants():
    data = COURSE.assign(idle=np.sin(np.arange(112) * 2.0))
    fit = regfit.select(data, "root_mm", "genotype*day,idle", random="day|plant", criterion="bic")
    assert "day" in fit.selection.selected and "idle" not in fit.selection.selected and len(varying(fit)) == 2


@pytest.mark.parametrize(
    ("random", "says"),
    [("genotype|plant", "no numeric term"), ("0+day|plant", "intercept always"), ("day||plant", "one bar")],
)
def test_refusals(random, says):
    arguments = (
        "fit",
        SAMPLES / "time_course.csv",
        "-y",
        "root_mm",
        "-x",
        "genotype*day",
        "--random",
        random,
    )
    assert says in run(*arguments, status=2).err


def test_lme4_s_brackets_are_taken():
    same_fit(*(regfit.fit(UNEVEN, "root_mm", "day", random=text) for text in ("(1 + day | plant)", "plant")))
