"""Bayesian linear regression: normal priors on the slopes, a flat intercept, an exponential σ."""

from collections.abc import Iterator, Sequence

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, UsageError, listing, quoted
from regfit.fitting.bayes import BayesSettings
from regfit.fitting.fitter import Fitter, ModelRequest
from regfit.formula.design import Design
from regfit.formula.request import read_formula
from regfit.inference.covariance import Covariance
from regfit.inference.estimates import (
    TERM,
    Estimates,
    baselines,
    coefficient_table,
    interval_columns,
    too_few_rows,
)
from regfit.inference.fitted import Fitted
from regfit.model.posterior import Posterior
from regfit.model.predictor import Model
from regfit.model.scale import Scale
from regfit.numerics.double import DD
from regfit.numerics.posterior import Mixture, integrate
from regfit.read.cells.values import fold, to_number
from regfit.results.document import Section, prose
from regfit.results.fit import Fit, Story
from regfit.results.narrative import r_squared_name, sum_of_terms
from regfit.results.styles import phrases
from regfit.results.table import Column
from regfit.sample.moments import Moments
from regfit.sample.sample import Sample
from regfit.settings import Confidence, Variables

DEFAULT_WIDTH = 2.5  # a slope's prior SD, in SDs of the response for each SD of its column


class _Spread(Covariance):
    """In the coordinates of the mixture's root."""

    has_tests = False

    def __init__(self, mixture: Mixture) -> None:
        super().__init__(1.0, np.inf)
        self._mixture = mixture

    def margins(self, contrasts: Array, errors: Array, df: Array, level: float) -> tuple[Array, Array]:
        sds = np.sqrt(self._mixture.weights @ self._mixture.variances)
        marginals = self._mixture.along(
            np.zeros(len(contrasts)), np.nan_to_num(contrasts[:, : len(sds)] / sds)
        )
        lower, upper = marginals.interval(level)
        return lower - marginals.mean(), upper - marginals.mean()


class Bayes(Fitter):
    def __init__(self, request: ModelRequest) -> None:
        y, x, given, columns, notices, _ = request
        self.formula = read_formula(y, x, given.settings(Variables), columns, notices)
        self._level, self._priors = given.settings(Confidence).level, given.settings(BayesSettings).prior

    def fit(self, sample: Sample) -> Fitted:
        return _fit(sample, sample.moments(raw_powers=True), self._level, self._priors)


def _fit(sample: Sample, moments: Moments, level: float, priors: Sequence[str]) -> Fitted:
    design = moments.design
    n = float(moments.n)
    first = int(moments.design.intercept)
    if n < 2:
        raise too_few_rows(int(n), design)
    moments.check_response_varies()
    sds = np.sqrt(moments.spreads() / (n - 1))
    means, widths = _priors(design, priors, DEFAULT_WIDTH * sds[-1] / sds[:-1])

    # In the singular vectors of the prior-scaled columns, the posterior given σ is diagonal.
    root = moments.root()
    gaps = root[:, -1] - root[:, :-1] @ means
    left, sizes, right = np.linalg.svd(root[:, :-1] * widths)
    effects = left.T @ gaps
    rank = int(np.count_nonzero(sizes > 1e-13 * sizes.max(initial=0)))
    rss = float((effects[rank:] ** 2).sum())
    if n - first > rank and rss <= 1e-26 * (root[:, -1] ** 2).sum():
        raise DataError(
            "the fit is perfect, so σ has no posterior. Is the response computed from the predictors?"
        )
    padding = (0, len(means) - rank)
    posterior = integrate(
        np.pad(sizes[:rank], padding), np.pad(effects[:rank], padding), rss, n - first, sds[-1]
    )
    mixture, axes = posterior.mixture, right.T * widths[:, None]
    if design.intercept:
        mixture = mixture.with_mean_of(n)
        axes = np.block(
            [[np.ones((1, 1)), -(moments.gram.hi[:1, 1:-1] / n) @ axes], [np.zeros((len(axes), 1)), axes]]
        )
    slopes = moments.with_intercept(means)
    slopes[:first] += moments.origin[-1]
    raw = design.to_raw(DD(np.column_stack([slopes, axes]))).hi
    marginals = mixture.along(raw[:, 0], raw[:, 1:])
    lower, upper = marginals.interval(level)
    table = coefficient_table(
        design.names,
        [
            Column("estimate", "mean", "resolved"),
            Column("std_error", "SD"),
            *interval_columns(level),
            Column("probability_positive", "P(>0)", "probability"),
        ],
        estimate=marginals.mean(),
        std_error=marginals.sd(),
        lower=lower,
        upper=upper,
        probability_positive=1 - marginals.cdf(np.zeros(len(raw))),
        prior_mean=np.append([np.nan] * first, means),
        prior_sd=np.append([np.nan] * first, widths),
    )
    residuals = root[:, -1] - root[:, :-1] @ marginals.mean()[first:]
    sigma = float(mixture.weights @ mixture.sigmas)
    statistics = {
        "r_squared": float(1 - (residuals**2).sum() / (root[:, -1] ** 2).sum()),
        "sigma": sigma,
        "sigma_lower": posterior.sigma_quantile((1 - level) / 2),
        "sigma_upper": posterior.sigma_quantile((1 + level) / 2),
    }
    predictor = Posterior.of(
        design,
        estimates=table.lists["estimate"],
        parameters=slopes,
        ranges=moments.ranges,
        root=axes,
        sigma=sigma,
        mixture=mixture,
    )
    model = Model("bayes", moments.formula, Scale(moments.formula), level, {"": predictor})
    method = {"name": "bayes", "level": level, "sigma_prior_mean": float(sds[-1])} | baselines(moments)
    name = r_squared_name(moments.formula)
    story = Story(
        "Bayesian linear regression",
        sum_of_terms,
        (
            name + " = {r_squared:near_one}",
            "σ = {sigma:number} ({sigma_lower:number} to {sigma_upper:number})",
        ),
        (Column("statistics.r_squared", name), Column("statistics.sigma", "σ")),
        (_tell_priors,),
    )
    contrasts = raw[:, 1:] @ mixture.root()
    estimates = Estimates(
        design.names,
        marginals.mean(),
        contrasts,
        slopes + axes @ (mixture.weights @ mixture.means),
        axes @ mixture.root(),
        _Spread(mixture),
    )
    return Fitted(sample, model, int(n), method, table, statistics, story, estimates=estimates)


def _tell_priors(fit: Fit, digits: int | None) -> Iterator[Section]:
    has_intercept = fit.model.formula.intercept
    columns = (TERM, Column("prior_mean", "mean"), Column("prior_sd", "SD"))
    flat = "The intercept's prior is flat. " if has_intercept else ""
    (text,) = phrases(fit.method, [flat + "σ's is exponential with mean {sigma_prior_mean:number}."], digits)
    yield [
        fit.coefficients[has_intercept:].shown_as(*columns, title="Normal priors").grid(digits),
        prose(text),
    ]


def _priors(design: Design, texts: Sequence[str], widths: Array) -> tuple[Array, Array]:
    names, means = design.names[design.intercept :], np.zeros(len(widths))
    for text in texts:
        name, _, numbers = text.rpartition("=")
        values = [to_number(number, ".") for number in numbers.split(",")]
        if len(values) != 2 or values[0] is None or not 1e-100 < (values[1] or 0) < 1e100:
            raise UsageError(
                f"--prior {quoted(text)} must be TERM=MEAN,SD with a positive SD, such as dose=2,0.5."
            )
        matches = [i for i, known_name in enumerate(names) if known_name == name]
        matches = matches or [
            i for i, known_name in enumerate(names) if fold(known_name) == fold(name.strip("`"))
        ]
        if len(matches) != 1:
            raise DataError(f"--prior {quoted(text)} must name one of the slopes: {listing(names)}.")
        means[matches[0]], widths[matches[0]] = values
    if not (known := np.isfinite(widths) & (widths > 0)).all():
        name = names[int(known.argmin())]
        raise DataError(
            f"{quoted(name)} is constant, so it has no default prior. Leave it out, or give it a --prior."
        )
    return means, widths


fitter = Bayes
