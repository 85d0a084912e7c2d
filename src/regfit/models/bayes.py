"""Bayesian linear regression: normal priors on the slopes, a flat intercept, an exponential σ."""

from collections.abc import Sequence

import numpy as np

from regfit.design.columns import Design
from regfit.errors import DataError, UsageError, listing, quoted
from regfit.models.estimates import describe, too_few_rows
from regfit.models.model import Equation, Model
from regfit.models.results import Fit, Statistics, coefficient_table
from regfit.models.summary import Summary
from regfit.numerics.double import DD, Array
from regfit.numerics.posterior import integrate
from regfit.table.cells import fold, to_number

DEFAULT_WIDTH = 2.5  # a slope's prior SD, in SDs of the response for each SD of its column


def bayes(summary: Summary, level: float, priors: Sequence[str]) -> Fit:
    design, n, first = summary.design, float(summary.n), int(summary.design.intercept)
    if n < 2:
        raise too_few_rows(int(n), design)
    summary.check_response_varies()
    sds = np.sqrt(summary.spreads() / (n - 1))
    means, widths = _priors(design, priors, DEFAULT_WIDTH * sds[-1] / sds[:-1])

    # In the singular vectors of the prior-scaled columns, the posterior given σ is diagonal.
    root = summary.root()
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
            [[np.ones((1, 1)), -(summary.gram.hi[:1, 1:-1] / n) @ axes], [np.zeros((len(axes), 1)), axes]]
        )
    slopes = summary.with_intercept(means)
    slopes[:first] += summary.origin[-1]
    raw = design.to_raw(DD(np.column_stack([slopes, axes]))).hi
    marginals = mixture.along(raw[:, 0], raw[:, 1:])
    lower, upper = marginals.interval(level)
    table = coefficient_table(
        design.names,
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
    statistics = Statistics(
        r_squared=float(1 - (residuals**2).sum() / (root[:, -1] ** 2).sum()),
        sigma=sigma,
        sigma_lower=posterior.sigma_quantile((1 - level) / 2),
        sigma_upper=posterior.sigma_quantile((1 + level) / 2),
    )
    reported = [row.estimate for row in table]
    equation = Equation(design, reported, slopes, summary.ranges, axes, sigma, mixture=mixture)
    method = describe("bayes", summary, level)._replace(sigma_prior_mean=float(sds[-1]))
    model = Model(summary.formula, {"": equation}, level)
    return Fit(summary.formula.response.label, int(n), 0, method, table, statistics, [], model)


def _priors(design: Design, texts: Sequence[str], widths: Array) -> tuple[Array, Array]:
    names, means = design.names[design.intercept :], np.zeros(len(widths))
    for text in texts:
        name, _, numbers = text.rpartition("=")
        values = [to_number(number, ".") for number in numbers.split(",")]
        if len(values) != 2 or values[0] is None or not 1e-100 < (values[1] or 0) < 1e100:
            raise UsageError(
                f"--prior {quoted(text)} must be TERM=MEAN,SD with a positive SD, such as dose=2,0.5."
            )
        matches = [i for i, own in enumerate(names) if own == name]
        matches = matches or [i for i, own in enumerate(names) if fold(own) == fold(name.strip("`"))]
        if len(matches) != 1:
            raise DataError(f"--prior {quoted(text)} must name one of the slopes: {listing(names)}.")
        means[matches[0]], widths[matches[0]] = values
    if not (known := np.isfinite(widths) & (widths > 0)).all():
        name = names[int(known.argmin())]
        raise DataError(
            f"{quoted(name)} is constant, so it has no default prior. Leave it out, or give it a --prior."
        )
    return means, widths
