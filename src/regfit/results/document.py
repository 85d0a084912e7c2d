"""The one shape that every readable format is drawn from."""

from collections.abc import Callable, Iterable, Sequence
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


def as_blocks(
    sections: Iterable[Section], paragraph: Callable[[str, bool], str], table: Callable[[Grid], Iterable[str]]
) -> str:
    """For markup, in which a blank line parts all things. `paragraph` takes text and whether it is bold."""
    blocks = []
    for item in (item for section in sections for item in section):
        if isinstance(item, Grid):
            blocks += [paragraph(item.title, True)] if item.title else []
            blocks.append("\n".join(table(item)))
        elif text := (" " if item.gap == " " else "; ").join(item.phrases):
            blocks.append(paragraph(text, item.style == "bold"))
    return "\n\n".join(blocks) + "\n"
