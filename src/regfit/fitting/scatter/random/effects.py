"""Random effects as a scatter: their variances, and what follows from them."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, listing, quoted
from regfit.fitting.parts import Account, Scatter, Setting, Spread
from regfit.fitting.scatter.charts import Chart, CovarianceMatrix
from regfit.fitting.scatter.random.groups import Block, Grouping, RandomFactors, Sums
from regfit.fitting.scatter.random.marginal import Marginal, flat
from regfit.fitting.scatter.random.modes import RandomColumns, along, effect_variances
from regfit.fitting.scatter.reml import Objective, Point, minimise
from regfit.fitting.scatter.satterthwaite import Satterthwaite
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.covariance import Covariance
from regfit.inference.estimates import TERM
from regfit.inference.fitted import Likelihood
from regfit.inference.residuals import Residuals, Solved
from regfit.results.document import Section
from regfit.results.fit import Fit
from regfit.results.table import Column, ResultTable

LARGEST_RATIO = 1e11  # of a level's variance to that of its mean reading: past this no digit of σ is left
_FIRST_RATIO = 3.0
_NOTHING_LEFT = 1e-9
_SURVEYED_ROWS = 20_000


class RandomEffects(Scatter):
    moves_estimates = True

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        self._groupings = groupings
        self.labels = {f"random {i}": grouping.label for i, grouping in enumerate(groupings)}
        self.varying = tuple(dict.fromkeys(each for grouping in groupings for each in grouping.varying))

    def estimate(self, setting: Setting, solved: Solved, previous: Spread | None) -> Spread:
        if not solved.rss:
            raise DataError("the fit is perfect without --random, so there is no variance to share out.")
        replay, live = setting.sample.rows, solved.live
        columns = RandomColumns(RandomFactors(replay, self._groupings), self.varying, replay, solved)

        def block(rows: Rows) -> Block:
            residuals = solved.residuals(rows)
            roots = np.sqrt(residuals.weights * role_or(rows, solved.formula, "frequency", 1.0))
            shared = np.vstack([residuals.matrix.times(solved.root[:, live]), residuals.values])
            return Block(
                columns.factors.levels(rows), [each * roots for each in columns.of(residuals)], shared * roots
            )

        sums = columns.factors.sums(replay.map(block, solved.width + 1), int(live.sum()) + 1)
        objective = Objective(solved.n, int(live.sum()), setting.is_restricted)
        sizes = [len(grouping.varying) for grouping in columns.factors.groupings]
        _check(columns.factors, sums, objective, [term.label for term in solved.formula.terms])
        try:
            point = minimise(
                partial(_marginal, sums),
                [CovarianceMatrix(_FIRST_RATIO * np.eye(k)) for k in sizes],
                objective,
            )
        except np.linalg.LinAlgError:
            raise DataError("the random levels leave no residual, so σ cannot be estimated.") from None
        if max(np.abs(chart.values).max() for chart in point.charts) > LARGEST_RATIO:
            raise DataError("the rows within each level of --random agree exactly, so σ cannot be estimated.")
        return _Estimated(setting, solved, columns, point)


def _marginal(sums: Sums, charts: Sequence[Chart]) -> Marginal:
    return Marginal(sums, [chart for chart in charts if isinstance(chart, CovarianceMatrix)])


def _check(factors: RandomFactors, sums: Sums, objective: Objective, fixed: Sequence[str]) -> None:
    """Refuses a variance that cannot be told from the fixed effects, the residuals or another."""
    zeros = [CovarianceMatrix(np.zeros((len(grouping.varying),) * 2)) for grouping in factors.groupings]
    slopes = Point(Marginal(sums, zeros), zeros, objective._replace(is_restricted=True)).slopes
    owners = [label for label, zero in zip(factors.labels, zeros, strict=True) for _ in zero.values]
    for label, size in zip(factors.labels, factors.sizes, strict=True):
        if slopes.traces[owners.index(label)] < _NOTHING_LEFT * size:
            raise DataError(
                f"--random {quoted(label)} cannot be told from {listing(fixed)}: the fixed terms already "
                "give each of its levels a mean. It needs several levels for each treatment, "
                "and must not be in --x."
            )
        if size >= objective.n and not objective.known_variance:
            raise DataError(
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
        raise DataError(
            f"the variances of {listing(dict.fromkeys(tied))} cannot be told apart. Leave one out of "
            "--random."
        )


class _Estimated(Spread):
    def __init__(
        self, setting: Setting, solved: Solved, columns: RandomColumns, point: Point[Marginal]
    ) -> None:
        self._setting, self._solved, self._columns, self._point = setting, solved, columns, point
        self.gls = point.gls(solved.live)

    @cached_property
    def covariance(self) -> Covariance:
        point = self._point
        free = np.flatnonzero(~np.concatenate([chart.is_at_edge for chart in point.charts]))
        information = point.slopes.hessian[np.ix_([*free, -1], [*free, -1])]
        return Satterthwaite(
            point.variance, point.df, point.slopes.covariance_slopes[free], information, self._solved.live
        )

    @cached_property
    def solved(self) -> Solved:
        """Residuals about each row's own levels, and the leverages of those."""
        solved, point, columns, marginal = self._solved, self._point, self._columns, self._point.whitened
        rank, uncertainty = point.objective.rank, marginal.uncertainty()
        # How each level's effects follow from the fixed effects and from the residual
        following = [
            covariance.matrix @ flat(scores) @ point.basis
            for covariance, scores in zip(marginal.covariances, marginal.scores, strict=True)
        ]

        def residuals(rows: Rows) -> Residuals:
            ordinary, levels = solved.residuals(rows), columns.factors.levels(rows)
            fixed, random_columns = ordinary.matrix.times(solved.root[:, solved.live]).T, columns.of(ordinary)
            of_levels = sum(map(along, random_columns, following, levels), np.zeros(1))
            change, spread = (
                fixed @ point.shift + of_levels[:, rank],
                fixed @ point.root - of_levels[:, :rank],
            )
            variances = np.vecdot(spread, spread) + effect_variances(uncertainty, random_columns, levels)
            return ordinary._replace(
                values=ordinary.values - change,
                fitted=ordinary.fitted + change,
                leverage=ordinary.weights * variances,
            )

        values = np.concatenate([chart.values for chart in point.charts])
        effective_rank = solved.rank + round(float(values @ point.slopes.traces))
        return solved._replace(
            rank=effective_rank,
            residuals=residuals,
            checks=("breusch_pagan",),
            known_sigma=np.sqrt(point.variance),
        )

    @cached_property
    def _covariances(self) -> list[Array]:
        """Of each factor's effects, in the user's units."""
        pairs = zip(self._columns.mixes, self._point.whitened.covariances, strict=True)
        return [mix.T @ covariance.matrix @ mix * self._point.variance for mix, covariance in pairs]

    def likelihood(self, independent: Likelihood, deviance: float) -> Likelihood:
        count = sum(len(chart.values) for chart in self._point.charts)
        log = (self._solved.log_weights - self._point.deviance) / 2
        return Likelihood(log, independent.rank, independent.other_parameters + count)

    def predictor_fields(self) -> dict[str, Any]:
        between = sum(float(covariance[0, 0]) for covariance in self._covariances)
        return {"sigma": float(np.sqrt(self._point.variance)), "between": between}

    def amended(self, account: Account) -> Account:
        factors, solved, sample = self._columns.factors, self._solved, self._setting.sample
        assert solved.linear is not None
        # The fixed effects' determinant was taken in orthonormal coordinates.
        determinant = 2 * np.log(np.diag(solved.linear[1].r)[:-1][solved.live]).sum()
        deviance = self._point.deviance + determinant - solved.log_weights
        counts = ", ".join(map(_counted, factors.sizes, factors.labels))
        variances = np.array([*(covariance[0, 0] for covariance in self._covariances), self._point.variance])
        table = ResultTable(
            {
                "term": [*map(str, factors.labels), "Residual"],
                "levels": [*factors.sizes, None],
                "variance": variances,
                "sd": np.sqrt(variances),
            },
            [
                TERM._replace(heading="varies by"),
                Column("levels", "levels", "count"),
                Column("variance", "variance"),
                Column("sd", "SD"),
            ],
        )
        names = {key: factor.name for key, factor in sample.formula.factors.items()}
        return Account(
            f"Mixed model by REML, {counts}",
            {"name": "mixed"},
            {"sigma": float(np.sqrt(self._point.variance)), "log_likelihood": float(-deviance / 2)},
            ("σ = {sigma:number}", "REML log-likelihood = {log_likelihood:fixed}"),
            (Column("statistics.sigma", "σ"),),
            (_tell,),
            {"random": table},
            factors.numbering_notices(next(sample.rows.blocks(_SURVEYED_ROWS)), names),
        )


def _counted(size: int, name: str) -> str:
    has_plural = name.isascii() and name.isalpha() and len(name) > 3 and name[-1] not in "sxyh"
    return f"{size:,} {name}s" if has_plural else f"{size:,} levels of {name}"


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    yield [fit.random.grid(digits)]
