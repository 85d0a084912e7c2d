"""A generalised linear model's result, its likelihood-ratio tests and its selection."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from regfit.errors import Notice, UsageError, listing
from regfit.formula.design import Design
from regfit.formula.request import Formula, read_formula
from regfit.formula.terms import Term
from regfit.inference.covariance import Covariance
from regfit.inference.elimination import fit_either_way
from regfit.inference.estimates import (
    TERM,
    baselines,
    collinearity_notices,
    errors_of,
    estimate,
    interval_columns,
    linear_predictor,
    test_name,
    too_few_rows,
    unseen_notices,
)
from regfit.inference.fitted import Fitted, Likelihood
from regfit.inference.residuals import robust_covariance
from regfit.kinds.glm import KIND, LINKS_OF
from regfit.kinds.glm.families import FAMILIES
from regfit.kinds.glm.irls import Converged, Glm
from regfit.kinds.glm.scale import LinkScale
from regfit.kinds.solver import Solver
from regfit.model.predictor import Model
from regfit.numerics.criteria import complexity
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.options import Options
from regfit.read.columns import Columns
from regfit.results.document import Section
from regfit.results.fit import Fit, Story
from regfit.results.narrative import sum_of_terms
from regfit.results.table import Column, ResultTable, plain
from regfit.sample.sample import Sample

OVERDISPERSED = 1.2  # Pearson's χ² over its df


class Generalised(Solver):
    needs_rows = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.family = FAMILIES[options["family"]]
        links = LINKS_OF[self.family.name]
        self.link: str = options.get("link", links[0])
        if self.link not in links:
            raise UsageError(f"--link {self.link} cannot be used with this --family; use {listing(links)}.")

    def formula(self, y: str, x: Sequence[str], columns: Columns, notices: list[Notice]) -> Formula:
        may_be_text = self.family.is_yes_or_no and "trials" not in self.options
        return read_formula(y, x, self.options, columns, notices, may_be_text)

    def fit(self, sample: Sample) -> Fitted:
        return fit_either_way(sample, self.options, self._fit)

    def _fit(self, sample: Sample) -> Fitted:
        glm, design, family = Glm(sample, self.family.name, self.link), sample.design(), self.family
        if (n := int(glm.extent.n)) < design.numeric_coefficients + family.has_dispersion:
            raise too_few_rows(n, design)
        converged = glm.fit(design)
        moments, factor = converged[:2]
        if (df := n - factor.rank) < family.has_dispersion:
            raise too_few_rows(n, design)
        dispersion = float(factor.rss) / df if family.has_dispersion else 1.0
        own = Covariance(dispersion**0.5, df if family.has_dispersion else np.inf)
        covariance = robust_covariance(sample, converged.solved, self.options) or own
        estimates = estimate(moments, factor, converged.slopes, covariance)
        table = estimates.table(self.level)
        if glm.link.gives_ratios:
            sources = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
            table = table.plus(**{ratio: np.exp(table.data[source]) for ratio, source in sources.items()})
        likelihood, parameters = glm.log_likelihood(converged.deviance), factor.rank + family.has_dispersion
        statistics = {
            "df_residual": df,
            "log_likelihood": plain(likelihood),
            **{name: plain(complexity(name, parameters, n) - 2 * likelihood) for name in ("aic", "bic")},
            "deviance": converged.deviance,
            "null_deviance": plain(glm.null_deviance()),
            "dispersion": dispersion,
        }
        outcomes = glm.scale.outcomes
        method = {"name": family.name, "level": self.level, "test": test_name(covariance), "link": self.link}
        method |= {"modelled_level": outcomes and outcomes[1]} | errors_of(covariance) | baselines(moments)
        predictor = linear_predictor(moments, factor, estimates.predictor_fields(table))
        notices = collinearity_notices(moments, factor)
        notices += unseen_notices(covariance, sample.formula.labels.get("cluster"), table)
        if covariance is own:
            notices += self._overdispersion(float(factor.rss), df)
        return Fitted(
            sample,
            Model(KIND.name, sample.formula, glm.scale, self.level, {"": predictor}),
            n,
            method,
            table,
            statistics,
            self._story(),
            notices,
            estimates,
            converged.solved,
            partial(_tests, glm, design, converged, covariance),
        )

    def _overdispersion(self, pearson: float, df: int) -> list[Notice]:
        family = self.family
        if family.has_dispersion or (family.is_yes_or_no and "trials" not in self.options):
            return []
        if not pearson > OVERDISPERSED * df > 0 or chi_squared_tail(pearson, min(df, 10**5)) >= 0.05:
            return []
        message = (
            f"Overdispersion: the counts vary {pearson / df:.2g} times as much as a {family.name} model "
            "allows, so these standard errors are too small. Add --robust hc3."
        )
        return [Notice("overdispersion", message)]

    def _story(self) -> Story:
        statistics = (
            "deviance = {deviance:number} on {df_residual:thousands} df",
            "null deviance = {null_deviance:number}",
            *(["dispersion = {dispersion:number}"] if self.family.has_dispersion else []),
            "AIC = {aic:fixed}",
            "BIC = {bic:fixed}",
        )
        name = f"{self.family.name.capitalize()} regression, {self.link} link"
        brief = (Column("statistics.deviance", "deviance"),)
        return Story(name, sum_of_terms, statistics, brief, (partial(_tell_ratios, self.family.ratio_name),))

    def select(self, sample: Sample, kept: Sequence[Term]) -> Fitted:
        from regfit.kinds.glm.bounds import CANONICAL, Bounds
        from regfit.selection.refitting import select_by_refitting

        glm = Glm(sample, self.family.name, self.link)

        def likelihood(design: Design) -> Likelihood:
            converged = glm.fit(design)
            return Likelihood(
                glm.log_likelihood(converged.deviance),
                converged.factor.rank,
                self.family.has_dispersion,
            )

        design = sample.design()
        bounds, current = Bounds(glm, design), lru_cache(1)(lambda terms: glm.fit(design.subset(terms)[0]))

        def ceilings(terms: frozenset[int], neighbours: list[frozenset[int]]) -> list[Likelihood]:
            ranks = (design.intercept + sum(len(design.coded[i].span) for i in own) for own in neighbours)
            deviances = bounds.least_deviances(current(terms), neighbours).tolist()
            return [
                Likelihood(glm.log_likelihood(own), rank, 0)
                for own, rank in zip(deviances, ranks, strict=True)
            ]

        is_canonical = CANONICAL.get(self.family.name) == self.link
        return select_by_refitting(
            sample, glm.extent.n, kept, self.options, likelihood, self.fit, ceilings if is_canonical else None
        )

    @staticmethod
    def restore_scale(formula: Formula, saved: dict[str, Any]) -> LinkScale:
        import msgspec

        from regfit.model.saved import require

        require(saved["link"] in LINKS_OF[saved["family"]], "its link does not suit its family")
        outcomes = msgspec.convert(saved["outcomes"], tuple[str, str] | None)
        return LinkScale(formula, saved["family"], saved["link"], outcomes and list(outcomes))


def _tell_ratios(name: str, fit: Fit, digits: int | None) -> Iterator[Section]:
    if "ratio" in fit.coefficients.data and len(slopes := fit.coefficients[fit.model.formula.intercept :]):
        columns = (TERM, Column("ratio", name), *interval_columns(fit.method.level, "ratio_", "number"))
        yield [slopes.shown_as(*columns).grid(digits)]


def _tests(glm: Glm, design: Design, converged: Converged, covariance: Covariance) -> dict[str, ResultTable]:
    from regfit.inference.effects import TestRow, effects_of, table_of_tests, wald_tests

    moments, factor = converged[:2]
    if covariance.name:  # a likelihood ratio would trust the variance that robust errors doubt
        return {"anova": wald_tests(moments, factor, covariance, converged.slopes.hi)}

    @cache
    def fit(terms: frozenset[int]) -> Converged:
        return converged if len(terms) == len(design.terms) else glm.fit(design.subset(terms)[0])

    rows = []
    for label, terms, others in effects_of(design):
        without, with_it = fit(frozenset(others)), fit(frozenset(terms + others))
        df = with_it.factor.rank - without.factor.rank
        ratio = float(np.divide(max(without.deviance - with_it.deviance, 0.0), covariance.sigma**2))
        if glm.family.has_dispersion:  # it was estimated, so the ratio is an F
            f, spare = np.divide(ratio, df), covariance.residual_df
            rows.append(TestRow(label, df, np.nan, f, f_tail(f, df, spare), ratio, spare))
        else:
            rows.append(TestRow(label, df, p_value=chi_squared_tail(ratio, df), chi_squared=ratio))
    return {"anova": table_of_tests(rows, "Type II likelihood-ratio tests")}


SOLVER = Generalised
