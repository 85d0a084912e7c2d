"""Standard curves as a laboratory uses them."""

import numpy as np
import pandas as pd
import pytest
from support import BLOSSOM, CURVE, close, codes, lab_data

import regfit

STANDARDS = pd.read_csv(CURVE)


def test_limits_and_recovery():
    fit = regfit.fit(CURVE, "absorbance", "conc", calibration=True)
    slope, intercept = np.polyfit(STANDARDS.conc, STANDARDS.absorbance, 1)
    close(fit.calibration[:2], np.array([3.3, 10]) * fit.statistics.sigma / slope, 1e-7)
    readings = STANDARDS.groupby("conc").absorbance
    close(fit.calibration.standards.data["recovered"], (readings.mean() - intercept) / slope, 1e-7)
    close(fit.calibration.standards.data["cv"], 100 * readings.std() / readings.mean().abs())
    regfit.save(fit, "curve.json")
    at = {"absorbance": intercept + fit.statistics.sigma * np.array([2, 5, 11])}
    notes = regfit.predict("curve.json", at=at, inverse=True)["note"]
    assert notes == ["below the limit of detection", "below the limit of quantification", ""]


def test_a_falling_curve_has_limits_for_each_group():
    both = pd.concat(
        [STANDARDS.assign(run="a"), STANDARDS.assign(run="b", absorbance=5 - 2 * STANDARDS.absorbance)]
    )
    first, second = regfit.fit(
        both, "absorbance", "conc", by="run", calibration=True, scatter="equal"
    ).groups.values()
    close(second.calibration[:2], first.calibration[:2], 1e-7)


def test_dilutions_are_kept_apart():
    fit = regfit.fit(CURVE, "absorbance", "conc")
    wells = {"sample": ["leaf"] * 3, "fold": [2, 2, 10], "absorbance": [0.60, 0.61, 0.15]}
    found = regfit.predict(fit, wells, inverse=True, replicates="sample", dilution="fold")
    plain = regfit.predict(fit, at={"absorbance": [0.605, 0.15]}, inverse=True)
    close(found["predicted"], plain["predicted"] * [2, 10])
    close(found["cv"][0], 100 * np.std([0.6, 0.61], ddof=1) / 0.605)
    assert not found.notices
    mixed = regfit.predict(fit, wells, inverse=True, replicates="sample")
    assert codes(mixed) == ["unlike_replicates", "scattered_replicates"]


def test_other_predictors_are_held_at_each_rows_values():
    fit = regfit.fit(lab_data(), "y", "a*g,log(b)")
    rows = {"a": [3.0, 6.0, 7.0], "b": [1.5, 3.0, 2.0], "g": ["ctl", "low", "ctl"]}
    readings = regfit.predict(fit, rows)["predicted"]
    close(
        regfit.predict(fit, {"y": readings, "b": rows["b"], "g": rows["g"]}, inverse=True)["predicted"],
        rows["a"],
        1e-7,
    )
    with pytest.raises(regfit.UsageError, match="exactly one"):
        regfit.predict(fit, {"y": readings, "g": rows["g"]}, inverse=True)


def test_a_day_of_the_year_is_also_a_date():
    new = regfit.predict(regfit.fit(BLOSSOM, "doy(bloom_date)", "temp_mar"), at={"temp_mar": [7, 11]})
    days = pd.to_datetime([f"2023 {text}" for text in new["month_day"]]).day_of_year
    close(days, np.round(new["predicted"]))


def test_each_row_of_a_covariate_has_its_own_turning_points():
    random = np.random.default_rng(0)
    x, z = random.uniform(-3, 3, (2, 80))
    fit = regfit.fit({"x": x, "z": z, "y": x**2 - x * z + random.normal(0, 1e-3, 80)}, "y", "poly(x,2),z,x:z")
    z = np.linspace(-2, 2, 41) + 0.013
    # Just above and below the lowest point of each parabola, and where only one answer is in range
    least = regfit.predict(fit, {"x": z / 2, "z": z})["predicted"]
    for offset, note in ((1e-5, "no unique answer"), (-1e-3, "no answer")):
        found = regfit.predict(fit, {"y": least + offset, "z": z}, inverse=True)
        assert all(text.startswith(note) for text in found["note"])
    x, z = np.copysign(2.9, -z)[np.abs(z) > 0.5], z[np.abs(z) > 0.5]
    y = regfit.predict(fit, {"x": x, "z": z})["predicted"]
    close(regfit.predict(fit, {"y": y, "z": z}, inverse=True)["predicted"], x, 1e-9)
