"""The model file: versioned JSON, written whole or not at all, and checked on the way in."""

import math
import os
from typing import Annotated, Any

import msgspec
import numpy as np
import orjson
from msgspec import Meta, Struct

from regfit import limits
from regfit.errors import DataError, UsageError
from regfit.formula.design import INTERCEPT
from regfit.formula.request import Formula
from regfit.formula.rows import Label
from regfit.formula.terms import Factor, Numeric, Part, Term
from regfit.model.predictor import Model
from regfit.model.saved import PREDICTORS, expression, require
from regfit.model.scale import Scale
from regfit.options import as_list
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.runtime.files import FilePath, write_atomically
lazy from regfit.fitting.family.scale import restored_scale

FORMAT = "regfit-model"
VERSION = 3
_BOM = b"\xef\xbb\xbf"


class _Part(Struct, omit_defaults=True):
    """A factor has a name and its column's key; a number has a value and a power."""

    label: str
    name: str | None = None
    factor: str | None = None
    value: list[Any] | None = None
    power: Annotated[int, Meta(ge=1, le=limits.MAX_POWER)] | None = None

    @staticmethod
    def of(part: Part) -> _Part:
        if isinstance(part, Factor):
            return _Part(part.label, name=part.name, factor=part.key)
        return _Part(part.label, value=part.base.as_list(), power=part.power)

    def numeric(self) -> Numeric:
        return Numeric(self.label, expression(self.value), self.power or 1)

    def part(self) -> Part:
        return (
            self.numeric()
            if self.factor is None
            else Factor(self.label, self.name or self.label, self.factor)
        )


class _Header(Struct):
    kind: str
    response: _Part
    terms: list[Annotated[list[_Part], Meta(min_length=1)]]
    intercept: bool
    roles: dict[str, _Part]
    by: str | Annotated[list[str], Meta(min_length=2)] | None
    level: Annotated[float, Meta(gt=0, lt=1)]
    limits: dict[str, tuple[float | None, float | None]] | None = None
    responses: tuple[str, str] | None = None


def check_replaceable(path: FilePath) -> None:
    """A slip of the keyboard must not put a model in the place of someone's data."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            opening = file.read(4096)
        if opening.strip() and f'"{FORMAT}"'.encode() not in opening:
            raise UsageError(f"{path} exists and is not a regfit model, so --save will not replace it.")


def save(model: Model | Fit | GroupedFit, path: FilePath) -> None:
    """Write a model for `predict`. On any failure, what was at `path` stays as it was."""
    check_replaceable(path)
    model = model if isinstance(model, Model) else model.model
    formula = model.formula
    by = formula.labels.get("by")
    header = _Header(
        model.kind,
        _Part.of(formula.response),
        [list(map(_Part.of, term.parts)) for term in formula.terms],
        formula.intercept,
        {role: _Part.of(part) for role, part in formula.roles.items()},
        list(by.parts) if by and len(by.parts) > 1 else by and str(by),
        float(model.level),
        model.limits,
        model.responses,
    )
    equations = {group: predictor.saved() for group, predictor in model.predictors.items()}
    document = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(header), **model.scale.saved()}
    is_short = len(equations) * len(formula.terms) < 50
    style = orjson.OPT_APPEND_NEWLINE | (orjson.OPT_INDENT_2 if is_short else 0)
    write_atomically(
        path,
        [orjson.dumps(document | {"equations": equations}, lambda array: np.asarray(array).tolist(), style)],
    )


def load(path: FilePath) -> Model:
    """Read a model that `save` or `--save` wrote."""
    try:
        with open(path, "rb") as file:
            opening = file.read(64)  # data given in the model's place is refused without being read
            require(opening.lstrip(_BOM + b" \t\r\n")[:1] == b"{", "it is not JSON")
            document = orjson.loads((opening + file.read()).removeprefix(_BOM))
        require(document.get("format") == FORMAT, "it was not written by --save")
        if document["version"] not in range(1, VERSION + 1):
            raise DataError(
                f"{path} has model format {document['version']!r}, and this regfit reads up to {VERSION}. "
                "Upgrade regfit."
            )
        return _model(_migrated(document))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, LookupError, msgspec.ValidationError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{path} is not a usable regfit model: {why}. Make one with fit --save.") from error


def _equations(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return dict(
        msgspec.convert(document["equations"], Annotated[dict[str, dict[str, Any]], Meta(min_length=1)])
    )


def _migrated(document: dict[str, Any]) -> dict[str, Any]:
    """An older format's document as this one would have it."""
    if document["version"] == 1:  # it had no tag
        equation = next(iter(_equations(document).values()))
        document["kind"] = "bayes" if equation["mixture"] else "linear" if equation["root"] else "penalised"
    if document["version"] <= 2:
        # A family and random effects were kinds of their own, and several responses were known by two names.
        document["kind"] = "linear" if document["kind"] in ("glm", "mixed") else document["kind"]
        header = msgspec.convert(document, _Header)
        names = (*as_list(header.by)[:1], *Term((header.response.part(),)).keys)
        if [name.rstrip("_") for name in names] == ["response", "value"]:
            document["responses"] = names
        document["equations"] = _equations(document)
        for equation in document["equations"].values():  # only the intercept could vary between groups
            if (variance := equation.get("between")) is not None:
                equation["between"] = {"varying": [[INTERCEPT, False]], "root": [[math.sqrt(variance)]]}
    return document


def _model(document: dict[str, Any]) -> Model:
    equations = _equations(document)
    header = msgspec.convert(document, _Header)
    require(header.by is not None or list(equations) == [""], "its equations are missing")
    formula = Formula(
        header.response.part(),
        tuple(Term(tuple(part.part() for part in parts)) for parts in header.terms),
        header.intercept,
        {role: part.numeric() for role, part in header.roles.items()},
        {} if header.by is None else {"by": Label.of(as_list(header.by))},
    )
    scale = Scale(formula)
    if document["family"] is not None:
        scale = restored_scale(formula, document)
    require(
        isinstance(formula.response, Factor) == bool(scale.outcomes), "its outcomes do not suit its response"
    )
    predictors = {group: PREDICTORS[header.kind](formula, saved) for group, saved in equations.items()}
    return Model(header.kind, formula, scale, header.level, predictors, header.limits, header.responses)
