"""number(): the number in a label such as Day 3, t08 or 10 nM, with every label's in one unit."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.read.cells.columns import Column
from regfit.read.cells.fields import Cells, Fault, Faults, Texts
from regfit.read.cells.values import MissingMarks, narrow, to_level, to_number

_PREFIXES = {"": 0, "f": -15, "p": -12, "n": -9, "μ": -6, "u": -6, "m": -3, "c": -2, "d": -1, "k": 3, "M": 6}
_TIMES = {  # by their length in seconds
    1: "s sec secs second seconds 秒",
    60: "min mins minute minutes 分",
    3600: "h hr hrs hour hours 時間",
    86400: "d day days 日 日目",
    604800: "w wk wks week weeks 週 週目",
}
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
# A hyphen after a letter, as in day-3, is no sign. Digits within a unit, as in m2 or L-1, are no number.
_NUMBER = r"(?:(?<!\w)[-+])?(?:\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = rf"(?a:({_NUMBER}))[ _]?((?:[^\W\d_]|[%°℃‰])(?:[^\s()_,;+\d]|\d(?![\d.]|[^\W\d_]))*)?"


class Quantity(NamedTuple):
    value: float
    unit: str


def _seconds_in(unit: str) -> int | None:
    spelling = unit if len(unit) == 1 else unit.lower()  # S is siemens
    return next((seconds for seconds, names in _TIMES.items() if spelling in names.split()), None)


def quantities_in(label: str, point: str | None) -> list[Quantity]:
    """Digits that end a name, as in GA3, count only if the label has no others."""
    text = re.sub(r"(?<![\d.])10([⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+)", lambda power: "10^" + power[1].translate(_RAISED), label)
    text = re.sub(r"(?<![\d.])(?:([\d.]+) ?[×x*] ?)?10\^(-?\d+)", _as_exponent, narrow(to_level(text)))
    matches = list(re.finditer(_QUANTITY, text))
    apart = [match for match in matches if not text[: match.start()][-1:].isalpha()]
    found = []
    for match in apart or matches:
        value = to_number(match[1], point or ".")
        value = to_number(match[1], "," if point != "," else ".") if value is None else value
        before = text[: match.start()].strip(" _-.")  # as in Day 3
        unit = match[2] or (before if len(before) > 1 and _seconds_in(before) else "")
        found += [] if value is None else [Quantity(value, unit.rstrip("."))]
    return found


def _as_exponent(power: re.Match[str]) -> str:
    return f"{power[1] or 1}e{power[2]}"


def size_of(unit: str, in_unit: str) -> Fraction | None:
    """None unless they differ only by an SI prefix, or are both units of time."""
    if (seconds := _seconds_in(unit)) and (other_seconds := _seconds_in(in_unit)):
        return Fraction(seconds, other_seconds)
    for prefix, power in _PREFIXES.items():
        for other, other_power in _PREFIXES.items():
            base = unit.removeprefix(prefix)
            if unit.startswith(prefix) and base and in_unit == other + base:
                return Fraction(10) ** (power - other_power)
    return None


def units_in(labels: Iterable[str], point: str | None) -> list[str]:
    found = (quantities_in(label, point) for label in dict.fromkeys(labels))
    return list(dict.fromkeys(each[0].unit for each in found if len(each) == 1 and each[0].unit))


def smallest_unit(units: list[str]) -> str:
    """Of those that can be compared with the first."""
    return min(units, key=lambda unit: size_of(unit, units[0]) or math.inf, default="")


def settings_text(unit: str, given: Mapping[str, float]) -> str:
    """As a term holds them: the unit, and the numbers of labels that have none."""
    return json.dumps([unit, given], ensure_ascii=False)


def settings_from(text: str) -> tuple[str, dict[str, float]]:
    unit, given = json.loads(text)
    return str(unit), {str(label): float(value) for label, value in dict(given).items()}


class QuantityField:
    def __init__(self, column: Column, marks: MissingMarks, settings: str, point: str | None) -> None:
        self.column, self._marks, self._point = column, marks, point
        self._unit, self._given = settings_from(settings)
        sizes = {size_of(unit, self._unit) for unit in units_in(column.sample, point)}
        self._needs_units = len(sizes - {None}) > 1
        self._known: dict[str, float] = {}

    def convert(self, column: Cells, may_settle: bool, faults: Faults) -> Array:
        assert isinstance(column, Texts)
        for text in set(column.values) - self._known.keys():
            if isinstance(value := self._value(text), Fault):
                faults[text] = value
            else:
                self._known[text] = value
        return column.spread(np.array([self._known.get(text, math.nan) for text in column.values], float))

    def _value(self, text: str) -> float | Fault:
        if (label := to_level(text)) in self._given:
            return self._given[label]
        if self._marks.in_numbers(text):
            return math.nan
        found = quantities_in(label, self._point)
        advice = f"Give its number, as in number({self.column.name},{_as_typed(label)}=0)."
        if len(found) != 1 or re.search("[<>≤≥]", label):
            return Fault(f"{'is not one number' if found else 'has no number'}. {advice}")
        ((value, unit),) = found
        if not value or not (unit or self._needs_units):
            return value
        if not unit:
            return Fault(f"has no unit, and the column's other labels have several. {advice}")
        if (size := size_of(unit, self._unit) if self._unit else 1) is None:
            return Fault(f"is in {unit}, which cannot be brought to {self._unit}. {advice}")
        return float(Fraction(repr(value)) * size)


def _as_typed(label: str) -> str:
    return f"`{label}`" if re.search("[,()=、（）]", label) else label
