"""A sum of terms on a sample's rows. Its Jacobian is the model matrix."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from regfit.arrays import Array
from regfit.errors import UsageError, listing, quoted
from regfit.fitting.mean.linear import least_squares
from regfit.fitting.parts import (
    LEVEL,
    Described,
    Gls,
    Hypothesis,
    Linearise,
    MayVary,
    Mean,
    Optimum,
    Problem,
    Solution,
    Start,
    Step,
    Tangent,
    Varying,
)
from regfit.formula.design import Design
from regfit.formula.parser import parse_terms
from regfit.formula.roles import response, role_or, values_of
from regfit.formula.rows import Rows
from regfit.formula.terms import Term
from regfit.inference.estimates import (
    baselines,
    collinearity_notices,
    estimate,
    factor_of,
    relations_of,
    too_few_rows,
)
from regfit.inference.residuals import Residuals, Solved
from regfit.model.linear import LinearPredictor
from regfit.numerics.accumulate import Accumulator, Addend
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.double import DD, rounded
from regfit.numerics.matrix import Matrix
from regfit.results.fit import Account
from regfit.results.narrative import sum_of_terms
from regfit.results.table import ResultTable
from regfit.runtime.threads import ordered_map
from regfit.sample.moments import Extent, Moments, Solvable
from regfit.sample.sample import Sample
from regfit.sample.summarise import block_rows, extent_of
from regfit.settings import Folding
lazy from regfit.inference.effects import effects_of, wald_tests
lazy from regfit.sample.large_factor import Eliminated, LargeFactor


class LinearMean(Mean):
    is_linear = True
    tests_title = "Type II {} tests"

    def __init__(
        self,
        sample: Sample,
        design: Design,
        large: LargeFactor | None = None,
        moments: Moments | None = None,
    ) -> None:
        """`large` is a factor to be eliminated, and `moments` are the sample's, if they are known already."""
        self.sample, self._formula = sample, sample.formula
        self._uncentred, self._large, self._moments = design, large, moments

    # A normal response: one pass

    @cached_property
    def _ordinary(self) -> tuple[Solvable, Cholesky, Eliminated | None]:
        eliminated = self._large and self._large.summarise(self.sample.rows, self._formula, self._uncentred)
        sums = eliminated or self._moments or self.sample.moments()
        return sums, factor_of(sums), eliminated

    def least_squares(self, varying: Sequence[Varying]) -> Solution:
        (sums, factor, eliminated), formula = self._ordinary, self._formula
        design = sums.design
        contrast = design.padded(-factor.slopes.hi, 1.0) if factor.rss else np.zeros(design.width)

        def residuals(rows: Rows) -> Residuals:
            matrix = design.matrix(rows, y := response(rows, formula))
            values, weights = matrix.times(contrast), role_or(rows, formula, "weights", 1.0)
            return Residuals(matrix, weights, values, y - values, varying=_columns_of(varying, rows))

        return Solution(factor.slopes, Solved.of(sums, factor, residuals, eliminated), float(factor.rss))

    def held_out(self, folding: Folding) -> tuple[int, float, float]:
        return least_squares.held_out_error(*self.sample.folds(folding))

    # Any other: a pass for each step

    @cached_property
    def _design(self) -> Design:
        return self._uncentred.centred_on(next(self.sample.rows.blocks(block_rows(self._uncentred))), None)

    @cached_property
    def _extent(self) -> Extent:
        return extent_of(self.sample.rows, self._formula)

    def first_guess(self, linearise: Linearise, typical_value: float) -> Start:
        design = self._design
        if (n := int(self._extent.n)) < design.numeric_coefficients:
            raise too_few_rows(n, design)

        def problem(rows: Rows) -> tuple[Residuals, float]:
            working = linearise(rows, None)
            return Residuals(
                design.matrix(rows), working.weights, working.residuals, np.zeros(rows.size)
            ), 0.0

        sums = self._sums(problem)[0]
        sums.check_scale()
        opening = sums.factorise(exact_if_cheap=False)
        constant = np.zeros(len(opening.slopes.hi))
        constant[: design.intercept] = typical_value
        return Start(opening.slopes.hi, constant, opening.rank)

    def at(
        self, rows: Rows, parameters: Array, varying: Sequence[Varying] = (), deviations: Array | None = None
    ) -> Tangent:
        matrix, columns = self._design.matrix(rows), _columns_of(varying, rows)
        values = self.along(matrix, parameters)
        if columns is not None and deviations is not None:
            values += np.einsum("kn,kn->n", columns, deviations)
        return Tangent(values, matrix, columns)

    def along(self, jacobian: Matrix, directions: Array) -> Array:
        return jacobian.times(self._uncentred.padded(directions))

    def solve(self, problem: Problem) -> Step | None:
        sums, eliminated, deviance = self._sums(problem)
        if not np.isfinite(deviance):
            return None
        factor = sums.factorise(exact_if_cheap=False)
        return Step(factor, Solved.of(sums, factor, lambda rows: problem(rows)[0], eliminated), deviance)

    def _sums(self, problem: Problem) -> tuple[Solvable, Eliminated | None, float]:
        """Of the working rows, whose residuals stand in the response's place. Last, their deviance."""
        design, replay, formula = self._design, self.sample.rows, self._formula

        def with_residuals(rows: Rows) -> tuple[Matrix, Array, float]:
            (matrix, weights, residuals, *_), deviance = problem(rows)
            if not np.isfinite(deviance):  # the pass will be thrown away
                weights, residuals = np.ones(rows.size), np.zeros(rows.size)
            rounded(matrix.values)[len(matrix.dense) - 1] = residuals
            return matrix, weights * role_or(rows, formula, "frequency", 1.0), deviance

        if self._large:
            eliminated, deviance = self._large.moments(replay, formula, design, self._extent, with_residuals)
            return eliminated, eliminated, deviance
        accumulator, total = Accumulator(design.width, "lean"), 0.0

        def prepare(rows: Rows) -> tuple[Addend, float]:
            matrix, weights, deviance = with_residuals(rows)
            residuals = rounded(matrix.values)[len(matrix.dense) - 1]

            def build(exact: bool) -> Matrix:
                return (design.matrix(rows, residuals, True) if exact else matrix).weighted(weights)

            return accumulator.prepare(build, rows.size), deviance

        for addend, deviance in ordered_map(prepare, replay.blocks(block_rows(design))):
            total += deviance
            accumulator.add(addend)
        return Moments(formula, design, self._extent, accumulator.total), None, total

    # Results

    def varying_by(self, names: Sequence[str], added: Sequence[Varying]) -> tuple[Varying, ...]:
        slopes = {term.identity: term for term in self._formula.terms if not term.factors}
        named = [term for name in names if name != "1" for term in parse_terms(name, self.sample.columns)]
        for term in (term for term in named if term.identity not in slopes):
            raise UsageError(
                f"--random: {quoted(term.label)} is no numeric term of --x, so it has no slope to vary. "
                f"There are: {listing(slope.label for slope in slopes.values()) or 'none'}. "
                "For a factor's effect, give a second --random, as in 'plate:treatment'."
            )
        return LEVEL, *dict.fromkeys(_slope_of(slopes[term.identity]) for term in named), *added

    def may_vary(self) -> list[MayVary]:
        """A slope that is compared between a factor's levels is tested."""
        terms, found = self._formula.terms, []
        for term in (term for term in terms if len(term.parts) == 1 and term.numerics):
            is_compared = any(other.factors and term.identity < other.identity for other in terms)
            part = term.numerics[0]
            found.append(MayVary(_slope_of(term), part.base, min(part.power + 1, 3), is_compared))
        return found

    def describe(self, optimum: Optimum, level: float) -> Described:
        solution, spread = optimum.solution, optimum.spread
        solved, covariance = solution.solved, spread.covariance
        assert solved.linear is not None
        sums, ordinary = solved.linear
        factor, slopes = _generalised(ordinary, solution.parameters, spread.gls)
        estimates = estimate(sums, factor, slopes, covariance)
        table = estimates.table(level)

        @cache
        def account() -> Account:
            statistics = least_squares.statistics_of(sums, ordinary, estimates.values)[0]._asdict()
            if not covariance.trusts_deviance:
                statistics |= least_squares.overall_test(solved, factor, covariance)
            notices = [] if ordinary.rss else [least_squares.PERFECT_FIT]
            return least_squares.account_of(sums, statistics)._replace(notices=notices)

        fields = estimates.predictor_fields(table)
        if optimum.family.scale.has_normal_errors:
            fields |= {
                "sigma": float(np.sqrt(ordinary.rss / (sums.n - ordinary.rank))),
                "mean_weight": float(sums.mean_weight),
            }
        predictor = LinearPredictor.of(
            sums.design,
            ranges=sums.ranges,
            relations=relations_of(factor),
            **fields | spread.predictor_fields(),
        )
        notices = collinearity_notices(sums, ordinary)
        return Described(
            "linear", estimates, table, predictor, sum_of_terms, account, baselines(sums), notices=notices
        )

    def hypotheses(self) -> list[Hypothesis]:
        @cache
        def mean_of(terms: frozenset[int]) -> LinearMean:
            design = self._uncentred.subset(terms)[0]
            sample = self.sample.under(self._formula._replace(terms=design.terms))
            return LinearMean(sample, design, self._large and self._large.among(design))

        found = []
        for label, tested, others in effects_of(self._uncentred):
            is_whole = len(tested + others) == len(self._uncentred.terms)
            larger = None if is_whole else mean_of(frozenset(tested + others))
            found.append(Hypothesis(label, mean_of(frozenset(others)), larger))
        return found

    def wald_tests(self, optimum: Optimum, described: Described) -> dict[str, ResultTable]:
        solution, spread = optimum.solution, optimum.spread
        assert solution.solved.linear is not None
        sums, ordinary = solution.solved.linear
        factor, slopes = _generalised(ordinary, solution.parameters, spread.gls)
        is_normal = optimum.family.scale.has_normal_errors
        given_slopes, eliminated = None if is_normal else slopes.hi, solution.solved.eliminated
        tests = {"anova": wald_tests(sums.design, factor, spread.covariance, given_slopes, eliminated)}
        return tests | (
            {"variation": least_squares.variation_of(sums, factor)} if is_normal and not spread.gls else {}
        )


def _slope_of(term: Term) -> Varying:
    return Varying(term.label, term, words=f"the slope of {term.label}")


def _columns_of(varying: Sequence[Varying], rows: Rows) -> Array | None:
    """The values of those terms, and ones for the level."""
    columns = [
        values_of(each.key, rows) if isinstance(each.key, Term) else np.ones(rows.size) for each in varying
    ]
    return np.array(columns) if columns else None


def _generalised(ordinary: Cholesky, slopes: DD, gls: Gls | None) -> tuple[Cholesky, DD]:
    """The factor and the slopes of generalised least squares, in the design's working basis."""
    if gls is None:
        return ordinary, slopes
    size, live = len(gls.live), np.ix_(gls.live, gls.live)
    upper = np.eye(size + 1)
    inverse = np.eye(size)
    shift = np.zeros(size)
    upper[live], inverse[live], shift[gls.live] = gls.upper, gls.root, gls.shift
    r, change = ordinary.r.copy(), ordinary.root.hi @ shift
    r[:-1, -1] += shift
    r[-1, -1] = np.sqrt(gls.rss)
    factor = ordinary._replace(
        r=upper @ r, root=DD(ordinary.root.hi @ inverse), slopes=ordinary.slopes + change
    )
    return factor, slopes + change
