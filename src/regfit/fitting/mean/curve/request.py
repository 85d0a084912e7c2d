"""From --curve, --x, --fix and the like to the curves that are meant."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple
lazy from difflib import get_close_matches

from regfit.errors import DataError, Notice, UsageError, listing, quoted
from regfit.fitting.fitter import ModelRequest
from regfit.fitting.mean.curve import CurveSettings
from regfit.fitting.mean.curve.doses import dose_of, logged_response
from regfit.fitting.mean.curve.function import Curve
from regfit.fitting.mean.curve.named import NAMED
from regfit.formula.expressions import Expr, number
from regfit.formula.parser import parse_curve
from regfit.formula.request import Formula, read_formula
from regfit.formula.rows import Label
from regfit.formula.terms import Numeric, Part, Term
from regfit.read.cells.columns import Columns
from regfit.read.cells.values import to_number
from regfit.settings import Variables

_LIKENESS = 0.75  # a parameter's name so like a column's is a misspelling


@cache
def built_in_formula(text: str) -> Expr:
    """One of the named curves' formulas, in which every name is a parameter."""
    return parse_curve(text, Columns([], [], [], ""))


def assignments(texts: Sequence[str], option: str) -> dict[str, float]:
    values = {}
    for text in (piece for typed in texts for piece in re.split(r",(?=[^=,]+=)", typed)):
        symbol, _, value = text.partition("=")
        if (found := to_number(value, ".")) is None:
            raise UsageError(f"--{option} {quoted(text)} must be NAME=VALUE, such as bottom=0.")
        values[symbol.strip()] = found
    return values


class CurveRequest(NamedTuple):
    formula: Formula
    curves: list[Curve]
    shared: list[str]
    hints: dict[str, float]


def read_curves(request: ModelRequest, admits_text: bool, labels: Mapping[str, Label]) -> CurveRequest:
    y, x, given, columns, notices, _ = request
    settings = given.settings(CurveSettings)
    texts = list(dict.fromkeys(settings.curve))
    fixed = assignments(settings.fix, "fix")
    hints = assignments(settings.start, "start")
    shared = [name.strip() for text in settings.share for name in re.split("[,、，]", text)]
    has_named = any(text.lower() in NAMED for text in texts)
    x = x or ([] if has_named else ["1"])
    formula = read_formula(y, x, given.settings(Variables), columns, notices, admits_text, labels)
    numerics = [Numeric(part.label, part.expr) for term in formula.terms for part in term.numerics]
    factors = [term for term in formula.terms if term.factors]
    if any(len(term.parts) > 1 for term in formula.terms) or len(factors) > 1:
        raise UsageError(
            "with --curve, --x takes one factor at most, and no interactions: write --x dose,genotype."
        )
    if has_named and len(numerics) != 1:
        found = listing(part.label for part in numerics) or "none"
        raise UsageError(f"this --curve needs one numeric term in --x, and there is {found}.")
    if numerics and not has_named:
        raise UsageError("a --curve formula names its own columns, so --x takes a factor at most.")
    curves = [
        _named(text.lower(), numerics[0], formula.response, columns, notices)
        if text.lower() in NAMED
        else _written(text, {*fixed, *hints}, columns)
        for text in texts
    ]
    symbols = list(dict.fromkeys(symbol for curve in curves for symbol in curve.symbols))
    for option, names in (("fix", fixed), ("start", hints), ("share", shared)):
        if unknown := [name for name in names if name not in symbols]:
            raise UsageError(
                f"--{option} {quoted(unknown[0])}: the curve's parameters are {listing(symbols)}."
            )
    if shared and not factors:
        raise UsageError("--share needs a factor in --x, such as --x dose,genotype.")
    if "anova" in given and not factors:
        raise UsageError("--anova compares curves, so it needs a factor in --x, such as --x dose,genotype.")
    if ("compare" in given or "anova" in given) and set(symbols) <= {*shared, *fixed}:
        raise UsageError("--share leaves the levels no parameter to differ in. Take one out of it.")
    inputs = {part.base: part for curve in curves for part in curve.inputs}
    if formula.response.identity in {part.identity for part in inputs.values()}:
        raise UsageError(f"{quoted(formula.response.label)} is both the response and part of the curve.")
    terms = (*(Term((part,)) for part in inputs.values()), *factors)
    return CurveRequest(
        formula._replace(terms=terms), [_with_fixed(curve, fixed) for curve in curves], shared, hints
    )


def _named(name: str, x: Numeric, response: Part, columns: Columns, notices: list[Notice]) -> Curve:
    named = NAMED[name]
    if named.needs_doses:
        x = dose_of(x, name, columns, notices)
    label = f"({x.label})" if len(x.base.args) > 1 else x.label
    text = re.sub(r"\bx\b", lambda _: label, named.formula)
    return Curve(
        name,
        text,
        built_in_formula(named.formula).with_parameters({"x": x.base}),
        named.parameters.split(),
        [x],
        {},
        named,
        both_sides=logged_response(response) if named.needs_doses else None,
    )


def _written(text: str, declared: set[str], columns: Columns) -> Curve:
    if re.fullmatch(r"[\w -]+", text) and text not in columns:
        raise UsageError(f"--curve {quoted(text)} is neither a formula nor one of {listing(NAMED)}.")
    expr = parse_curve(text, columns)
    symbols = list(dict.fromkeys(expr.parameters()))
    inputs = [Numeric(columns.find(leaf.args[0]).name, leaf) for leaf in dict.fromkeys(expr.leaves())]
    names = {column.name.casefold(): column.name for column in columns}
    for symbol in (symbol for symbol in symbols if len(symbol) > 2 and symbol not in declared):
        for near in get_close_matches(symbol.casefold(), names, 1, _LIKENESS):
            raise DataError(
                f"--curve: {quoted(symbol)} is not a column. Did you mean {quoted(names[near])}? "
                "If it is a parameter, rename it or give it a --start."
            )
    if not inputs:
        raise DataError(f"--curve {quoted(text)} uses no column. The columns: {listing(names.values(), 40)}.")
    if all(re.fullmatch(r"[^\W\d]\d", symbol) for symbol in symbols):  # b1, b2… read best in order
        symbols.sort()
    return Curve(text, text, expr, symbols, inputs, {}, None)


def _with_fixed(curve: Curve, fixed: dict[str, float]) -> Curve:
    fixed = {name: value for name, value in fixed.items() if name in curve.symbols}
    for name in (name for name in curve.positive if fixed.get(name, 1) <= 0):
        raise UsageError(f"--fix {name} must be positive.")
    if len(fixed) == len(curve.symbols):
        raise UsageError(f"--curve {quoted(curve.name)} has no parameter left to fit.")
    return curve.holding(fixed)


def measured_from(curve: Curve, low: float, high: float, shared: Sequence[str]) -> Curve:
    """The curve in x less the least x, if it has a parameter at x = 0 and the data are far from there."""
    at_zero = curve.named.at_zero if curve.named else {}
    is_far = min(abs(low), abs(high)) > high - low
    if not (at_zero and is_far) or any(name in curve.fixed or name in shared for name in at_zero):
        return curve
    assert curve.named is not None
    x = Expr("-", (curve.inputs[0].base, number(low)))
    known = {"x": x, **{name: number(value) for name, value in curve.fixed.items()}}
    return curve._replace(expr=built_in_formula(curve.named.formula).with_parameters(known), origin=low)
