"""The default estimator: a mean, a family and a scatter, fitted by their likelihood."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import lru_cache, partial

from regfit.arrays import Array
from regfit.errors import DataError
from regfit.fitting.core import Core
from regfit.fitting.family.choice import family_for
from regfit.fitting.fitter import AfterFitting, Fitter, ModelRequest
from regfit.fitting.mean.choice import constant_mean, is_linear, mean_for, sum_of_terms
from regfit.fitting.parts import Described, Family, Mean, Optimum, Scatter, Scoring
from regfit.fitting.scatter.choice import scatter_for
from regfit.fitting.scatter.equal import Equal
from regfit.formula.design import Design
from regfit.formula.terms import Term, distinct
from regfit.inference.estimates import errors_of, test_name, unseen_notices
from regfit.inference.fitted import Fitted, Likelihood, Standing
from regfit.inference.residuals import Solved
from regfit.model.predictor import Model
from regfit.numerics.criteria import complexity
from regfit.results.fit import Story
from regfit.results.grouped import Batch
from regfit.results.table import ResultTable, plain
from regfit.sample.sample import Sample
from regfit.settings import Confidence, Folding, Search
lazy from regfit.fitting.batches import Fits
lazy from regfit.fitting.nested_tests import tests_by_refitting
lazy from regfit.fitting.selection.deviance_bounds import ceilings_for
lazy from regfit.sample.grouping import Wave


class Regression(Fitter):
    def __init__(self, request: ModelRequest) -> None:
        given = request.given
        self._level, self._folding = given.settings(Confidence).level, given.settings(Folding)
        self._family = family_for(given, has_link=is_linear(given))
        self._scatter = scatter_for(request, self._family)
        self._mean = mean_for(request, self._family.admits_text, self._scatter.labels)
        self.formula = self._mean.formula
        self.is_least_squares = self._family.is_least_squares and not self._scatter.moves_estimates
        is_one_pass = self.is_least_squares and self._mean.is_linear
        self.needs_rows = (
            not is_one_pass or self._scatter.needs_rows(self.formula) or self._folding.is_asked_for
        )
        self.takes_wide = is_one_pass and request.is_search
        self.may_lose_terms, self.has_pure_error = self._mean.is_linear, is_one_pass

    def fit(self, sample: Sample) -> Fitted:
        return self._mean.fit(sample, partial(self._scatter.needs_every_column, sample), self)

    def select(self, sample: Sample, kept: Sequence[Term], search: Search) -> Fitted:
        kept = distinct([*kept, *filter(self.needs_term, sample.formula.terms)])
        return self._mean.select(sample, kept, search, self._folding, self)

    def as_independent(self, sample: Sample) -> Solved:
        """Its terms, with the rows taken as independent and alike."""
        return self._for_comparing(sum_of_terms(sample), Equal()).solution.solved

    def needs_term(self, term: Term) -> bool:
        return self._scatter.needs_term(term)

    def refusals(self, design: Design) -> dict[int, str]:
        return self._mean.refusals(design) if self.is_least_squares else {}

    def fit_together(self, sample: Sample, wave: Wave, after: AfterFitting) -> Iterator[tuple[Array, Batch]]:
        if not self._scatter.takes_batches(sample) or (after.needs_tests and not self.is_least_squares):
            return
        if self._family.is_least_squares and not after.analyses and self._scatter.is_plain(sample):
            yield from self._mean.fit_together(sample, wave, self._level)
        for solutions in self._mean.solve_together(sample, wave, self._family, bool(after.analyses)):
            for scatters in self._scatter.together(solutions):
                if scatters.is_plain or not after.needs_tests:
                    fits = Fits(sample, scatters, self._level)
                    fits.finish(after.analyses, self.fit)
                    yield scatters.solutions.groups, fits

    def _core(self, mean: Mean, family: Family | None = None, is_for_comparing: bool = False) -> Core:
        family = family or self._family.on(mean.sample, self._deviance_of_constant)
        return Core(mean, family, self._family.is_least_squares, is_for_comparing)

    def _deviance_of_constant(self, sample: Sample, family: Family) -> float:
        return self._core(constant_mean(sample), family, True).fit(Equal()).solution.deviance

    def _optimum(self, mean: Mean) -> Optimum:
        return self._scatter.settled(mean, self._core(mean).fit)

    def _under(self, scatter: Scatter) -> Regression:
        """So that rival models and folds do not each choose a scatter of their own."""
        regression = copy(self)
        regression._scatter = scatter
        return regression

    def has_plain_likelihood(self, sample: Sample, fullest: Callable[[], Mean]) -> bool:
        if self._scatter.has_plain_likelihood(sample):
            return True
        try:
            return not self._optimum(fullest()).spread.gls
        except DataError:  # with more terms than the rows can bear, the scatter cannot be told
            return True

    def fit_mean(self, mean: Mean) -> Fitted:
        optimum = self._optimum(mean)
        family, spread, formula = optimum.family, optimum.spread, mean.sample.formula
        described = mean.describe(optimum, self._level)
        account = spread.amended(family.account(optimum.solution, spread, described))
        covariance, coefficients = spread.covariance, family.with_ratios(described.coefficients)
        method = {"name": "", "level": self._level, "test": test_name(covariance), **account.method}
        method["scatter"] = optimum.scatter.name
        story = Story(
            account.title,
            described.equation,
            account.phrases,
            account.brief,
            (*described.details, *account.details),
            half_doses=described.half_doses,
            starts_at_origin=described.starts_at_origin,
            allowance=account.allowance,
        )
        notices = [
            *filter(None, [optimum.separation]),
            *unseen_notices(covariance, formula.labels.get("cluster"), coefficients),
            *described.notices,
            *account.notices,
        ]
        has_shortcut = self.is_least_squares and mean.is_linear and not optimum.solution.solved.eliminated
        return Fitted(
            mean.sample,
            Model(described.kind, formula, family.scale, self._level, {"": described.predictor}),
            int(optimum.solution.solved.n),
            {**method, **errors_of(covariance), **described.method},
            coefficients,
            account.statistics,
            story,
            notices,
            {**described.tables, **account.tables},
            estimates=described.estimates,
            solved=spread.solved,
            tests=partial(self._tests, mean, optimum, described),
            standing=partial(self._standing, mean, optimum, account.statistics.get("r_squared")),
            refit=self._under(optimum.scatter).fit,
            unasked=() if described.has_wrong_shape else spread.unasked,  # it would fail them all
            by_level=described.by_level,
            heights=described.heights,
            held_out=partial(mean.held_out, self._folding) if has_shortcut and not spread.gls else None,
        )

    def _tests(self, mean: Mean, optimum: Optimum, described: Described) -> dict[str, ResultTable]:
        is_exact = self._family.is_least_squares and mean.is_linear  # then a Wald test is the refit's
        if is_exact or not optimum.spread.covariance.trusts_deviance:
            return mean.wald_tests(optimum, described)
        family = optimum.family.with_parameters_held()

        def fit(other: Mean) -> Optimum:
            return self._core(other, family, is_for_comparing=True).fit(Equal())

        whole = fit(mean) if optimum.separation else optimum
        covariance = optimum.spread.covariance
        return {"anova": tests_by_refitting(mean, whole, fit, covariance, self._family.is_least_squares)}

    def _for_comparing(self, mean: Mean, scatter: Scatter) -> Optimum:
        return self._core(mean, is_for_comparing=True).fit(scatter)

    def _standing(self, mean: Mean, optimum: Optimum, r_squared: float | None) -> Standing:
        covariance, n = optimum.spread.covariance, optimum.solution.solved.n
        by_wald = optimum.spread.tests_rivals_by_wald
        if optimum.spread.gls or optimum.separation:
            optimum = self._for_comparing(mean, optimum.scatter)
        log, rank, others = optimum.likelihood
        aic, bic = (plain(complexity(name, rank + others, n) - 2 * log) for name in ("aic", "bic"))
        if optimum.spread.gls or optimum.family.has_parameters:
            by_wald |= optimum.family.has_parameters and test_name(covariance) == "t"
            return Standing(rank, -2 * log, None, None, aic, bic, by_wald)
        dispersion = float(covariance.sigma**2) if test_name(covariance) == "t" else None
        return Standing(rank, optimum.solution.deviance, dispersion, r_squared, aic, bic)

    def likelihoods(self, means: Sequence[Mean]) -> tuple[list[Likelihood], float]:
        searches = [self._scatter.for_search(mean, self._core(mean).fit) for mean in means]
        # The mean that fits best tells the dispersion. The others' is swollen by their misfit.
        dispersion = min(dispersion for _, dispersion in searches)
        pairs = zip(means, searches, strict=True)
        return [self._for_comparing(mean, scatter).likelihood for mean, (scatter, _) in pairs], dispersion

    def scoring(self, fullest: Mean, mean_of: Callable[[Design], Mean]) -> Scoring:
        sample = fullest.sample
        family = self._family.on(sample, self._deviance_of_constant)
        scatter, dispersion = self._scatter.for_search(fullest, self._core(fullest, family).fit)

        @lru_cache(1)
        def fit(design: Design) -> Optimum:
            return self._core(mean_of(design), family, is_for_comparing=True).fit(scatter)

        ceilings = None if scatter.moves_estimates else ceilings_for(family, sample, fit)
        return Scoring(sample.n, lambda design: fit(design).likelihood, ceilings, dispersion)


fitter = Regression
