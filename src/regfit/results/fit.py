"""What a fit found, and how it is told."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from regfit.errors import Notice
from regfit.model.predictor import Model
from regfit.results.document import Section, Sentence
from regfit.results.table import Column, ResultTable, absent

Teller = Callable[["Fit", int | None], Iterable[Section]]  # given the digits that were asked for


class Story(NamedTuple):
    """A kind of model's own words for its results."""

    name: str
    equation: Callable[["Fit", int | None], Sentence]
    statistics: tuple[str, ...]  # templates for `styles.phrases`
    brief: tuple[Column, ...]  # for a group's row; keys are paths from the fit
    details: tuple[Teller, ...] = ()
    preface: tuple[Teller, ...] = ()
    analyses: tuple[Teller, ...] = ()


class Fit(NamedTuple):
    """Its attributes are the keys of the JSON output. Those that options add are None without them."""

    response: str
    n: int
    rows_dropped: int
    method: Any
    coefficients: ResultTable
    statistics: Any
    notices: list[Notice]
    model: Model
    story: Story
    extras: dict[str, Any]
    drawing: str | None = None  # the plot as text, for plot="-"

    def __getattr__(self, key: str) -> Any:
        return self.extras[key] if key in self.extras else absent(self, key)

    @property
    def estimates(self) -> dict[str, float | None]:
        lists = self.coefficients.lists
        return dict(zip(lists["term"], lists["estimate"], strict=True))

    @property
    def parts(self) -> dict[str, Any]:
        """Everything that it reports, by key."""
        return {**dict(zip(self._fields[:6], self, strict=False)), **self.extras, "notices": self.notices}

    def table(self, key: str) -> ResultTable:
        table: ResultTable = self.parts[key]
        return table

    def noting(self, *notices: Notice) -> "Fit":
        return self._replace(notices=[*self.notices, *notices])

    def __repr__(self) -> str:
        return f"<Fit of {self.response}, n={self.n}: {self.estimates}>"
