"""What every reshaped table has of the one beneath it."""

from regfit.read.table import Table


class TableView:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.columns, self.header, self.notices = table.columns, table.header, table.notices
        self.computed = table.computed

    def place(self, line: int) -> str:
        return self._table.place(line)

    def locate(self, line: int) -> tuple[str | None, int]:
        return self._table.locate(line)
