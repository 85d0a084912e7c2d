"""Fitting a curve: alone, jointly across a factor, or for many groups at once."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from regfit import limits
from regfit.errors import DataError, Notice, TooLittleData, UsageError, counted, listing, quoted
from regfit.formula.request import Formula
from regfit.formula.roles import response, role_or
from regfit.formula.rows import Rows, join
from regfit.formula.terms import Term
from regfit.inference.covariance import Covariance
from regfit.inference.estimates import unseen_notices
from regfit.inference.fitted import Fitted
from regfit.inference.residuals import Residuals, Solved, robust_covariance, wants_robust_errors
from regfit.kinds.curve import predictor
from regfit.kinds.curve.descent import CLOSE, descend
from regfit.kinds.curve.doses import antilogarithm
from regfit.kinds.curve.doubts import Doubts, doubts_about, inverse_root
from regfit.kinds.curve.function import Curve, Function
from regfit.kinds.curve.minima import Minima
from regfit.kinds.curve.misfit import misfit_p_values
from regfit.kinds.curve.points import in_order, points_of, survey
from regfit.kinds.curve.problem import Problem, State
from regfit.kinds.curve.report import Curves, Survey
from regfit.kinds.curve.request import assignments, measured_from, read_curves, shared_names
from regfit.kinds.curve.search import grid_starts, group_starts, narrowed
from regfit.kinds.solver import Solver
from regfit.numerics.criteria import complexity
from regfit.numerics.distributions import critical_values, f_tail
from regfit.numerics.double import Array
from regfit.numerics.matrix import Matrix
from regfit.read.columns import Columns
from regfit.results.grouped import Batch
from regfit.results.table import ResultTable
from regfit.runtime.threads import ordered_map
from regfit.sample.grouping import Wave
from regfit.sample.sample import Sample

_ONE = np.zeros(1, int)


class CurveFit(Solver):
    needs_rows = True
    restore = staticmethod(predictor.restore)

    def formula(self, y: str, x: Sequence[str], columns: Columns, notices: list[Notice]) -> Formula:
        formula, self._curves = read_curves(y, x, self.options, columns, notices)
        self._shared, self._hints = shared_names(self.options), assignments(self.options, "start")
        if "anova" in self.options and not formula.factors:
            raise UsageError(
                "--anova compares curves, so it needs a factor in --x, such as --x dose,genotype."
            )
        return formula

    def fit(self, sample: Sample) -> Fitted:
        if len(self._curves) > 1:
            raise UsageError("fit takes one --curve. To choose among several, use regfit select.")
        return self._fit(sample, self._curves[0])

    def select(self, sample: Sample, kept: Sequence[Term]) -> Fitted:
        from regfit.selection.choice import Choice

        if len(self._curves) < 2:
            raise UsageError("select needs two curves or more: repeat --curve.")
        criterion, ranked, notices = self.options.get("criterion", "aic"), [], []
        for curve in self._curves:
            try:
                fitted = self._fit(sample, curve)
            except DataError as error:
                notices.append(Notice("model_skipped", f"{quoted(curve.name)} was passed over: {error}"))
                continue
            likelihood = fitted.statistics["log_likelihood"]
            cost = complexity(criterion, len(fitted.coefficients) + 1, fitted.n)
            ranked.append(
                (float(cost - 2 * (np.inf if likelihood is None else likelihood)), curve.name, fitted)
            )
        if not ranked:
            raise TooLittleData(f"no curve could be fitted. {notices[0].message}")
        ranked.sort(key=lambda each: each[0])
        best = [([name], value) for value, name, _ in ranked]
        return Choice([], "curve", criterion, best, proven_optimal=True, gap=0.0, notices=notices).told_with(
            ranked[0][2]
        )

    def _function(self, curve: Curve, rows: Rows, levels: Sequence[str]) -> Function:
        x = rows.of(curve.inputs[0].base)
        return Function(
            measured_from(curve, float(x.min()), float(x.max()), self._shared), levels, self._shared
        )

    def _fit(self, sample: Sample, curve: Curve) -> Fitted:
        formula, replay = sample.formula, sample.rows
        levels = next(iter(replay.levels(formula.factors).values()), ())
        if len(levels) > limits.MAX_CURVE_LEVELS:
            raise DataError(
                f"--curve takes a factor of at most {limits.MAX_CURVE_LEVELS:,} levels, and there are "
                f"{len(levels):,}. For a curve each, move it from --x to --by."
            )
        searched = limits.SEARCH_ROWS * max(1, len(levels) // 20)
        is_whole = replay.size <= searched
        rows = in_order(join(list(replay.stored())) if is_whole else replay.some(searched), formula)
        function, minimum = self._function(curve, rows, levels), Minima(rows, formula, self._hints).of
        blocks = (
            partial(iter, [rows])
            if is_whole
            else partial(replay.blocks, max(limits.BLOCK_CELLS // (len(curve.symbols) + 4), 512))
        )
        _check_rows(blocks(), formula, function)
        state, problem = minimum(function), _problem(function, blocks, formula, is_whole)
        if not is_whole:
            state = descend(problem, state.parameters[function.linear_size :], _ONE, 100, 1e-17)
        if not np.isfinite(state.rss[0]):
            raise DataError(_undefined(curve))
        found = survey(blocks(), formula, function, state)
        if replay.size <= limits.FEW_ROWS and "cluster" not in self.options:
            every = points_of(join(list(replay.stored())), formula, function)
            found = found._replace(misfit=misfit_p_values(function, every, state, found.n))
        points = points_of(rows, formula, function)
        ranges = (
            grid_starts(Function(function.curve), points)[2] if curve.named and function.nonlinear else None
        )
        doubts = _doubts(problem, state, found, ranges, self.level, is_whole)
        # A level whose own parameter runs off, as a resistant line's EC50 does, only goes without it.
        if not ((levels or _is_bounded(function, state)[0]) and np.isfinite(doubts.root).all()):
            raise TooLittleData(
                "the curve has no best fit: a parameter runs off without limit. Look at a plot, "
                "and try a simpler curve."
            )
        if not curve.named and doubts.is_unknown.any():
            _refuse_tied(Problem(function, points), state)
        solved = _solved(formula, function, state, doubts, found)
        covariance = robust_covariance(sample, solved, self.options) or Covariance(
            np.array([solved.sigma]), found.n - function.size
        )
        fitted = Curves(sample, function, state, found, doubts, covariance, self.level).fitted(0)
        fitted.notices += unseen_notices(covariance, formula.labels.get("cluster"), fitted.coefficients)
        fitted.solved = solved

        def rss_sharing(shared: Sequence[str]) -> tuple[float, int]:
            simpler = Function(
                curve
                if set(shared).intersection(curve.named.at_zero if curve.named else ())
                else function.curve,
                function.levels,
                shared,
            )
            start = minimum(simpler).parameters[simpler.linear_size :]
            return float(
                descend(_problem(simpler, blocks, formula, is_whole), start, _ONE, 100, CLOSE).rss[0]
            ), simpler.size

        fitted.tests = partial(_tests, fitted, function, rss_sharing)
        fitted.by_level = {
            symbol: [function.names[i] for i in function.slots[symbol]]
            for symbol in curve.symbols
            if symbol not in self._shared and function.levels
        }
        return fitted

    def fit_together(self, sample: Sample, wave: Wave) -> Iterator[tuple[list[int], Batch]]:
        formula, curve = sample.formula, self._curves[0]
        if formula.factors or self._hints or len(self._curves) > 1 or wants_robust_errors(self.options):
            return
        function = self._function(curve, wave.rows, ())
        if not function.nonlinear:
            return
        if curve.named and curve.named.needs_doses and (wave.rows.of(curve.inputs[0].base) < 0).any():
            return

        def solve(groups: Array) -> list[tuple[list[int], Batch]]:
            _, rows, is_real = wave.stack(groups)
            rows = in_order(rows, formula, is_real)
            points = points_of(rows, formula, function, is_real)
            problem, ranges = Problem(function, points), None
            if curve.named:
                starts, owners, ranges = grid_starts(function, points)
            else:
                starts, owners = group_starts(function, points)
            state = narrowed(problem, starts, owners, CLOSE)
            x = next(iter(points.inputs.values()))
            is_good = np.isfinite(state.rss) & (np.ptp(points.y, axis=0) > 0) & _is_bounded(function, state)
            is_good &= ((np.diff(x, axis=0) > 0).sum(axis=0) + 1 >= function.size) | (len(points.inputs) > 1)
            if not curve.named:
                is_good &= ~inverse_root(function, state)[1].any(axis=1)
            if not is_good.all():  # the others get their errors one by one
                return solve(groups[is_good]) if is_good.sum() > 1 else []
            found = survey([rows], formula, function, state, is_real)
            misfit = misfit_p_values(function, points, state, found.n)
            found = found._replace(misfit=np.where(is_real.sum(axis=1) <= limits.FEW_ROWS, misfit, np.nan))
            doubts, df = _doubts(problem, state, found, ranges, self.level, True), found.n - function.size
            covariance = Covariance(np.sqrt(state.rss / df), df)
            return [(groups.tolist(), Curves(sample, function, state, found, doubts, covariance, self.level))]

        for solved in ordered_map(solve, wave.like_sized(limits.CURVE_WIDTH, function.size)):
            yield from solved


def _is_bounded(function: Function, state: State) -> Array:
    return np.asarray((np.abs(function.natural(state.parameters)) < 1e100).all(axis=0))


def _problem(function: Function, blocks: Any, formula: Formula, is_whole: bool) -> Problem:
    if is_whole:
        return Problem(function, points_of(next(blocks()), formula, function))
    return Problem(function, lambda: (points_of(rows, formula, function) for rows in blocks()))


def _check_rows(blocks: Iterator[Rows], formula: Formula, function: Function) -> None:
    curve, n, settings, responses = function.curve, 0.0, set[tuple[float, ...]](), set[float]()
    needed = len(curve.symbols)
    for rows in blocks:
        x, y = [rows.of(part.base) for part in curve.inputs], response(rows, formula)
        if curve.named and curve.named.needs_doses:
            advice = (
                f"If that is a logarithm, write {quoted(antilogarithm(curve.inputs[0].label), 200)} in --x."
            )
            rows.refuse(x[0] < 0, f"--curve {curve.name} needs doses from 0 up, not {{}}. {advice}", x[0])
        n += role_or(rows, formula, "frequency", 1.0).sum()
        responses.update((y.min(), y.max()))
        if len(settings) < needed:
            settings.update(zip(*(own.tolist() for own in x), strict=True))
    if n <= function.size:
        raise TooLittleData(
            f"too few rows: {counted(n, 'row')} cannot give {function.size} parameters and their errors."
        )
    if len(responses) == 1:
        raise TooLittleData(
            f"the response {quoted(formula.response.label)} is constant, so there is no curve to fit."
        )
    if len(settings) < needed:
        raise TooLittleData(
            f"too few different values of {listing(part.label for part in curve.inputs)}: "
            f"{len(settings)} cannot give {listing(curve.symbols)}. "
            "Hold some with --fix, or use a simpler curve."
        )


def _undefined(curve: Curve) -> str:
    if curve.named and curve.named.ordered and curve.fixed:
        low, high = curve.named.ordered
        steepness = "hill" if "hill" in curve.named.parameters else "rate"
        return (
            f"with these --fix values, {low} would lie above {high}. "
            f"A falling curve has a negative {steepness}."
        )
    return f"--curve {quoted(curve.name)} has no value in some rows. Check for a log of zero."


def _doubts(
    problem: Problem, state: State, found: Survey, ranges: Array | None, level: float, is_small: bool
) -> Doubts:
    """`ranges` are those of a named curve's trials, by symbol."""
    function, df = problem.function, found.n - problem.function.size
    first = function.linear_size
    sizes = np.where(function.is_log[first:, None], 1.0, np.abs(state.parameters[first:])).T
    if ranges is not None:
        assert function.curve.named is not None
        own = ranges[[function.nonlinear.index(symbol) for symbol in function.symbol_of[first:]]].T
        is_place = [symbol in function.curve.named.places.split() for symbol in function.symbol_of[first:]]
        sizes = np.where(is_place & ~function.is_log[first:], own / 5, sizes)
        # A dose a million times beyond any that was tested has no estimate, whatever its error says.
        natural, tested = function.natural(state.parameters)[first:].T, found.tested.reshape(len(sizes), -1)
        has_run_off = (natural < 1e-6 * tested.min(axis=1)[:, None]) | (
            natural > 1e6 * tested.max(axis=1)[:, None]
        )
        sizes = np.where(is_place & function.is_log[first:] & has_run_off, 0.0, sizes)
    doubts = doubts_about(
        problem, state, df, critical_values(level, df), None if ranges is None and is_small else sizes
    )
    for symbol in function.slots:  # of a flat curve, not even the plateaus: only one of them was seen
        is_flat = found.is_flat.all(axis=1, keepdims=True) if symbol in function.shared else found.is_flat
        doubts.is_unknown[:, function.slots[symbol]] |= is_flat
    return doubts


def _refuse_tied(problem: Problem, state: State) -> None:
    """Parameters that are tied wherever one looks are tied by the formula, and no data could part them."""
    function = problem.function
    nearby = state.parameters[function.linear_size :] * np.array([1.0, 0.93, 1.07, 0.5])
    trials = problem.at(nearby, np.zeros(4, int))
    is_tied = inverse_root(function, trials.take(np.isfinite(trials.rss)))[1].all(axis=0)
    if len(tied := np.flatnonzero(is_tied)) > 1:
        names = listing(function.names[i] for i in function.order if i in tied)
        raise DataError(
            f"{names} cannot be told apart: only a combination of them matters. Hold one with --fix, "
            "or merge them."
        )


def _solved(formula: Formula, function: Function, state: State, doubts: Doubts, found: Survey) -> Solved:
    """The curve as the linear model that it is near its minimum."""
    natural = function.natural(state.parameters)[:, 0]
    levels = dict.fromkeys(formula.factors, function.levels)
    curve = predictor.CurvePredictor(
        names=function.names,
        estimates=[],
        levels=levels,
        parameters=natural,
        ranges=found.ranges[0],
        expr=function.curve.expr,
        slots=function.slots,
    )

    def residuals(rows: Rows) -> Residuals:
        matrix, mean = (
            Matrix(function.size, curve.gradient(rows), np.arange(function.size), []),
            curve.mean(rows),
        )
        return Residuals(matrix, role_or(rows, formula, "weights", 1.0), response(rows, formula) - mean, mean)

    root = doubts.root[0] * np.where(function.is_log, natural, 1.0)[:, None]
    return Solved(formula, float(found.n[0]), function.size, float(state.rss[0]), root, residuals)


def _tests(fitted: Fitted, function: Function, rss_sharing: Any) -> dict[str, ResultTable]:
    """What is lost by sharing each parameter, and by one curve for all."""
    from regfit.inference.effects import TestRow, table_of_tests

    assert fitted.estimates is not None and fitted.solved is not None
    (factor,), free = fitted.sample.formula.factors.values(), list(fitted.by_level)
    covariance, rss, df = fitted.estimates.covariance, fitted.solved.rss, fitted.n - function.size
    rows = []
    for label, symbols in [*((symbol, [symbol]) for symbol in free), (factor.name, free)] if free else []:
        if covariance.name:  # sums of squares would trust the variance that robust errors doubt
            gaps = [fitted.estimates.differences(fitted.by_level[symbol]) for symbol in symbols]
            values, contrasts = (np.concatenate(each) for each in zip(*gaps, strict=True))
            statistic, own_df, p_value = covariance.test_contrasts(values, contrasts)
            rows.append(TestRow(label, len(values), np.nan, statistic, p_value, df_denominator=own_df))
        else:
            simpler, size = rss_sharing([*function.shared, *symbols])
            lost, count = max(simpler - rss, 0.0), function.size - size
            statistic = np.divide(lost / count, rss / df)
            rows.append(
                TestRow(label, count, lost, statistic, f_tail(statistic, count, df), df_denominator=df)
            )
    title = f"{'Robust Wald' if covariance.name else 'F'} tests of sharing each parameter, and all"
    return {"anova": table_of_tests(rows, title, bool(covariance.name))}


SOLVER = CurveFit
