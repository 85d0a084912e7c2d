"""Rows that no curve could be fitted to."""

from collections.abc import Iterator

from regfit.errors import TooLittleData, counted, listing, quoted
from regfit.fitting.mean.curve.doses import antilogarithm
from regfit.fitting.mean.curve.function import Curve, Function
from regfit.formula.request import Formula
from regfit.formula.roles import response, role_or
from regfit.formula.rows import Rows
from regfit.formula.terms import Numeric


def check_rows(blocks: Iterator[Rows], formula: Formula, function: Function) -> None:
    curve = function.curve
    n = 0.0
    settings = set[tuple[float, ...]]()
    responses = set[float]()
    needed = len(curve.symbols)
    for rows in blocks:
        x = [rows.of(part.base) for part in curve.inputs]
        if curve.named and curve.named.needs_doses:
            advice = (
                f"If that is a logarithm, write {quoted(antilogarithm(curve.inputs[0].label), 200)} in --x."
            )
            rows.refuse(x[0] < 0, f"--curve {curve.name} needs doses from 0 up, not {{}}. {advice}", x[0])
        if curve.both_sides and curve.name == "michaelis-menten":
            rows.refuse(
                x[0] == 0,
                "this curve is zero there, which has no logarithm. Leave such rows out with --where.",
            )
        n += role_or(rows, formula, "frequency", 1.0).sum()
        if isinstance(formula.response, Numeric) and "trials" not in formula.roles:
            responses.update((response(rows, formula).min(), response(rows, formula).max()))
        if len(settings) < needed:
            settings.update(zip(*(predictor.tolist() for predictor in x), strict=True))
    if n <= function.size:
        raise TooLittleData(
            f"too few rows: {counted(n, 'row')} cannot give {function.size} parameters and their errors."
        )
    if len(responses) == 1:
        raise TooLittleData(
            f"the response {quoted(formula.response.label)} is constant, so there is no curve to fit."
        )
    if len(settings) < needed:
        raise TooLittleData(
            f"too few different values of {listing(part.label for part in curve.inputs)}: "
            f"{len(settings)} cannot give {listing(curve.symbols)}. "
            "Hold some with --fix, or use a simpler curve."
        )


def why_undefined(curve: Curve) -> str:
    if curve.named and curve.named.ordered and curve.fixed:
        low, high = curve.named.ordered
        steepness = "hill" if "hill" in curve.named.parameters else "rate"
        return (
            f"with these --fix values, {low} would lie above {high}. "
            f"A falling curve has a negative {steepness}."
        )
    return f"--curve {quoted(curve.name)} has no value in some rows. Check for a log of zero."
