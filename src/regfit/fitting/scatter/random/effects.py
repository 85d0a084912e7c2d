"""Random effects as a scatter: the estimation of their variances, in each pass of the core.

For a line that is one pass of REML. For a curve it is the linear mixed step of Lindstrom and Bates (1990).
For a response that is not normal, an adjustment to the working response makes the passes end at the
optimum of Laplace's approximation, where they would otherwise end at the penalised quasi-likelihood's.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from regfit.errors import DataError, listing, quoted
from regfit.fitting.parts import Scatter, Setting, Spread, Unidentified
from regfit.fitting.scatter.charts import Chart, CovarianceMatrix
from regfit.fitting.scatter.patterns import Pattern, Weighted, Whitening, minimise_under
from regfit.fitting.scatter.random.crossing import Integrated, marginal_of
from regfit.fitting.scatter.random.found import Found, Request
from regfit.fitting.scatter.random.groups import Block, Grouping, RandomFactors, Sums
from regfit.fitting.scatter.random.modes import RandomColumns
from regfit.fitting.scatter.reml import Objective, Point, Slopes, minimise
from regfit.formula.rows import EachRow, Rows
from regfit.inference.residuals import Solved
from regfit.numerics.stride import Stride
lazy from regfit.fitting.scatter.noise import Noise

LARGEST_RATIO = 1e11  # of a level's variance to that of its mean reading: past this no digit of σ is left
_FIRST_RATIO = 3.0
_LEAST_NOISE = 0.01  # as a share of the variance: a smaller estimate by moments is mostly error
_NOTHING_LEFT = 1e-9


class RandomEffects(Scatter):
    moves_estimates = True

    def __init__(self, groupings: Sequence[Grouping], noise: Noise | None, is_textbook: bool = False) -> None:
        """With `is_textbook`, tests are lmerTest's: a variance of zero drops out of the df."""
        self.groupings, self._noise, self._is_textbook = groupings, noise, is_textbook
        self.varying = tuple(dict.fromkeys(each for grouping in groupings for each in grouping.varying))
        has_rows = any(grouping.label == EachRow.KEY for grouping in groupings)
        self.name = noise.name if noise else "extra" if has_rows else "equal"

    def estimate(self, setting: Setting, solved: Solved, previous: Spread | None) -> Spread:
        if not solved.rss and not solved.known_sigma:
            raise DataError("the fit is perfect without --random, so there is no variance to share out.")
        replay, last = setting.sample.rows, previous if isinstance(previous, Found) else None
        columns = (
            last.columns
            if last
            else RandomColumns(RandomFactors(replay, self.groupings), self.varying, replay, solved)
        )
        factors, rank = columns.factors, int(solved.live.sum())
        is_laplace = setting.weight_slopes is not None
        known_variance = solved.known_sigma and solved.known_sigma**2
        objective = Objective(solved.n, rank, setting.is_restricted and not is_laplace, known_variance)

        def block_of(weighted: Weighted) -> Block:
            levels = factors.levels(weighted.rows)
            random = columns.of(weighted.residuals.varying)
            shared = weighted.shared
            if setting.weight_slopes:
                # Half the slope of the log determinant by each row's mean, as a shift in its working response
                assert weighted.residuals.tangent_at is not None
                variances = last.conditional_variances.at(random, levels) if last else 0.0
                slopes = setting.weight_slopes(weighted.rows, weighted.residuals.tangent_at)
                adjustment = -variances * slopes * weighted.roots / 2
                shared = np.vstack([shared[:-1], shared[-1] + adjustment, adjustment])
            return Block(levels, [each * weighted.roots for each in random], shared)

        def streamed(rows: Rows) -> Block:
            return block_of(Weighted.of(rows, solved))

        sums = factors.sums(replay.map(streamed, solved.width + 1 + is_laplace), rank + 1 + is_laplace)
        terms = [term.label for term in solved.formula.terms]
        charts = last.point.charts if last else _starts(factors, sums, objective, terms)
        point: Point[Any]
        pattern: Pattern | None
        stride = Stride()
        try:
            if self._noise:
                weighted = Weighted.all_of(setting.sample, solved)
                groups = list(dict.fromkeys(key for label in factors.labels for key in label.parts))
                pattern = (last and last.pattern) or self._noise.pattern(
                    setting.sample, solved, weighted, groups
                )
                beneath = partial(_marginal_under, factors, block_of(weighted))
                charts = charts if last else [*charts, pattern.start]
                pattern, point = minimise_under(pattern, weighted, beneath, charts, objective)
                marginal = point.whitened.inner
            else:
                pattern, point = None, _best(sums, charts, objective, is_first=not last)
                if last:
                    point, stride = _damped(last, point)
                marginal = point.whitened
        except np.linalg.LinAlgError:
            raise Unidentified("the random levels leave no residual, so σ cannot be estimated.") from None
        if max(np.abs(chart.values).max() for chart in marginal.covariances) > LARGEST_RATIO:
            raise Unidentified(
                "the rows within each level of --random agree exactly, so σ cannot be estimated."
            )
        request = Request(self._noise.allowance if self._noise else "", self._is_textbook)
        return Found(request, setting, solved, columns, point, marginal, pattern, stride)


def _best(sums: Sums, charts: Sequence[Chart], objective: Objective, is_first: bool) -> Point[Integrated]:
    """A minimum at a singular covariance matrix of several effects may be only a local one."""
    point = minimise(partial(marginal_of, sums), charts, objective)
    sizes = [len(chart.matrix) for chart in point.whitened.covariances]
    if is_first and max(sizes) > 1 and any(chart.is_at_edge.any() for chart in point.charts):
        for ratio in (0.1, 100.0):
            other = minimise(
                partial(marginal_of, sums), [CovarianceMatrix(ratio * np.eye(k)) for k in sizes], objective
            )
            point = other if other.deviance < point.deviance - 1e-7 else point
    return point


def _damped(last: Found, best: Point[Integrated]) -> tuple[Point[Integrated], Stride]:
    """Part of the way to the best variances, where they swing to and fro from pass to pass."""
    pairs = [
        (old.matrix, new.matrix) for old, new in zip(last.covariances, best.whitened.covariances, strict=True)
    ]
    move = np.concatenate([((new - old) / (1 + np.trace(old + new))).ravel() for old, new in pairs])
    if (stride := last.stride.after(move)).share == 1:
        return best, stride
    charts = [CovarianceMatrix(old + stride.share * (new - old)) for old, new in pairs]
    point = Point(marginal_of(best.whitened.sums, charts), charts, best.objective)
    point.descent = best.descent
    return point, stride


def _marginal_under(
    factors: RandomFactors, block: Block, whiten: Whitening, charts: Sequence[Chart]
) -> Integrated:
    whitened = Block(block.levels, list(map(whiten, block.columns)), whiten(block.shared))
    return marginal_of(factors.sums([whitened], len(block.shared)), charts)


def _starts(
    factors: RandomFactors, sums: Sums, objective: Objective, fixed: Sequence[str]
) -> Sequence[Chart]:
    """Single variances start from one step of Fisher's scoring at zero, which is Hartley's MIVQUE(0)."""
    sizes = [len(grouping.varying) for grouping in factors.groupings]
    zeros = [CovarianceMatrix(np.zeros((k, k))) for k in sizes]
    slopes = Point(marginal_of(sums, zeros), zeros, objective._replace(is_restricted=True)).slopes
    _check(factors, zeros, slopes, objective, fixed)
    ratios = np.full(len(sizes), _FIRST_RATIO)
    if max(sizes) == 1 and not objective.known_variance:
        step = np.linalg.solve(slopes.information, np.append(-slopes.gradient, 0.0))
        if (noise := 1 + step[-1]) > _LEAST_NOISE:
            ratios = np.maximum(step[:-1] / noise, _FIRST_RATIO)
    return [CovarianceMatrix(ratio * np.eye(k)) for ratio, k in zip(ratios, sizes, strict=True)]


def _check(
    factors: RandomFactors, zeros: Sequence[Chart], slopes: Slopes, objective: Objective, fixed: Sequence[str]
) -> None:
    """Refuses a variance that cannot be told from the fixed effects, the residuals or another."""
    owners = [label for label, zero in zip(factors.labels, zeros, strict=True) for _ in zero.values]
    for label, size in zip(factors.labels, factors.sizes, strict=True):
        if slopes.traces[owners.index(label)] < _NOTHING_LEFT * size:
            raise Unidentified(
                f"--random {quoted(label)} cannot be told from {listing(fixed)}: the fixed terms already "
                "give each of its levels a mean. It needs several levels for each treatment, "
                "and must not be in --x."
            )
        if size >= objective.n and not objective.known_variance:
            raise Unidentified(
                f"--random {quoted(label)} has one row for each level, so it is the residual. Leave it out."
            )
    scales = np.sqrt(np.maximum(np.diag(slopes.information), 1e-300))
    sizes, axes = np.linalg.eigh(slopes.information / np.outer(scales, scales))
    if sizes[0] < _NOTHING_LEFT:
        tied = [
            name
            for name, share in zip([*owners, "the residual"], axes[:, 0], strict=False)
            if abs(share) > 0.01
        ]
        advice = "Let fewer things vary" if len(owners) > len(zeros) else "Leave one out of --random"
        raise Unidentified(f"the variances of {listing(dict.fromkeys(tied))} cannot be told apart. {advice}.")
