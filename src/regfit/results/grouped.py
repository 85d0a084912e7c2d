"""The result of one fit for each group."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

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

    def notices(self) -> Iterator[tuple[int, Notice]]:
        """Each with the place of its group."""


class Groups(Mapping[str, Fit | str]):
    """Each group's fit, or the reason that it has none."""

    def __init__(
        self,
        names: Sequence[str],
        alone: Mapping[int, Fit | str],
        batches: Sequence[tuple[Array, Batch]],
        dropped: Mapping[str, int],
    ) -> None:
        """Groups are numbered as in `names`. Each batch comes with its members' numbers."""
        lost = sorted(dropped.keys() - names) if dropped else []
        self._names, self._batches, self._dropped = [*names, *lost], batches, dropped
        self._alone = {
            **alone,
            **dict.fromkeys(range(len(names), len(self)), "every row has a missing value."),
        }
        self._batch_of, self._place = np.full((2, len(self)), -1)
        for i, (members, _) in enumerate(batches):
            self._batch_of[members], self._place[members] = i, np.arange(len(members))
        self.responses: dict[str, str] = {}  # by group, where each has its own

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self._names)}

    def __getitem__(self, name: str) -> Fit | str:
        number = self._numbers[name]
        fit = self._alone.get(number) or self._batches[self._batch_of[number]][1].fit(
            int(self._place[number])
        )
        if isinstance(fit, str):
            return fit
        if name in self.responses:
            fit = fit._replace(response=self.responses[name])
        return fit._replace(rows_dropped=self._dropped[name]) if name in self._dropped else fit

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def replace(self, name: str, fit: Fit) -> None:
        self._alone[self._numbers[name]], self._batch_of[self._numbers[name]] = fit, -1

    def fits(self) -> dict[str, Fit]:
        return {name: fit for name, fit in self.items() if isinstance(fit, Fit)}

    def failures(self) -> dict[str, str]:
        return {
            self._names[number]: why for number, why in sorted(self._alone.items()) if isinstance(why, str)
        }

    def notices(self) -> list[tuple[str, Notice]]:
        found = [
            (number, notice)
            for number, fit in self._alone.items()
            if isinstance(fit, Fit)
            for notice in fit.notices
        ]
        for members, batch in self._batches:
            found += [
                (members[place], notice)
                for place, notice in batch.notices()
                if members[place] not in self._alone
            ]
        return [(self._names[number], notice) for number, notice in sorted(found, key=itemgetter(0))]

    @cached_property
    def table_keys(self) -> list[str]:
        """Only some groups may have a scatter to report. Those of one batch are alike in that."""
        fits = [
            next(fit for fit in self.values() if isinstance(fit, Fit)),
            *(batch.fit(0) for _, batch in self._batches),
            *(fit for fit in self._alone.values() if isinstance(fit, Fit)),
        ]
        by_extras = {tuple(fit.extras): fit for fit in fits}
        return list(dict.fromkeys(key for fit in by_extras.values() for key in fit.table_keys))

    def sources(self, key: str) -> tuple[list[ResultTable], Array, Array]:
        """Tables to be set one below the other, and each group's first row and number of rows among them."""
        sources, total = [], 0
        starts, sizes = np.zeros((2, len(self)), int)
        is_ready = np.zeros(len(self), bool)
        for members, batch in (each for each in self._batches if key in each[1].tables):
            sources.append(batch.tables[key])
            sizes[members] = size = len(sources[-1]) // batch.size
            starts[members], is_ready[members] = total + size * np.arange(batch.size), True
            total += len(sources[-1])
        others = np.flatnonzero(~is_ready | (self._batch_of < 0)).tolist()
        error_rows: dict[str, int] = {}  # groups that fail alike share one
        is_known = not others or key in self.table_keys
        for i in others:
            fit = self[self._names[i]]
            if not isinstance(fit, str) and (key in fit.table_keys or not is_known):
                sources.append(fit.table(key))
                starts[i] = total
                sizes[i] = len(sources[-1])
                total = total + len(sources[-1])
                continue
            if (error := fit if isinstance(fit, str) else f"it has no {key}.") not in error_rows:
                sources.append(ResultTable({"error": [error]}))
                error_rows[error], total = total, total + 1
            starts[i], sizes[i] = error_rows[error], 1
        return sources, starts, sizes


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
        return self.groups.table_keys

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
        sources, starts, sizes = self.groups.sources(key)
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

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)
