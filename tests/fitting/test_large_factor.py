"""Eliminating a factor changes no result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import close, codes, column, lab_data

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
    {"fold_column": "f", "versus": "factor(site)"},
]


def numbers(node):
    if isinstance(node, dict | list):
        return [
            value for own in (node.values() if isinstance(node, dict) else node) for value in numbers(own)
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


@pytest.mark.parametrize("options", [{"robust": "hc3"}, {"robust": "hac"}, {"robust": "hc1", "cluster": "f"}])
def test_past_the_limit_robust_errors_are_for_the_other_terms(options, monkeypatch):
    want = regfit.fit(DATA, "y", "a,b,factor(site)", **options)
    shrink(monkeypatch, MAX_LEVELS=11)
    got = regfit.fit(DATA, "y", "a,b,factor(site)", **options)
    close(column(got, "std_error")[1:3], column(want, "std_error")[1:3], 1e-7)
    assert np.isnan(column(got, "std_error")[3:]).all() and "no_variance" in codes(got)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"anova": True}, "anova=True takes at most"),
        ({"cluster": "f"}, "hc1"),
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
    shrink(monkeypatch, MAX_CLUSTER_WORK=1000)
    with pytest.raises(regfit.DataError, match="hc1"):
        regfit.fit(DATA, "y", "a,factor(site)", cluster="f")
    assert regfit.fit(DATA, "y", "a,factor(site)", cluster="f", robust="hc1").coefficients[1].std_error
