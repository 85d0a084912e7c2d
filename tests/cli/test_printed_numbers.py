"""Each printed number is its JSON value, rounded. The headings are paired with keys here, by hand."""

import json
import re

import numpy as np
import pytest
from cases import COMMANDS, arguments
from hypothesis import given
from hypothesis import strategies as st
from support import run_here

from regfit.results import styles

INTERVAL = {"lower": "lower", "upper": "upper"}
ESTIMATE = {"estimate": "estimate", "SE": "std_error", "df": "df", "p": "p_value", **INTERVAL}
TESTED = ESTIMATE | {"t": "statistic", "z": "statistic"}
RATIOS = {"lower": "ratio_lower", "upper": "ratio_upper"}
ANOVA = {"df": "df", "denominator df": "df_denominator", "sum of squares": "sum_of_squares", "p": "p_value"}
ANOVA |= {"mean square": "mean_square"}
# A printed table is known by its title or by one of its headings: its JSON rows,
# and the key under each heading.
TABLES = {
    "Type II": ("anova", ANOVA | {"F": "f_statistic", "χ²": "chi_squared"}),
    "Normal priors": ("coefficients", {"mean": "prior_mean", "SD": "prior_sd"}),
    "Order of entry": ("penalty.entry_order", {"enters by λ": "lambda"}),
    "The best of each size": ("selection.each_size", {"AIC": "value", "R²": "r_squared"}),
    "All-subsets": ("selection.best", {"AIC": "value"}),
    "Curve selection": ("selection.best", {"AIC": "value"}),
    "Window selection": ("selection.best", {"EBIC": "value", "R²": "r_squared"}),
    "F tests of": ("anova", ANOVA | {"F": "f_statistic"}),
    "This model and": (
        "models",
        {
            "df": "df_residual",
            "R²": "r_squared",
            "AIC": "aic",
            "BIC": "bic",
            "F": "f_statistic",
            "p": "p_value",
        },
    ),
    "Standards": (
        "calibration.standards",
        {"conc": "value", "n": "n", "recovered": "recovered", "recovery %": "recovery", "CV %": "cv"},
    ),
    "derived": ("derived", TESTED),
    "chosen in": ("selection.cross_validation.chosen", {"chosen in": "share"}),
    "step": ("selection.trace", {"AIC": "value"}),
    "Means of": ("means", ESTIMATE | {"n": "n"}),
    "Slopes on": ("means", ESTIMATE | {"n": "n"}),
    "Comparisons": (
        "comparisons",
        TESTED | {"difference": "estimate", "ratio": "estimate", "adjusted p": "p_value"},
    ),
    "variance": (
        "random",
        {"levels": "levels", "variance": "variance", "SD": "sd", "correlation": "correlation"},
    ),
    "scatter": ("scatter", {"estimate": "estimate"}),
    "VIF": ("coefficients", {"VIF": "vif"}),
    "leverage": ("diagnostics.influential", {"Cook's distance": "cooks_distance", "leverage": "leverage"}),
    **{
        name: ("coefficients", RATIOS | {name: "ratio"})
        for name in ("odds ratio", "rate ratio", "ratio of means")
    },
    "P(>0)": (
        "coefficients",
        {"mean": "estimate", "SD": "std_error", "P(>0)": "probability_positive", **INTERVAL},
    ),
    "estimate": ("coefficients", TESTED),
}
WORKED_OUT = {"change", "behind", "size", "parameters"}  # from other cells; the golden outputs hold them
NUMBER = r"(-?\d[\d,]*\.?\d*(?:e[-+]?\d+)?)"
PHRASES = {
    "^R² = #": "statistics.r_squared",
    "adjusted R² = #": "statistics.adj_r_squared",
    " r = #": "statistics.r",
    "σ = #": "statistics.sigma",
    " on # df": "statistics.df_residual",
    r"σ = \S+ \(# to #\)": "statistics.sigma_lower statistics.sigma_upper",
    r"F\(#, #\)": "statistics.f_df.0 statistics.f_df.1",
    r"F\(.*?\) = #, p = #": "statistics.f_statistic statistics.f_p_value",
    "AIC = # BIC = #": "statistics.aic statistics.bic",
    "^deviance = #": "statistics.deviance",
    "null deviance = #": "statistics.null_deviance",
    "dispersion = #": "statistics.dispersion",
    "Durbin-Watson = #": "diagnostics.durbin_watson",
    "PRESS = #": "diagnostics.press",
    "Breusch-Pagan χ² = #, p = #": ("diagnostics.breusch_pagan.statistic diagnostics.breusch_pagan.p_value"),
    "lack of fit F = #, p = #": "diagnostics.lack_of_fit.statistic diagnostics.lack_of_fit.p_value",
    "RESET F = #, p = #": "diagnostics.reset.statistic diagnostics.reset.p_value",
    "^λ = #": "penalty.lambda",
    r"error = # \(\d+ folds": "penalty.cv_error",
    r"^held-out mean squared error = \S+ held-out R² = #": "selection.cross_validation.r_squared",
    "folds: held-out mean squared error = #": "cross_validation.cv_error",
    "detection = # limit of quantification = #": "calibration.lod calibration.loq",
}


def at(node, path):
    for step in path.split("."):
        node = node[int(step) if step.isdigit() else step]
    return node


def assert_rounded(text, value):
    if value is None:
        assert text in ("–", "")
    elif text[0] in "<>":
        assert (value < float(text[1:])) == (text[0] == "<")
    else:
        value, text = (100 * value, text[:-1]) if text.endswith("%") else (value, text.replace(",", ""))
        digits, _, exponent = text.partition("e")
        place = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
        assert abs(float(text) - value) <= 0.5001 * place, (text, value)


def tables(markdown):
    title = ""
    for block in markdown.replace("\\", "").split("\n\n"):
        if block.startswith("|"):
            headings, rules, *rows = (line[2:-2].split(" | ") for line in block.splitlines())
            numeric = [heading for heading, rule in zip(headings, rules, strict=True) if rule.endswith(":")]
            yield title, headings, numeric, rows
        title = block.strip("*") if block.startswith("**") and " = " not in block else ""


def outputs(name):
    printed = run_here(*arguments(name), "--format", "markdown")
    return printed, json.loads(run_here(*arguments(name), "--format", "json"))


@pytest.mark.parametrize("name", [name for name in COMMANDS if "--by" not in COMMANDS[name]])
def test_one_fit(name):
    printed, result = outputs(name)
    for title, headings, numeric, rows in tables(printed):
        path, keys = next(TABLES[mark] for mark in TABLES if title.startswith(mark) or mark in headings)
        records = at(result, path)
        if path == "anova" and "variation" in result:
            records = [*records, dict.fromkeys(keys.values()) | result["variation"][1]]
        by_term = {record.get("term"): record for record in records}
        for i, cells in enumerate(rows):
            record = by_term[cells[0]] if headings[0] == "term" and cells[0] in by_term else records[i]
            for heading, cell in zip(headings, cells, strict=True):
                if heading in numeric and heading not in WORKED_OUT:
                    assert_rounded(cell, record[keys[heading.split("% ")[-1]]])
    found = 0
    for phrase, paths in PHRASES.items():
        if match := re.search(phrase.replace("#", NUMBER), printed.replace("; ", " "), re.MULTILINE):
            found += 1
            for text, path in zip(match.groups(), paths.split(), strict=True):
                assert_rounded(text.rstrip(","), at(result, path))
    assert found


@pytest.mark.parametrize("name", [name for name in COMMANDS if "--by" in COMMANDS[name]])
def test_groups(name):
    printed, result = outputs(name)
    _, headings, _, rows = next(tables(printed))
    groups = {group["group"]: group for group in result["groups"]}
    for cells in rows:
        group = groups[cells[0]]
        known = {"n": group["n"], "R²": group["statistics"]["r_squared"], "σ": group["statistics"]["sigma"]}
        terms = {row["term"]: row for row in group["coefficients"]}
        for i, (heading, cell) in enumerate(zip(headings[1:], cells[1:], strict=True)):
            if heading in known:
                assert_rounded(cell, known[heading])
            else:
                assert_rounded(
                    cell, terms[headings[i]]["std_error"] if heading == "SE" else terms[heading]["estimate"]
                )


@given(
    st.lists(st.floats() | st.sampled_from([9999.5, 0.000099996, 999.96, 0.0]), max_size=9),
    st.integers(1, 17),
)
def test_numbers_in_bulk_are_those_one_by_one(values, digits):
    want = [styles.number(value, digits) if np.isfinite(value) else "" for value in values]
    assert styles.numbers(np.array(values), digits) == want
