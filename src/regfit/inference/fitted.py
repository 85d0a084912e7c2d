"""A fit while it is being worked on. A kind of model makes it, analyses add to it, and it ends as a `Fit`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from regfit.errors import Notice
from regfit.model.predictor import Model
from regfit.results.fit import Fit, Story, Teller
from regfit.results.table import ResultTable, record
from regfit.sample.sample import Sample

if TYPE_CHECKING:
    from regfit.inference.estimates import Estimates
    from regfit.inference.residuals import Solved
    from regfit.results.panels import Panel

# Every fit has these keys, so that a program need not ask which kind it is.
STATISTICS = dict.fromkeys(
    [
        "r",
        "r_squared",
        "adj_r_squared",
        "sigma",
        "f_statistic",
        "f_p_value",
        "df_residual",
        "log_likelihood",
        "aic",
        "bic",
        "f_df",
    ]
)


class Likelihood(NamedTuple):
    log: float
    rank: int
    other_parameters: int


class Fitter(Protocol):
    def fit(self, sample: Sample) -> "Fitted": ...

    def likelihood(self, sample: Sample) -> Likelihood | None: ...


@dataclass(repr=False, eq=False)
class Fitted:
    sample: Sample
    model: Model
    n: int
    method: dict[str, Any]
    coefficients: ResultTable
    statistics: dict[str, Any]
    story: Story
    notices: list[Notice] = field(default_factory=list)
    # What analyses work from, where the kind offers it:
    estimates: "Estimates | None" = None  # "intervals"
    solved: "Solved | None" = None  # "residuals"
    tests: Callable[[], dict[str, ResultTable]] | None = None  # "tests"
    by_level: dict[str, list[str]] = field(default_factory=dict)  # estimates that each level has its own of
    # The number of folds, and the held-out and total mean squares, where that is quicker than refitting:
    held_out: Callable[[], tuple[int, float, float]] | None = None
    fitter: Fitter | None = None
    # What they add:
    extras: dict[str, Any] = field(default_factory=dict)
    panels: "list[Callable[[int], list[Panel]]]" = field(default_factory=list)  # given how many points

    def add(self, tell: Teller, **parts: Any) -> None:
        self.extras |= parts
        self.story = self.story._replace(analyses=(*self.story.analyses, tell))

    def refitted(self, sample: Sample) -> "Fitted":
        assert self.fitter is not None
        fitted = self.fitter.fit(sample)
        fitted.fitter = self.fitter
        return fitted

    def result(self) -> Fit:
        return Fit(
            self.model.formula.response.label,
            self.n,
            0,
            record({key: value for key, value in self.method.items() if value is not None}),
            self.coefficients,
            record(STATISTICS | self.statistics),
            self.notices,
            self.model,
            self.story,
            self.extras,
        )
