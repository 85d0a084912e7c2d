"""What a call asks to be modelled."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from regfit.errors import DataError, Notice, UsageError, listing, quoted
from regfit.formula.expressions import Expr
from regfit.formula.parser import as_part, parse_label, parse_terms, parse_value
from regfit.formula.rows import Label
from regfit.formula.terms import Factor, Numeric, Part, Term, distinct
from regfit.read.cells.columns import Columns
from regfit.read.cells.values import is_number
from regfit.settings import Variables

ROLES = ("weights", "frequency", "trials", "offset")
_SPOKEN_FOR = "used by another option"
LABELS = ("by", "cluster", "fold_column")


class Formula(NamedTuple):
    response: Part  # a factor only for a yes-or-no outcome
    terms: tuple[Term, ...]
    intercept: bool
    roles: dict[str, Numeric]  # by the names in ROLES
    labels: dict[str, Label]  # by the names in LABELS, and any that the scatter adds
    rivals: tuple[tuple[Term, ...], ...] = ()  # the terms of models that must use the same rows

    @property
    def factors(self) -> dict[str, Factor]:
        """By column; a mention that sets the baseline wins."""
        parts = [factor for term in self.terms for factor in term.factors]
        return {factor.key: factor for factor in sorted(parts, key=lambda part: part.baseline is not None)}

    @property
    def predictors(self) -> list[Numeric]:
        return [part for term in self.terms for part in term.numerics]

    @property
    def keys(self) -> set[str]:
        """Every column that it reads."""
        parts = (self.response, *self.roles.values(), *(part for term in self.terms for part in term.parts))
        return Term(parts).keys | {key for label in self.labels.values() for key in label.parts}

    @property
    def identifiers(self) -> set[str]:
        """The columns that only name units, such as plants, so that 1.1 is not 1.10."""
        units = {
            key for role, label in self.labels.items() if role not in ("by", "scatter") for key in label.parts
        }
        return units - {*self.factors, *(self.labels["by"].parts if "by" in self.labels else ())}

    @property
    def random_groups(self) -> list[Label]:
        return [label for role, label in self.labels.items() if role.startswith("random")]

    @property
    def leaves(self) -> list[Expr]:
        """The numeric columns that the terms read."""
        return list(dict.fromkeys(leaf for part in self.predictors for leaf in part.base.leaves()))


def read_formula(
    y: str,
    x: Sequence[str],
    variables: Variables,
    columns: Columns,
    notices: list[Notice],
    may_be_text: bool = False,
    more_labels: Mapping[str, Label] | None = None,
) -> Formula:
    """With `may_be_text`, the response may be a factor."""
    response = _response(y, columns, may_be_text)
    texts = variables._asdict()
    roles = {name: parse_value(texts[name], columns) for name in ROLES if texts[name] is not None}
    labels = {name: parse_label(texts[name], columns) for name in LABELS if texts[name] is not None}
    labels |= more_labels or {}
    excluded = [term for text in variables.exclude for term in parse_terms(text, columns)]
    kept = [term for text in variables.keep for term in parse_terms(text, columns)]

    def others(with_text: bool = True) -> list[Term]:
        # Weights such as 1/conc are made from a predictor. Only a bare column is there just to weigh.
        spent = [part for name, part in roles.items() if name != "weights" or part.base.op == "column"]
        taken = Term((response, *spent)).keys | {key for label in labels.values() for key in label.parts}
        taken |= {factor.key for term in kept for factor in term.factors}
        return _default_terms(columns, taken, response, excluded, notices, with_text)

    terms = [term for text in x for term in parse_terms(text, columns, others)] if x else others(False)
    notices += _ranges_as_products(terms)
    has_dot = any(re.search(r"(?<![\w.])\.(?![\w.])", text) for text in x)
    for term in excluded if x and not has_dot else ():
        if not any(_is_excluded(other, [term]) for other in terms):
            raise UsageError(f"--exclude {quoted(term.label)} matches none of the terms in --x.")
    terms = distinct([term for term in terms if not _is_excluded(term, excluded)] + kept)
    rivals = tuple(_in_order(parse_terms(text, columns, others)) for text in variables.versus)
    formula = Formula(response, _in_order(terms), not variables.no_intercept, roles, labels, rivals)
    for model_terms in (formula.terms, *rivals):
        _check(formula._replace(terms=model_terms))
    return formula


def _ranges_as_products(terms: list[Term]) -> list[Notice]:
    for term in terms:
        if len(term.parts) == 2 and all(is_number(part.label) for part in term.parts):
            span = term.label.replace(":", "..")
            message = f"{quoted(term.label)} is the product of two columns. For their range, write {span}."
            return [Notice("product_not_range", message)]
    return []


def _response(text: str, columns: Columns, may_be_text: bool) -> Part:
    if may_be_text:
        if text in columns:
            return as_part(columns.find(text))
        if text.lstrip().startswith("factor(") and len(terms := parse_terms(text, columns)) == 1:
            return terms[0].parts[0]
    if text in columns and columns.find(text).kind == "text":
        raise DataError(
            f"the response {quoted(text)} holds text, not numbers. For a yes-or-no outcome, "
            "add --family binomial."
        )
    return parse_value(text, columns)


def _is_excluded(term: Term, excluded: list[Term]) -> bool:
    """Excluding a plain column excludes every term that reads it."""
    for other in excluded:
        part = other.parts[0]
        is_column = len(other.parts) == 1 and (
            isinstance(part, Factor) or (part.base.op, part.power) == ("column", 1)
        )
        if term.identity == other.identity or (is_column and other.keys <= term.keys):
            return True
    return False


def _default_terms(
    columns: Columns,
    taken: set[str],
    response: Part,
    excluded: list[Term],
    notices: list[Notice],
    with_text: bool,
) -> list[Term]:
    silent = Term((response,)).keys | {key for term in excluded for key in term.keys}
    terms: list[Term] = []
    left_out: dict[str, list[str]] = {}
    for column in columns:
        if column.key in taken:
            reason = _SPOKEN_FOR
        elif column.is_auxiliary:
            reason = "row names or flags"
        elif column.kind == "number" or (with_text and column.kind == "text" and not column.identifies_rows):
            if column.key not in silent and column.key != column.name:
                columns.find(column.name)  # a repeated name is an error here too
            terms.append(Term((as_part(column),)))
            continue
        else:
            reason = {
                "mixed": "mostly text",
                "date": "dates",
                "duration": "durations",
                "empty": "no values at the top",
            }.get(column.kind, "different in every row" if with_text else "text")
        if column.key not in silent and not column.is_blank:
            left_out.setdefault(reason, []).append(column.name)
    reasons = "; ".join(f"{listing(names)} ({reason})" for reason, names in left_out.items())
    if not terms and all(column.kind == "empty" for column in columns):
        raise DataError(f"{columns.source} has no rows with values below its header.")
    if not terms:
        left = f" Left out: {reasons}." if reasons else ""
        raise DataError(
            f"{columns.source} has no other numeric column to use.{left} Name the predictors with --x."
        )
    if reasons and "columns_left_out" not in (notice.code for notice in notices):
        advice = "" if list(left_out) == [_SPOKEN_FOR] else " Name them in --x to use them."
        notices.append(Notice("columns_left_out", f"Left out: {reasons}.{advice}"))
    return terms


def _in_order(terms: list[Term]) -> tuple[Term, ...]:
    """Main effects first, as in R. Where two columns of one name are both used, each shows its position."""
    terms = sorted(terms, key=lambda term: len(term.parts))
    counts = Counter(term.label for term in terms)

    def relabelled(part: Part) -> Part:
        places = "".join(key[key.rfind("@") :] for key in sorted(Term((part,)).keys) if "@" in key)
        if isinstance(part, Factor):
            return part._replace(label=part.label + places, name=part.name + places)
        return part._replace(label=part.label + places)

    return tuple(
        Term(tuple(map(relabelled, term.parts))) if counts[term.label] > 1 else term for term in terms
    )


def _check(formula: Formula) -> None:
    if not formula.terms and not formula.intercept:
        raise UsageError("--no-intercept with no terms leaves nothing to fit.")
    if not Term((formula.response,)).keys:
        raise UsageError("--y needs a column.")
    for term in formula.terms:
        if term.identity == {formula.response.identity}:
            raise UsageError(f"{quoted(term.label)} is both the response and a term in --x.")
        for factor in term.factors:
            if factor.baseline not in (None, formula.factors[factor.key].baseline):
                raise UsageError(f"{quoted(factor.name)} is given two baselines with ref=.")
