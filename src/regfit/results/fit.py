"""What a fit found, and how it is told."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from regfit.errors import Notice, UsageError, listing, quoted
from regfit.model.predictor import Model
from regfit.results import display
from regfit.results.document import Section, Sentence
from regfit.results.stream import RowStream
from regfit.results.table import Column, ResultTable, absent, as_table, tables_in
lazy from regfit.formula.control import Control

type Teller = Callable[[Fit, int | None], Iterable[Section]]  # given the digits that were asked for


class Account(NamedTuple):
    """What is reported of a fit besides its estimates. Each part has its say in turn."""

    title: str
    method: Mapping[str, Any]
    statistics: Mapping[str, Any]
    phrases: tuple[str, ...]  # templates for the statistics
    brief: tuple[Column, ...]  # for a group's row
    details: tuple[Teller, ...] = ()
    tables: Mapping[str, Any] = {}
    notices: Sequence[Notice] = ()
    allowance: str = ""
    names_method_only: bool = False  # its title does, so a scatter that is fitted in another way replaces it


class Compared(NamedTuple):
    """The keys of the factors whose levels are, and of those within which they are."""

    factors: Sequence[str] = ()
    within: Sequence[str] = ()
    control: tuple[str, ...] = ()  # its level of each factor
    are_means: bool = False  # and not slopes, or a curve's parameters

    def orders(
        self, of_sheet: Callable[[str], list[str]], keys: Sequence[str], relative: Control | None
    ) -> list[list[str]]:
        """Each of those factors' levels as they are shown: in the sheet's order, with a control first."""
        firsts = (relative.levels if relative else {}) | dict(zip(self.factors, self.control, strict=False))
        return [sorted(of_sheet(key), key=firsts.get(key, "").__ne__) for key in keys]


class Story(NamedTuple):
    """How a fit is told and drawn, in the words of the parts that made it."""

    name: str
    equation: Callable[["Fit", int | None], Sentence]
    statistics: tuple[str, ...]  # templates for `styles.phrases`
    brief: tuple[Column, ...]  # for a group's row; keys are paths from the fit
    details: tuple[Teller, ...] = ()
    preface: tuple[Teller, ...] = ()
    answers: tuple[Teller, ...] = ()  # what was asked for, which is told before the model
    analyses: tuple[Teller, ...] = ()
    told: Mapping[str, Teller] = {}  # by key: what --show prints in place of a table
    omits_zeros: bool = False  # from the printed coefficients
    half_doses: Mapping[str, float | None] | None = None  # of a dose-response curve, by level; "" for all
    starts_at_origin: bool = False  # its curve does
    compared: Compared | None = None
    relative: "Control | None" = None  # the figure is in per cent of it
    allowance: str = ""  # a sentence on what the errors allow for, and why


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
    rows: RowStream | None = None  # for show="rows"
    legend: str | None = None  # what the marks of the plot are

    def __getattr__(self, key: str) -> Any:
        return self.extras[key] if key in self.extras else absent(self, key)

    @property
    def estimates(self) -> dict[str, float | None]:
        lists = self.coefficients.lists
        return dict(zip(lists["term"], lists["estimate"], strict=True))

    @property
    def parts(self) -> dict[str, Any]:
        """Everything that it reports, by key."""
        return {
            **dict(zip(self._fields[:6], self, strict=False)),
            **self.extras,
            **({"legend": self.legend} if self.legend else {}),
            "notices": self.notices,
        }

    @property
    def table_keys(self) -> list[str]:
        return [*dict(tables_in({"coefficients": None, **self.parts})), "notices"]

    def table(self, key: str = "coefficients") -> ResultTable:
        """Any table by its JSON key, ready for `pandas.DataFrame`. A record is one row."""
        if key == "rows" and self.rows:
            return self.rows.whole()
        if key == "notices":
            return ResultTable.of_rows("code message", self.notices)
        for table_name, part in tables_in(self.parts):
            if table_name == key:
                return as_table(part)
        raise UsageError(
            f"there is no table {quoted(key)} here. --show takes: "
            f"{listing([*self.table_keys, 'correlations', 'rows'], 30)}."
        )

    def is_record(self, key: str) -> bool:
        return hasattr(type(dict(tables_in(self.parts)).get(key)), "_fields")

    def noting(self, *notices: Notice) -> Fit:
        return self._replace(notices=[*self.notices, *notices])

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)
