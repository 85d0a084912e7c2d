"""A curve on a sample's rows. Its first guess is a global search, which for least squares is the answer."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import DataError, Notice, TooLittleData, UsageError, listing, quoted
from regfit.fitting.mean.curve.descent import descend
from regfit.fitting.mean.curve.doubts import Doubts, doubts_of, inverse_root, is_bounded, refuse_tied
from regfit.fitting.mean.curve.function import Curve, Function
from regfit.fitting.mean.curve.minima import Minima
from regfit.fitting.mean.curve.misfit import misfit_p_values, rejected_share
from regfit.fitting.mean.curve.points import Observe, Survey, as_measured, points_of, survey
from regfit.fitting.mean.curve.problem import Problem as CurveProblem
from regfit.fitting.mean.curve.problem import State
from regfit.fitting.mean.curve.refusals import check_rows, why_undefined
from regfit.fitting.mean.curve.report import Curves
from regfit.fitting.mean.curve.search import grid_starts
from regfit.fitting.parts import (
    LEVEL,
    Described,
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
from regfit.formula.derivatives import Dual, differentiate, variable
from regfit.formula.expressions import Expr, parameter, undo
from regfit.formula.roles import response, role_or, total_weights
from regfit.formula.rows import Rows, join
from regfit.inference.residuals import Residuals, Solved
from regfit.numerics.cholesky import factorise
from regfit.numerics.double import DD, rounded
from regfit.numerics.matrix import Indicators, Matrix
from regfit.results.table import ResultTable
from regfit.runtime.threads import ordered_map
from regfit.sample.moments import Extent
from regfit.sample.sample import Sample
from regfit.sample.summarise import extent_of
lazy from regfit.inference.effects import TestRow, table_of_tests

_ONE = np.zeros(1, int)
_LONGEST_LOG_STEP = 1.0
_IDLE = 1e-12  # of the residuals' sum of squares: a positive parameter with less effect has run off


class CurveMean(Mean):
    is_linear = False
    tests_title = "{} tests of sharing each parameter, and all"

    def __init__(
        self,
        sample: Sample,
        curve: Curve,
        function: Function,
        hints: Mapping[str, float],
        minima: Minima | None = None,
    ) -> None:
        """`curve` is as it was asked for, where the function's may be measured from another origin."""
        self.sample = sample
        self._formula = sample.formula
        self._curve = curve
        self._function = function
        self._hints, self._minima = hints, minima
        self._expr = function.curve.on_model_scale(function.curve.expr)
        searched = limits.SEARCH_ROWS * max(1, len(function.levels) // 20)
        self._is_small = sample.rows.size <= searched
        self._searched = join(list(sample.rows.stored())) if self._is_small else sample.rows.some(searched)

    def _blocks(self) -> Iterator[Rows]:
        size = max(limits.BLOCK_CELLS // (len(self._curve.symbols) + 4), 512)
        return iter([self._searched]) if self._is_small else self.sample.rows.blocks(size)

    def _problem(self, observe: Observe) -> CurveProblem:
        formula, function = self._formula, self._function
        if self._is_small:
            return CurveProblem(function, points_of(self._searched, formula, function, observe))
        return CurveProblem(
            function, lambda: (points_of(rows, formula, function, observe) for rows in self._blocks())
        )

    def _search(self, minima: Minima) -> State:
        check_rows(self._blocks(), self._formula, self._function)
        if not np.isfinite((state := minima.of(self._function)).rss[0]):
            raise DataError(why_undefined(self._curve))
        return state

    @cached_property
    def _least_squares_state(self) -> State:
        observe = as_measured(self._formula)
        self._minima = self._minima or Minima(self._searched, self._formula, observe, self._hints)
        state = self._search(self._minima)
        if not self._is_small:
            state = descend(
                self._problem(observe), state.parameters[self._function.linear_size :], _ONE, 100, 1e-17
            )
        if not np.isfinite(state.rss[0]):
            raise DataError(why_undefined(self._curve))
        return state

    def _solved(self, rss: float, root: Array, residuals: Callable[[Rows], Residuals]) -> Solved:
        n, log_weights, _ = self._extent
        return Solved(
            self._formula, float(n), self._function.size, rss, root, residuals, log_weights=float(log_weights)
        )

    @cached_property
    def _extent(self) -> Extent:
        return extent_of(self.sample.rows, self._formula)

    def least_squares(self, varying: Sequence[Varying]) -> Solution | None:
        if self._curve.both_sides:
            return None
        state, formula = self._least_squares_state, self._formula
        parameters, rss = state.parameters[:, 0], float(state.rss[0])

        def residuals(rows: Rows) -> Residuals:
            values, jacobian, _ = self.at(rows, parameters)
            return Residuals(
                jacobian, role_or(rows, formula, "weights", 1.0), response(rows, formula) - values, values
            )

        return Solution(
            DD(parameters), self._solved(rss, inverse_root(self._function, state)[0][0], residuals), rss
        )

    def _on_curve_scale(self, values: Array, residuals: Array, weights: Array) -> tuple[Array, Array]:
        """The working response and weights about those values, without any transform of both sides."""
        if not (transform := self._curve.both_sides):
            return values + residuals, weights
        heights, height = undo(transform.base)[1](values), parameter("height")
        slopes = differentiate(self._curve.on_model_scale(height), {height: variable("", heights)})[1][""]
        return heights + residuals / slopes, weights * slopes**2

    def first_guess(self, linearise: Linearise, typical_value: float) -> Start:
        def observe(rows: Rows) -> tuple[Array, Array]:
            working = linearise(rows, None)
            # Weights that follow the noise of each reading would mislead the search if taken in full.
            return self._on_curve_scale(working.residuals, np.zeros(rows.size), np.sqrt(working.weights))

        minima = Minima(self._searched, self._formula, observe, self._hints)
        state, points = self._search(minima), minima.points(self._function)
        level_line = points._replace(y=np.full(points.y.shape, points.y.mean()))
        safe = CurveProblem(self._function, level_line).at(
            state.parameters[self._function.linear_size :], _ONE
        )
        return Start(state.parameters[:, 0], safe.parameters[:, 0], 0)

    def at(
        self, rows: Rows, parameters: Array, varying: Sequence[Varying] = (), deviations: Array | None = None
    ) -> Tangent:
        function = self._function
        levels = next((rows.level_index(key, function.levels) for key in self._formula.factors), None)
        departures = (
            {}
            if deviations is None
            else {each.key: row for each, row in zip(varying, deviations, strict=True)}
        )
        known: dict[Expr, Dual] = {part.base: (rows.of(part.base), {}) for part in self._curve.inputs}
        for symbol, slots in function.slots.items():
            value = parameters[slots[0] if levels is None else slots[levels]] + departures.get(symbol, 0.0)
            if symbol in self._curve.positive:  # it is held as its logarithm
                known[parameter(symbol)] = (natural := np.exp(value)), {symbol: natural}
            else:
                known[parameter(symbol)] = variable(symbol, value)
        values, by_symbol = differentiate(self._expr, known)
        common = [symbol for symbol in function.slots if levels is None or symbol in function.shared]
        separate = [symbol for symbol in function.slots if symbol not in common]
        slopes = np.array([np.broadcast_to(by_symbol[symbol], rows.size) for symbol in common + separate])
        slopes[~np.isfinite(slopes)] = 0.0  # where the curve has levelled off, as at a dose of zero
        runs = [
            Indicators(int(function.slots[symbol][0]), len(function.levels), levels)
            for symbol in separate
            if levels is not None
        ]
        jacobian = Matrix(
            function.size, slopes, np.array([function.slots[symbol][0] for symbol in common], int), runs
        )
        by_key: dict[Hashable, Array] = dict(
            zip([None, *common, *separate], [np.ones(rows.size), *slopes], strict=True)
        )
        of_varying = np.array([by_key[each.key] for each in varying]) if varying else None
        return Tangent(values + departures.get(None, 0.0), jacobian, of_varying)

    def along(self, jacobian: Matrix, directions: Array) -> Array:
        return jacobian.times(directions)

    def limited(self, step: Array) -> Array:
        return step / max(
            float(np.abs(step[self._function.is_log]).max(initial=0.0)) / _LONGEST_LOG_STEP, 1.0
        )

    def solve(self, problem: Problem) -> Step | None:
        size = self._function.size

        def products(rows: Rows) -> tuple[Array, float]:
            (jacobian, weights, residuals, *_), deviance = problem(rows)
            values = np.insert(rounded(jacobian.values), len(jacobian.dense), residuals, axis=0)
            columns = Matrix(size + 1, values, np.append(jacobian.dense, size), jacobian.sparse)
            return rounded(
                columns.weighted(weights * role_or(rows, self._formula, "frequency", 1.0)).cross_product()
            ), deviance

        gram, deviance = np.zeros((size + 1, size + 1)), 0.0
        for block_gram, block_deviance in ordered_map(products, self._blocks()):
            gram, deviance = gram + block_gram, deviance + block_deviance
        if not np.isfinite(deviance + gram.sum()):
            return None
        idle = np.flatnonzero(self._function.is_log & (np.diag(gram)[:-1] < _IDLE * gram[-1, -1]))
        gram[idle], gram[:, idle] = 0.0, 0.0
        factor = factorise(DD(gram), np.diag(gram), has_ones=False, exact_if_cheap=False)
        return Step(
            factor, self._solved(float(factor.rss), factor.root.hi, lambda rows: problem(rows)[0]), deviance
        )

    def _varying(self, symbol: str) -> Varying:
        is_log = symbol in self._curve.positive
        return Varying(symbol, symbol, is_log, f"log {symbol}" if is_log else symbol)

    def varying_by(self, names: Sequence[str], added: Sequence[Varying]) -> tuple[Varying, ...]:
        symbols = self._curve.symbols
        for name in (name for name in names if name not in ("1", *symbols)):
            raise UsageError(
                f"--random: {quoted(name)} is none of the curve's parameters: {listing(symbols)}."
            )
        named = [LEVEL if name == "1" else self._varying(name) for name in dict.fromkeys(names)]
        return (*named, *added) or (LEVEL,)

    def may_vary(self) -> list[MayVary]:
        """Every parameter is a result in itself. A group needs three settings to show a curve."""
        along = self._curve.inputs[0].base
        return [MayVary(self._varying(symbol), along, 3, True) for symbol in self._curve.symbols]

    def describe(self, optimum: Optimum, level: float) -> Described:
        solution, spread, function = optimum.solution, optimum.spread, self._function
        parameters, root = solution.parameters.hi, solution.solved.root.copy()
        if gls := spread.gls:
            parameters = parameters + root[:, gls.live] @ gls.shift
            root[:, gls.live] = root[:, gls.live] @ gls.root
        is_normal = optimum.family.scale.has_normal_errors
        if is_normal and not self._curve.both_sides and not optimum.scatter.moves_estimates:
            observe, state = as_measured(self._formula), self._least_squares_state
        else:  # what the data leave open is judged on the last working rows
            observe = partial(self._working, spread.solved, parameters)
            state = self._problem(observe).at(parameters[function.linear_size :, None], _ONE)
        found = survey(self._blocks(), self._formula, function, observe, state)
        notices = []
        # Under random effects or clusters, the rows are too much alike for these tests.
        if (rows := self.sample.few_rows) and spread.unasked:
            points = points_of(rows, self._formula, function, observe)
            if rejected := rejected_share(function, points, state, float(found.n[0])):
                message = (
                    f"The data reject --share (p = {rejected[1]:.2g}): the levels differ in "
                    f"{rejected[0]}, which biases the other parameters. Take {rejected[0]} out of --share."
                )
                notices.append(Notice("share_rejected", message))
            else:
                found = found._replace(misfit=misfit_p_values(function, points, state, found.n))
        doubts = self._doubts(observe, state, found, level)
        doubts = doubts._replace(root=root[None], is_unknown=doubts.is_unknown | ~root.any(axis=1))
        if is_normal and (self._curve.both_sides or optimum.scatter.moves_estimates):
            found = self._on_model_scale(found)
        state = state._replace(parameters=parameters[:, None], rss=np.array([solution.deviance]))
        curves = Curves(self._formula, function, state, found, doubts, spread.covariance, level)
        not_normal = {} if is_normal else {"sigma": None, "mean_weight": None}
        described = curves.described(0, spread.covariance, not_normal | spread.predictor_fields())
        has_wrong_shape = bool(notices) or curves.misses(0)
        return described._replace(notices=[*notices, *described.notices], has_wrong_shape=has_wrong_shape)

    def _working(self, solved: Solved, parameters: Array, rows: Rows) -> tuple[Array, Array]:
        residuals = solved.residuals(rows)
        return self._on_curve_scale(self.at(rows, parameters).values, residuals.values, residuals.weights)

    def _doubts(self, observe: Observe, state: State, found: Survey, level: float) -> Doubts:
        function, curve = self._function, self._curve
        points = points_of(self._searched, self._formula, function, observe)
        ranges = (
            grid_starts(Function(function.curve), points)[2] if curve.named and function.nonlinear else None
        )
        doubts = doubts_of(self._problem(observe), state, found, ranges, level, self._is_small)
        # A level whose own parameter runs off, as a resistant line's EC50 does, only goes without it.
        if not ((function.levels or is_bounded(function, state)[0]) and np.isfinite(doubts.root).all()):
            raise TooLittleData(
                "the curve has no best fit: a parameter runs off without limit. Look at a plot, "
                "and try a simpler curve."
            )
        if not curve.named and doubts.is_unknown.any():
            refuse_tied(CurveProblem(function, points), state)
        return doubts

    def _on_model_scale(self, found: Survey) -> Survey:
        """With the response's own weight and sum of squares, in place of the working rows'."""
        sums, origin = np.zeros(3), response(self._searched, self._formula)[0]
        for rows in self._blocks():
            y, weights = response(rows, self._formula) - origin, total_weights(rows, self._formula)
            sums += np.array([np.ones(rows.size), y, y * y]) @ (
                np.ones(rows.size) if weights is None else weights
            )
        return found._replace(weight=sums[:1], total_squares=sums[2:] - sums[1] ** 2 / sums[0])

    def _sharings(self) -> list[tuple[str, list[str]]]:
        """Each parameter that the levels do not share, and then all of them, under the factor's name."""
        (factor,) = self._formula.factors.values()
        free = [symbol for symbol in self._curve.symbols if symbol not in self._function.shared]
        return [*((symbol, [symbol]) for symbol in free), (factor.name, free)]

    def hypotheses(self) -> list[Hypothesis]:
        found = []
        function = self._function
        at_zero = self._curve.named.at_zero if self._curve.named else {}
        for label, symbols in self._sharings():
            curve = self._curve if at_zero.keys() & symbols else function.curve
            simpler = Function(curve, function.levels, [*function.shared, *symbols])
            found.append(
                Hypothesis(
                    label, CurveMean(self.sample, self._curve, simpler, self._hints, self._minima), None
                )
            )
        return found

    def wald_tests(self, optimum: Optimum, described: Described) -> dict[str, ResultTable]:
        rows, covariance = [], optimum.spread.covariance
        # A parameter that must be positive is tested as --compare tests it, by its ratios.
        estimates = described.estimates if covariance.name else described.estimates.with_logs()
        for label, symbols in self._sharings():
            gaps = [estimates.differences(described.by_level[symbol]) for symbol in symbols]
            values, contrasts = (np.concatenate(parts) for parts in zip(*gaps, strict=True))
            statistic, df, p_value = covariance.test_contrasts(values, contrasts)
            rows.append(TestRow(label, len(values), np.nan, statistic, p_value, df_denominator=df))
        return {
            "anova": table_of_tests(
                rows, self.tests_title.format("Robust Wald" if covariance.name else "Wald"), True
            )
        }
