"""A fit with all that can still be asked of it. A fitter builds it whole, and it ends as a `Fit`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from regfit.errors import Notice
from regfit.inference.estimates import Estimates
from regfit.inference.residuals import Solved
from regfit.model.predictor import Model
from regfit.results.fit import Compared, Fit, Story, Teller
from regfit.results.table import ResultTable, record
from regfit.sample.sample import Sample
lazy from regfit.formula.control import Control
lazy from regfit.results.panels import Panel

NOTHING: Mapping[str, Any] = frozendict()
# Every fit has these keys, so that a program need not ask which kind it is.
STATISTICS = dict.fromkeys(
    "r r_squared adj_r_squared sigma f_statistic f_p_value df_residual log_likelihood aic bic f_df".split()  # noqa: SIM905
)


def with_every_statistic(of_groups: ResultTable) -> ResultTable:
    return ResultTable({**dict.fromkeys(STATISTICS, [None] * len(of_groups)), **of_groups.data})


type Drawing = Callable[[int], list[Panel]]  # given how many points it may show


class Likelihood(NamedTuple):
    log: float
    rank: int
    other_parameters: int


class Standing(NamedTuple):
    """What a model is compared with its rivals by."""

    rank: int
    deviance: float
    dispersion: float | None  # if it is estimated, and tests are F tests
    r_squared: float | None
    aic: float | None
    bic: float | None
    is_tested_by_wald: bool = False


class Finding(NamedTuple):
    """What an analysis or a search has to add to a fit."""

    tables: Mapping[str, Any] = NOTHING  # and records, by their JSON keys
    tell: Teller | None = None
    notices: Sequence[Notice] = ()
    coefficient_columns: Mapping[str, Any] = NOTHING
    drawing: Drawing | None = None
    limits: tuple[float | None, float | None] | None = None  # of detection and quantification
    compared: Compared | None = None
    relative: "Control | None" = None
    place: Literal["preface", "answers", "analyses"] = "analyses"  # in the `Story`
    tells_whole: str = ""  # the key of a record that is better told than tabled


class Fitted(NamedTuple):
    sample: Sample
    model: Model
    n: int
    method: Mapping[str, Any]
    coefficients: ResultTable
    statistics: Mapping[str, Any]
    story: Story
    notices: Sequence[Notice] = ()
    tables: Mapping[str, Any] = NOTHING
    drawings: tuple[Drawing, ...] = ()
    # What analyses work from. The catalogue refuses one that asks for what a fitter does not offer.
    estimates: Estimates | None = None
    solved: Solved | None = None
    tests: Callable[[], dict[str, ResultTable]] | None = None
    standing: Callable[[], Standing] | None = None
    refit: Callable[[Sample], "Fitted"] | None = None  # with all that the data decided held as it is
    unasked: tuple[str, ...] = ()  # the checks that it should pass, of `analyses.unasked`
    by_level: Mapping[str, list[str]] = NOTHING  # the estimates of each parameter that levels do not share
    heights: Sequence[str] = ()  # the parameters that are in the response's units
    # The number of folds, and the held-out and total mean squares, where that is quicker than refitting:
    held_out: Callable[[], tuple[int, float, float] | None] | None = None

    def with_finding(self, finding: Finding) -> Fitted:
        story, tell = self.story, finding.tell
        story = (
            story._replace(compared=finding.compared, relative=finding.relative)
            if finding.compared
            else story
        )
        if tell:  # a table that an analysis extends is told once, in its turn
            story = story._replace(details=tuple(detail for detail in story.details if detail is not tell))
            story = story._replace(**{finding.place: (*getattr(story, finding.place), tell)})  # type: ignore[arg-type]
            story = (
                story._replace(told={**story.told, finding.tells_whole: tell})
                if finding.tells_whole
                else story
            )
        return self._replace(
            model=self.model._replace(limits={"": finding.limits}) if finding.limits else self.model,
            coefficients=self.coefficients.plus(**finding.coefficient_columns),
            story=story,
            notices=[*self.notices, *finding.notices],
            tables={**self.tables, **finding.tables},
            drawings=(*self.drawings, *filter(None, [finding.drawing])),
        )

    def result(self) -> Fit:
        return Fit(
            self.model.formula.response.label,
            self.n,
            0,
            record({key: value for key, value in self.method.items() if value is not None}),
            self.coefficients,
            record({**STATISTICS, **self.statistics}),
            list(self.notices),
            self.model,
            self.story,
            dict(self.tables),
        )


Refit = Callable[[Sample], Fitted]  # the same model, on other rows or with other terms
