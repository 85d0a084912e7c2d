"""The result of one fit for each group."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from regfit.arrays import Array
from regfit.errors import Notice
from regfit.model.predictor import Model
from regfit.results import display
from regfit.results.fit import Fit
from regfit.results.stream import RowStream
from regfit.results.table import Column, ResultTable, joined


class Batch(Protocol):
    """Fits that were solved together. They cost little until one is asked for."""

    size: int
    tables: dict[str, ResultTable]  # each with as many rows for one fit as for the next

    def fit(self, place: int) -> Fit: ...

    def notices(self, place: int) -> list[Notice]: ...


Entry = Fit | str | tuple[Batch, int]  # the last is a batch and the group's place in it


class Groups(Mapping[str, Fit | str]):
    """Each group's fit, or the reason that it has none."""

    def __init__(self, entries: dict[str, Entry], dropped: Mapping[str, int]) -> None:
        self.entries = entries | {
            name: "every row has a missing value." for name in sorted(dropped) if name not in entries
        }
        self._dropped = dropped
        self.responses: dict[str, str] = {}  # by group, where each has its own

    def __getitem__(self, name: str) -> Fit | str:
        entry = self.entries[name]
        if isinstance(entry, str):
            return entry
        fit = entry if isinstance(entry, Fit) else entry[0].fit(entry[1])
        if name in self.responses:
            fit = fit._replace(response=self.responses[name])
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
        return [
            (name, notice)
            for name, entry in self.entries.items()
            if not isinstance(entry, str)
            for notice in (entry.notices if isinstance(entry, Fit) else entry[0].notices(entry[1]))
        ]


class GroupedFit(NamedTuple):
    by: str
    groups: Groups
    notices: list[Notice]
    drawing: str | None = None
    rows: RowStream | None = None
    responses: tuple[str, str] | None = None  # as in `Model`
    legend: str | None = None
    levels: Mapping[str, Mapping[str, str]] = {}  # of several --by columns, by group

    @property
    def model(self) -> Model:
        fits = self.groups.fits()
        predictors = {name: fit.model.predictor for name, fit in fits.items()}
        limits = {name: fit.model.limits[""] for name, fit in fits.items() if fit.model.limits}
        return self.first.model._replace(
            predictors=predictors, limits=limits or None, responses=self.responses
        )

    @property
    def parts(self) -> dict[str, Any]:
        groups = (
            {"group": name, **({"error": fit} if isinstance(fit, str) else fit.parts)}
            for name, fit in self.groups.items()
        )
        return {
            "by": self.by,
            "groups": groups,
            **({"legend": self.legend} if self.legend else {}),
            "notices": self.notices,
        }

    @property
    def first(self) -> Fit:
        return next(fit for fit in self.groups.values() if isinstance(fit, Fit))

    @property
    def table_keys(self) -> list[str]:
        """Only some groups may have a scatter to report. Those of one batch are alike in that."""
        entries = self.groups.entries.values()
        batches = {id(entry[0]): entry[0] for entry in entries if not isinstance(entry, Fit | str)}
        fits = [
            *(batch.fit(0) for batch in batches.values()),
            *(entry for entry in entries if isinstance(entry, Fit)),
        ]
        by_extras = {tuple(fit.extras): fit for fit in (self.first, *fits)}
        return list(dict.fromkeys(key for fit in by_extras.values() for key in fit.table_keys))

    def is_record(self, key: str) -> bool:
        return False

    def table(self, key: str = "coefficients") -> ResultTable:
        """The groups' tables as one, between a column for the group and one for its error."""
        if key == "rows" and self.rows:
            return self.rows.whole()
        if key == "notices":
            all_notices = [(None, *each) for each in self.notices] + [
                (name, *each) for name, each in self.groups.notices()
            ]
            return ResultTable.of_rows("group code message", all_notices)
        sources, starts, sizes = self._sources(key)
        rows = np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)
        data = dict(joined(sources).take(rows).data)
        errors = data.pop("error", [None] * len(rows))
        names = np.repeat(np.array(list(self.groups), object), sizes).tolist()
        shown = next(source for source in sources if "error" not in source.data)
        columns = [Column("group", self.by, "text"), *shown.columns] if shown.columns else []
        data = {"group": names, **data, "error": errors}
        for heading, of_group in self.levels.items():  # last, so that no other column moves
            while heading in data:
                heading += "_"
            data[heading] = list(map(of_group.get, names))
        return ResultTable(data, columns, shown.title)

    def _sources(self, key: str) -> tuple[list[ResultTable], Array, Array]:
        """Tables to be set one below the other, and each group's first row and number of rows among them."""
        entries, sources, total = list(self.groups.entries.items()), [], 0
        starts, sizes = np.zeros((2, len(entries)), int)
        members: dict[Batch | None, list[int]] = {}
        for i, (_, entry) in enumerate(entries):
            batch = None if isinstance(entry, (Fit, str)) or key not in entry[0].tables else entry[0]
            members.setdefault(batch, []).append(i)
        for batch, groups in ((batch, groups) for batch, groups in members.items() if batch):
            sources.append(batch.tables[key])
            sizes[groups] = size = len(sources[-1]) // batch.size
            starts[groups] = total + size * np.array([entries[i][1][1] for i in groups])
            total += len(sources[-1])
        error_rows: dict[str, int] = {}  # groups that fail alike share one
        is_known = None not in members or key in self.table_keys
        for i in members.get(None, ()):
            fit = self.groups[entries[i][0]]
            if not isinstance(fit, str) and (key in fit.table_keys or not is_known):
                sources.append(fit.table(key))
                starts[i], sizes[i], total = total, len(sources[-1]), total + len(sources[-1])
                continue
            if (error := fit if isinstance(fit, str) else f"it has no {key}.") not in error_rows:
                sources.append(ResultTable({"error": [error]}))
                error_rows[error], total = total, total + 1
            starts[i], sizes[i] = error_rows[error], 1
        return sources, starts, sizes

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


Result = TypeVar("Result", Fit, GroupedFit)
