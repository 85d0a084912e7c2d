"""The parts of a model file that all kinds share, checked on the way in. A fault is a ValueError."""

from collections.abc import Collection
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
import orjson
from msgspec import Meta, Struct

from regfit import limits
from regfit.arrays import Array
from regfit.formula.design import INTERCEPT, Design
from regfit.formula.expressions import FUNCTIONS, OPERATORS, READERS, Expr
from regfit.formula.request import Formula
from regfit.formula.terms import Term
from regfit.model.curve import CurvePredictor
from regfit.model.linear import LinearPredictor
from regfit.model.new_readings import Between, Components
from regfit.model.posterior import Posterior
from regfit.numerics.posterior import Mixture

_Grid = list[list[float]]
_Units = tuple[str, dict[str, float]]
_MonthAndDay = Annotated[str, Meta(pattern="^[0-9]{2}-[0-9]{2}$")]


class _Components(Struct):
    variances: list[Annotated[float, Meta(ge=0)]]
    covariance: _Grid | None
    keys: list[str]
    members: list[list[str]]

    def checked(self) -> Components:
        size = len(self.members) if self.keys else 2
        require(
            size and all(len(member) == len(self.keys) for member in self.members), "a level is malformed"
        )
        covariance = None if self.covariance is None else array(self.covariance, "covariance", size, size)
        return Components(array(self.variances, "variances", size), covariance, self.keys, self.members)


class _Between(Struct):
    varying: Annotated[list[tuple[str, bool]], Meta(min_length=1)]
    root: _Grid

    def checked(self, names: Collection[str]) -> Between:
        require(
            all(name in (INTERCEPT, *names) for name, _ in self.varying), "'between' does not match the terms"
        )
        return Between(self.varying, array(self.root, "between", len(self.varying), None))


class _Equation(Struct):
    coefficients: list[tuple[str, float | None]]
    levels: dict[str, Annotated[list[str], Meta(min_length=2)]]
    slopes: list[float]
    ranges: _Grid
    root: _Grid | None
    sigma: Annotated[float, Meta(ge=0, lt=1e150)] | None
    df: Annotated[float, Meta(gt=0, lt=1e15)] | None
    mean_weight: Annotated[float, Meta(gt=0)] | None = None
    blind: _Grid | None = None
    components: _Components | None = None
    between: _Between | None = None


class _Linear(Struct):
    shifts: list[tuple[list[Any], float]]
    origin: list[float]
    relations: _Grid | None


def require(holds: object, why: str) -> None:
    if not holds:
        raise ValueError(why)


def array(values: Any, name: str, *shape: int | None) -> Array:
    """None in the shape allows any length."""
    found = np.array(
        msgspec.convert(values, _Grid if len(shape) == 2 else list[float]), float, ndmin=len(shape)
    )
    found = found if len(values) else found.reshape([0] * len(shape))
    require(
        all(want in (None, got) for want, got in zip(shape, found.shape, strict=True)),
        f"'{name}' does not match the terms",
    )
    return found


def expression(node: Any, depth: int = 0, has_parameters: bool = False) -> Expr:
    op, *args = msgspec.convert(node, Annotated[list[Any], Meta(min_length=2)])
    if op == "quantity" or (op == "doy" and len(args) == 2):  # with its units, or its season's first day
        key, settings = msgspec.convert(args, tuple[str, str])
        msgspec.convert(*((orjson.loads(settings), _Units) if op == "quantity" else (settings, _MonthAndDay)))
        return Expr(op, (key, settings))
    require(
        len(args) == (2 if op in OPERATORS else 1) and depth <= 2 * limits.MAX_DEPTH, "a term is malformed"
    )
    if op in READERS or op == "number" or (op == "parameter" and has_parameters):
        return Expr(op, (msgspec.convert(args[0], float if op == "number" else str),))
    require(op in OPERATORS or op in FUNCTIONS, "a term has an unknown function")
    return Expr(op, tuple(expression(arg, depth + 1, has_parameters) for arg in args))


def predictor_fields(formula: Formula, saved: dict[str, Any], may_vary: Collection[str]) -> dict[str, Any]:
    """Those of `Predictor`. `may_vary` is what can differ between random groups, besides the intercept."""
    equation = msgspec.convert(saved, _Equation)
    size, ranges = len(equation.coefficients), array(equation.ranges, "ranges", 2, len(formula.leaves))
    require((ranges[0] <= ranges[1]).all(), "a range is reversed")
    require(equation.levels.keys() == formula.factors.keys(), "its levels do not match its terms")
    require(all(len(set(names)) == len(names) for names in equation.levels.values()), "a level is repeated")
    return {
        "names": [name for name, _ in equation.coefficients],
        "estimates": [value for _, value in equation.coefficients],
        "levels": equation.levels,
        "parameters": array(equation.slopes, "slopes", size),
        "ranges": ranges,
        "root": None if equation.root is None else array(equation.root, "root", size, None),
        "blind": None if equation.blind is None else array(equation.blind, "blind", size, None),
        "sigma": equation.sigma,
        "df": equation.df,
        "mean_weight": equation.mean_weight,
        "components": equation.components and equation.components.checked(),
        "between": equation.between and equation.between.checked(may_vary),
    }


@lru_cache(maxsize=16)  # groups mostly share their levels
def _design(
    terms: tuple[Term, ...], intercept: bool, levels: tuple[tuple[str, tuple[str, ...]], ...]
) -> Design:
    return Design(terms, intercept, dict(levels))


def linear_fields(formula: Formula, saved: dict[str, Any]) -> dict[str, Any]:
    slopes = [term.label for term in formula.terms if not term.factors]
    fields, linear = predictor_fields(formula, saved, slopes), msgspec.convert(saved, _Linear)
    levels = tuple((key, tuple(names)) for key, names in fields["levels"].items())
    design = _design(formula.terms, formula.intercept, levels)
    require(fields["names"] == design.names, "its coefficients do not match its terms")
    shifts = {expression(base): shift for base, shift in linear.shifts}
    relations = (
        None if linear.relations is None else array(linear.relations, "relations", len(design.names), None)
    )
    return fields | {
        "design": design.moved(array(linear.origin, "origin", design.width), shifts),
        "relations": relations,
    }


def linear_predictor(formula: Formula, saved: dict[str, Any]) -> LinearPredictor:
    return LinearPredictor(**linear_fields(formula, saved))


def curve_predictor(formula: Formula, saved: dict[str, Any]) -> CurvePredictor:

    slots = msgspec.convert(saved["slots"], dict[str, list[int]])
    fields, expr = predictor_fields(formula, saved, slots), expression(saved["curve"], has_parameters=True)
    counts = [len(names) for names in fields["levels"].values()] or [1]
    fits = all(
        [len(symbol_slots)] == counts and 0 <= min(symbol_slots) <= max(symbol_slots) < len(fields["names"])
        for symbol_slots in slots.values()
    )
    is_whole = set(expr.parameters()) == slots.keys() and set(expr.leaves()) <= set(formula.leaves)
    require(fits and is_whole, "its curve does not match its parameters")
    return CurvePredictor(
        **fields, expr=expr, slots={symbol: np.array(symbol_slots) for symbol, symbol_slots in slots.items()}
    )


def posterior(formula: Formula, saved: dict[str, Any]) -> Posterior:
    fields, parts = linear_fields(formula, saved), saved["mixture"]
    weights = array(parts["weights"], "mixture", None)
    means, variances = (
        array(parts[name], "mixture", len(weights), len(saved["root"][0])) for name in ("means", "variances")
    )
    return Posterior(
        **fields,
        mixture=Mixture(weights, array(parts["sigmas"], "mixture", len(weights)), means, variances),
    )


# By a model file's `kind`
PREDICTORS = {
    "linear": linear_predictor,
    "penalised": linear_predictor,
    "curve": curve_predictor,
    "bayes": posterior,
}
