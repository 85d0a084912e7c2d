"""A call's options, typed and frozen. Each part of the program is given only the settings that are its own.

A field has the name of its option. Those of a mean, a family or an analysis are declared beside it.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

DEFAULT_LEVEL = 0.95
DEFAULT_FOLDS = 10


class Given:
    """The options that a call gave, once they are checked."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __contains__(self, feature: str) -> bool:
        """An option's name, or name=value."""
        name, _, value = feature.partition("=")
        return name in self._values and (not value or self._values[name] == value)

    def settings[T: NamedTuple](self, kind: type[T]) -> T:
        return kind._make(self._values.get(name, kind._field_defaults[name]) for name in kind._fields)

    def texts(self, name: str) -> tuple[str, ...]:
        """An option's values as they were typed."""
        value = self._values.get(name, ())
        return value if isinstance(value, tuple) else (str(value),)

    def replacing(self, **values: Any) -> Given:
        return Given(self._values | values)


class Reading(NamedTuple):
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    lines: str | None = None
    fill: tuple[str, ...] = ()
    no_header: bool = False
    sheet: str | None = None
    na: tuple[str, ...] = ()
    date_format: str | None = None
    stack: str | None = None
    is_borrowed: bool = False  # by a joined file, for which they settle only what it leaves ambiguous

    def point(self, proven: str | None) -> str | None:
        """A column's decimal mark, given the one that its cells prove."""
        return (proven or self.decimal) if self.is_borrowed else (self.decimal or proven)

    @property
    def line_range(self) -> tuple[int, int | None]:
        """The first and the last line of a file to be read."""
        return (parse_line_range(self.lines) if self.lines else None) or (self.header_line or 1, None)

    @property
    def stacked_names(self) -> list[str]:
        return [] if self.stack is None else [name.strip() for name in re.split("[,、，]", self.stack)]


class Joining(NamedTuple):
    join: Any = None  # paths, or a frame
    on: str | None = None


class Variables(NamedTuple):
    """What the columns are used for, besides --y and --x."""

    where: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    versus: tuple[str, ...] = ()
    no_intercept: bool = False
    weights: str | None = None
    frequency: str | None = None
    trials: str | None = None
    offset: str | None = None
    by: str | None = None
    cluster: str | None = None
    fold_column: str | None = None


class Confidence(NamedTuple):
    level: float = DEFAULT_LEVEL


class Folding(NamedTuple):
    folds: int | None = None
    seed: int = 0
    fold_column: str | None = None

    @property
    def is_asked_for(self) -> bool:
        return self.folds is not None or self.fold_column is not None


class Search(NamedTuple):
    method: str = "stepwise"
    criterion: str | None = None
    max_terms: int | None = None
    top: int = 5
    each_size: bool = False
    time_limit: float = 60.0


class Outputs(NamedTuple):
    show: str | None = None
    save: str | None = None
    plot: str | None = None


class Figure(NamedTuple):
    xlabel: str | None = None
    ylabel: str | None = None
    title: str | None = None
    size: str | None = None
    draw: str | None = None


class Prediction(NamedTuple):
    score: bool = False
    interval: str | None = None
    level: float | None = None
    scale: str = "response"
    inverse: bool = False
    replicates: str | None = None
    dilution: str | None = None


def parse_line_range(text: str) -> tuple[int, int | None] | None:
    if not (match := re.fullmatch(r"([1-9]\d{0,11})-(\d{0,12})", str(text).strip())):
        return None
    first, last = int(match[1]), int(match[2]) if match[2] else None
    return (first, last) if last is None or last >= first else None


def parse_plot_size(text: str) -> tuple[float, float] | None:
    match = re.fullmatch(r"(\d{2,3}(?:\.\d+)?) ?[xX×] ?(\d{2,3}(?:\.\d+)?)(?: ?mm)?", str(text))
    wide, high = map(float, match.groups()) if match else (0.0, 0.0)
    return (wide, high) if 30 <= min(wide, high) <= max(wide, high) <= 600 else None
