"""The model file: versioned JSON, written atomically and checked on the way in."""

import os
from typing import Any

import numpy as np
import orjson

from regfit.design.columns import Design
from regfit.design.expressions import FUNCTIONS, MAX_DEPTH, OPERATORS, READERS, Expr
from regfit.design.formula import ROLES, Formula
from regfit.design.terms import MAX_POWER, Factor, Numeric, Part, Term
from regfit.errors import DataError, UsageError
from regfit.models.grouped import GroupedFit
from regfit.models.model import Equation, Model
from regfit.models.results import Fit
from regfit.numerics.double import Array
from regfit.numerics.posterior import Mixture
from regfit.options import LINKS
from regfit.runtime.files import FilePath, write_atomically

FORMAT = "regfit-model"
VERSION = 1


def save(model: Model | Fit | GroupedFit, path: FilePath) -> None:
    """Write a model for `predict`. On any failure, what was at `path` stays as it was."""
    check_replaceable(path)
    model = model if isinstance(model, Model) else model.model
    formula = model.formula
    document = {
        "format": FORMAT,
        "version": VERSION,
        "response": _write_part(formula.response),
        "terms": [[_write_part(part) for part in term.parts] for term in formula.terms],
        "intercept": formula.intercept,
        "roles": {role: _write_part(part) for role, part in formula.roles.items()},
        "by": formula.labels.get("by"),
        "level": float(model.level),
        "family": model.family,
        "link": model.link,
        "outcomes": model.outcomes,
        "equations": {group: _write_equation(equation) for group, equation in model.equations.items()},
    }
    options = orjson.OPT_APPEND_NEWLINE | (
        orjson.OPT_INDENT_2 if len(model.equations) * len(formula.terms) < 50 else 0
    )
    write_atomically(path, orjson.dumps(document, default=np.ndarray.tolist, option=options))


def check_replaceable(path: FilePath) -> None:
    """A slip of the keyboard must not put a model in the place of someone's data."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            opening = file.read(4096)
        if opening.strip() and f'"{FORMAT}"'.encode() not in opening:
            raise UsageError(f"{path} exists and is not a regfit model, so --save will not replace it.")


def _write_expr(expr: Expr) -> list[Any]:
    return [expr.op, *(_write_expr(arg) if isinstance(arg, Expr) else arg for arg in expr.args)]


def _write_part(part: Part) -> dict[str, Any]:
    if isinstance(part, Factor):
        return {"label": part.label, "name": part.name, "factor": part.key}
    return {"label": part.label, "value": _write_expr(part.base), "power": part.power}


def _write_equation(equation: Equation) -> dict[str, Any]:
    design = equation.design
    return {
        "coefficients": [list(pair) for pair in zip(design.names, equation.estimates, strict=True)],
        "levels": design.levels,
        "shifts": [[_write_expr(base), shift] for base, shift in design.shifts.items()],
        "origin": design.origin,
        "slopes": equation.slopes,
        "ranges": equation.ranges,
        "root": equation.root,
        "sigma": equation.sigma,
        "df": equation.df,
        "relations": equation.relations,
        "mean_weight": equation.mean_weight,
        "blind": equation.blind,
        "mixture": equation.mixture and equation.mixture._asdict(),
    }


def load(path: FilePath) -> Model:
    """Read a model that `save` or `--save` wrote."""
    try:
        with open(path, "rb") as file:
            opening = file.read(64)  # data given in the model's place is refused without being read
            _require(opening.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{", "it is not JSON")
            document = orjson.loads((opening + file.read()).removeprefix(b"\xef\xbb\xbf"))
        _require(document.get("format") == FORMAT, "it was not written by --save")
        if document["version"] != VERSION:
            raise DataError(
                f"{path} has model format {document['version']!r}, and this regfit reads {VERSION}. "
                "Upgrade regfit."
            )
        return _read_model(document)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{path} is not a usable regfit model: {why}. Make one with fit --save.") from error


def _require(holds: object, why: str) -> None:
    if not holds:
        raise ValueError(why)


def _text(value: Any) -> str:
    _require(isinstance(value, str), "a name is not text")
    return str(value)


def _array(values: Any, name: str, *shape: int | None) -> Array:
    array = np.zeros((0, 0)) if values == [] and len(shape) == 2 else np.array(values)
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    _require(
        fits and array.dtype.kind in "fi" and np.isfinite(array).all(), f"'{name}' does not match the terms"
    )
    return array.astype(float)


def _read_expr(node: Any, depth: int = 0) -> Expr:
    op, *args = node
    arity = 2 if op in OPERATORS else 1
    _require(len(args) == arity and depth <= 2 * MAX_DEPTH, "a term is malformed")
    if op in READERS:
        return Expr(op, (_text(args[0]),))
    if op == "number":
        return Expr(op, (float(_array(args[0], "number")),))
    _require(op in OPERATORS or op in FUNCTIONS, "a term has an unknown function")
    return Expr(op, tuple(_read_expr(arg, depth + 1) for arg in args))


def _read_numeric(node: Any) -> Numeric:
    _require(type(node["power"]) is int and 1 <= node["power"] <= MAX_POWER, "a power is out of range")
    return Numeric(_text(node["label"]), _read_expr(node["value"]), node["power"])


def _read_part(node: Any) -> Part:
    if "factor" in node:
        return Factor(_text(node["label"]), _text(node["name"]), _text(node["factor"]))
    return _read_numeric(node)


def _read_model(document: dict[str, Any]) -> Model:
    terms = tuple(Term(tuple(map(_read_part, parts))) for parts in document["terms"])
    roles = {role: _read_numeric(node) for role, node in document["roles"].items()}
    labels = {} if document["by"] is None else {"by": _text(document["by"])}
    formula = Formula(_read_part(document["response"]), terms, document["intercept"], roles, labels)
    family, link, outcomes = document["family"], document["link"], document["outcomes"]
    _require(roles.keys() <= set(ROLES) and isinstance(formula.intercept, bool), "its options are malformed")
    _require(link is None if family is None else link in LINKS[family], "its link does not suit its family")
    _require(0 < document["level"] < 1, "its level is not between 0 and 1")
    _require(
        len(outcomes or ()) == 2 * isinstance(formula.response, Factor),
        "its outcomes do not suit its response",
    )
    _require(
        document["equations"] and (labels or list(document["equations"]) == [""]), "its equations are missing"
    )
    designs: dict[bytes, Design] = {}  # groups mostly share their levels
    equations = {}
    for group, node in document["equations"].items():
        if (key := orjson.dumps(node["levels"])) not in designs:
            levels = {key: list(map(_text, node["levels"][key])) for key in formula.factors}
            _require(
                all(len(set(names)) == len(names) > 1 for names in levels.values()),
                "its levels are malformed",
            )
            designs[key] = Design(terms, formula.intercept, levels)
        equations[group] = _read_equation(node, designs[key], len(formula.leaves))
    return Model(formula, equations, document["level"], family, link, outcomes and list(map(_text, outcomes)))


def _read_equation(node: dict[str, Any], design: Design, leaves: int) -> Equation:
    size = len(design.names)
    _require(
        [name for name, _ in node["coefficients"]] == design.names, "its coefficients do not match its terms"
    )
    shifts = {_read_expr(base): float(_array(shift, "shifts")) for base, shift in node["shifts"]}
    root, relations = (
        None if node[name] is None else _array(node[name], name, size, None) for name in ("root", "relations")
    )
    sigma, df = (None if node[name] is None else float(_array(node[name], name)) for name in ("sigma", "df"))
    _require((sigma or 0) >= 0 and (df is None or 0 < df < 1e15), "its sigma or df is out of range")
    _require(np.all(np.diff(_array(node["ranges"], "ranges", 2, leaves), axis=0) >= 0), "a range is reversed")
    mixture = None
    if parts := node["mixture"]:
        weights = _array(parts["weights"], "mixture", None)
        shape = (len(weights), len(node["root"][0]))
        means, variances = (_array(parts[name], "mixture", *shape) for name in ("means", "variances"))
        mixture = Mixture(weights, _array(parts["sigmas"], "mixture", len(weights)), means, variances)
    return Equation(
        design.moved(_array(node["origin"], "origin", design.width), shifts),
        [value if value is None else float(value) for _, value in node["coefficients"]],
        _array(node["slopes"], "slopes", size),
        _array(node["ranges"], "ranges", 2, leaves),
        root,
        sigma,
        df,
        relations,
        mixture,
        node.get("mean_weight"),
        None if node.get("blind") is None else _array(node["blind"], "blind", size, None),
    )
