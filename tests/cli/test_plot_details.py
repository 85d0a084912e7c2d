"""The parts of a figure that a reader takes on trust: its labels, bands, bars and ticks."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import BLOSSOM, CURVE, SAMPLES, close, lab_data

import regfit

ROOTS = SAMPLES / "root_growth.csv"


@pytest.fixture
def draw(monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    return lambda *given, **options: (regfit.fit(*given, plot="p.png", **options), figures[-1])


def three_groups(shifts):
    noise = np.tile([-1.0, -0.5, 0, 0.5, 1], 3)
    return {"g": np.repeat(list("ABC"), 5), "y": 10 + np.repeat(shifts, 5) + noise}


def test_a_p_value_is_labelled_as_it_is(draw):
    fit, figure = draw(three_groups([0, 1.74, 4]), "y", compare="g", control="A")
    assert 0.005 < fit.comparisons[0].p_value < 0.01 and fit.comparisons[1].p_value < 0.001
    labels = [text.get_text() for text in figure.axes[0].texts]
    assert labels == [f"p = {fit.comparisons[0].p_value:.2g}", "p < 0.001"]


@pytest.mark.parametrize("level", [0.5, 0.99])
def test_a_band_has_the_level_that_was_asked_for(draw, level):
    _, figure = draw(CURVE, "absorbance", level=level)
    x = figure.axes[0].lines[0].get_xdata()
    wanted = regfit.predict(regfit.fit(CURVE, "absorbance"), {"conc": x}, interval="confidence", level=level)
    band = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    close([band.min(), band.max()], [wanted["lower"][0], wanted["upper"][-1]])


def test_a_mean_is_the_wide_bar_and_its_points_stay_beside_it(draw):
    fit, figure = draw(three_groups([0, 1, 4]), "y", compare="g")
    points, mean, caps, _ = figure.axes[0].collections[:4]
    close(mean.get_segments()[0][:, 1], fit.means[0].estimate)
    close([each[0, 1] for each in caps.get_segments()], [fit.means[0].lower, fit.means[0].upper])
    assert np.abs(points.get_offsets()[:, 0]).max() <= 0.25


def test_blocks_of_a_second_factor_stand_apart_above_their_ticks(draw):
    _, figure = draw(lab_data(), "y", compare="g|h")
    centres = [each.get_segments()[0][:, 0].mean() for each in figure.axes[0].collections[1::4]]
    close(figure.axes[0].get_xticks(), [centres[1], centres[4]])
    assert centres[3] - centres[2] > centres[2] - centres[1]


def test_a_penalty_s_band_lies_about_its_error(draw):
    fit, figure = draw(BLOSSOM, "bloom_doy", lasso="auto")
    band, path = figure.axes[1].collections[0].get_paths()[0].vertices[:, 1], fit.penalty.path
    close(band.max(), max(point.cv_error + point.cv_std_error for point in path))
    close(band.min(), min(point.cv_error - point.cv_std_error for point in path))


def test_a_dose_of_zero_stands_left_of_the_least_dose(draw):
    data = pd.read_csv(ROOTS).assign(auxin_nM=lambda data: data.auxin_nM / 100)
    axes = draw(data, "root_mm", "auxin_nM", curve="4pl")[1].axes[0]
    assert axes.get_xticklabels()[0].get_text() == "0" and axes.get_xticks()[0] < 0.01 / 2


def test_log_ticks_are_few_over_many_decades_and_present_within_one(draw):
    for x, least, most in ((np.logspace(-20, 20, 30), 3, 9), (np.linspace(31, 34, 30), 2, 9)):
        axes = draw({"x": x, "y": np.log(x) + np.sin(np.arange(30))}, "y", "log(x)")[1].axes[0]
        assert axes.get_xscale() == "log" and least <= len(axes.get_xticks()) <= most


def test_one_panel_has_a_fixed_size_and_a_grid_grows(draw):
    close(draw(CURVE, "absorbance")[1].get_size_inches() * 25.4, [120, 85])
    assert draw(lab_data(), "y", "a", by="site")[1].get_size_inches()[1] * 25.4 > 100


def test_responses_share_an_axis_only_if_they_are_alike(draw):
    data = lab_data().assign(twin=lambda data: data.y + 1, far=lambda data: data.y + 1000)
    for other, is_shared in (("twin", True), ("far", False)):
        first, second = draw(data, f"y,{other}", "a")[1].axes
        assert (first.get_ylim() == second.get_ylim()) == is_shared


def test_a_terminal_plot_puts_points_and_names_where_they_belong():
    lines = regfit.fit(three_groups([0, 10, 20]), "y", compare="g", plot="-").drawing.splitlines()
    rows = [[i for i, line in enumerate(lines[1:17]) if marker in line[12:]] for marker in "ox+"]
    assert min(rows[0]) > 12 and 5 < np.mean(rows[1]) < 10 and max(rows[2]) < 3
    places = [lines[18].index(name) for name in "ABC"]
    assert places[0] < 25 and 40 < places[1] < 48 and places[2] > 65
