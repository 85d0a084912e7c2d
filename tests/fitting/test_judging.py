"""Rival models, cross-validation, each row's fit, and scores on new rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from support import close, csv_rows, lab_data, run

import regfit

DATA = lab_data()


def test_rivals_share_their_rows():
    data = DATA.assign(c=DATA.c.where(DATA.index > 19))
    models = regfit.fit(data, "y", "f,a", versus=["factor(f),a,c", "b"]).models
    small, large = (smf.ols(text, data.dropna()).fit() for text in ("y ~ f + a", "y ~ C(f) + a + c"))
    close([models[1].f_statistic, models[1].p_value], large.compare_f_test(small)[:2])
    close(models[0].aic - models[1].aic, small.aic - large.aic)
    assert models[2].p_value is None and models[2].df_residual == 98


def test_rivals_of_a_glm():
    rival = regfit.fit(DATA, "hit", "a,g", family="binomial", versus="a").models[1]
    small, large = (
        smf.glm(text, DATA, family=sm.families.Binomial()).fit() for text in ("hit ~ a", "hit ~ a + g")
    )
    close(rival.p_value, stats.chi2.sf(small.deviance - large.deviance, 2), 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w"},
        {"family": "gamma"},
        {"bayes": True},
        {"lasso": 0.05},
        {"random": "f"},
        {"x": "1", "curve": "k*exp(r*a)"},
    ],
)
def test_folds_are_refits(options):
    options = {"x": "a,g"} | options
    predicted = pd.Series(np.nan, DATA.index)
    for _, held in DATA.groupby("site"):
        predicted[held.index] = regfit.predict(regfit.fit(DATA.drop(held.index), "y", **options), held)[
            "predicted"
        ]
    weights = DATA.w if "weights" in options else None
    error, mean = np.average((DATA.y - predicted) ** 2, weights=weights), np.average(DATA.y, weights=weights)
    found = regfit.fit(DATA, "y", fold_column="site", **options).cross_validation
    close(found, [12, error, 1 - error / np.average((DATA.y - mean) ** 2, weights=weights)], 1e-6)


@pytest.mark.parametrize("options", [{}, {"family": "gamma"}])
def test_a_level_in_one_fold_alone_is_refused(options):
    with pytest.raises(regfit.DataError, match="fold"):
        regfit.fit(DATA, "y", "g", fold_column="g", **options)


@pytest.mark.parametrize("is_small", [True, False])
def test_each_row(is_small, small_blocks, write):
    data = DATA.assign(a=DATA.a.where(DATA.index != 3))
    if not is_small:
        small_blocks()
    result = regfit.fit(write(data.to_csv(index=False)), "y", "a,b", by="h", where="f>1", show="rows")
    rows = pd.DataFrame(result.table("rows")).set_index("line")
    assert list(rows.index - 2) == list(data.dropna().query("f > 1").index)
    for name, group in data.dropna().query("f > 1").groupby("h"):
        oracle, ours = smf.ols("y ~ a + b", group).fit(), rows.loc[group.index + 2]
        influence = oracle.get_influence()
        want = [
            oracle.fittedvalues,
            influence.resid_studentized_external,
            influence.hat_matrix_diag,
            influence.cooks_distance[0],
        ]
        close(ours[["fitted", "studentized", "leverage", "cooks_distance"]].T, want)
        close(ours.y.astype(float) - ours.fitted, ours.residual, 1e-9, 1e-12)
        assert set(ours.h) == {name}


def test_rows_of_a_stacked_pipe():
    flags = ["--y", "p,q", "--stack", "k", "--x", "k", "--show", "rows", "--format", "csv"]
    rows = csv_rows(run("fit", *flags, stdin=b"id,p,q\n=A,1,5\nB,3,\nC,2,7\n").out)
    assert [(row["id"], row["k"], float(row["fitted"])) for row in rows[:3]] == [
        ("'=A", "p", 2),
        ("'=A", "q", 6),
        ("B", "p", 2),
    ]


def test_score(small_blocks, write):
    fit, held = regfit.fit(DATA, "y", "a,b", where="h==F"), DATA.query("h == 'M'")
    new = regfit.predict(fit, held)
    errors, inside = held.y - new["predicted"], held.y.between(new["lower"], new["upper"])
    want = [
        len(held),
        np.sqrt((errors**2).mean()),
        errors.abs().mean(),
        1 - (errors**2).mean() / held.y.var(ddof=0),
        inside.mean(),
    ]
    small_blocks()
    close(regfit.predict(fit, write(DATA.to_csv(index=False)), where="h==M", score=True)["score"], want)


@pytest.mark.parametrize("method", ["stepwise", "forward", "backward", "all-subsets"])
def test_each_size(method):
    sized = regfit.select(DATA, "y", "a,b,c,w", method=method, each_size=True).selection.each_size
    assert [len(row.terms) for row in sized] == [0, 1, 2, 3, 4]
    for row in sized[1:]:
        close(row.r_squared, smf.ols(f"y ~ {'+'.join(row.terms)}", DATA).fit().rsquared)


def test_without_an_intercept_held_out_r_squared_is_about_zero_for_every_kind():
    for options in ({}, {"bayes": True}):
        found = regfit.fit(DATA, "y", "a,b", no_intercept=True, fold_column="f", **options).cross_validation
        close(found.r_squared, 1 - found.cv_error / (DATA.y**2).mean())
