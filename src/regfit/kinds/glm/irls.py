"""Fit a generalised linear model by iteratively reweighted least squares over the replay."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from regfit.errors import DataError, listing, quoted
from regfit.formula.design import Design, with_baseline_first
from regfit.formula.roles import response, role, role_or
from regfit.formula.rows import Rows
from regfit.formula.terms import Factor
from regfit.inference.residuals import Residuals, Solved
from regfit.kinds.glm.scale import LinkScale
from regfit.numerics.accumulate import Accumulator, Addend
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.double import DD, Array, rounded
from regfit.numerics.matrix import Matrix
from regfit.runtime import progress
from regfit.runtime.threads import ordered_map
from regfit.sample.moments import Moments
from regfit.sample.sample import Sample
from regfit.sample.summarise import Extent, block_rows, leaf_slots

if TYPE_CHECKING:
    from regfit.sample.large_factor import LargeFactor

MAX_PASSES = 300
SUSPICIOUS_PASSES = 8  # a fit still moving after this many may be running off to infinity
TOLERANCE = 1e-16  # the mean squared step of the linear predictor, in units of the residuals


class Converged(NamedTuple):
    moments: Moments
    factor: Cholesky
    solved: Solved
    slopes: DD
    deviance: float


class Glm:
    """A response, its family and its rows. `fit` takes any design on them."""

    def __init__(self, sample: Sample, family: str, link: str) -> None:
        replay, formula = self.replay, self.formula = sample.rows, sample.formula
        outcomes, self._large = None, sample.large
        if isinstance(formula.response, Factor):
            if len(names := replay.level_names(formula.response.key)) != 2:
                raise DataError(
                    f"a {family} response needs two levels, but {quoted(formula.response.name)} has "
                    f"{len(names):,}: {listing(names)}."
                )
            outcomes = with_baseline_first(formula.response, names)
        self.scale = LinkScale(formula, family, link, outcomes)
        self.family, self.link = self.scale.family, self.scale.link
        self._curvature = self.family.true_curvature(link)
        extent, sums = None, np.zeros(4)
        for own_extent, own_sums in replay.map(self._survey, 16):
            extent, sums = own_extent.merged(extent), sums + own_sums
        assert extent is not None
        self.extent = extent
        self.weight, weighted_sum, self._saturated, self._offset_sum = sums.tolist()
        self.mean = weighted_sum / (self.weight or 1)
        if self.family.edges(np.array(self.mean)):
            raise DataError(
                f"the response {quoted(formula.response.label)} is constant, so there is nothing to explain."
            )

    def observe(self, rows: Rows) -> tuple[Array, Array]:
        """The response as a mean, and the prior weight of each copy of the row."""
        weights, trials = role_or(rows, self.formula, "weights", 1.0), role(rows, self.formula, "trials")
        return self.scale.observed(rows), weights if trials is None else weights * trials

    def _survey(self, rows: Rows) -> tuple[Extent, Array]:
        (y, weights), trials = self.observe(rows), role(rows, self.formula, "trials")
        counts = y if trials is None else response(rows, self.formula)
        self.family.check(rows, counts, trials)
        frequency = role_or(rows, self.formula, "frequency", 1.0)
        saturated = self.family.saturated(counts, trials) * role_or(rows, self.formula, "weights", 1.0)
        parts = (weights, weights * y, saturated, weights * role_or(rows, self.formula, "offset", 0.0))
        return Extent.of(rows, self.formula, leaf_slots(rows, self.formula)), np.array(
            [frequency @ part for part in parts]
        )

    def log_likelihood(self, deviance: float) -> float:
        return self.family.log_likelihood(self._saturated, deviance, self.weight)

    def null_deviance(self) -> float:
        intercept = self.formula.intercept
        if intercept and "offset" in self.formula.roles:
            return self.fit(Design((), True, {})).deviance

        def work(rows: Rows) -> float:
            y, weights = self.observe(rows)
            mean = (
                self.mean
                if intercept
                else self.family.admit(self.link.inverse(role_or(rows, self.formula, "offset", 0.0)))
            )
            return 2 * float(
                (weights * role_or(rows, self.formula, "frequency", 1.0))
                @ self.family.half_deviance(y, np.asarray(mean))
            )

        return sum(self.replay.map(work, 16))

    def _linearise(
        self, rows: Rows, design: Design, slopes: Array | None, by_newton: bool = False
    ) -> tuple[Residuals, float]:
        """The least-squares problem for the step from `slopes`, and the deviance there.

        With no slopes yet, the data themselves are the first guess at the means.
        """
        matrix, (y, weights) = design.matrix(rows), self.observe(rows)
        offset = role_or(rows, self.formula, "offset", 0.0)
        eta = (
            self.link.forward(self.family.start(y, weights))
            if slopes is None
            else matrix.times(design.padded(slopes)) + offset
        )
        mean = self.family.admit(self.link.inverse(eta))
        slope = self.link.slope(eta, mean)
        residuals = (y - mean) / slope + (eta - offset if slopes is None else 0.0)
        frequency = role(rows, self.formula, "frequency")
        deviance = 2 * float(
            (weights if frequency is None else weights * frequency) @ self.family.half_deviance(y, mean)
        )
        weights = weights * slope**2 / self.family.variance(mean)
        if by_newton and self._curvature:
            ratio = self._curvature(y, mean)
            weights, residuals = weights * ratio, residuals / ratio
        return Residuals(matrix, weights, residuals, eta - offset), deviance

    def _pass(self, design: Design, slopes: Array | None, by_newton: bool = False) -> tuple[Moments, float]:
        if large := self._large and self._large.among(design):
            return self._pass_by_levels(large, design, slopes, by_newton)
        accumulator = Accumulator(design.width, "lean")

        def work(rows: Rows) -> tuple[Addend | None, float]:
            (matrix, weights, residuals, *_), deviance = self._linearise(rows, design, slopes, by_newton)
            if not np.isfinite(deviance):
                return None, deviance
            rounded(matrix.values)[len(matrix.dense) - 1] = residuals
            weights = weights * role_or(rows, self.formula, "frequency", 1.0)

            def build(exact: bool) -> Matrix:
                return (design.matrix(rows, residuals, True) if exact else matrix).weighted(weights)

            return accumulator.prepare(build, rows.size), deviance

        total = 0.0
        for addend, deviance in ordered_map(work, self.replay.blocks(block_rows(design))):
            total += deviance
            if addend:
                accumulator.add(addend)
        return self.extent.moments(self.formula, design, accumulator.total), total

    def _pass_by_levels(
        self, large: "LargeFactor", design: Design, slopes: Array | None, by_newton: bool
    ) -> tuple[Moments, float]:
        deviances: list[float] = []

        def problem(rows: Rows) -> tuple[Matrix, Array]:
            (matrix, weights, residuals, *_), deviance = self._linearise(rows, design, slopes, by_newton)
            deviances.append(deviance)
            rounded(matrix.values)[len(matrix.dense) - 1] = np.nan_to_num(residuals)
            return matrix, np.nan_to_num(weights, nan=1.0) * role_or(rows, self.formula, "frequency", 1.0)

        moments = large.moments(self.replay, self.formula, design, self.extent, problem)
        return moments, float(np.sort(deviances).sum() / 2)  # each block was visited twice, on any thread

    def fit(self, design: Design) -> Converged:
        design = design.centred_on(next(self.replay.blocks(block_rows(design))), None)
        first = self._pass(design, None)[0]
        first.check_scale()
        guess = (opening := first.factorise(exact_if_cheap=False)).slopes.hi
        # Should that guess leave the family's range, steps are halved towards the mean's model.
        base = np.zeros(len(guess))
        base[: design.intercept] = self.link.forward(np.array(self.mean)) - self._offset_sum / self.weight
        step, lowest = guess - base, np.inf
        by_newton = self._curvature is not None
        for count in range(MAX_PASSES):
            progress.report(f"Fitting, pass {count + 2}")
            moments, deviance = self._pass(design, base + step, by_newton)
            if not deviance < lowest + 1e-11 * (abs(lowest) + self.weight):
                step = step / 2
                continue
            factor = moments.factorise(exact_if_cheap=False)
            base, step, lowest = base + step, factor.slopes.hi, deviance
            is_running = count >= SUSPICIOUS_PASSES and self._is_running(design, base, step)
            if self._has_settled(factor, deviance) and not is_running:
                if factor.rank < opening.rank:  # rows at the edge have taken all of the weight
                    break
                if not by_newton:
                    return self._converged(moments, factor, base, deviance)
                by_newton = False  # standard errors come from the expected curvature
        raise DataError(
            "the fit did not converge: some fitted means are at the edge of what "
            f"the {self.scale.link_name} link allows. Try another --link, or fewer terms."
        )

    def _has_settled(self, factor: Cholesky, deviance: float) -> bool:
        return float((factor.r[:-1, -1] ** 2).sum()) <= TOLERANCE * (
            min(float(factor.rss), deviance) + 1e-9 * self.weight
        )

    def _converged(self, moments: Moments, factor: Cholesky, base: Array, deviance: float) -> Converged:
        slopes = factor.slopes + base
        step = moments.design.padded(factor.slopes.hi)

        def residuals(rows: Rows) -> Residuals:
            """Of the last step. Only under its weights does a row that stands alone have a leverage of 1."""
            own = self._linearise(rows, moments.design, base)[0]
            change = own.matrix.times(step)
            return own._replace(values=own.values - change, fitted=own.fitted + change)

        solved = Solved.of(moments, factor, residuals)._replace(
            checks=("durbin_watson", "reset"), known_sigma=None if self.family.has_dispersion else 1.0
        )
        return Converged(moments, factor, solved, slopes, max(deviance, 0.0))

    def _is_running(self, design: Design, base: Array, step: Array) -> bool:
        """Whether the step is still large. If it moves every row towards its own edge or not at
        all, the likelihood rises for ever along it: that proves separation."""

        def work(rows: Rows) -> tuple[float, float, float]:
            size, move = design.matrix(rows).times(design.padded(np.column_stack([base, step])))
            edges = self.family.edges(self.observe(rows)[0])
            return (
                np.abs(size).max(),
                np.abs(move).max(),
                np.where(edges == 0, np.abs(move), -edges * move).max(),
            )

        size, move, against = np.max(list(self.replay.map(work, len(design.terms) + 2)), axis=0)
        is_running = bool(move > 1e-5 * size + 1e-9)
        if is_running and against < 1e-6 * move and not self.link.reaches_zero:
            raise DataError(
                f"separation: {listing(self._culprits(design, step, move))} predicts the response "
                "perfectly in some rows (all zeros, or all successes), so the estimates are infinite. "
                "Drop the term, pool its levels, or leave those rows out with --where."
            )
        return is_running

    def _culprits(self, design: Design, step: Array, move: float) -> list[str]:
        spreads = np.zeros(design.width)
        for columns, values in self.replay.map(
            lambda rows: design.matrix(rows).entries(), len(design.terms) + 2
        ):
            np.maximum.at(spreads, columns, np.abs(values))
        shares = np.abs(design.padded(step)) * spreads
        return [
            quoted(coded.term.label) for coded in design.coded if shares[coded.span].max() > 1e-4 * move
        ] or ["the model"]
