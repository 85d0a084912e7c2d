"""The term grammar, by recursive descent. Nothing is ever evaluated as code.

terms      crossed (("+" | ",") crossed)*
crossed    joined ("*" joined)*
joined     part (":" part)*
part       "." | column..column | "(" terms ")" | pairs(terms) | poly(sum, N) | nested | quotient
nested     (text column | factor(column[, ref=LEVEL])) ["/" part]
sum        see arithmetic.py
"""

import re
from collections.abc import Callable
from itertools import combinations

from regfit import limits
from regfit.errors import RegfitError
from regfit.formula.arithmetic import SEVERAL, Arithmetic, Value
from regfit.formula.expressions import Expr, column
from regfit.formula.rows import Computed, EachRow, Label, Lines
from regfit.formula.terms import Factor, Numeric, Part, Term, distinct
from regfit.read.cells.columns import Column, Columns, is_position
from regfit.read.cells.values import to_level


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
    if text.strip() == Lines.KEY:
        return Label.of([Lines.KEY])
    parser = _Parser(text, columns)
    return Label.of(parser.finish(parser.label))


def computed_levels(key: str, columns: Columns) -> Computed | None:
    """For a label's key that is no column, but a term that the columns give."""
    if key not in columns and (kind := {Lines.KEY: Lines, EachRow.KEY: EachRow}.get(key)):
        return kind(key)
    if key in columns or not re.fullmatch(r"\w+\s*[(（].*[)）]", key):
        return None
    try:
        return Computed(key, parse_value(key, columns))
    except RegfitError:
        return None


def parse_compared(text: str, columns: Columns) -> tuple[list[str], list[str]]:
    """The keys in `a|b`: of the factors that are compared, and of those within whose levels they are."""
    compared, _, within = (text, "", "") if text in columns else text.replace("｜", "|").partition("|")
    return list(parse_label(compared, columns).parts), list(
        parse_label(within, columns).parts if within else ()
    )


def name_of(key: str, columns: Columns) -> str:
    return columns.find(key).name if key in columns else key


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


class _Parser(Arithmetic):
    others: Callable[[], list[Term]] | None = None

    def terms(self) -> list[Term]:
        terms = self.crossed()
        while self.accept("+,"):
            terms += self.crossed()
        return distinct(terms)

    def label(self) -> list[str]:
        keys: list[str] = []
        while not keys or self.accept(",:"):
            is_wrapped = self.text.startswith("factor(", self.position) and self.call()
            keys += self.factor()[0].keys if is_wrapped else [self.grouping()[1]]
        return keys

    def grouping(self) -> tuple[str, str]:
        """The name and key of a column, or of a function's call such as year(date). That is its own key."""
        if found := self.known_column():
            return found.name, found.key
        start = self.position
        if not self.call():
            raise self.unknown_name()
        self.position = start
        if not any(self.primary().expr.leaves()):
            raise self.mistake("a term needs a column")
        return self.typed[start : self.position].strip(), self.spelt_out(start)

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
        elif (call := self.call()) in SEVERAL:
            if call == "factor":
                return self.with_nested(self.factor())
            return self.poly() if call == "poly" else self.pairs()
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
        span = self.columns.between(self.columns.find(name), self.column(), is_position(name))
        return [Term((as_part(column),)) for column in span]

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
        (name, key), baseline = self.grouping(), None
        if self.accept(","):
            # The level runs to the bracket that closes factor(, or is quoted.
            level = re.compile(r"""\s*ref\s*=\s*(?:([`'"])(.*?)\1|((?:[^()]|\([^()]*\))+))""")
            if not (match := level.match(self.text, self.position)):
                raise self.mistake("expected ref=LEVEL")
            baseline = to_level(self.typed[slice(*match.span(2 if match[1] else 3))])
            self.position = match.end()
        self.expect(")")
        label = f"factor({name}{'' if baseline is None else ',ref=' + baseline})"
        return [Term((Factor(label, name, key, baseline),))]
