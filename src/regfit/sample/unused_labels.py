"""The columns of labels that a model does not read, kept while the rows are few so that they can be
checked."""

from itertools import islice

import numpy as np

from regfit.arrays import Array
from regfit.read.cells.columns import Column
from regfit.read.table import Block, Table

_MOST_COLUMNS = _SAMPLED = 20
# A column of numbers holds labels if its name says so, or if it only numbers things: 1, 2, … k.
_UNITS = (
    " id subject patient donor animal mouse rat chick litter cage herd tank plant tree pot tray plot block "
    " plate dish chamber run batch lot exp expt experiment trial rep replicate site sample "
    " 個体 反復 ブロック プレート シャーレ ポット 実験 被験者 試料 "
)
_ENDINGS = ("", "id", "no", "nr", "num", "number", "番号")


def _names_a_unit(name: str) -> bool:
    plain = "".join(filter(str.isalnum, name.casefold()))
    return bool(plain) and any(f" {plain.removesuffix(ending) or plain} " in _UNITS for ending in _ENDINGS)


class UnusedLabels:
    def __init__(self, table: Table, used: set[str]) -> None:
        places = {name: place for place, name in enumerate(table.header)}
        unused = (each for each in table.columns if each.key not in used and each.key in places)
        self.columns = list(islice(filter(_holds_labels, unused), _MOST_COLUMNS))
        self._places = [places[column.key] for column in self.columns]
        self._lines: list[Array] = []
        self._cells: list[list[str]] = [[] for _ in self.columns]

    def cells_of(self, block: Block) -> list[list[str]]:
        """Column by column. It may be called on any thread."""
        rows = block.cells() if self.columns else []
        return [[row[place].strip() for row in rows] for place in self._places]

    def add(self, lines: Array, cells: list[list[str]]) -> None:
        self._lines.append(lines)
        for known, more in zip(self._cells, cells, strict=True):
            known += more

    def levels(self, lines: Array) -> dict[str, Array]:
        """For the rows on those lines, each column's level as a number, unless some are blank or none
        repeats."""
        every, found = np.concatenate(self._lines), {}
        order = every.argsort(kind="stable")
        # Stacked rows share a line, and are known by their place alone.
        is_whole, are_apart = np.array_equal(every, lines), np.diff(every[order]).all()
        places = slice(None) if is_whole else order[np.searchsorted(every[order], lines)]
        for column, cells in zip(self.columns, self._cells, strict=True) if is_whole or are_apart else ():
            codes: dict[str, int] = {}
            levels = np.array([codes.setdefault(cell, len(codes)) for cell in cells])
            if "" in codes or len(codes) == len(cells):
                continue
            is_numbering = codes.keys() == set(map(str, range(1, len(codes) + 1)))
            if column.kind != "number" or is_numbering or _names_a_unit(column.name):
                found[column.name] = levels[places]
        return found


def _holds_labels(column: Column) -> bool:
    if column.kind == "number":
        first = column.sample[:_SAMPLED]
        may_number = bool(first) and all(
            cell.isdigit() and len(cell) < 4 and cell[0] != "0" for cell in first
        )
        return may_number or _names_a_unit(column.name)
    return column.kind in ("text", "date") and not column.is_auxiliary
