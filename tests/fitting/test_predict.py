"""Prediction, forward and inverse, and the model file."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from support import CURVE, ROOTING, close, lab_data

import regfit

DATA, NEW = lab_data(), lab_data(9, 30)
STANDARDS = pd.read_csv(CURVE)


def band(predictions):
    return np.column_stack([predictions[key] for key in ("predicted", "lower", "upper")])


@pytest.mark.parametrize("interval, prefix", [("prediction", "obs"), ("confidence", "mean")])
def test_against_statsmodels(interval, prefix):
    regfit.fit(DATA, "log(y)", "g*log(b),poly(a,2)", weights="1/b^2", save="m.json")
    oracle = smf.wls("np.log(y) ~ g*np.log(b) + a + I(a**2)", DATA, weights=DATA.b**-2).fit()
    want = oracle.get_prediction(NEW, weights=NEW.b**-2).summary_frame(0.1)[
        ["mean", f"{prefix}_ci_lower", f"{prefix}_ci_upper"]
    ]
    close(band(regfit.predict("m.json", NEW, interval=interval, level=0.9, scale="model")), want)
    got = regfit.predict("m.json", NEW, interval=interval, level=0.9)
    close(band(got), np.exp(want))
    close(got["residual"], NEW.y - np.exp(want["mean"]), 1e-7)
    close(
        band(regfit.predict("m.json", at=dict(NEW.iloc[4]), interval=interval, level=0.9)),
        band(got)[4:5],
        1e-14,
    )


@pytest.mark.parametrize(
    "response, back",
    [
        ("1/y", lambda v: 1 / v),
        ("sqrt(y)", np.square),
        ("log10(y+1)", lambda v: 10**v - 1),
        ("100-y^2", lambda v: (100 - v) ** 0.5),
        ("y/b", lambda v: v),
    ],
)
def test_transformed_responses_answer_in_their_own_units(response, back):
    fit = regfit.fit(DATA, response, "a")
    want = back(band(regfit.predict(fit, at={"a": 5}, scale="model")))[0]
    close(band(regfit.predict(fit, at={"a": 5}))[0], [want[0], *sorted(want[1:])])


def test_missing_new_and_unseen_values():
    fit = regfit.fit(DATA[(DATA.g != "low") | (DATA.h != "M")], "y", "a,g*h")
    got = regfit.predict(
        fit, {"a": [5, 99, None, 5, 5], "g": ["ctl", "ctl", "ctl", "", "low"], "h": list("FFFFM")}
    )
    assert list(np.isnan(got["predicted"])) == [False, False, True, True, False]
    assert list(got["extrapolated"]) == [False, True, False, False, True]  # the last lies in an empty cell
    assert not regfit.predict(fit, DATA[DATA.h == "F"])["extrapolated"].any()
    with pytest.raises(regfit.DataError, match=r"row 2.*'new'"):
        regfit.predict(fit, {"a": [5, 5], "g": ["ctl", "new"], "h": ["F", "F"]})


def test_one_column_cannot_stand_for_two():
    fit = regfit.fit(DATA.assign(A=DATA.b), "y", "a,A")
    with pytest.raises(regfit.DataError, match="needs 'A'"):
        regfit.predict(fit, at={"a": 1})


@pytest.mark.parametrize("options", [{}, {"bayes": True}, {"family": "gamma"}, {"robust": "hc1"}], ids=str)
def test_groups_predict_as_their_own_fits(options):
    data = lab_data(5, 600).assign(plate=np.arange(600) % 25)
    regfit.fit(data, "y", "a,h", by="plate", save="m.json", **options)
    got = band(regfit.predict("m.json", data))
    for plate in (0, 7, 24):
        of_plate = data[data.plate == plate]
        close(
            got[data.plate == plate],
            band(regfit.predict(regfit.fit(of_plate, "y", "a,h", **options), of_plate)),
            1e-8,
        )


@pytest.mark.parametrize(
    "y, terms, options",
    [
        ("absorbance", "conc", {}),
        ("absorbance", "conc", {"weights": "1/conc^2"}),
        ("absorbance", "poly(conc,2)", {}),
        ("log(absorbance)", "log(conc)", {}),
        ("1/absorbance", "1/conc", {}),
        ("absorbance", "conc", {"bayes": True}),
    ],
)
def test_inverse_finds_where_the_band_crosses_the_reading(y, terms, options):
    fit = regfit.fit(STANDARDS, y, terms, **options)
    got = regfit.predict(fit, at={"absorbance": 0.12}, inverse=True)
    assert got["note"] == [""] and not got["extrapolated"][0]
    for ours, theirs in (("predicted", "predicted"), ("lower", "upper"), ("upper", "lower")):
        want = optimize.brentq(
            lambda x, key=theirs: regfit.predict(fit, at={"conc": x})[key][0] - 0.12, 30, 190, xtol=1e-10
        )
        close(got[ours], [want], 1e-7)


def test_inverse_with_replicates_follows_fieller():
    fit, oracle = regfit.fit(STANDARDS, "absorbance"), smf.ols("absorbance ~ conc", STANDARDS).fit()
    got = regfit.predict(
        fit,
        {"id": ["b", "a", "b", "b", "c"], "absorbance": [0.5, 2, 0.6, None, None]},
        inverse=True,
        replicates="id",
    )
    (a, b), v = oracle.params, oracle.cov_params().to_numpy()
    t2 = ((oracle.conf_int().iloc[1, 1] - b) / oracle.bse.iloc[1]) ** 2
    ends = np.roots(
        [
            b**2 - t2 * v[1, 1],
            -2 * (b * (0.55 - a) + t2 * v[0, 1]),
            (0.55 - a) ** 2 - t2 * (v[0, 0] + oracle.scale / 2),
        ]
    )
    close(band(got)[0], [(0.55 - a) / b, *sorted(ends)])
    assert (got["id"], got["replicates"], list(got["extrapolated"])) == (
        ["b", "a", "c"],
        ["2", "1", "0"],
        [False, True, False],
    )


def test_inverse_says_when_there_is_no_good_answer():
    x = np.arange(-4.0, 5)
    hump = regfit.fit({"x": x, "y": 20 - x**2 + np.resize([0.1, -0.1], 9)}, "y", "poly(x,2)")
    got = regfit.predict(hump, {"y": [10, 30, -50]}, inverse=True)
    assert np.isnan(got["predicted"]).all() and [note.split(":")[0] for note in got["note"]] == [
        "no unique answer",
        "no answer",
        "no unique answer",
    ]
    flat = regfit.predict(
        regfit.fit({"x": [1, 2, 3, 4], "y": [1, 3, 1, 2]}, "y"), at={"y": 1.8}, inverse=True
    )
    assert (
        flat["note"] == ["the interval is unbounded"]
        and np.isnan(flat["lower"][0])
        and flat["predicted"][0] == pytest.approx(3)
    )


def test_inverse_by_level():
    fit = regfit.fit(DATA, "y", "g*a")
    rows = {"g": ["low", "high", "low"], "a": [3.0, 4.0, 20.0]}
    close(
        regfit.predict(fit, {"g": rows["g"], "y": regfit.predict(fit, rows)["predicted"]}, inverse=True)[
            "predicted"
        ],
        rows["a"],
    )


def test_ed50():
    fit = regfit.fit(ROOTING, "rooted", "log(dose)", family="binomial", trials="cuttings")
    dose, lower, upper = band(regfit.predict(fit, at={"rooted": 0.5}, inverse=True))[0]
    close(dose, np.exp(-fit.estimates["(Intercept)"] / fit.estimates["log(dose)"]))
    close(np.diag(band(regfit.predict(fit, {"dose": [dose, upper, lower]}))), [0.5] * 3)


RELEASED = Path(__file__).parent / "models"


SAVED_FITS = {
    "grouped": {"by": "h", "weights": "1/b"},
    "gamma": {"family": "gamma", "offset": "log(w)"},
    "bayes": {"bayes": True},
    "lasso": {"lasso": 0.01},
    "mixed": {"random": "1|h"},
    "slopes": {"random": "a|h"},
    "levels": {"scatter": "g"},
    "proportional": {"x": "g", "curve": "k*b^power", "scatter": "mean"},
    "curve": {"x": "g", "curve": "k*b^power", "share": "power"},
}


@pytest.mark.parametrize("path", sorted(RELEASED.glob("v*.json")), ids=lambda path: path.stem)
def test_files_of_every_format_still_open(path):
    """The files in models/ were saved when their format was current, and must never be written again."""
    options = {"x": "poly(a,2),g"} | SAVED_FITS[path.stem.partition("-")[2]]
    fresh = regfit.fit(RELEASED / "rows.csv", "log(y)", **options)
    assert regfit.load(path).kind == fresh.model.kind
    got, want = (regfit.predict(model, NEW) for model in (path, fresh))
    close(list(got.values()), list(want.values()), 1e-7)


def test_a_newer_format_asks_for_an_upgrade(write):
    with pytest.raises(regfit.DataError, match="Upgrade"):
        regfit.load(write('{"format": "regfit-model", "version": 99}'))


@given(
    st.sampled_from(sorted(RELEASED.glob("v*.json"))),
    st.lists(st.integers(0, 99), min_size=1, max_size=6),
    st.sampled_from([None, [], {}, "x", -1, 0, 1e300, True, [[1]], ["log"]]),
)
def test_a_damaged_model_gives_a_prediction_or_a_clean_error(write, path, steps, junk):
    node = document = json.loads(path.read_text())
    for step in steps:
        if node and isinstance(node, dict | list):
            parent, key = node, (list(node) if isinstance(node, dict) else range(len(node)))[step % len(node)]
            node = parent[key]
    parent[key] = junk
    with suppress(regfit.RegfitError):
        assert len(regfit.predict(write(json.dumps(document)), NEW)["predicted"]) == 30
