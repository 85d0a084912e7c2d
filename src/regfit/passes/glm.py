"""A generalised linear model's result, its likelihood-ratio tests and its stepwise scores."""

from collections.abc import Iterable

import numpy as np

from regfit.design.columns import Design
from regfit.errors import DataError, Notice
from regfit.models.anova import effects_of, term_tests
from regfit.models.covariance import Sandwich
from regfit.models.estimates import (
    collinearity_notices,
    describe,
    estimate,
    own_df,
    relations_of,
    spread_out,
    too_few_rows,
    unseen_notices,
    wald_columns,
)
from regfit.models.model import Equation, Model
from regfit.models.results import AnovaRow, Fit, Statistics, coefficient_table, plain
from regfit.numerics.criteria import complexity, search_cost
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.numerics.double import Array
from regfit.options import DEFAULT_LEVEL, Options
from regfit.passes.irls import Converged, Glm
from regfit.passes.residuals import Solved
from regfit.passes.sandwich import sandwich


def glm_fit(glm: Glm, design: Design, options: Options) -> tuple[Fit, Solved]:
    n, level = int(glm.extent.n), options.get("level", DEFAULT_LEVEL)
    needs_spare_row = glm.family.has_dispersion
    if n < design.numeric_coefficients + needs_spare_row:
        raise too_few_rows(n, design)
    fitted = glm.fit(design)
    summary, factor = fitted.solved[:2]
    df, pearson = n - factor.rank, float(factor.rss)
    if needs_spare_row and df < 1:
        raise too_few_rows(n, design)
    dispersion = pearson / df if glm.family.has_dispersion else 1.0
    robust = sandwich(glm.replay, fitted.solved, options)
    test_df = df if glm.family.has_dispersion else np.inf
    estimates = estimate(summary, factor, fitted.slopes)
    root = spread_out(estimates.raw_root, dispersion**0.5, robust)
    each_df, extra = np.asarray(test_df), dict[str, Array]()
    if robust:
        each_df, extra, test_df = own_df(robust, estimates.raw_root)
    columns = wald_columns(estimates.raw, root, each_df, level) | extra
    if glm.link_name in ("logit", "log"):
        sources = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
        columns |= {ratio: np.exp(columns[source]) for ratio, source in sources.items()}
    table = coefficient_table(design.names, **columns)
    aic, bic, likelihood = plain(
        [_score(glm, fitted, "aic"), _score(glm, fitted, "bic"), glm.log_likelihood(fitted.deviance)]
    )
    statistics = Statistics(
        df_residual=df,
        log_likelihood=likelihood,
        aic=aic,
        bic=bic,
        deviance=fitted.deviance,
        null_deviance=plain(glm.null_deviance()),
        dispersion=dispersion,
    )
    method = describe(glm.name, summary, level, robust)._replace(
        test="z" if np.isinf(test_df) else "t",
        link=glm.link_name,
        modelled_level=glm.outcomes[1] if glm.outcomes else None,
    )
    root = spread_out(factor.root.hi, dispersion**0.5, robust)
    reported = [row.estimate for row in table]
    equation = Equation(
        summary.design,
        reported,
        estimates.slopes,
        summary.ranges,
        root,
        None,
        plain(test_df),
        relations_of(factor),
        blind=factor.root.hi @ robust.blind.T if robust and len(robust.blind) else None,
    )
    model = Model(glm.formula, {"": equation}, level, glm.name, glm.link_name, glm.outcomes)
    notices = collinearity_notices(summary, factor) + unseen_notices(robust, summary, table)
    can_overdisperse = glm.name == "poisson" or "trials" in glm.formula.roles
    if (
        can_overdisperse
        and not robust
        and pearson > 1.2 * df > 0
        and chi_squared_tail(pearson, min(df, 10**5)) < 0.05
    ):
        message = (
            f"Overdispersion: the counts vary {pearson / df:.2g} times as much as a {glm.name} model allows, "
            "so these standard errors are too small. Add --robust hc3."
        )
        notices.append(Notice("overdispersion", message))
    anova = _term_tests(glm, design, fitted, dispersion, robust) if options.get("anova") else None
    return Fit(
        glm.formula.response.label, n, 0, method, table, statistics, notices, model, anova
    ), fitted.solved


def _score(glm: Glm, fitted: Converged, criterion: str, candidates: int = 0) -> float:
    parameters = fitted.solved.factor.rank + glm.family.has_dispersion
    chosen = fitted.solved.factor.rank - glm.formula.intercept
    search = search_cost(chosen, candidates, glm.extent.n) if criterion == "ebic" else 0.0
    return float(
        complexity(criterion, parameters, glm.extent.n) + search - 2 * glm.log_likelihood(fitted.deviance)
    )


def _term_tests(
    glm: Glm, design: Design, fitted: Converged, dispersion: float, robust: Sandwich | None
) -> list[AnovaRow]:
    summary, factor = fitted.solved[:2]
    if robust:  # a likelihood ratio would trust the variance that --robust doubts
        return term_tests(summary, factor, factor.r[:-1, :-1] @ fitted.slopes.hi, robust)
    known = {frozenset(range(len(design.terms))): fitted}

    def fit(terms: Iterable[int]) -> Converged:
        if (key := frozenset(terms)) not in known:
            known[key] = glm.fit(design.subset(key)[0])
        return known[key]

    rows = []
    for label, terms, others in effects_of(design):
        without, with_it = fit(others), fit(terms + others)
        df = with_it.solved.factor.rank - without.solved.factor.rank
        statistic = float(np.divide(max(without.deviance - with_it.deviance, 0.0), dispersion))
        if glm.family.has_dispersion:  # it was estimated, so the ratio is an F
            spare, ratio = int(summary.n) - factor.rank, np.divide(statistic, df)
            rows.append(
                AnovaRow(label, df, None, *plain([ratio, f_tail(ratio, df, spare), statistic, spare]))
            )
        else:
            rows.append(
                AnovaRow(label, df, None, None, plain(chi_squared_tail(statistic, df)), plain(statistic))
            )
    return rows


class GlmScorer:
    """Refits for every neighbour. One that cannot be fitted is passed over, and said to have been."""

    def __init__(self, glm: Glm, design: Design, criterion: str) -> None:
        self._glm, self._design, self._criterion = glm, design, criterion
        self._terms: frozenset[int] = frozenset()
        self._scores: dict[frozenset[int], float] = {}
        self._failures: dict[str, None] = {}

    def _score(self, terms: frozenset[int]) -> float:
        if terms not in self._scores:
            self._scores[terms] = _score(
                self._glm,
                self._glm.fit(self._design.subset(terms)[0]),
                self._criterion,
                self._design.width - 2,
            )
        return self._scores[terms]

    def _try(self, terms: frozenset[int]) -> float:
        try:
            return self._score(terms)
        except DataError as error:
            self._failures[str(error)] = None
            return np.inf

    def move_to(self, terms: list[int]) -> float:
        self._terms = frozenset(terms)
        return self._score(self._terms)

    def after_adding(self, terms: list[int]) -> list[float]:
        return [self._try(self._terms | {term}) for term in terms]

    def after_dropping(self, terms: list[int]) -> list[float]:
        return [self._try(self._terms - {term}) for term in terms]

    def notices(self) -> list[Notice]:
        return [
            Notice("model_skipped", f"A candidate model was passed over: {why}")
            for why in list(self._failures)[:3]
        ]
