"""The term grammar, by recursive descent. Nothing is ever evaluated as code.

terms      crossed (("+" | ",") crossed)*
crossed    joined ("*" joined)*
joined     part (":" part)*
part       "." | column..column | "(" terms ")" | pairs(terms) | poly(sum, N) | nested | quotient
nested     (text column | factor(column[, ref=LEVEL])) ["/" part]
sum        ordinary arithmetic, used inside functions and for --y, --weights and the like
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import NamedTuple, TypeVar

from regfit import limits
from regfit.errors import RegfitError, UsageError, listing, quoted
from regfit.formula.expressions import FUNCTIONS, TIME_FUNCTIONS, Expr, column, parameter
from regfit.formula.rows import Label
from regfit.formula.terms import Factor, Numeric, Part, Term, distinct
from regfit.read.cells import to_level
from regfit.read.columns import Column, Columns

T = TypeVar("T")

_CALLS = (
    *(name for name in FUNCTIONS if name != "neg"),
    "min",
    "max",
    "I",
    *TIME_FUNCTIONS,
    "poly",
    "factor",
    "pairs",
)
_SEVERAL = ("poly", "factor", "pairs")  # they make several columns
_SIGNS = "-+*/^:,()=`<>!"
_PLAIN_SIGNS = str.maketrans("、，＊（）＞＜＝＋：＾／！－−．｜", ",,*()><=+:^/!--.|")
_NUMBER = re.compile(rf"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?=\s*(?:[{_SIGNS}]|$))", re.ASCII)


class Value(NamedTuple):
    expr: Expr
    label: str


def plain_signs(text: str) -> str:
    """With a Japanese keyboard's punctuation made plain. Each character keeps its place."""
    return text.translate(_PLAIN_SIGNS)


def likely_names(text: str) -> set[str]:
    """Whatever in an argument might be a column's name, before any column is known."""
    plain = plain_signs(text)
    pieces = [
        *re.split(r"[,+*:]|\.\.", plain),
        *re.findall(r"`([^`]*)`", text),
        *re.split(f"[{_SIGNS}]", plain),
    ]
    pieces += [piece[piece.find("(") + 1 :].removesuffix(")") for piece in pieces]
    numbers = re.split(r",|\.\.", plain) if re.fullmatch(r"[\d.,]+", plain) else []
    return {text, *numbers, *(piece for piece in pieces if not _NUMBER.match(piece.strip()))}


def parse_terms(text: str, columns: Columns, others: Callable[[], list[Term]] | None = None) -> list[Term]:
    """`others` gives what a dot stands for."""
    parser = _Parser(text, columns)
    parser.others = others
    if text in columns:
        return [Term((as_part(columns.find(text)),))]
    return [] if text.strip() == "1" else parser.finish(parser.terms)


def parse_value(text: str, columns: Columns) -> Numeric:
    if text in columns:
        found = columns.find(text)
        return Numeric(found.name, column(found.key))
    parser = _Parser(text, columns)
    value = parser.finish(parser.sum)
    return Numeric(value.label, value.expr)


def parse_label(text: str, columns: Columns) -> Label:
    """A column whose values name groups, or several: a,b or a:b."""
    if text in columns:
        return Label.of([columns.find(text).key])
    parser = _Parser(text, columns)
    return Label.of(parser.finish(parser.label))


def parse_curve(text: str, columns: Columns) -> Expr:
    """Arithmetic in which a name that is not a column is a parameter."""
    parser = _Parser(text.replace("**", "^"), columns, has_parameters=True)
    return parser.finish(parser.sum).expr


def as_part(found: Column) -> Part:
    return (
        Factor(found.name, found.name, found.key)
        if found.kind == "text"
        else Numeric(found.name, column(found.key))
    )


def _numeric(value: Value) -> Numeric:
    if value.expr.op == "^" and value.expr.args[1].op == "number":
        power = value.expr.args[1].args[0]
        if power.is_integer() and 1 <= power <= limits.MAX_POWER:
            return Numeric(value.label, value.expr.args[0], int(power))
    return Numeric(value.label, value.expr)


class _Parser:
    def __init__(self, text: str, columns: Columns, has_parameters: bool = False) -> None:
        self.typed, self.text = text, plain_signs(text)  # names are looked up as they were typed
        self.columns, self.has_parameters = columns, has_parameters
        self.others: Callable[[], list[Term]] | None = None
        self.position = self.depth = 0

    def finish(self, rule: Callable[[], T]) -> T:
        result = rule()
        if self.peek() == "-":
            raise self.mistake(
                "write a difference as I(a-b); leave things out with --exclude or --no-intercept"
            )
        if self.peek():
            raise self.mistake(
                f"did not expect {quoted(self.peek())}; a name that holds it goes in `backticks`"
            )
        return result

    def caret(self) -> str:
        from rich.cells import cell_len

        start = max(0, self.position - 50)
        shown = " ".join(self.text[start : self.position + 25].splitlines())
        return f"\n  {shown}\n  {' ' * cell_len(shown[: self.position - start])}^"

    def mistake(self, what: str) -> RegfitError:
        return UsageError(f"cannot read the term: {what}.{self.caret()}")

    def peek(self) -> str:
        while self.text[self.position : self.position + 1].isspace():
            self.position += 1
        return self.text[self.position : self.position + 1]

    def accept(self, signs: str) -> str:
        sign = self.peek()
        if not sign or sign not in signs:
            return ""
        self.position += 1
        return sign

    def expect(self, sign: str) -> None:
        if not self.accept(sign):
            raise self.mistake(f"expected '{sign}'")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > limits.MAX_DEPTH:
            raise self.mistake(f"terms may be nested {limits.MAX_DEPTH} deep at most")
        yield
        self.depth -= 1

    def terms(self) -> list[Term]:
        terms = self.crossed()
        while self.accept("+,"):
            terms += self.crossed()
        return distinct(terms)

    def label(self) -> list[str]:
        keys: list[str] = []
        while not keys or self.accept(",:"):
            is_wrapped = self.text.startswith("factor(", self.position) and self.call()
            keys += self.factor()[0].keys if is_wrapped else [self.column().key]
        return keys

    def crossed(self) -> list[Term]:
        terms = self.joined()
        while self.accept("*"):
            others = self.joined()
            terms = distinct(terms + others + self.products(terms, others))
        return terms

    def joined(self) -> list[Term]:
        terms = self.part()
        while self.accept(":"):
            terms = self.products(terms, self.part())
        return terms

    def products(self, left: list[Term], right: list[Term]) -> list[Term]:
        is_pairwise = all(len(term.parts) == 1 for term in (*left, *right))  # higher orders explode
        if len(left) * len(right) > (most := limits.MAX_WIDE_COLUMNS if is_pairwise else limits.MAX_COLUMNS):
            raise self.mistake(f"this makes more than the limit of {most:,} model columns")
        return distinct(a.times(b) for b in right for a in left)

    def part(self) -> list[Term]:
        self.peek()
        start = self.position
        if found := self.known_column():
            if found.kind == "text" or self.peek() not in ("/", "^"):
                return self.with_nested([Term((as_part(found),))])
        elif several := self.several():
            return several
        elif self.peek() == "(" and not self.opens_arithmetic():
            with self.nested():
                self.expect("(")
                terms = self.terms()
                self.expect(")")
            return terms
        elif (call := self.call()) in _SEVERAL:
            return (
                self.with_nested(self.factor())
                if call == "factor"
                else self.poly()
                if call == "poly"
                else self.pairs()
            )
        self.position = start
        value = self.chain(self.signed, "/")
        if not any(value.expr.leaves()):
            self.position = start
            raise self.mistake("a term needs a column; write a multiple as I(2*x), and 0+x as --no-intercept")
        return [Term((_numeric(value),))]

    def with_nested(self, outer: list[Term]) -> list[Term]:
        if not self.accept("/"):
            return outer
        with self.nested():
            return outer + self.products(outer, self.part())

    def several(self) -> list[Term]:
        """A range of columns, or all the others."""
        if self.others and re.compile(r"\.\s*(?:[+,*:)]|$)").match(self.text, self.position):
            self.position += 1
            return self.others()
        dots = self.text.find("..", self.position)
        if dots < 0 or (name := self.typed[self.position : dots].strip(" `")) not in self.columns:
            return []
        self.position = dots + 2
        return [Term((as_part(own),)) for own in self.columns.between(self.columns.find(name), self.column())]

    def pairs(self) -> list[Term]:
        with self.nested():
            terms = self.terms()
        self.expect(")")
        if len(terms) * (len(terms) + 1) // 2 > limits.MAX_WIDE_COLUMNS:
            raise self.mistake(f"this makes more than the limit of {limits.MAX_WIDE_COLUMNS:,} model columns")
        return distinct([*terms, *(a.times(b) for a, b in combinations(terms, 2))])

    def opens_arithmetic(self) -> bool:
        """Whether this bracket is followed by / or ^, as in (a-b)/c, rather than grouping terms."""
        depth = 0
        for match in re.finditer(r"`[^`]*`|[()]", self.text[self.position :]):
            depth += (match[0] == "(") - (match[0] == ")")
            if depth == 0:
                inside = self.text[self.position + 1 : self.position + match.start()]
                following = self.text[self.position + match.end() :].lstrip()[:1]
                if (
                    following == "^"
                    and "+" in inside
                    and all(name.strip() in self.columns for name in inside.split("+"))
                ):
                    raise self.mistake("write pairs(a,b) for the interactions, or I((a+b)^2) for a square")
                return following in ("/", "^")
        return False

    def poly(self) -> list[Term]:
        with self.nested():
            value = self.sum()
        self.expect(",")
        self.peek()
        degree = re.compile(r"\d{1,3}", re.ASCII).match(self.text, self.position)
        if not degree or not 1 <= int(degree[0]) <= limits.MAX_POWER or not any(value.expr.leaves()):
            raise self.mistake(f"poly takes a column and a degree from 1 to {limits.MAX_POWER}")
        self.position = degree.end()
        self.expect(")")
        stem = (
            f"({value.label})"
            if len(value.expr.args) == 2 and not value.label.startswith("I(")
            else value.label
        )
        higher = [Numeric(f"{stem}^{power}", value.expr, power) for power in range(2, int(degree[0]) + 1)]
        return [Term((part,)) for part in (Numeric(value.label, value.expr), *higher)]

    def factor(self) -> list[Term]:
        found, baseline = self.column(), None
        if self.accept(","):
            # The level runs to the bracket that closes factor(, or is quoted.
            level = re.compile(r"""\s*ref\s*=\s*(?:([`'"])(.*?)\1|((?:[^()]|\([^()]*\))+))""")
            if not (match := level.match(self.text, self.position)):
                raise self.mistake("expected ref=LEVEL")
            baseline, self.position = (
                to_level(self.typed[slice(*match.span(2 if match[1] else 3))]),
                match.end(),
            )
        self.expect(")")
        label = f"factor({found.name}{'' if baseline is None else ',ref=' + baseline})"
        return [Term((Factor(label, found.name, found.key, baseline),))]

    def sum(self) -> Value:
        return self.chain(lambda: self.chain(self.signed, "*/"), "+-")

    def chain(self, operand: Callable[[], Value], signs: str) -> Value:
        value = operand()
        while sign := self.accept(signs):
            value = self.combine(sign, value, operand())
        return value

    def combine(self, sign: str, left: Value, right: Value) -> Value:
        expr = Expr(sign, (left.expr, right.expr))
        if expr.depth > limits.MAX_DEPTH:
            raise self.mistake(f"terms may be nested {limits.MAX_DEPTH} deep at most")
        return Value(expr, left.label + sign + right.label)

    def signed(self) -> Value:
        if self.accept("-"):
            with self.nested():
                inner = self.signed()
            return Value(Expr("neg", (inner.expr,)), "-" + inner.label)
        value = self.primary()
        if not self.accept("^"):
            return value
        with self.nested():
            return self.combine("^", value, self.signed())

    def primary(self) -> Value:
        self.peek()
        if number := _NUMBER.match(self.text, self.position):
            self.position = number.end()
            return Value(Expr("number", (min(float(number[0]), 1e308),)), number[0])
        if found := self.known_column():
            return Value(column(found.key), found.name)
        call = self.call()
        if call in _SEVERAL:
            raise self.mistake(f"{call}() makes several columns, so it cannot be used in arithmetic")
        if not call and not self.accept("("):
            return self.bare_name()
        if call in ("min", "max"):
            with self.nested():
                first = self.sum()
                self.expect(",")
                both = self.combine(call, first, second := self.sum())
            self.expect(")")
            return both._replace(label=f"{call}({first.label},{second.label})")
        with self.nested():
            if call in TIME_FUNCTIONS:
                found = self.column()
                inner = Value(Expr(call, (found.key,)), found.name)
            else:
                inner = self.sum()
            if test := re.compile(r"\s*([<>=!]=|[<>])").match(self.text, self.position):
                self.position = test.end()
                if inner.expr.op == "column" and self.columns.find(inner.expr.args[0]).kind == "text":
                    raise self.mistake(f"a test compares numbers. For text, write {inner.label} alone")
                inner = self.combine(test[1], inner, self.sum())
        self.expect(")")
        return Value(Expr(call, (inner.expr,)) if call in FUNCTIONS else inner.expr, f"{call}({inner.label})")

    def bare_name(self) -> Value:
        match = re.compile(rf"[^\W\d]\w*+(?=\s*(?:[{_SIGNS.replace('(', '')}]|$))").match(
            self.text, self.position
        )
        if not match or not (match[0] == "pi" or self.has_parameters):
            raise self.unknown_name()
        self.position = match.end()
        return Value(Expr("number", (math.pi,)) if match[0] == "pi" else parameter(match[0]), match[0])

    def call(self) -> str:
        match = re.compile(r"(\w+)\s*\(").match(self.text, self.position)
        if not match or match[1] not in _CALLS:
            return ""
        self.position = match.end()
        return match[1]

    def column(self) -> Column:
        self.peek()
        if found := self.known_column():
            return found
        raise self.unknown_name()

    def known_column(self) -> Column | None:
        """The longest name that starts here, so that Temp (C) and J-D need no backticks."""
        if self.peek() == "`":
            end = self.text.find("`", self.position + 1)
            if end < 0:
                raise self.mistake("this backtick is never closed")
            name, self.position = self.typed[self.position + 1 : end], end + 1
            return self.columns.find(name)
        reach = min(len(self.text), self.position + 2 * self.columns.longest_name + 12)
        for end in range(reach, self.position, -1):
            if (
                self.text[end : end + 1] in _SIGNS.replace("(", "")
                and (name := self.typed[self.position : end].strip()) in self.columns
            ):
                self.position = end
                return self.columns.find(name)
        return None

    def unknown_name(self) -> RegfitError:
        match = re.compile(rf"([^{_SIGNS}]+)(\([^()]*\)?)?").match(self.text, self.position)
        if not match:
            return self.mistake("expected a column, a number or a function")
        ends = [end.strip() for end in match[0].split("..")]
        lacking = [end for end in ends if end not in self.columns]  # of a range, the end at fault
        error = self.columns.not_found(lacking[0] if len(lacking) == 1 else match[0].strip())
        functions = (
            f"\nIf {quoted(match[1].strip())} is meant as a function, these exist: {listing(_CALLS)}."
            if match[2]
            else ""
        )
        caret = self.caret() if match[0].strip() != self.text.strip() else ""
        return type(error)(f"{error}{functions}{caret}")
