"""What each plot draws, read back from the figure itself."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import BLOSSOM, CURVE, close, lab_data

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
