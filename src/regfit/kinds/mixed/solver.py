"""A linear model with random intercepts, with Satterthwaite's df for all its tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regfit.errors import DataError, Notice
from regfit.formula.request import Formula, read_formula
from regfit.formula.rows import Rows
from regfit.formula.terms import Term
from regfit.inference.covariance import Covariance, JointTest
from regfit.inference.estimates import (
    TERM,
    baselines,
    collinearity_notices,
    estimate,
    factor_of,
    relations_of,
)
from regfit.inference.fitted import Fitted, Likelihood
from regfit.inference.residuals import Residuals, Solved, solved_least_squares
from regfit.kinds.mixed import KIND
from regfit.kinds.mixed.groups import RandomFactors, random_labels
from regfit.kinds.mixed.reml import Point, minimise
from regfit.kinds.solver import Solver
from regfit.model.linear import LinearPredictor
from regfit.model.predictor import Model
from regfit.model.scale import Scale
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.distributions import f_tail
from regfit.numerics.double import DD, Array
from regfit.options import as_list
from regfit.read.columns import Columns
from regfit.results.document import Section
from regfit.results.fit import Fit, Story
from regfit.results.narrative import sum_of_terms
from regfit.results.table import Column, ResultTable
from regfit.sample.moments import Moments
from regfit.sample.sample import Sample

_SURVEYED_ROWS = 20_000


@dataclass(kw_only=True, repr=False, eq=False)
class NewGroup(LinearPredictor):
    """Predicts for levels that were not seen, so a new reading has their variance too."""

    between: Any

    STACKED = (*LinearPredictor.STACKED, "between")

    def reading_variance(self, noise: Array | float) -> Any:
        return super().reading_variance(noise) + np.where(np.asarray(noise) > 0, self.between, 0.0)

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"between": self.between}


class Satterthwaite(Covariance):
    has_own_df = True

    def __init__(self, point: Point, live: Array) -> None:
        super().__init__(np.sqrt(point.rss / point.df), point.df)
        free = np.flatnonzero(point.ratios > 0)  # a variance at zero stays there
        # How the covariance changes with each ratio
        images = [point.images[k] @ np.eye(len(live))[live] for k in free]
        self._slopes = [image.T @ image for image in images]
        self._spread = 2 * np.linalg.inv(point.hessian[np.ix_([*free, -1], [*free, -1])])

    def df(self, contrasts: Array) -> Array:
        variances = (contrasts**2).sum(axis=-1)
        gradients = np.array(
            [*(((contrasts @ slope) * contrasts).sum(axis=-1) for slope in self._slopes), variances]
        )
        df = 2 * variances**2 / np.einsum("iq,ij,jq->q", gradients, self._spread, gradients)
        return np.where(df > 0, df, np.nan)  # with σ near zero, the likelihood may have no peak

    def test(self, directions: Array, effects: Array, given: int = 0) -> JointTest:
        """The df are those of the F with the mean of the directions' squared t (Fai and Cornelius)."""
        statistic, each = super().test(directions, effects, given).statistic, self.df(directions[:, given:].T)
        if not len(each):
            return JointTest()
        mean = (each / (each - 2)).sum()
        df = float(each.min() if each.min() <= 2 + 1e-9 else 2 * mean / (mean - len(each)))
        return JointTest(statistic, df, float(f_tail(statistic, len(each), df)))


class _Estimated(NamedTuple):
    moments: Moments
    plain: Cholesky  # of the fit without random effects
    solved: Solved
    factors: RandomFactors
    point: Point


class Mixed(Solver):
    needs_rows = True

    def formula(self, y: str, x: Sequence[str], columns: Columns, notices: list[Notice]) -> Formula:
        self._labels = random_labels(as_list(self.options["random"]), columns)
        labels = {f"random {i}": label for i, label in enumerate(self._labels)}
        return read_formula(y, x, self.options, columns, notices, more_labels=labels)

    def _estimate(self, sample: Sample, is_restricted: bool) -> _Estimated:
        moments, factors = sample.moments(), RandomFactors(sample.rows, self._labels)
        if not (plain := factor_of(moments)).rss:
            raise DataError("the fit is perfect without --random, so there is no variance to share out.")
        solved = solved_least_squares(moments, plain)
        sums = factors.sums(solved, ~plain.aliased)
        factors.check(sums, [term.label for term in sample.formula.terms])
        try:
            point = minimise(sums, is_restricted, float(moments.weight) / np.array(factors.sizes))
        except np.linalg.LinAlgError:
            raise DataError("the random levels leave no residual, so σ cannot be estimated.") from None
        return _Estimated(moments, plain, solved, factors, point)

    def likelihood(self, sample: Sample) -> Likelihood:
        """By maximum likelihood: REML cannot compare different fixed terms."""
        moments, plain, _, factors, point = self._estimate(sample, is_restricted=False)
        return Likelihood(
            (float(moments.log_weights) - point.deviance) / 2, plain.rank, len(factors.labels) + 1
        )

    def select(self, sample: Sample, kept: Sequence[Term]) -> Fitted:
        from regfit.selection.refitting import select_by_refitting

        def likelihood(design: Any) -> Likelihood:
            return self.likelihood(sample.under(sample.formula._replace(terms=design.terms)))

        return select_by_refitting(sample, sample.rows.size, kept, self.options, likelihood, self.fit)

    def fit(self, sample: Sample) -> Fitted:
        estimated = moments, plain, _, factors, point = self._estimate(sample, is_restricted=True)
        factor, covariance = _generalised(plain, point), Satterthwaite(point, ~plain.aliased)
        estimates = estimate(moments, factor, factor.slopes, covariance)
        table, variances = estimates.table(self.level), np.append(point.ratios, 1.0) * covariance.sigma**2
        predictor = NewGroup.of(
            moments.design,
            ranges=moments.ranges,
            relations=relations_of(factor),
            sigma=float(covariance.sigma),
            mean_weight=float(moments.mean_weight),
            between=float(variances[:-1].sum()),
            **estimates.predictor_fields(table),
        )
        # The fixed effects' determinant was taken in orthonormal coordinates.
        deviance = (
            point.deviance + 2 * np.log(np.diag(plain.r)[:-1][~plain.aliased]).sum() - moments.log_weights
        )
        counts = ", ".join(
            _counted(size, label) for label, size in zip(factors.labels, factors.sizes, strict=True)
        )
        brief = (Column("statistics.sigma", "σ"),)
        names = {key: each.name for key, each in sample.formula.factors.items()}
        notices = collinearity_notices(moments, plain) + factors.numbering_notices(
            next(sample.rows.blocks(_SURVEYED_ROWS)), names
        )
        random = {
            "term": [*map(str, factors.labels), "Residual"],
            "levels": [*factors.sizes, None],
            "variance": variances,
            "sd": np.sqrt(variances),
        }
        columns = [
            TERM._replace(heading="varies by"),
            Column("levels", "levels", "count"),
            Column("variance", "variance"),
            Column("sd", "SD"),
        ]
        return Fitted(
            sample,
            Model(KIND.name, moments.formula, Scale(moments.formula), self.level, {"": predictor}),
            int(moments.n),
            {"name": "mixed", "level": self.level, "test": "t"} | baselines(moments),
            table,
            {"sigma": predictor.sigma, "log_likelihood": float(-deviance / 2)},
            Story(
                f"Mixed model by REML, {counts}",
                sum_of_terms,
                ("σ = {sigma:number}", "REML log-likelihood = {log_likelihood:fixed}"),
                brief,
                (_tell,),
            ),
            notices,
            estimates,
            _conditional(estimated),
            partial(_tests, moments, factor, covariance),
            extras={"random": ResultTable(random, columns)},
        )

    @staticmethod
    def restore(formula: Formula, saved: dict[str, Any]) -> NewGroup:
        from regfit.model.saved import array, linear_fields

        return NewGroup(
            **linear_fields(formula, saved), between=abs(array([saved["between"]], "between", 1)[0])
        )


def _counted(size: int, name: str) -> str:
    has_plural = name.isascii() and name.isalpha() and len(name) > 3 and name[-1] not in "sxyh"
    return f"{size:,} {name}s" if has_plural else f"{size:,} levels of {name}"


def _generalised(plain: Cholesky, point: Point) -> Cholesky:
    """The factor of generalised least squares, in the design's working basis."""
    live = np.ix_(~plain.aliased, ~plain.aliased)
    upper, inverse, shift = np.eye(len(plain.r)), np.eye(len(plain.aliased)), np.zeros(len(plain.aliased))
    upper[live], inverse[live], shift[~plain.aliased] = point.lower[:-1, :-1].T, point.root, point.solution
    r = plain.r.copy()
    r[:-1, -1] += shift
    r[-1, -1] = np.sqrt(point.rss)
    return plain._replace(
        r=upper @ r, root=DD(plain.root.hi @ inverse), slopes=plain.slopes + plain.root.hi @ shift
    )


def _conditional(estimated: _Estimated) -> Solved:
    """Residuals about each row's own levels, and the leverages of those."""
    _, plain, solved, factors, point = estimated
    local = point.local_spreads()

    def residuals(rows: Rows) -> Residuals:
        first, levels = solved.residuals(rows), factors.levels(rows)
        fixed = first.matrix.times(solved.root[:, ~plain.aliased]).T
        effects, spread = fixed @ point.solution, fixed @ point.root
        for ratio, own, image, places in zip(
            point.ratios, point.level_residuals, point.images, levels, strict=True
        ):
            effects, spread = effects + ratio * own[places], spread - ratio * image[places]
        within = sum(own[places] for own, places in zip(local, levels, strict=True))
        variance = np.vecdot(spread, spread) + np.vecdot(within, within)
        leverage = first.weights * (variance + point.ratios[0] * point.shrinkage.ravel()[levels[0]])
        return Residuals(
            first.matrix, first.weights, first.values - effects, first.fitted + effects, leverage
        )

    rank = solved.rank + round(float(point.ratios @ point.traces))  # in effect
    return solved._replace(
        rank=rank, residuals=residuals, checks=("breusch_pagan",), known_sigma=np.sqrt(point.rss / point.df)
    )


def _tests(moments: Moments, factor: Cholesky, covariance: Covariance) -> dict[str, ResultTable]:
    from regfit.inference.effects import wald_tests

    return {"anova": wald_tests(moments, factor, covariance)}


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    yield [fit.random.grid(digits)]


SOLVER = Mixed
