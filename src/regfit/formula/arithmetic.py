"""Ordinary arithmetic on columns, inside functions and for --y, --weights and the like."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from regfit import limits
from regfit.formula.expressions import FUNCTIONS, TIME_FUNCTIONS, Expr, column, parameter
from regfit.formula.scanner import NUMBER, SIGNS, Scanner
from regfit.read.cells.dates import is_date
from regfit.read.cells.values import to_level, to_number
lazy from regfit.read.cells.quantities import settings_text, smallest_unit, units_in

SEVERAL = ("poly", "factor", "pairs")  # they make several columns


class Value(NamedTuple):
    expr: Expr
    label: str


class Arithmetic(Scanner):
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
        if number := NUMBER.match(self.text, self.position):
            self.position = number.end()
            return Value(Expr("number", (min(float(number[0]), 1e308),)), number[0])
        if found := self.known_column():
            return Value(column(found.key), found.name)
        call = self.call()
        if call in SEVERAL:
            raise self.mistake(f"{call}() makes several columns, so it cannot be used in arithmetic")
        if not call and not self.accept("("):
            return self.bare_name()
        if call == "number":
            return self.quantity()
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
                settings = [self.month_and_day()] if call == "doy" and self.accept(",") else []
                inner = Value(Expr(call, (found.key, *settings)), ",".join([found.name, *settings]))
            else:
                inner = self.sum()
            if test := re.compile(r"\s*([<>=!]=|[<>])").match(self.text, self.position):
                self.position = test.end()
                if inner.expr.op == "column" and self.columns.find(inner.expr.args[0]).kind == "text":
                    raise self.mistake(f"a test compares numbers. For text, write {inner.label} alone")
                inner = self.combine(test[1], inner, self.sum())
        self.expect(")")
        return Value(Expr(call, (inner.expr,)) if call in FUNCTIONS else inner.expr, f"{call}({inner.label})")

    def quantity(self) -> Value:
        """number(COLUMN[, UNIT][, LABEL=NUMBER]…), after its bracket."""
        found = self.column()
        unit = ""
        given = {}
        typed = []
        argument = re.compile(r"\s*(`[^`]*`|(?:[^,()=]|\([^()]*\))+?)\s*(?:=([^,()]*))?(?=[,)])")
        while self.accept(","):
            if not (match := argument.match(self.text, self.position)):
                raise self.mistake("expected a unit, or a label and its number, as in Mock=0")
            name = to_level(self.typed[slice(*match.span(1))].strip("`"))
            if match[2] is None:
                unit = name
            elif (value := to_number(match[2], ".")) is None:
                raise self.mistake("expected a label and its number, as in Mock=0")
            else:
                given[name] = value
            typed.append(self.typed[slice(*match.span())].strip())
            self.position = match.end()
        if not unit:
            unit = smallest_unit(
                units_in((cell for cell in found.sample if to_level(cell) not in given), None)
            )
            self.implied |= (
                {self.position: f",`{unit}`" if re.search("[,()=]", unit) else f",{unit}"} if unit else {}
            )
        self.expect(")")
        expr = Expr("quantity", (found.key, settings_text(unit, given)))
        return Value(expr, f"number({','.join([found.name, *typed])})")

    def month_and_day(self) -> str:
        self.peek()
        match = re.compile(r"(\d\d?)[-/](\d\d?)", re.ASCII).match(self.text, self.position)
        day = f"{int(match[1]):02}-{int(match[2]):02}" if match else ""
        if not match or not is_date(f"2001-{day}"):
            raise self.mistake("expected a month and a day, such as 10-01")
        self.position = match.end()
        return day

    def bare_name(self) -> Value:
        match = re.compile(rf"[^\W\d]\w*+(?=\s*(?:[{SIGNS.replace('(', '')}]|$))").match(
            self.text, self.position
        )
        if not match or not (match[0] == "pi" or self.has_parameters):
            raise self.unknown_name()
        self.position = match.end()
        return Value(Expr("number", (math.pi,)) if match[0] == "pi" else parameter(match[0]), match[0])
