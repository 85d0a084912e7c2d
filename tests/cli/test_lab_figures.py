"""The figure that a lab would draw, its legend, and the tables that go with it."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support import BLOSSOM, SAMPLES, close, codes, csv_rows, lab_data, run

import regfit

SEEDLINGS = pd.read_csv(SAMPLES / "seedlings.csv")


@pytest.fixture
def draw(monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))

    def draw(*given, command=regfit.fit, **options):
        return command(*given, plot="p.png", **options), *figures[-1].axes

    return draw


def error_bars(axes):
    """Each one's x and its two ends."""
    bars = [each.lines[2][0].get_segments() for each in axes.containers if hasattr(each, "has_yerr")]
    return np.array([[ends[0, 0], *ends[:, 1]] for segments in bars for ends in segments if len(ends)])


def dots(axes):
    return [each.get_offsets() for each in axes.collections if type(each).__name__ == "PathCollection"]


def curves(axes):
    return [line for line in axes.lines if len(line.get_xdata()) > 100]


def ticks(axes):
    return [each.get_text() for each in axes.get_xticklabels()]


@pytest.mark.parametrize("style", ["means", "bars"])
@pytest.mark.parametrize("random", [None, "plate"])
def test_means_and_their_sem_are_the_tables_and_among_any_random_groups(draw, style, random):
    fit, axes = draw(SEEDLINGS, "height_mm", compare="treatment", control="NPA", random=random, draw=style)
    readings = SEEDLINGS.groupby(["treatment", "plate"], as_index=False).mean() if random else SEEDLINGS
    assert ticks(axes) == [row.level for row in fit.means] == ["NPA", "control", "GA3", "PAC"]
    wanted = readings.groupby("treatment").height_mm.agg(["mean", "sem", "std"]).loc[ticks(axes)]
    close(error_bars(axes)[:, 1:].T, [wanted["mean"] - wanted["sem"], wanted["mean"] + wanted["sem"]])
    close([fit.means.data["sem"], fit.means.data["sd"]], [wanted["sem"], wanted["std"]])
    assert sum(map(len, dots(axes))) == (120 if style == "bars" else 0)
    close([bar.get_height() for bar in axes.patches], wanted["mean"][: 4 * (style == "bars")])
    assert ("among the levels of plate (n = 3)" if random else "± SEM (n = 30)") in fit.legend
    assert "p is against NPA, by Dunnett's method" in fit.legend


def test_boxes_are_the_quartiles_with_frequencies_counted(draw):
    data = lab_data().assign(y=lambda rows: rows.y**3)
    _, axes = draw(data, "y", "g", draw="boxes", frequency="f")
    for name, box, whiskers in zip(ticks(axes), axes.patches, axes.collections[::3], strict=True):
        y = data.y[data.g == name].repeat(data.f[data.g == name])
        low, high = y.quantile([0.25, 0.75])
        near = y[y.between(low - 1.5 * (high - low), high + 1.5 * (high - low))]
        close([box.get_y(), box.get_y() + box.get_height()], [low, high])
        close(np.concatenate(whiskers.get_segments())[[0, -1], 1], [near.min(), near.max()])


def test_a_crowded_curve_gets_means_unasked_and_points_if_asked(draw):
    data = pd.DataFrame({"x": np.repeat([1.0, 2, 4, 8], 30), "y": np.random.default_rng(0).normal(size=120)})
    _, axes = draw(data, "y", "x")
    wanted = data.groupby("x").y.agg(["mean", "sem"])
    close(error_bars(axes)[:, :2].T, [wanted.index, wanted["mean"] - wanted["sem"]])
    assert not dots(axes) and len(dots(draw(data, "y", "x", draw="points")[1])[0]) == 120
    assert not len(error_bars(draw(data[::6], "y", "x")[1]))


def test_a_style_that_cannot_apply_is_said_not_to(draw):
    assert "not_drawn" in codes(draw(lab_data(), "y", "a", draw="boxes")[0])


def test_two_factors_are_grouped_and_coloured_and_letters_say_where_they_compare(draw):
    data = lab_data()
    for compare, dividers in (("g,h", 0), ("g|h", 1)):
        fit, axes = draw(data, "y", compare=compare)
        assert ticks(axes) == list(data.h.unique()) and len(axes.lines) == dividers
        assert [text.get_text() for text in axes.figure.legends[0].texts] == list(data.g.unique())
        assert (
            ("within each h" in fit.legend) == ("within each h" in axes.get_title("left")) == bool(dividers)
        )
        marks = {(row.within, row.level): row.letters for row in fit.means}
        cells = [
            (h, g) if dividers else (None, f"{g}, {h}") for h in data.h.unique() for g in data.g.unique()
        ]
        assert [text.get_text() for text in axes.texts] == [marks[cell] for cell in cells]


def test_each_panel_of_a_search_has_its_own_axis(draw):
    _, *panels = draw(BLOSSOM, "bloom_doy", command=regfit.select)
    assert [axes.get_ylabel() for axes in panels] == ["AIC", *["bloom_doy"] * 3]
    assert all(axes.get_yticklabels() for axes in panels) and not panels[0].figure.get_supylabel()


def test_a_second_number_of_few_values_gets_a_curve_each_through_the_real_points(draw):
    s, inhibitor = np.tile([1.0, 2, 5, 10, 20, 50], 3), np.repeat([0, 2, 10], 6)
    data = pd.DataFrame(
        {"s": s, "i": inhibitor, "v": 10 * s / (4 + inhibitor + s) + np.sin(np.arange(18)) / 9}
    )
    fit, axes = draw(data, "v", curve="vmax*s/(km*(1+i/ki)+s)")
    for value, points, line in zip((0, 2, 10), dots(axes), curves(axes), strict=True):
        close(points, data[data.i == value][["s", "v"]])
        close(line.get_ydata(), regfit.predict(fit, at={"s": line.get_xdata(), "i": value})["predicted"])


def test_rows_of_one_unit_are_joined(draw):
    data = pd.DataFrame(
        {"when": ["before", "after"] * 4, "rat": np.repeat(list("abcd"), 2), "y": [1, 2, 5, 7, 3, 3.5, 8, 9]}
    )
    for options in ({"random": "rat"}, {"x": "when,rat"}):
        fit, axes = draw(data, "y", compare="when", **options)
        close(axes.lines[0].get_ydata(), [1, 2, np.nan, 5, 7, np.nan, 3, 3.5, np.nan, 8, 9])
        assert "join the rows of each rat" in fit.legend and "although their bars overlap" in fit.legend
    assert (
        "each plant" in draw(SAMPLES / "time_course.csv", "root_mm", "genotype*day", random="plant")[0].legend
    )
    assert "join" not in draw(SEEDLINGS, "height_mm", compare="treatment", random="plate")[0].legend


def test_the_half_dose_of_a_proportion_is_marked(draw):
    fit, axes = draw(SAMPLES / "rooting.csv", "rooted", "log(dose)", family="binomial", trials="cuttings")
    intercept, slope = fit.estimates.values()
    close(axes.lines[1].get_xdata(), np.exp(-intercept / slope), 1e-6)
    assert axes.get_title("left") == "ED50 = 1.69"


def test_michaelis_menten_starts_at_the_origin(draw):
    _, axes = draw(
        {"s": [5, 10, 20, 40, 80], "v": [5.1, 6.6, 8.1, 8.8, 9.5]}, "v", "s", curve="michaelis-menten"
    )
    assert axes.get_xlim()[0] == axes.get_ylim()[0] == 0 and not curves(axes)[0].get_xydata()[0].any()


def test_a_whole_plate_is_drawn_in_its_layout(draw):
    wells = [f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)]
    data = pd.DataFrame(
        [(well, t, t * (well == "C11") + t % 2 / 9) for well in wells for t in range(5)],
        columns=["well", "t", "y"],
    )
    fit, axes = draw(data, "y", "t", by="well")
    (points,) = dots(axes)
    assert np.isfinite(points).all(axis=1).sum() == 480 and "groups_not_drawn" not in codes(fit)
    column, row = np.round(points[np.nanargmax(points[:, 1] - np.round(points[:, 1]))])
    rows = dict(zip(axes.get_yticks(), axes.get_yticklabels(), strict=True))
    assert rows[row].get_text() + ticks(axes)[int(column)] == "C11"


def test_a_clustered_band_has_the_tables_df(draw):
    random, site = np.random.default_rng(0), np.repeat(np.arange(12), 6)
    data = {"site": site, "x": (site > 9) * 1.0, "y": random.normal(size=12)[site] + random.normal(size=72)}
    fit, axes = draw(data, "y", "x", cluster="site", draw="points")
    band = axes.collections[0].get_paths()[0].vertices
    assert fit.coefficients[0].df > 4 * fit.coefficients[1].df
    close(np.unique(band[band[:, 0] == 0, 1]), [fit.coefficients[0].lower, fit.coefficients[0].upper])


def test_a_relative_figure_is_its_table(draw):
    data = pd.read_csv(SAMPLES / "root_growth.csv").query("genotype == 'WT'")
    fit, axes = draw(data, "root_mm", "auxin_nM", curve="4pl", relative="auxin_nM=0")
    close(dots(axes)[0][:, 1], 100 * data.root_mm / fit.estimates["top"])
    band = axes.collections[0].get_paths()[0].vertices
    close(np.unique(band[band[:, 0] == band[:, 0].max(), 1]), [fit.means[-1].lower, fit.means[-1].upper])
    assert axes.get_ylabel() == "root_mm (% of control)"


def test_counts_over_an_offset_are_drawn_as_the_rates_that_are_compared(draw):
    data = lab_data()
    _, axes = draw(data, "events", compare="g", family="poisson", offset="log(w)")
    close(dots(axes)[0][:, 1], (data.events / data.w)[data.g == data.g[0]])


def test_the_answer_comes_first_and_the_legend_beneath_it():
    out = run(
        "fit", SAMPLES / "seedlings.csv", "-y", "height_mm", "--compare", "treatment", "--plot", "p.svg"
    ).out
    places = [
        out.index(text)
        for text in ("Least squares", "Means of", "Comparisons", "Figure: ", "height_mm =", "(Intercept)")
    ]
    assert places == sorted(places)


def test_diagnostics_alone_are_readable_and_curves_are_ranked_with_their_sizes():
    flags = (SAMPLES / "root_growth.csv", "-y", "root_mm", "-x", "auxin_nM")
    out = run("fit", *flags, "--diagnostics", "--show", "diagnostics").out
    assert "Breusch-Pagan" in out and max(map(len, out.splitlines())) <= 80
    ranked = run("select", *flags, "--curve", "4pl", "--curve", "exponential").out
    assert " 4  4pl" in ranked and " 3  exponential" in ranked
    assert "regfit select" in run("fit", *flags, "--curve", "4pl", "--versus", "auxin_nM", status=2).err


def test_correlations():
    data = lab_data()
    table = regfit.fit(
        data, "y", "poly(a,2),log(b),g", frequency="f", level=0.9, show="correlations"
    ).correlations
    columns = data.loc[data.index.repeat(data.f)].assign(**{"log(b)": lambda rows: np.log(rows.b)})
    assert [(row.term, row.versus) for row in table] == [("y", "a"), ("y", "log(b)"), ("a", "log(b)")]
    for row in table:
        wanted = stats.pearsonr(columns[row.term], columns[row.versus])
        close(
            [row.n, row.r, row.p_value, row.lower, row.upper],
            [len(columns), *wanted, *wanted.confidence_interval(0.9)],
            1e-8,
        )


def test_several_by_columns_come_out_apart():
    lab_data().assign(term=lambda rows: rows.h.map({"F": "a, b", "M": "c"})).to_csv("d.csv", index=False)
    rows = csv_rows(run("fit", "d.csv", "-y", "y", "-x", "1", "--by", "g,term", "--format", "csv").out)
    assert list(rows[0])[-3:] == ["error", "g", "term_"] and (rows[0]["g"], rows[0]["term_"]) == (
        "ctl",
        "a, b",
    )


def test_latex_keeps_dashes_and_quotes_and_needs_no_package():
    names = ["a--b", '"q"', "'s'", "«ą»", "it's", "þ„"]
    text = regfit.render(regfit.fit({"g": names * 2, "y": np.sin(np.arange(12))}, "y", "g"), "latex")
    for macros in (
        "a-{}-b",
        r"\textquotesingle{}s",
        "it's",
        r"{\fontencoding{T1}\selectfont\k{a}}",
        r"\selectfont{\guillemotleft}",
    ):
        assert macros in text
    if shutil.which("pdflatex"):
        Path("t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}")
        assert not subprocess.run(
            ["pdflatex", "-draftmode", "-halt-on-error", "t.tex"], capture_output=True
        ).returncode
