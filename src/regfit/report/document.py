"""The one shape that every readable format is drawn from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Sentence(NamedTuple):
    """Lines may break between `phrases`, never inside one."""

    phrases: Sequence[str]
    style: str = ""
    gap: str = " "


class Grid(NamedTuple):
    title: str
    headers: Sequence[str]
    columns: Sequence[Sequence[str]]
    is_numeric: Sequence[bool]


Section = Sequence[Sentence | Grid]  # sections stand apart by a blank line


def prose(text: str, style: str = "") -> Sentence:
    return Sentence(text.split(" "), style)


def grid(title: str, columns: Mapping[str, Sequence[str]], text: Sequence[int] = (0,)) -> Grid:
    """`text` lists the columns that are not numbers."""
    return Grid(title, list(columns), list(columns.values()), [i not in text for i in range(len(columns))])
