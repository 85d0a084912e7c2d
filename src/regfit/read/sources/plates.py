"""A plate's grids as a table, with a row for each well."""

from collections import Counter
from collections.abc import Sequence

from regfit.errors import DataError, listing, quoted
from regfit.read.layout.grids import ROW_NAMES, Grid
from regfit.read.sources.memory import MemoryTable
from regfit.settings import Reading


class PlateTable(MemoryTable):
    """Where names repeat, the file holds several plates. A grid that it has once is then of them all."""

    def __init__(self, grids: Sequence[Grid], source: str, settings: Reading) -> None:
        counts = Counter(grid.name for grid in grids)
        plates = max(counts.values())
        for name in (name for name, count in counts.items() if 1 < count < plates):
            raise DataError(
                f"{source} has {plates} grids named {quoted(counts.most_common(1)[0][0])}, but "
                f"{counts[name]} named {quoted(name)}. Give one for each plate, or one for all."
            )
        by_name = {
            name: [grid for grid in grids if grid.name == name] * (plates // counts[name]) for name in counts
        }
        wells = [
            (plate, well)
            for plate in range(plates)
            for well in sorted(
                {well for same in by_name.values() for well, cell in same[plate].cells.items() if cell}
            )
        ]
        self._wells = [
            f"{f'plate {plate + 1}, ' * (plates > 1)}well {ROW_NAMES[row]}{column}"
            for plate, (row, column) in wells
        ]
        places = {
            **({"plate": [str(plate + 1) for plate, _ in wells]} if plates > 1 else {}),
            "well": [f"{ROW_NAMES[row]}{column}" for _, (row, column) in wells],
            "row": [ROW_NAMES[row] for _, (row, _) in wells],
            "column": [str(column) for _, (_, column) in wells],
        }
        values = {
            name + "_" * (name in places): [same[plate].cells.get(well, "") for plate, well in wells]
            for name, same in by_name.items()
        }
        kept = {name: getattr(settings, name) for name in ("decimal", "na", "date_format", "is_borrowed")}
        super().__init__(places | values, Reading(**kept), source, auxiliary=places)
        self.description = (
            f"{source} was read as {f'{plates} plates' if plates > 1 else 'a plate'}, a row for each well, "
            f"with the grids {listing(map(quoted, counts))}."
        )

    def place(self, line: int) -> str:
        return f"{self.columns.source}, {self._wells[line - 1]}"
