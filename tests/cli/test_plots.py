"""What each plot draws, read back from the figure itself."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from matplotlib.image import imread
from support import BLOSSOM, CURVE, SAMPLES, close, lab_data, run

import regfit


@pytest.fixture
def draw(monkeypatch):
    """Runs a call with a plot, and gives its result and the figure's axes."""
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    return lambda command, *given, **options: (command(*given, plot="p.png", **options), figures[-1].axes)


def points(axes):
    return np.vstack([each.get_offsets() for each in axes.collections if len(each.get_offsets()) > 1])


def test_a_line_with_its_band(draw):
    fit, (axes,) = draw(regfit.fit, CURVE, "absorbance")
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("conc", "absorbance")
    close(points(axes), pd.read_csv(CURVE))
    x, y = axes.lines[0].get_data()
    wanted = regfit.predict(fit, {"conc": x}, interval="confidence")
    close(y, wanted["predicted"])
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    close([band.min(), band.max()], [wanted["lower"][0], wanted["upper"][-1]])


def test_residual_panels(draw):
    data = lab_data()
    fit, (_, residuals, quantiles, leverage) = draw(regfit.fit, data, "y", "a", diagnostics=True)
    found = regfit.predict(fit, data)
    hat = 1 / 120 + (data.a - data.a.mean()) ** 2 / (119 * data.a.var())
    standardised = found["residual"] / fit.statistics.sigma / np.sqrt(1 - hat)
    close(points(residuals).T, [found["predicted"], standardised], 1e-7)
    close(points(leverage).T, [hat, standardised], 1e-7)
    close(points(quantiles)[:, 1], np.sort(standardised), 1e-7)
    assert residuals.texts[0].get_text() == f"line {fit.diagnostics.influential[0].line}"


def test_a_search_and_a_penalty(draw):
    fit, (search, *_) = draw(regfit.select, BLOSSOM, "bloom_doy")
    close(points(search)[:, 1], [step.value for step in fit.selection.trace])
    fit, (path, errors, *_) = draw(regfit.fit, BLOSSOM, "bloom_doy", lasso="auto")
    close(errors.lines[-1].get_ydata(), [point.cv_error for point in fit.penalty.path])
    close(path.lines[0].get_xdata(), [np.log10(fit.penalty.lambda_)] * 2)


def texts(axes):
    return [each.get_text() for each in axes.texts]


def ticks(axes):
    return [each.get_text() for each in axes.get_xticklabels()]


def test_treatments_by_name_with_their_means_and_letters(draw):
    fit, (axes,) = draw(
        regfit.fit, SAMPLES / "seedlings.csv", "height_mm", compare="treatment", random="plate"
    )
    assert ticks(axes) == [row.level for row in fit.means] and texts(axes) == [
        row.letters for row in fit.means
    ]
    bars = [each.get_segments()[0] for each in axes.collections if hasattr(each, "get_segments")]
    close(
        [bar[:, 1] for bar in bars if bar[0, 0] == bar[1, 0]], [(row.lower, row.upper) for row in fit.means]
    )
    assert not axes.get_title("left")


def test_a_dose_response_curve(draw):
    fit, (axes,) = draw(regfit.fit, SAMPLES / "root_growth.csv", "root_mm", "auxin_nM,genotype", curve="4pl")
    assert axes.get_xscale() == "log" and ticks(axes)[:3] == ["0", "1", "10"]
    assert len(points(axes)) == fit.n and points(axes)[:, 0].min() == axes.get_xticks()[0]
    upright = [line.get_xdata()[0] for line in axes.lines if np.ptp(line.get_xdata()) == 0]
    close(upright, [fit.estimates["ec50[WT]"], fit.estimates["ec50[tir1]"]])
    assert len({line.get_linestyle() for line in axes.lines if len(line.get_xdata()) > 2}) == 2


def test_own_units_and_dates(draw):
    data = lab_data()
    _, (axes,) = draw(regfit.fit, data, "log(mass)", "sqrt(b)")
    close(points(axes), data[["b", "mass"]])
    _, (axes,) = draw(regfit.fit, BLOSSOM, "temp_mar", "hours(bloom_date)")
    close(points(axes)[:, 0], date2num(pd.to_datetime(pd.read_csv(BLOSSOM).bloom_date)))


def test_partial_effects(draw):
    data = lab_data()
    fit, (first, _, factor) = draw(regfit.fit, data, "y", "a,b,g")
    held = regfit.predict(fit, data.assign(b=data.b.mean(), g="ctl"))["predicted"]
    close(points(first).T, [data.a, held + regfit.predict(fit, data)["residual"]])
    assert ticks(factor) == list(data.g.unique())


def test_groups_get_panels_on_shared_axes(draw):
    data = lab_data()
    _, panels = draw(regfit.fit, data, "y", "a", by="g")
    for axes, (name, group) in zip(panels, data.groupby("g"), strict=True):
        close(points(axes), group[["a", "y"]])
        assert (axes.get_title("left"), axes.get_ylim()) == (name, panels[0].get_ylim())


def test_files_for_a_journal_whatever_the_users_settings():
    Path("matplotlibrc").write_text("text.usetex: True\nsavefig.bbox: tight\npdf.fonttype: 3\nnonsense: 1\n")
    flags = ("fit", CURVE, "-y", "absorbance", "--xlabel", "濃度 $x$", "--size", "85x60", "--plot")
    for name in ("p.png", "p.svg", "p.pdf"):
        assert not run(*flags, name, env={"MPLBACKEND": "inline"}).err
    assert imread("p.png").shape[:2] == (708, 1003)
    assert ">濃度 $x$</text>" in Path("p.svg").read_text() and b"Type3" not in Path("p.pdf").read_bytes()
