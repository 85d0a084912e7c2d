"""Eliminating a factor changes no result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import close, column, lab_data

import regfit

DATA = lab_data(3, 400).assign(field=lambda data: data.site // 2)
CASES = [
    {},
    {"x": "factor(site)"},
    {"x": "a*g,factor(site,ref=5),poly(b,2)", "weights": "w", "frequency": "f"},
    {"diagnostics": True, "weights": "w"},
    {"cluster": "site"},
    {"cluster": "field", "weights": "w"},
    {"cluster": "field", "robust": "hc1"},
    {"y": "events", "family": "poisson", "offset": "log(w)", "diagnostics": True},
    {"y": "hit", "family": "binomial", "cluster": "site"},
    {"y": "mass", "family": "gamma"},
    {"x": "a*g,factor(site),poly(b,2)", "anova": True, "diagnostics": True, "weights": "w"},
    {"y": "events", "x": "g,factor(site),a*b", "family": "poisson", "anova": True},
    {"y": "mass", "family": "gamma", "anova": True},
    {"fold_column": "f", "versus": "factor(site)"},
]


def numbers(node):
    if isinstance(node, dict | list):
        return [
            value for child in (node.values() if isinstance(node, dict) else node) for value in numbers(child)
        ]
    return [] if isinstance(node, str) else [node]


def shrink(monkeypatch, **limits):
    for name, value in {"LARGE_FACTOR": 10, **limits}.items():
        monkeypatch.setattr(f"regfit.limits.{name}", value)


@pytest.mark.parametrize("options", CASES, ids=str)
def test_it_is_the_ordinary_fit(options, monkeypatch, small_blocks):
    options = {"y": "y", "x": "a,factor(site),g"} | options
    want = regfit.fit(DATA, **options)
    shrink(monkeypatch, MAX_LEVELS=11)
    small_blocks()
    got = regfit.fit(DATA, save="m.json", **options)
    assert got.model.predictor.root.shape[1] <= len(got.coefficients) - 11
    ours, theirs = (regfit.to_dict(each) for each in (got, want))
    if "cluster" in options:
        assert ours["statistics"].pop("f_statistic") is theirs["statistics"].pop("f_statistic") is None
    close(numbers(ours), numbers(theirs), 1e-6, 1e-9)
    ours, theirs = (regfit.predict(model, DATA) for model in ("m.json", want))
    close(list(ours.values()), list(theirs.values()), 1e-6, 1e-9)


def robust_cases():
    """With levels of one row and of one cluster, and a term that is the clusters themselves."""
    data = DATA.assign(site=np.where(np.arange(400) == 7, 13, DATA.site), pot=np.arange(400) // 3)
    data["bench"] = np.where(
        data.site == 5, 0, np.random.default_rng(1).choice(7, 400, p=[0.46] + [0.09] * 6)
    )
    data["shelf"] = data.site * 2 + (data.c > 1)
    errors = [{"robust": kind} for kind in ("hc0", "hc1", "hc2", "hc3")]
    errors += [{"cluster": name} for name in ("bench", "pot", "shelf")] + [
        {"cluster": "bench", "robust": "hc1"}
    ]
    models = [
        {"x": "a*g,factor(site),poly(b,2)", "weights": "w", "frequency": "f"},
        {"x": "factor(site),a,factor(bench)"},
        {"x": "factor(site,ref=5),a"},
        {"x": "factor(site)"},
        {"y": "mass", "x": "a,factor(site),g", "family": "gamma"},
    ]
    return [
        pytest.param(data, {"y": "y"} | model | error, id=str(model | error))
        for model in models
        for error in errors
    ]


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize(("data", "options"), robust_cases())
def test_robust_errors_are_the_ordinary_ones(data, options, in_blocks, monkeypatch, small_blocks):
    want = regfit.fit(data, anova=True, **options)
    shrink(monkeypatch, MAX_LEVELS=11)
    if in_blocks:
        small_blocks()
    got = regfit.fit(data, anova=True, save="m.json", **options)
    # Past the limit, a level whose df would have to be guessed gets no error at all.
    has_levels = "cluster" not in options or "robust" in options
    kept = [i for i, row in enumerate(got.coefficients) if has_levels or (i and row.term[:4] != "site")]
    for key in ("std_error", "p_value"):
        close(column(got, key)[kept], column(want, key)[kept], 1e-5)
        assert np.isnan(np.delete(column(got, key), kept)).all()
    ours, theirs = (
        [row[1:] for row in fit.anova if "cluster" not in options or row.term[:11] != "factor(site"]
        for fit in (got, want)
    )
    close(ours, theirs, 1e-5)
    if has_levels:
        close(
            *(regfit.predict(model, data, interval="confidence")["upper"] for model in ("m.json", want)), 1e-6
        )


@pytest.mark.parametrize(("data", "options"), robust_cases())
def test_within_the_limits_the_threshold_changes_no_robust_test(data, options, monkeypatch):
    want = regfit.to_dict(regfit.fit(data, anova=True, **options))
    shrink(monkeypatch)
    close(numbers(regfit.to_dict(regfit.fit(data, anova=True, **options))), numbers(want), 1e-5, 1e-9)


def test_the_df_of_a_rare_treatment_survive_very_many_clusters(monkeypatch):
    data = DATA.assign(pot=np.arange(400) // 2, rare=np.isin(np.arange(400), [30, 151, 152, 333]) * 1)
    want = regfit.fit(data, "y", "rare,a,factor(site)", cluster="pot")
    monkeypatch.setattr("regfit.numerics.clusters.PAIR_WORK", 20_000)
    for limits in ({"LARGE_FACTOR": 300}, {"MAX_LEVELS": 11}):
        shrink(monkeypatch, **limits)
        got = regfit.fit(data, "y", "rare,a,factor(site)", cluster="pot")
        close(got.coefficients[1].df, want.coefficients[1].df, 0.03)


def test_past_the_limit_hac_errors_are_for_the_other_terms(monkeypatch):
    want = regfit.fit(DATA, "y", "a,b,factor(site)", robust="hac")
    shrink(monkeypatch, MAX_LEVELS=11)
    got = regfit.fit(DATA, "y", "a,b,factor(site)", robust="hac")
    close(column(got, "std_error")[1:3], column(want, "std_error")[1:3], 1e-7)
    assert np.isnan(column(got, "std_error")[3:]).all() and "limits" in got.notices[0].message


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"estimate": "e=@3-@4"}, "estimate=.*takes at most"),
        ({"x": "factor(site),field"}, "collinear"),
        ({"x": "factor(site)*a"}, "limit"),
    ],
)
def test_what_needs_every_column_gets_them_up_to_the_limit(options, says, monkeypatch):
    options = {"x": "a,factor(site)"} | options
    want = regfit.to_dict(regfit.fit(DATA, "y", **options))
    shrink(monkeypatch)
    assert regfit.to_dict(regfit.fit(DATA, "y", **options)) == want
    shrink(monkeypatch, MAX_LEVELS=11)
    with pytest.raises(regfit.DataError, match=says):
        regfit.fit(DATA, "y", **options)


def test_twenty_thousand_levels():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(60_000) // 3, "x": random.normal(size=60_000)})
    data["y"] = data.x + np.sin(data.g) + random.normal(size=60_000)
    fit = regfit.fit(data, "y", "x,factor(g)", cluster="g", save="m.json")
    within = data - data.groupby("g").transform("mean")
    close(fit.estimates["x"], within.x @ within.y / (within.x @ within.x))
    assert Path("m.json").stat().st_size < 20_000 * 500


def test_costly_clusters_are_refused_with_a_way_out(monkeypatch):
    monkeypatch.setattr("regfit.limits.MAX_CLUSTER_WORK", 20_000)
    data = DATA.assign(pot=np.arange(400) // 2)
    with pytest.raises(regfit.DataError, match="hc1"):
        regfit.fit(data, "y", "a,factor(site)", cluster="pot")
    assert regfit.fit(data, "y", "a,factor(site)", cluster="pot", robust="hc1").coefficients[1].std_error
