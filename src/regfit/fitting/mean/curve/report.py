"""Fitted curves as tables and notices: one, or a batch of groups. Arrays here have the groups first."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.errors import Notice, listing
from regfit.fitting.mean.curve.doubts import Doubts
from regfit.fitting.mean.curve.function import Function
from regfit.fitting.mean.curve.named import Derived
from regfit.fitting.mean.curve.points import Survey
from regfit.fitting.mean.curve.problem import State
from regfit.fitting.mean.curve.request import built_in_formula
from regfit.fitting.parts import Described
from regfit.formula.derivatives import Dual, differentiate, variable
from regfit.formula.expressions import Expr, parameter
from regfit.formula.request import Formula
from regfit.inference.covariance import Covariance
from regfit.inference.estimates import Estimates, tell_derived
from regfit.limits import UNASKED_ALARM
from regfit.model.curve import CurvePredictor
from regfit.numerics.criteria import complexity, log_likelihood
from regfit.numerics.roots import find_roots
from regfit.results.document import Sentence
from regfit.results.fit import Account, Fit
from regfit.results.table import Column, ResultTable, plain

_STATISTICS = (
    "R² = {r_squared:near_one}",
    "σ = {sigma:number} on {df_residual:thousands} df",
    "AIC = {aic:fixed}",
    "BIC = {bic:fixed}",
)
_BRIEF = (Column("statistics.r_squared", "R²"), Column("statistics.sigma", "σ"))


class Curves:
    """The estimates of one curve for each of some groups."""

    def __init__(
        self,
        formula: Formula,
        function: Function,
        state: State,
        survey: Survey,
        doubts: Doubts,
        covariance: Covariance,
        level: float,
    ) -> None:
        self._formula = formula
        self._function = function
        self._survey = survey
        self._level = level
        self.size = len(state.rss)
        self._natural = function.natural(state.parameters).T
        self._root = doubts.root * np.where(function.is_log, self._natural, 1.0)[..., None]
        names, values, gradients, is_log = self._quantities()
        contrasts = gradients @ self._root
        is_unknown, is_open = doubts._replace(root=self._root).of(contrasts, gradients)
        is_open[:, : function.size] = doubts.is_open[:, function.order]
        self._names, self._exists = names, np.isfinite(values) | (np.arange(len(names)) < function.size)
        self._is_unknown, self._is_open = (
            is_unknown & self._exists,
            is_open & (self._exists & ~is_unknown)[..., None],
        )
        self._values = np.where(is_unknown, np.nan, values)
        self._estimates = Estimates(
            names, self._values, contrasts, self._natural, self._root, covariance, is_log, self._is_open
        )
        self._all = self._estimates.table(level)
        self._all.columns = [each for each in self._all.columns if each.key not in ("statistic", "p_value")]
        rows = np.arange(len(self._all)).reshape(self.size, -1)[:, : function.size]
        self.tables = {
            "coefficients": self._all.take(rows.ravel()),
            "statistics": self._statistics(state.rss),
        }
        self._is_outside = self._outside()
        is_odd = self._is_unknown | self._is_open.any(axis=-1) | self._is_outside
        self._misfit = np.full(self.size, np.nan) if survey.misfit is None else survey.misfit
        self.noticed = set(np.flatnonzero(is_odd.any(axis=1) | (self._misfit < UNASKED_ALARM)).tolist())

    def _quantities(self) -> tuple[list[str], Array, Array, Array]:
        """Of parameters and derived values: names, values, (groups, k, p) gradients, which are positive."""
        function, curve = self._function, self._function.curve
        named = curve.named
        found: dict[str, tuple[Dual, bool]] = {}
        derived: dict[str, dict[str, tuple[Dual, bool]]] = {}
        self._level_of: dict[str, int] = {}  # by name; -1 for what all levels share
        self._symbol_of = dict(zip(function.names, function.symbol_of, strict=True))
        for level in range(max(len(function.levels), 1)):
            suffix = f"[{function.levels[level]}]" if function.levels else ""
            known: dict[Expr, Dual] = {
                parameter(name): (value, {}) for name, value in (*curve.fixed.items(), ("x0", curve.origin))
            }
            numbers = {symbol: int(slots[level]) for symbol, slots in function.slots.items()}
            known |= {
                parameter(symbol): variable(str(i), self._natural[:, i]) for symbol, i in numbers.items()
            }
            for symbol, i in numbers.items():
                text = named.at_zero.get(symbol) if named and curve.origin else None
                dual = differentiate(built_in_formula(text), known) if text else known[parameter(symbol)]
                found[function.names[i]] = dual, symbol in curve.positive
                self._level_of[function.names[i]] = level if function.names[i] != symbol else -1
            for each in named.derived if named else ():
                dual = known[parameter(each.name)] = self._derive(each, known, self._survey.tested[:, level])
                is_common = all(function.symbol_of[int(i)] in function.shared for i in dual[1])
                name = each.name + ("" if is_common else suffix)
                if dual[1]:
                    derived.setdefault(each.name, {})[name] = dual, each.is_positive
                    self._level_of[name], self._symbol_of[name] = -1 if is_common else level, each.name
        every = {function.names[i]: found[function.names[i]] for i in function.order}
        every |= {
            name: level_names for by_level in derived.values() for name, level_names in by_level.items()
        }
        gradients = np.zeros((self.size, len(every), function.size))
        for row, ((_, slopes), _) in enumerate(every.values()):
            for number, slope in slopes.items():
                gradients[:, row, int(number)] = slope
        values = np.column_stack([dual[0] for dual, _ in every.values()])
        return (
            list(every),
            values,
            np.nan_to_num(gradients),
            np.array([is_log for _, is_log in every.values()]),
        )

    def _derive(self, derived: Derived, known: dict[Expr, Dual], tested: Array) -> Dual:
        expr = built_in_formula(derived.formula)
        if not derived.is_root:
            value, slopes = differentiate(expr, known)
            return np.where((value > 0) | (not derived.is_positive), value, np.nan), slopes
        given = {key: dual for key, dual in known.items() if key.op == "parameter"}

        def height(log_x: Array, which: Array) -> Any:
            parameter_values = {
                key: ((value * np.ones(self.size))[which], dict[str, Any]())
                for key, (value, _) in given.items()
            }
            return differentiate(expr, parameter_values | {parameter("x"): (np.exp(log_x), {})})[0]

        each = np.arange(self.size)
        grid = np.linspace(np.log(tested[:, 0]) - 9, np.log(tested[:, 1]) + 9, 120)
        falls = ((heights := height(grid, each))[:-1] > 0) & (heights[1:] <= 0)
        cell = len(falls) - 1 - falls[::-1].argmax(axis=0)
        root = np.where(
            falls.any(axis=0), np.exp(find_roots(height, grid[cell, each], grid[cell + 1, each])), np.nan
        )
        slopes = dict(differentiate(expr, given | {parameter("x"): variable("x", root)})[1])
        by_x = slopes.pop("x")
        return root, {name: -slope / by_x for name, slope in slopes.items()}

    def _statistics(self, rss: Array) -> ResultTable:
        n, size = self._survey.n, self._function.size
        likelihood = log_likelihood(rss, n, self._survey.log_weights)
        criteria = {name: complexity(name, size + 1, n) - 2 * likelihood for name in ("aic", "bic")}
        fit = {"r_squared": 1 - rss / self._survey.total_squares, "sigma": np.sqrt(rss / (n - size))}
        return ResultTable(
            fit | {"df_residual": (n - size).astype(int), "log_likelihood": likelihood} | criteria
        )

    def _tested(self, name: str) -> Array:
        tested, level = self._survey.tested, self._level_of[name]
        return (
            np.column_stack([tested[..., 0].min(axis=1), tested[..., 1].max(axis=1)])
            if level < 0
            else tested[:, level]
        )

    def _outside(self) -> Array:
        named, outside = self._function.curve.named, np.zeros(self._values.shape, bool)
        for i, name in enumerate(self._names):
            if named and self._symbol_of[name] in named.places.split():
                low, high = self._tested(name).T
                outside[:, i] = (self._values[:, i] < low) | (self._values[:, i] > high)
        return outside

    def misses(self, place: int) -> bool:
        return bool(self._misfit[place] < UNASKED_ALARM)

    def notices(self, place: int) -> list[Notice]:
        if place not in self.noticed:
            return []
        names, notices = np.array(self._names), []
        if self.misses(place):
            named = self._function.curve.named
            message = (
                f"The curve misses the data (lack of fit, p = {self._misfit[place]:.2g}), so its parameters "
                f"are biased. Look at --plot, and try {named.instead if named else 'another formula'}."
            )
            notices.append(Notice("lack_of_fit", message))
        if len(unknown := names[self._is_unknown[place]]):
            message = f"No estimate for {listing(unknown)}: {self._cause(place, unknown)}"
            notices.append(Notice("not_estimable", message))
        if len(unbounded := names[self._is_open[place].any(axis=1)]):
            message = (
                f"The interval of {listing(unbounded)} is open: "
                "values far beyond the estimate fit about as well. "
                f"{self._cause(place, unbounded).capitalize()}"
            )
            notices.append(Notice("open_interval", message))
        for name in names[self._is_outside[place]]:
            low, high = self._tested(name)[place]
            message = (
                f"{name} lies outside the tested range, {low:.4g} to {high:.4g}: it is an extrapolation."
            )
            notices.append(Notice("outside_range", message))
        return notices

    def _cause(self, place: int, names: Array) -> str:
        function, symbols = self._function, {self._symbol_of[name] for name in names}
        if not function.curve.named:
            return "these rows do not pin down every parameter. Hold one with --fix, or use a simpler curve."
        if self._survey.is_flat[place].any():
            return "the response is flat, so a level line fits about as well as the curve."
        if symbols.intersection(function.linear):
            return (
                "the data do not reach the curve's plateau. Extend the range, or hold the plateau with --fix."
            )
        return "too few values lie where the curve bends, as in a step between two doses. Add some there."

    def _half_doses(self, place: int) -> dict[str, float | None]:
        levels = [*self._function.levels, ""] if self._function.levels else ["", ""]
        return {
            levels[self._level_of[name]]: plain(value)
            for name, value, exists in zip(self._names, self._values[place], self._exists[place], strict=True)
            if exists and self._symbol_of[name] == "ec50"
        }

    def described(self, place: int, covariance: Covariance, predictor_fields: Mapping[str, Any]) -> Described:
        """One group's curve. `predictor_fields` are any that differ from those of least squares."""
        function, curve, survey = self._function, self._function.curve, self._survey
        size = function.size
        count = len(self._names)
        order = function.order
        exists = self._exists[place]
        every_row = self._all[place * count : (place + 1) * count]
        statistics = self.tables["statistics"][place]
        estimates = Estimates(
            np.array(self._names)[exists].tolist(),
            self._values[place, exists],
            self._estimates.contrasts[place, exists],
            self._natural[place, order],
            self._root[place, order],
            covariance,
            self._estimates.is_log[exists],
            self._is_open[place, exists],
        )
        table = every_row[:size]
        of_least_squares = {
            "sigma": statistics.sigma,
            "mean_weight": float(survey.weight[place] / survey.n[place]),
        }
        predictor = CurvePredictor(
            names=self._names[:size],
            levels=dict.fromkeys(self._formula.factors, function.levels),
            ranges=survey.ranges[place],
            expr=curve.on_model_scale(curve.expr),
            slots={symbol: np.argsort(order)[slots] for symbol, slots in function.slots.items()},
            **{**estimates.predictor_fields(table), **of_least_squares, **predictor_fields},
        )
        title = f"{curve.named.title} curve" if curve.named else "Nonlinear least squares"
        title += "".join(f", {name} fixed at {value:g}" for name, value in curve.fixed.items())
        text = f"{curve.both_sides.base.op}({curve.text})" if curve.both_sides else curve.text
        return Described(
            "curve",
            estimates,
            table,
            predictor,
            partial(_equation, text),
            lambda: Account(title, {"name": "curve"}, statistics._asdict(), _STATISTICS, _BRIEF),
            {"curve": curve.name, "fixed": dict(curve.fixed) or None},
            title.replace("Nonlinear least squares", "Nonlinear regression"),
            self.notices(place),
            {"derived": every_row.take(size + np.flatnonzero(exists[size:]))} if exists[size:].any() else {},
            (tell_derived,),
            {
                symbol: [function.names[i] for i in function.slots[symbol]]
                for symbol in curve.symbols
                if symbol not in function.shared and function.levels
            },
            self._half_doses(place),
            function.linear,
            starts_at_origin=bool(curve.named and curve.named.starts_at_origin),
        )


def _equation(text: str, fit: Fit, _digits: int | None) -> Sentence:
    return Sentence([f"{fit.response} =", text], "bold")
