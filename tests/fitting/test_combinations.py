"""Any options on any small, awkward data: a result that renders, saves and predicts, or a clean error."""

import json
import random
import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import lab_data

import regfit

TERMS = ["a", "a,b", "g*a", "g*h", "poly(a,2)", "log(b),h", "g:h", "a,I(2*a)", "1", "h*poly(b,2)", "a*b,c"]
SHARED = [
    {"weights": "w"},
    {"frequency": "f"},
    {"no_intercept": True},
    {"robust": "hc3"},
    {"robust": "hc1"},
    {"cluster": "site"},
    {"anova": True},
    {"diagnostics": True},
    {"plot": "-"},
    {"folds": 3},
    {"where": "c>-1"},
    {"y": "hit", "family": "binomial"},
    {"y": "events", "family": "poisson", "offset": "log(w)"},
    {"y": "events", "family": "poisson", "link": "identity"},
    {"y": "mass", "family": "gamma", "link": "inverse"},
]
FITS = [
    {"by": "site"},
    {"by": "h"},
    {"bayes": True},
    {"ridge": "auto"},
    {"lasso": "1se"},
    {"lasso": 0},
    {"elastic_net": 0.1, "l1_ratio": 0.5},
]
SELECTS = [
    {"method": "all-subsets", "each_size": True},
    {"method": "backward"},
    {"criterion": "aicc"},
    {"criterion": "cp"},
    {"max_terms": 0},
    {"keep": "a"},
]
WRONG_CALL = "cannot be used|needs (\\w+=|a penalty)|both by= and a term|more than max_terms=|nothing to fit"
POOR_DATA = (
    "too few|only one level|is constant|no rows to fit|separation|two clusters|cannot make|no predictor "
    "varies|"
    "fit is perfect|did not converge|Rescale|too nearly collinear"
)
TWISTS = [
    {},
    {},
    {},
    {"a": 1.0},
    {"a": 0.0},
    {"y": lambda d: 2 * d.a},
    {"b": lambda d: d.b * 1e60},
    {"y": lambda d: d.y.where(d.c > 0)},
    {"y": lambda d: d.y.round(-1)},
]


@given(st.integers(0, 10**9))
def test_no_combination_crashes(seed):
    draw = random.Random(seed)
    twist = draw.choice(TWISTS)
    data = lab_data(seed, draw.choice([1, 2, 3, 5, 8, 20, 60, 60])).assign(**twist)
    command, extras = draw.choice([(regfit.fit, FITS), (regfit.select, SELECTS)])
    options = {"y": "y", "x": draw.choice(TERMS), "save": "m.json"}
    for each in draw.sample(SHARED, draw.randrange(4)) + draw.sample(extras, draw.randrange(3)):
        options |= each
    try:
        result = command(data, **options)
    except regfit.RegfitError as error:
        is_easy = len(data) == 60 and not twist and not options.keys() & {"by", "link", "no_intercept"}
        expected = (
            WRONG_CALL if isinstance(error, regfit.UsageError) else "separation" if is_easy else POOR_DATA
        )
        assert re.search(expected, str(error)), options
        return
    for name in ("table", "csv", "markdown", "latex"):
        assert "nan" not in regfit.render(result, name).split()
    json.dumps(json.loads(regfit.render(result, "json")), allow_nan=False)
    model = regfit.load("m.json")
    for inverse in (False, True):
        try:
            saved, fresh = (
                regfit.predict(each, data, inverse=inverse)["predicted"] for each in (model, result)
            )
        except regfit.RegfitError as error:
            assert re.search("not fitted on level|inverse=True (needs|solves)", str(error))
        else:
            np.testing.assert_allclose(saved, fresh, 1e-9, 1e-12)


NEWER = [
    *({"random": text} for text in ("site", "h/site", ["site", "f"])),
    *({"compare": text} for text in ("g", "g|h", "g,h")),
    {"compare": "g", "control": "low"},
    {"compare": "g", "x": "g*a", "slope": "a"},
    *({"curve": name, "x": x} for name in ("4pl", "exponential") for x in ("b", "b,h")),
    {"curve": "k*b^p", "x": "1"},
    {"estimate": "twice=2*@1"},
    {"versus": ["1", "a,g"]},
    {"calibration": True, "x": "b"},
    {"show": "rows"},
    {"y": "y,mass"},
    {"y": "log(mass),log(w)", "stack": "k"},
    {"y": "log(mass)"},
    {"x": "."},
    {"plot": "-"},
    {"fold_column": "f"},
    *({"scatter": name} for name in ("equal", "g", "g,h", "site", "mean", "serial")),
    {"random": "a|site", "x": "a*g"},
    {"random": "1|site"},
    {"y": "events", "family": "negative-binomial"},
    {"y": "of_ten", "family": "binomial", "trials": "10", "scatter": "extra"},
    {"x": "year,g"},
]


@given(st.integers(0, 10**9))
def test_nor_with_curves_experiments_and_wide_layouts(seed):
    draw = random.Random(seed)
    data = lab_data(seed, draw.choice([1, 3, 5, 8, 20, 60, 60, 60])).assign(**draw.choice(TWISTS))
    data["year"] = 1980 + data.c.rank().astype(int)
    command, extras = draw.choice(
        [(regfit.fit, FITS)] * 4 + [(regfit.select, [*SELECTS, {"each_size": True}])]
    )
    options = {"y": "y", "x": draw.choice(TERMS), "save": "m.json"}
    for choices, most in ((SHARED, 2), (extras, 1), (NEWER, 2), (NEWER, 1)):
        for each in draw.sample(choices, draw.randint(0, most)):
            options |= each
    try:
        result = command(data, **options)
    except regfit.RegfitError:
        return
    for name in ("table", "csv", "html", "json"):
        for show in (None, options.get("show"), draw.choice(result.table_keys)):
            assert "nan" not in regfit.render(result, name, show=show).split(), options
    regfit.write(result, "out.xlsx")
    assert regfit.load("m.json").predictors.keys() == result.model.predictors.keys()
