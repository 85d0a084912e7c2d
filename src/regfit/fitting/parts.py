"""What a mean, a family and a scatter each supply. They meet only through these types."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice
from regfit.formula.design import INTERCEPT, Design
from regfit.formula.expressions import Expr
from regfit.formula.request import Formula
from regfit.formula.rows import Label, Rows
from regfit.formula.terms import Term
from regfit.inference.covariance import Covariance
from regfit.inference.estimates import Estimates
from regfit.inference.fitted import NOTHING, Fitted, Likelihood
from regfit.inference.residuals import Residuals, Solved
from regfit.model.predictor import Predictor
from regfit.model.scale import Scale
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.double import DD
from regfit.numerics.matrix import Matrix
from regfit.results.document import Sentence
from regfit.results.fit import Account, Fit, Teller
from regfit.results.grouped import Batch
from regfit.results.table import ResultTable
from regfit.sample.sample import Sample
from regfit.settings import Folding, Search
lazy from regfit.fitting.together import Scatters, Solutions
lazy from regfit.sample.grouping import Wave


class Solution(NamedTuple):
    """A mean's parameters, with the rows taken as independent and alike."""

    parameters: DD
    solved: Solved
    deviance: float


# The family


class Working(NamedTuple):
    """A block of rows as the weighted least-squares problem for a step from the current fit."""

    residuals: Array
    weights: Array
    deviance: Any  # for each group of the sample; not finite where a mean is outside the family's range


# From the rows and the mean's values. With no values yet, the residuals are the working response itself.
Linearise = Callable[[Rows, Array | None], Working]


class Canonical(Protocol):
    def gains(self, rows: Rows, values: Array, moved: Array) -> Array:
        """For each row of `moved` values, half of what its bound adds to the deviance at `values`."""

    def log_likelihood(self, deviance: float) -> float: ...


class Family(ABC):
    """The distribution of a sample's response about its mean."""

    scale: Scale
    weight: Any  # of all the rows, as a yardstick for the deviance
    typical_value: Any = 0.0  # a constant mean that is within the family's range
    checks: tuple[str, ...] | None = None  # the diagnostics that hold, unless all do
    known_sigma: float | None = None  # 1 for counts, whose variance follows from their mean
    takes_newton_steps = False
    has_parameters = False  # of its own, besides a dispersion
    may_be_overdispersed = False  # as counts may, but not a single yes or no

    @abstractmethod
    def working(self, rows: Rows, values: Array | None, by_newton: bool = False) -> Working: ...

    @abstractmethod
    def likelihood(self, solution: Solution) -> Likelihood: ...

    @abstractmethod
    def account(self, solution: Solution, spread: Spread, described: Described) -> Account: ...

    def accounts(self, solutions: Solutions[Family]) -> tuple[Account, ResultTable]:
        """For groups that were fitted together: what they share, and their statistics."""
        return solutions.least_squares()

    def weight_slopes(self, rows: Rows, values: Array) -> Array:
        """The derivative of each log working weight by the mean's value, for Firth's and Laplace's
        methods."""
        return np.zeros(rows.size)

    def edges(self, rows: Rows) -> Array:
        """+1 or -1 where the response is a limit that no finite mean reaches."""
        return np.zeros(rows.size)

    def refined(self, values: Callable[[Rows], Array], variances: Callable[[Rows], Array] | None) -> Self:
        """With any parameter of its own moved towards its best for this mean; itself once that is found.

        `variances` are those of any random effects in the values, given the data.
        """
        return self

    def differs_from(self, other: Self) -> Array:
        """In a parameter of its own; for each group of a batch."""
        return np.array(False)

    def of_groups(self, sample: Sample, which: Array) -> Self:
        """For some of a batch, which are that sample."""
        return self

    def with_parameters_held(self) -> Self:
        """So that deviances of different means can be compared."""
        return self

    def canonical(self) -> Canonical | None:
        """What bounds a neighbour's deviance, where the link is the canonical one."""
        return None

    def with_ratios(self, coefficients: ResultTable) -> ResultTable:
        return coefficients


class FamilyChoice(NamedTuple):
    """A family before there are any rows."""

    on: Callable[[Sample, Callable[[Any, Family], Any]], Family]  # also given how to fit a constant
    is_least_squares: bool = False
    admits_text: bool = False
    may_be_overdispersed: bool = False


# The scatter


class Unidentified(DataError):
    """The rows cannot tell some variance from the others."""


class Varying(NamedTuple):
    """Something in the mean that differs between groups: its level, a term's slope or a curve's parameter."""

    label: str
    key: Hashable  # the mean's name for it; None for the level
    is_log: bool = False  # it is positive, so its logarithm varies
    words: str = "the intercept"


LEVEL = Varying(INTERCEPT, None)


class MayVary(NamedTuple):
    """What can differ between groups in which `along` takes at least so many values."""

    varying: Varying
    along: Expr
    least_values: int
    is_tested: bool  # the model's conclusions rest on it


class Effects(Protocol):
    """Each group's departures from the mean's parameters."""

    def at(self, rows: Rows) -> Array:
        """(k, n): their sum for each row, in the order of `Scatter.varying`."""

    def variances(self, rows: Rows, varying: Array | None) -> Array:
        """(n,): of what they add to each row's mean, given the data. `varying` is as in `Tangent`."""

    def blended(self, earlier: Effects | None, share: float) -> Effects:
        """That share of the way from the earlier ones, or from zero, to these."""


class Gls(NamedTuple):
    """Generalised least squares, in the orthonormal coordinates of the ordinary fit that are `live`."""

    live: Array
    upper: Array  # the triangular factor of the whitened columns
    root: Array  # its inverse
    shift: Array  # from the ordinary estimates
    rss: float


class Spread:
    """What a scatter found. This one leaves the estimates as they are, and has nothing to report."""

    gls: Gls | None = None
    effects: Effects | None = None
    change = 0.0  # of its parameters since the previous pass, in units of the deviance
    gain = 0.0  # how far it lowers the deviance from that of one σ and independent rows
    unasked: tuple[str, ...] = ()  # the checks that its residuals should pass: see `analyses.unasked`
    tests_rivals_by_wald = False  # as its likelihood ratios are too bold in small samples

    def __init__(self, solved: Solved, covariance: Covariance) -> None:
        self._solved, self._covariance = solved, covariance

    @property
    def covariance(self) -> Covariance:
        return self._covariance

    @property
    def solved(self) -> Solved:
        """The residuals as checks and plots should see them."""
        return self._solved

    def settled(self) -> Spread:
        """After the last pass, with anything that only the errors need."""
        return self

    def amended(self, account: Account) -> Account:
        return account

    def likelihood(self, independent: Likelihood) -> Likelihood:
        """From that of independent rows."""
        return independent

    def predictor_fields(self) -> dict[str, Any]:
        """What a predictor needs for the variance of a new reading."""
        return {}


type Fitting = Callable[[Scatter], Optimum]  # one mean and family, under any scatter


class ScatterChoice(ABC):
    """A scatter before there are any rows. It may leave something for the data to decide."""

    labels: Mapping[str, Label] = NOTHING  # that it needs read
    moves_estimates = False  # from those of independent rows, whatever the data

    @abstractmethod
    def settled(self, mean: Mean, fit: Fitting) -> Optimum:
        """The fit. Where there is a choice, it tries each candidate."""

    def needs_rows(self, formula: Formula) -> bool:
        return True

    def is_plain(self, sample: Sample) -> bool:
        """Whether it is sure to be one σ and independent rows."""
        return False

    def takes_batches(self, sample: Sample) -> bool:
        return False

    def together(self, solutions: Solutions[Family]) -> Iterator[Scatters]:
        """What it finds for groups that were fitted together. Any that it passes over are fitted alone."""
        return iter(())

    def has_plain_likelihood(self, sample: Sample) -> bool:
        """Whether a search is sure to judge models as if it were."""
        return self.is_plain(sample)

    def for_search(self, fullest: Mean, fit: Fitting) -> tuple[Scatter, float]:
        """The scatter of all of a search's models, and the dispersion that their likelihoods allow for."""
        return self.settled(fullest, fit).scatter.for_search(fullest, fit)

    def needs_term(self, term: Term) -> bool:
        """Whether a search must keep it."""
        return False

    def needs_every_column(self, sample: Sample, key: str) -> bool:
        """Whether that factor must have a column for each level, and not be eliminated."""
        return self.moves_estimates


class Scatter(ScatterChoice):
    """How the rows vary about the mean, and together. It holds nothing of any one sample."""

    name: str | None = None  # as --scatter has it
    varying: tuple[Varying, ...] = ()

    @abstractmethod
    def estimate(self, setting: Setting, solved: Solved, previous: Spread | None) -> Spread:
        """`previous` is what the pass before found, as a place to start."""

    def settled(self, mean: Mean, fit: Fitting) -> Optimum:
        return fit(self)

    def for_search(self, fullest: Mean, fit: Fitting) -> tuple[Scatter, float]:
        return self, 1.0


class Setting(NamedTuple):
    """What a scatter is told of the fit besides its residuals."""

    sample: Sample
    is_restricted: bool  # REML, unless models with different terms are to be compared
    is_exact: bool  # the residuals are linear in the parameters, so there will be no further pass
    # For a response that is not normal: `Family.weight_slopes`
    weight_slopes: Callable[[Rows, Array], Array] | None
    idle_df: int = 0  # of the residual df, those of rows that separation fits whatever their scatter


# The mean


class Tangent(NamedTuple):
    """A mean at some parameters, for a block of rows."""

    values: Array
    jacobian: Matrix
    varying: Array | None  # (k, n): its slope by each of the things that vary between groups


Problem = Callable[[Rows], tuple[Residuals, float]]  # a block's working rows, and their deviance


class Step(NamedTuple):
    """The least-squares solution of a `Problem`. Its `solved` gives the problem's rows, before the step."""

    factor: Cholesky
    solved: Solved
    deviance: float


class Start(NamedTuple):
    guess: Array
    safe: Array  # should the guess leave the family's range, it is moved towards this
    rank: int


class Described(NamedTuple):
    """A fitted mean, for people and for prediction."""

    kind: str  # its tag in a model file
    estimates: Estimates
    coefficients: ResultTable
    predictor: Predictor
    equation: Callable[[Fit, int | None], Sentence]
    least_squares: Callable[[], Account]  # for a normal response
    method: Mapping[str, Any] = NOTHING
    name: str = ""  # of its shape, unless that is a sum of terms
    notices: Sequence[Notice] = ()
    tables: Mapping[str, Any] = NOTHING
    details: tuple[Teller, ...] = ()
    by_level: Mapping[str, list[str]] = NOTHING
    half_doses: Mapping[str, float | None] | None = None
    heights: Sequence[str] = ()  # see `Fitted`
    starts_at_origin: bool = False
    has_wrong_shape: bool = False  # as its notices say


class Hypothesis(NamedTuple):
    """That the smaller mean does as well as the larger, which is None for the fitted one itself."""

    label: str
    smaller: "Mean"
    larger: "Mean | None"


class Mean(ABC):
    """A function of some parameters, on a sample's rows."""

    sample: Sample
    is_linear: bool
    tests_title: str  # above its hypotheses, with {} for the kind of test

    @abstractmethod
    def least_squares(self, varying: Sequence[Varying]) -> Solution | None:
        """For a normal response, if it has a way of its own. None leaves that to the core."""

    @abstractmethod
    def first_guess(self, linearise: Linearise, typical_value: float) -> Start: ...

    @abstractmethod
    def at(
        self, rows: Rows, parameters: Array, varying: Sequence[Varying] = (), deviations: Array | None = None
    ) -> Tangent:
        """`deviations` are (k, n): how far each of the `varying` departs in each row."""

    @abstractmethod
    def solve(self, problem: Problem) -> Step | None:
        """One pass. None where the deviance is not finite."""

    @abstractmethod
    def along(self, jacobian: Matrix, directions: Array) -> Array:
        """The change in its values for a change in its parameters."""

    def limited(self, step: Array) -> Array:
        """The step, or as much of it as the tangent can be trusted for."""
        return step

    @abstractmethod
    def varying_by(self, names: Sequence[str], added: Sequence[Varying]) -> tuple[Varying, ...]:
        """All that differs between groups where those terms or parameters do. The name 1 is the level's."""

    @abstractmethod
    def may_vary(self) -> list[MayVary]:
        """Besides its level."""

    @abstractmethod
    def describe(self, optimum: Optimum, level: float) -> Described: ...

    @abstractmethod
    def hypotheses(self) -> list[Hypothesis]: ...

    @abstractmethod
    def wald_tests(self, optimum: Optimum, described: Described) -> dict[str, ResultTable]: ...

    def held_out(self, folding: Folding) -> tuple[int, float, float] | None:
        """`Fitted.held_out` of least squares, if it has a quicker way than refitting."""
        return None


class Optimum(NamedTuple):
    """What the core finds."""

    solution: Solution
    family: Family
    scatter: Scatter
    spread: Spread
    separation: Notice | None = None  # if the estimates are Firth's
    idle_df: int = 0  # see `Setting`

    @property
    def likelihood(self) -> Likelihood:
        return self.spread.likelihood(self.family.likelihood(self.solution))


class Scoring(NamedTuple):
    """How a search judges the designs made of a sample's terms."""

    n: float
    likelihood: Callable[[Design], Likelihood]
    # From a model's terms and its neighbours', the most likelihood that each of those could have
    ceilings: Callable[[frozenset[int], list[frozenset[int]]], list[Likelihood]] | None = None
    dispersion: float = 1.0  # that the likelihoods were divided by, for QAIC


class Whole(Protocol):
    """The other two parts, as a search sees them."""

    is_least_squares: bool

    def has_plain_likelihood(self, sample: Sample, fullest: Callable[[], Mean]) -> bool:
        """Whether sums of squares can judge the models of a search."""

    def fit_mean(self, mean: Mean) -> Fitted: ...

    def likelihoods(self, means: Sequence[Mean]) -> tuple[list[Likelihood], float]:
        """Under one scatter, and with the dispersion that they allow for."""

    def scoring(self, fullest: Mean, mean_of: Callable[[Design], Mean]) -> Scoring: ...


class MeanChoice(ABC):
    """A mean before there are any rows."""

    formula: Formula
    is_linear: bool

    @abstractmethod
    def fit(self, sample: Sample, needs_every_column: Callable[[str], bool], whole: Whole) -> Fitted:
        """`needs_every_column` is the scatter's answer for a factor's key."""

    @abstractmethod
    def select(
        self, sample: Sample, kept: Sequence[Term], search: Search, folding: Folding, whole: Whole
    ) -> Fitted: ...

    def fit_together(self, sample: Sample, wave: Wave, level: float) -> Iterator[tuple[Array, Batch]]:
        """`Fitter.fit_together`, if it has a way of its own for plain least squares."""
        return iter(())

    def solve_together(
        self, sample: Sample, wave: Wave, family: FamilyChoice, keeps_rows: bool
    ) -> Iterator[Solutions[Family]]:
        """The groups that need no notice and no error."""
        return iter(())

    def refusals(self, design: Design) -> dict[int, str]:
        """`Fitter.refusals`, for least squares."""
        return {}
