"""The term grammar."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, lab_data

import regfit
from regfit.formula.parser import parse_terms
from regfit.formula.terms import prerequisites
from regfit.read.cells.columns import Columns, Traits

DATA = lab_data()[["y", "a", "b", "g", "h", "f"]].assign(
    **{"Temp (C)": np.arange(120) % 7 + 1, "J-D": np.arange(120) % 5, "濃度(μM)": np.arange(120) % 11 + 1}
)


@pytest.mark.parametrize(
    "terms, names",
    [
        ("a + b", "a b"),
        ("Temp (C),J-D", "Temp (C)|J-D"),
        ("log( `Temp (C)` ) + log10(濃度(μM))", "log(Temp (C))|log10(濃度(μM))"),
        ("@2,@3^2", "a b^2"),
        ("I(a - 2 * b), 1 / b, (a-b)/f", "I(a-2*b) 1/b (a-b)/f"),
        ("poly(log(b), 2)", "log(b) log(b)^2"),
        ("a:h + b + h + a", "b h[M] a a:h[M]"),
        ("h*(a+b)", "h[M] a b h[M]:a h[M]:b"),
        ("g*h", "g[high] g[low] h[M] g[high]:h[M] g[low]:h[M]"),
        ("factor(g, ref=low)", "g[ctl] g[high]"),
        ("factor(濃度(μM))", "|".join(f"濃度(μM)[{level}]" for level in range(2, 12))),
        ("a,A,a:a", "a"),
        ("1", ""),
    ],
)
def test_names(terms, names):
    assert list(regfit.fit(DATA, "y", terms).estimates)[1:] == names.split("|" if "|" in names else None)


def test_precedence():
    fit = regfit.fit(DATA, "-b^2/2*a - f - 1 + 2^-f^2", "1")
    close(fit.coefficients[0].estimate, (-(DATA.b**2) / 2 * DATA.a - DATA.f - 1 + 2.0 ** -(DATA.f**2)).mean())


@pytest.mark.parametrize(
    "terms, words",
    [
        ("a-b", "I(a-b)"),
        ("2*a", "I(2*x)"),
        ("(a+b)^2", "pairs(a,b)"),
        ("log(a", "expected ')'.\n  log(a\n       ^"),
        ("a+,b", "a+,b\n    ^"),
        ("ln(b)", "log10"),
        ("`a", "backtick"),
        ("poly(a,0)", "degree"),
        ("log(factor(g))", "arithmetic"),
        ("factor(g,ref=x)", "ctl, high, low"),
        ("y", "response"),
        ("log(f-1)", "where="),
        ("exp(-1/(f-1))", "f is 1"),
        ("__import__('os').system('true')", "__import__"),
        ("abs(" * 51 + "a" + ")" * 51, "50 deep"),
        ("(" * 5000, "50 deep"),
        ("I(" + "a+" * 5000 + "a)", "50 deep"),
        ("*".join(f"I(a+{i})" for i in range(40)), "5,000"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(terms, words):
    with pytest.raises(regfit.RegfitError) as caught:
        regfit.fit(DATA, "y", terms)
    assert words in str(caught.value)


def test_nesting_up_to_the_limit_saves_and_loads():
    regfit.fit(DATA, "y", "abs(" * 50 + "a" + ")" * 50, save="m.json")
    close(regfit.predict("m.json", DATA)["residual"].sum(), 0, atol=1e-9)


@pytest.mark.parametrize("count", [2000, 2001])
def test_the_limit_on_levels(count):
    data = {"g": np.arange(3 * count) % count, "y": np.random.default_rng(0).normal(size=3 * count)}
    if count > 2000:
        with pytest.raises(regfit.DataError, match="limit of 2,000"):
            regfit.fit(data, "y", "factor(g)", no_intercept=True)
    else:
        close(
            regfit.fit(data, "y", "factor(g)", no_intercept=True).estimates["g[7]"],
            data["y"][7::count].mean(),
        )


def test_default_terms_and_what_is_left_out():
    fit = regfit.fit(DATA.assign(**{"": 1}).iloc[:, ::-1], "log(y)", weights="f", exclude="J-D,Temp (C)")
    assert list(fit.estimates)[1:] == ["濃度(μM)", "b", "a"]
    left_out = next(notice.message for notice in fit.notices if notice.code == "columns_left_out")
    assert all(name in left_out for name in ("h, g (text)", "f (used by another option)", "row names"))


TOKENS = [*"abg()+,*:/^-`@ 12.", "log(", "I(", "poly(", "factor(", "doy(", ",ref=", "1e9", "Temp (C)", "é"]
TOKENS += [*"<>=!（）、＊", "..", "pairs(", "max(", "pi"]


@given(
    st.lists(st.sampled_from(TOKENS), max_size=10).map("".join) | st.text(max_size=20),
    st.sampled_from(["x", "y", "where", "weights"]),
)
def test_any_text_gives_a_fit_or_a_clean_error(text, role):
    with suppress(regfit.RegfitError):
        fit = regfit.fit(DATA, **{"y": "y", "x": "b", role: f"{text}>1" if role == "where" else text})
        assert 0 < getattr(fit, "first", fit).n <= len(DATA) and regfit.render(fit)


def test_what_each_term_needs():
    columns = Columns(list("abcd"), [Traits("number")] * 4, ["."] * 4, "")
    terms = parse_terms("a*b*c*d,poly(a,3),a^2:b,c^2", columns)
    for some in (terms, terms[::3], terms[-6:]):
        want = [{j for j, lower in enumerate(some) if lower.powers < term.powers} for term in some]
        assert prerequisites(some) == want
