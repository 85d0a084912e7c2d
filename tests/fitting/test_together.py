"""Groups that are fitted together get what each would get alone."""

import re

import numpy as np
import pandas as pd
import pytest
from support import close

import regfit
from regfit import limits
from regfit.fitting.regression import Regression

GROUPS = 40


def screen():
    """Groups of unlike sizes and spreads. Some have separation, a missing level or tied readings."""
    random = np.random.default_rng(0)
    sizes = random.choice([24, 24, 30, 36], GROUPS)
    gene, place = np.arange(GROUPS).repeat(sizes), np.concatenate([np.arange(size) for size in sizes])
    n, trt = len(gene), np.array(["mock", "a", "b"])[place % 3]
    x = random.normal(size=n)
    data = pd.DataFrame(
        {
            "gene": gene,
            "trt": trt,
            "sex": np.array(["m", "f"])[place // 3 % 2],
            "x": x,
            "w": random.uniform(1, 3, n),
        }
    )
    data["f"], data["n"] = random.integers(1, 3, n), 12
    data["y"] = (
        20 + gene + (trt == "a") + random.normal(size=n) * np.where((gene % 3 == 0) & (trt == "b"), 4, 1)
    )
    data["hit"] = np.where(gene == 1, x > 0, random.logistic(size=n) < x).astype(int) * (gene != 2)
    data["word"] = np.array(["no", "yes"])[data.hit]
    data["of_twelve"] = random.binomial(12, 1 / (1 + np.exp(-x / 2 - (gene % 2) * random.normal(size=n))))
    data["count"] = random.poisson(data.w * np.exp(1 + x / 4 + (gene % 2) * random.normal(size=n) / 2))
    data.loc[(gene == 4) & (trt == "a"), "y"] = 25.0
    data = data[(gene != 5) | (trt != "b")]
    return data[(data.gene % 7 != 6) | (data.trt != "a") | (data.index % 2 == 0)].sample(
        frac=1, random_state=0
    )


def same(got, want):
    if isinstance(want, dict):
        assert list(got) == list(want)
        for key, value in want.items():
            same(got[key], value)
    elif isinstance(want, list | tuple):
        assert len(got) == len(want)
        for pair in zip(got, want, strict=True):
            same(*pair)
    elif isinstance(want, float):
        close(got, want, 2e-6, 1e-9)
    else:
        assert got == want


CALLS = [
    {"y": "hit", "x": "x", "family": "binomial"},
    {"y": "word", "x": "x", "family": "binomial", "link": "probit", "frequency": "f"},
    {"y": "of_twelve", "x": "x,trt", "family": "binomial", "trials": "n"},
    {"y": "count", "x": "poly(x,2)", "family": "poisson", "offset": "log(w)"},
    {"y": "count", "x": "x", "family": "poisson", "scatter": "extra", "weights": "w", "no_intercept": True},
    {"y": "count", "compare": "trt", "family": "poisson"},
    {"y": "count", "x": "x", "family": "poisson", "link": "sqrt"},
    {"y": "count", "x": "x", "family": "negative-binomial", "offset": "log(w)"},
    {"y": "count", "compare": "trt", "family": "negative-binomial", "frequency": "f"},
    {"y": "count", "x": "x", "family": "negative-binomial", "scatter": "equal", "weights": "w"},
    {"y": "y", "x": "x,trt", "family": "gamma", "weights": "w"},
    {"y": "w", "compare": "trt", "family": "gamma", "link": "inverse"},
    {"y": "y", "x": "trt*poly(x,2),sex", "anova": True, "weights": "w"},
    {"y": "w", "x": "trt,x", "anova": True, "no_intercept": True, "frequency": "f"},
    {"y": "y", "compare": "trt", "anova": True},
    {"y": "y", "compare": "trt"},
    {"y": "y", "compare": "trt", "control": "mock", "weights": "w"},
    {"y": "log(y)", "compare": "trt|sex", "frequency": "f"},
    {"y": "y", "x": "trt,sex", "compare": "trt"},
    {"y": "y", "x": "trt*sex", "compare": "trt", "scatter": "equal"},
]


@pytest.mark.parametrize("options", CALLS, ids=str)
def test_together_as_alone(options, monkeypatch):
    data, fit, alone_so_far = screen(), Regression.fit, []
    monkeypatch.setattr(Regression, "fit", lambda *given: alone_so_far.append(1) or fit(*given))
    together = regfit.fit(data, by="gene", **options)
    assert len(alone_so_far) <= 0.6 * GROUPS  # beside a second term, unequal SDs need a search
    monkeypatch.setattr(limits, "FEW_GROUPS", GROUPS)
    alone = regfit.fit(data, by="gene", **options)
    assert sorted(together.table_keys) == sorted(alone.table_keys)
    for key in alone.table_keys:
        same(*(dict(sorted(each.table(key).lists.items())) for each in (together, alone)))
    same(regfit.to_dict(together), regfit.to_dict(alone))
    words = [re.findall(r"[^\W\d]{2,}", regfit.render(each)) for each in (together, alone)]
    assert words[0] == words[1]
    new = data[data.gene.isin(map(int, alone.groups.fits()))]
    for key, values in regfit.predict(alone, new).items():
        close(regfit.predict(together, new)[key], values, 2e-6, 1e-9)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"where": "w<2.9"}], ids=str)
@pytest.mark.parametrize("curve", ["4pl", "a+b*exp(-dose/c)"])
def test_curves_with_replicates_together_as_alone(curve, options, monkeypatch):
    random, gene = np.random.default_rng(1), np.arange(24).repeat(24)
    dose = np.tile(np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3), 24)
    y = 5 + 90 / (1 + dose / (1 + gene / 8)) + random.normal(0, 3, len(gene))
    data = pd.DataFrame({"gene": gene, "dose": dose, "y": y, "w": random.uniform(1, 3, len(gene))})
    call = {"x": "dose" if curve == "4pl" else None, "curve": curve, "by": "gene", **options}
    together = regfit.fit(data, "y", **call)
    monkeypatch.setattr(limits, "FEW_GROUPS", GROUPS)
    alone = regfit.fit(data, "y", **call)
    for key in ("coefficients", "statistics"):
        got, want = (each.table(key).lists for each in (together, alone))
        assert list(got) == list(want)
        for name in ("estimate", "std_error", "sigma", "aic"):
            close(got.get(name, 0), want.get(name, 0), 1e-4)
    assert together.groups.notices() == alone.groups.notices()
