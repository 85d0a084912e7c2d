"""Each column's name, from all the rows of a header. It never depends on which names were asked for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

UNIT = (
    r"[(\[（].*[)\]）]|-|[^(（]{0,5}[%‰°℃/][^(（]{0,8}|[fpnuµμmcdkM]?(?:m|g|[lL]|M|s|V|A|W|J|N|Pa|Hz|mol|S|K)[23²³]?"
    r"|(?:sec|min|hour|hr|day|week|count|unit)s?|h|d|ppm|ppb|a\.?u\.?|deg ?[CF]?|[秒分日個本]|時間"
)


class Names(NamedTuple):
    main: int  # which of the header's rows gave them
    names: list[str]
    aliases: list[list[str]]  # for each column, the other ways to ask for it
    headings: list[tuple[str, ...]]  # for each column, its cell in each row of the header
    flags: list[int]  # columns that only qualify another, as a quality code does


def _rank(cells: Sequence[str]) -> tuple[bool, bool, int, int]:
    filled = [cell for cell in cells if cell]
    are_units = len(filled) > 0 and 4 * sum(bool(re.fullmatch(UNIT, cell)) for cell in filled) >= 3 * len(
        filled
    )
    return len(set(filled)) > 1, not are_units, len(filled), len(set(filled))


def _spanning(cells: Sequence[str]) -> list[str]:
    """A heading above the names covers the blank cells to its right. A lone first cell is a title."""
    if not any(cells[1:]):
        return [""] * len(cells)
    spread = list(cells)
    for i in range(1, len(spread)):
        spread[i] = spread[i] or spread[i - 1]
    return spread


def column_names(rows: Sequence[Sequence[str]], main: int | None) -> Names:
    """The fullest row names the columns, unless `main` says which does. The others tell repeats apart."""
    rows = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    if main is None:
        main = max(reversed(range(len(rows))), key=lambda i: _rank(rows[i])) if len(rows) > 1 else 0
    count = len(rows[main])
    uppers = _joined([_spanning(row) for row in rows[:main]], count)
    lowers = _joined(rows[main + 1 :], count)
    fallbacks = _joined([row for row in rows[:main] if any(row[1:])], count)
    plain = [name or fallback for name, fallback in zip(rows[main], fallbacks, strict=True)]
    names = [
        f"{upper} {name}".strip() if is_needed else name
        for name, upper, is_needed in zip(plain, uppers, _tells_apart(plain, uppers), strict=True)
    ]
    with_value = {name for name, lower in zip(names, lowers, strict=True) if not lower}
    flags = []
    for i, is_needed in enumerate(_tells_apart(names, lowers)):
        if is_needed and lowers[i]:
            if names[i] in with_value:
                flags.append(i)
            names[i] = f"{names[i]} {lowers[i]}"
    aliases: list[list[str]] = [[] for _ in names]
    for i in range(count if len(rows) > 1 else 0):
        if i not in flags:
            aliases[i] = [row[i] for row in rows] + [f"{uppers[i]} {plain[i]}", f"{plain[i]} {lowers[i]}"]
    headings = zip(*map(_spanning, rows[:-1]), rows[-1], strict=True)
    return Names(main, names, aliases, list(headings), flags)


def _joined(rows: Sequence[Sequence[str]], count: int) -> list[str]:
    return [" ".join(filter(None, cells)) for cells in zip(*rows, strict=True)] or [""] * count


def _tells_apart(names: Sequence[str], extras: Sequence[str]) -> list[bool]:
    variants = defaultdict(set)
    for name, extra in zip(names, extras, strict=True):
        variants[name].add(extra)
    return [bool(name) and len(variants[name]) > 1 for name in names]
