"""The result of one fit for each group."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from regfit.errors import Notice
from regfit.models.least_squares import Batch
from regfit.models.model import Model
from regfit.models.results import Fit

Entry = Fit | str | tuple[Batch, int]  # the last is a batch and the group's place in it


class Groups(Mapping[str, Fit | str]):
    """Each group's fit, or the reason that it has none."""

    def __init__(self, entries: dict[str, Entry], dropped: Mapping[str, int]) -> None:
        self.entries = entries | {
            name: "every row has a missing value." for name in sorted(dropped) if name not in entries
        }
        self._dropped = dropped

    def __getitem__(self, name: str) -> Fit | str:
        entry = self.entries[name]
        if isinstance(entry, str):
            return entry
        fit = entry if isinstance(entry, Fit) else entry[0].fits[entry[1]]
        return fit._replace(rows_dropped=self._dropped[name]) if name in self._dropped else fit

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def fits(self) -> dict[str, Fit]:
        return {name: fit for name, fit in self.items() if isinstance(fit, Fit)}

    def failures(self) -> dict[str, str]:
        return {name: entry for name, entry in self.entries.items() if isinstance(entry, str)}

    def notices(self) -> list[tuple[str, Notice]]:
        """A batch holds only groups that need none."""
        return [
            (name, each)
            for name, entry in self.entries.items()
            if isinstance(entry, Fit)
            for each in entry.notices
        ]


class GroupedFit(NamedTuple):
    by: str
    groups: Groups
    notices: list[Notice]
    drawing: str | None = None

    @property
    def model(self) -> Model:
        fits = self.groups.fits()
        equations = {name: fit.model.equations[""] for name, fit in fits.items()}
        return next(iter(fits.values())).model._replace(equations=equations)

    def __repr__(self) -> str:
        return f"<GroupedFit by {self.by}: {len(self.groups)} groups>"
