"""The contract that every kind of model keeps. A new kind needs a line in EXAMPLES, and nothing else."""

import json
import pickle

import numpy as np
import pytest
from support import close, column, csv_rows, lab_data, same_fit

import regfit
from regfit.analyses import ANALYSES
from regfit.catalogue import estimator_of
from regfit.report.formats import FOR_PROGRAMS, FORMATS
from regfit.settings import Given


def bent(n):
    data = lab_data(6, n)
    return data.assign(y=data.y + 30 * np.exp(-data.b))


DATA = bent(300)
EXAMPLES = {
    "linear": {"x": "b,h"},
    "glm": {"x": "b,h", "family": "gamma"},
    "penalised": {"x": "b,h", "elastic_net": 0.05, "l1_ratio": 0.5},
    "curve": {"x": "h", "curve": "top+gap*exp(b*rate)", "share": "rate"},
    "mixed": {"x": "b,h", "random": "site"},
    "by level": {"x": "b,h", "scatter": "h"},
    "by mean": {"x": "b,h", "scatter": "mean"},
    "bayes": {"x": "b,h", "bayes": True},
}
SWITCHES = [
    analysis.options[0] for analysis in ANALYSES if analysis.keys.split()[0] in ("anova", "diagnostics")
]
every_kind = pytest.mark.parametrize("kind", EXAMPLES)


def fit(kind, data=DATA, **options):
    return regfit.fit(data, "y", **EXAMPLES[kind], **options)


def band(predictions):
    return [predictions[key] for key in ("predicted", "lower", "upper") if key in predictions]


@every_kind
@pytest.mark.parametrize("by", [None, "g"])
def test_it_renders_in_every_format(kind, by):
    offered = {
        each.name: True for each in SWITCHES if each.asks_for in estimator_of(Given(EXAMPLES[kind])).offers
    }
    result = fit(kind, by=by, plot="-", **offered)
    first = result.groups["ctl"] if by else result
    estimate = first.coefficients[0].estimate
    assert all(getattr(first, name) for name in offered)
    for name in FORMATS:
        shown = repr(estimate) if name in FOR_PROGRAMS else f"{estimate:#.6g}"
        assert shown in regfit.render(result, name, digits=None if name in FOR_PROGRAMS else 6)
    assert json.loads(regfit.render(result, "json")) == regfit.to_dict(result)
    assert regfit.to_dict(pickle.loads(pickle.dumps(first))) == regfit.to_dict(first)


@every_kind
def test_it_refuses_what_it_does_not_offer(kind):
    for each in SWITCHES:
        if each.asks_for not in estimator_of(Given(EXAMPLES[kind])).offers:
            with pytest.raises(regfit.UsageError, match=f"{each.name}=True cannot be used"):
                fit(kind, **{each.name: True})
    with pytest.raises(AttributeError):
        fit(kind).statistics.sigam  # noqa: B018


@every_kind
def test_it_saves_loads_predicts_and_inverts(kind):
    result = fit(kind, save="m.json")
    predictions = regfit.predict(regfit.load("m.json"), DATA)
    close(band(predictions), band(regfit.predict(result, DATA)), 1e-13)
    assert np.corrcoef(predictions["predicted"], DATA.y)[0, 1] > 0.2
    close(
        regfit.predict("m.json", DATA.assign(y=predictions["predicted"]), inverse=True)["predicted"],
        DATA.b,
        1e-6,
    )


@every_kind
@pytest.mark.parametrize("count", [3, 25])
def test_each_group_is_its_own_fit(kind, count):
    data = bent(60 * count).assign(plate=np.arange(60 * count) % count)
    grouped, plate = fit(kind, data, by="plate", save="m.json"), data[data.plate == 1]
    alone = fit(kind, plate)
    same_fit(grouped.groups["1"], alone, 1e-6)
    close(band(regfit.predict("m.json", plate)), band(regfit.predict(alone, plate)), 1e-6)
    rows = [row for row in csv_rows(regfit.render(grouped, "csv")) if row["group"] == "1"]
    close([float(row["estimate"]) for row in rows], column(alone, "estimate"), 1e-6)


@every_kind
def test_order_blocks_and_source_change_nothing(kind, small_blocks):
    whole = fit(kind)
    small_blocks()
    DATA.sort_values(["h", "b"]).to_csv("sorted.csv", index=False)
    same_fit(fit(kind, "sorted.csv"), whole, 1e-6)


@every_kind
@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_units_change_no_prediction(kind, unit):
    scaled = DATA.assign(b=DATA.b * unit)
    close(band(regfit.predict(fit(kind, scaled), scaled)), band(regfit.predict(fit(kind), DATA)), 1e-6)


@every_kind
def test_frequencies_equal_repeated_rows(kind):
    same_fit(fit(kind, frequency="f"), fit(kind, DATA.loc[DATA.index.repeat(DATA.f)]), 1e-6)


def test_many_groups_are_solved_as_a_batch(monkeypatch):
    monkeypatch.setattr("regfit.fitting.regression.Regression.fit", None)
    assert (
        len(fit("linear", DATA.assign(plate=np.arange(300) % 25), by="plate", exclude="h").groups.fits())
        == 25
    )
