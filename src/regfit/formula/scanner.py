"""A place in a term's text: its signs, its names, and errors that point at it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

lazy from rich.cells import cell_len

from regfit import limits
from regfit.errors import RegfitError, UsageError, listing, quoted
from regfit.formula.expressions import FUNCTIONS, TIME_FUNCTIONS, WINDOW_FUNCTIONS
from regfit.read.cells.columns import Column, Columns

_CALLS = (
    *(name for name in FUNCTIONS if name != "neg"),
    "min",
    "max",
    "I",
    *TIME_FUNCTIONS,
    "number",
    "poly",
    "factor",
    "pairs",
)
SIGNS = "-+*/^:,()=`<>!"
_PLAIN_SIGNS = str.maketrans("、，＊（）＞＜＝＋：＾／！－−．｜", ",,*()><=+:^/!--.|")
NUMBER = re.compile(rf"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?=\s*(?:[{SIGNS}]|$))", re.ASCII)


def plain_signs(text: str) -> str:
    """With a Japanese keyboard's punctuation made plain. Each character keeps its place."""
    return text.translate(_PLAIN_SIGNS)


def split_outside_brackets(text: str, signs: str) -> list[str]:
    """At each of those signs, except within brackets or backticks."""
    depth, cuts = 0, [-1]
    for match in re.finditer(rf"`[^`]*`|[(){re.escape(signs)}]", plain_signs(text)):
        depth += (match[0] == "(") - (match[0] == ")")
        if match[0] in signs and not depth:
            cuts.append(match.start())
    return [text[start + 1 : end].strip() for start, end in pairwise([*cuts, len(text)])]


def likely_names(text: str) -> set[str]:
    """Whatever in an argument might be a column's name, before any column is known."""
    plain = plain_signs(text)
    if plain == text and text.replace("_", "").isalnum():
        return {text}
    pieces = [
        *re.split(r"[,+*:]|\.\.", plain),
        *re.findall(r"`([^`]*)`", text),
        *re.split(f"[{SIGNS}]", plain),
    ]
    pieces += [piece[piece.find("(") + 1 :].removesuffix(")") for piece in pieces]
    numbers = re.split(r",|\.\.", plain) if re.fullmatch(r"[\d.,]+", plain) else []
    return {text, *numbers, *(piece for piece in pieces if not NUMBER.match(piece.strip()))}


class Scanner:
    def __init__(self, text: str, columns: Columns, has_parameters: bool = False) -> None:
        self.typed, self.text = text, plain_signs(text)  # names are looked up as they were typed
        self.columns, self.has_parameters = columns, has_parameters
        self.position = self.depth = 0
        self.implied: dict[int, str] = {}  # by position: arguments that the column's own cells decided

    def spelt_out(self, start: int) -> str:
        """The text from there to here, so that it means the same for any other table."""
        return "".join(self.implied.get(i, "") + self.typed[i] for i in range(start, self.position)).strip()

    def finish[T](self, rule: Callable[[], T]) -> T:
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
                self.text[end : end + 1] in SIGNS.replace("(", "")
                and (name := self.typed[self.position : end].strip()) in self.columns
            ):
                self.position = end
                return self.columns.find(name)
        return None

    def unknown_name(self) -> RegfitError:
        match = re.compile(rf"([^{SIGNS}]+)(\([^()]*\)?)?").match(self.text, self.position)
        if not match:
            return self.mistake("expected a column, a number or a function")
        ends = [end.strip() for end in match[0].split("..")]
        lacking = [end for end in ends if end not in self.columns]  # of a range, the end at fault
        error = self.columns.not_found(lacking[0] if len(lacking) == 1 else match[0].strip())
        functions = (
            f"\nIf {quoted(match[1].strip())} is meant as a function, these exist: "
            f"{listing([*_CALLS, *WINDOW_FUNCTIONS], 30)}."
            if match[2]
            else ""
        )
        caret = self.caret() if match[0].strip() != self.text.strip() else ""
        return type(error)(f"{error}{functions}{caret}")
