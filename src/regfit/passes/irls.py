"""Fit a generalised linear model by iteratively reweighted least squares over the replay."""

from typing import NamedTuple

import numpy as np

from regfit.design.columns import Design, with_baseline_first
from regfit.design.formula import Formula
from regfit.design.roles import observed, response, role, role_or
from regfit.design.rows import Rows
from regfit.design.terms import Factor as FactorPart
from regfit.errors import DataError, listing, quoted
from regfit.models.summary import Summary
from regfit.numerics.accumulate import Accumulator, Addend
from regfit.numerics.double import DD, Array, rounded
from regfit.numerics.factor import Factor
from regfit.numerics.families import FAMILIES, LINKS, glm_log_likelihood, saturated_part
from regfit.numerics.matrix import Matrix
from regfit.passes.replay import Replay
from regfit.passes.residuals import Residuals, Solved
from regfit.passes.summarise import Extent, block_rows, leaf_slots
from regfit.runtime import progress
from regfit.runtime.threads import ordered_map

MAX_PASSES = 300
SUSPICIOUS_PASSES = 8  # a fit still moving after this many may be running off to infinity
TOLERANCE = 1e-16  # the mean squared step of the linear predictor, in units of the residuals


class Converged(NamedTuple):
    solved: Solved
    slopes: DD
    deviance: float


class Glm:
    """A response, its family and its rows. `fit` takes any design on them."""

    def __init__(self, replay: Replay, formula: Formula, family: str, link: str) -> None:
        self.replay, self.formula, self.name, self.link_name = replay, formula, family, link
        self.family, self.link = FAMILIES[family], LINKS[link]
        self.outcomes: list[str] | None = None
        if isinstance(formula.response, FactorPart):
            if len(names := replay.level_names(formula.response.key)) != 2:
                raise DataError(
                    f"a binomial response needs two levels, but {quoted(formula.response.name)} has "
                    f"{len(names):,}: {listing(names)}."
                )
            self.outcomes = with_baseline_first(formula.response, names)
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
        return observed(rows, self.formula, self.outcomes), weights if trials is None else weights * trials

    def _survey(self, rows: Rows) -> tuple[Extent, Array]:
        (y, weights), trials = self.observe(rows), role(rows, self.formula, "trials")
        counts = y if trials is None else response(rows, self.formula)
        if self.name == "gamma":
            rows.refuse(
                y <= 0,
                "--family gamma needs a positive response, not {}. Leave such rows out with --where.",
                y,
            )
        elif self.name == "binomial" and trials is None:
            rows.refuse(
                (y != 0) & (y != 1),
                "--family binomial needs 0 or 1, not {}. For counts out of a total, add --trials; "
                "for two other codes, use factor() in --y.",
                y,
            )
        else:
            is_count = (counts >= 0) & (np.abs(counts - np.rint(counts)) < 1e-6)
            rows.refuse(~is_count, f"--family {self.name} needs a count (0, 1, 2…), not {{}}.", counts)
            rows.refuse((y > 1) & (trials is not None), "the count {} is more than --trials.", counts)
        frequency = role_or(rows, self.formula, "frequency", 1.0)
        saturated = saturated_part(self.name, counts, trials) * role_or(rows, self.formula, "weights", 1.0)
        parts = (weights, weights * y, saturated, weights * role_or(rows, self.formula, "offset", 0.0))
        return Extent.of(rows, self.formula, leaf_slots(rows, self.formula)), np.array(
            [frequency @ part for part in parts]
        )

    def log_likelihood(self, deviance: float) -> float:
        return glm_log_likelihood(self.name, self._saturated, deviance, self.weight)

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
        if by_newton:
            weights, residuals = weights * y / mean, residuals * mean / y
        return Residuals(matrix, weights, residuals, eta - offset), deviance

    def _pass(self, design: Design, slopes: Array | None, by_newton: bool = False) -> tuple[Summary, float]:
        accumulator = Accumulator(design.width, "lean")

        def work(rows: Rows) -> tuple[Addend | None, float]:
            (matrix, weights, residuals, _), deviance = self._linearise(rows, design, slopes, by_newton)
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
        return self.extent.summary(self.formula, design, accumulator.total), total

    def fit(self, design: Design) -> Converged:
        design = design.centred_on(next(self.replay.blocks(block_rows(design))), None)
        first = self._pass(design, None)[0]
        first.check_scale()
        guess = first.factorise(exact_if_cheap=False).slopes.hi
        # Should that guess leave the family's range, steps are halved towards the mean's model.
        base = np.zeros(len(guess))
        base[: design.intercept] = self.link.forward(np.array(self.mean)) - self._offset_sum / self.weight
        step, lowest = guess - base, np.inf
        # On skewed data the expected curvature is far from the true one, and steps by it swing for ever.
        by_newton = (self.name, self.link_name) == ("gamma", "log")
        for count in range(MAX_PASSES):
            progress.report(f"Fitting, pass {count + 2}")
            summary, deviance = self._pass(design, base + step, by_newton)
            if not deviance < lowest + 1e-11 * (abs(lowest) + self.weight):
                step = step / 2
                continue
            factor = summary.factorise(exact_if_cheap=False)
            base, step, lowest = base + step, factor.slopes.hi, deviance
            is_running = count >= SUSPICIOUS_PASSES and self._is_running(design, base, step)
            if self._has_settled(factor, deviance) and not is_running:
                if not by_newton:
                    return self._converged(summary, factor, base, deviance)
                by_newton = False  # standard errors come from the expected curvature
        raise DataError(
            f"the fit did not converge in {MAX_PASSES} passes: some fitted means are at the edge of what "
            f"the {self.link_name} link allows. Try another --link, or fewer terms."
        )

    def _has_settled(self, factor: Factor, deviance: float) -> bool:
        return float((factor.r[:-1, -1] ** 2).sum()) <= TOLERANCE * (
            min(float(factor.rss), deviance) + 1e-9 * self.weight
        )

    def _converged(self, summary: Summary, factor: Factor, base: Array, deviance: float) -> Converged:
        slopes = factor.slopes + base
        solved = Solved(
            summary,
            factor,
            lambda rows: self._linearise(rows, summary.design, slopes.hi)[0],
            False,
            None if self.family.has_dispersion else 1.0,
        )
        return Converged(solved, slopes, max(deviance, 0.0))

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
        if is_running and against < 1e-6 * move and self.link_name not in ("identity", "sqrt"):
            raise DataError(
                f"separation: {listing(self._culprits(design, step, move))} predicts the response "
                "perfectly in some rows (all zeros, or all successes), so the estimates are infinite. "
                "Drop the term, pool its levels, or leave those rows out with --where."
            )
        return is_running

    def _culprits(self, design: Design, step: Array, move: float) -> list[str]:
        spreads = np.max(
            list(
                self.replay.map(lambda rows: np.abs(design.matrix(rows).expanded()).max(axis=1), design.width)
            ),
            axis=0,
        )
        shares = np.abs(design.padded(step)) * spreads
        return [
            quoted(coded.term.label) for coded in design.coded if shares[coded.span].max() > 1e-4 * move
        ] or ["the model"]
