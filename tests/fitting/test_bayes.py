"""The quadrature against a sampler that shares nothing with it."""

import numpy as np
import pytest
from support import close, column

import regfit


def sample_posterior(x, y, means, sds, chains=4000, sweeps=160):
    """Gibbs for the coefficients and Metropolis for log σ, in many chains at once."""
    random = np.random.default_rng(0)
    design = np.column_stack([np.ones(len(y)), x])
    precision, centre = np.diag(np.append(0, sds**-2.0)), np.append(0, means)
    sigma, draws = np.full(chains, y.std()), []
    for sweep in range(sweeps):
        total = design.T @ design / sigma[:, None, None] ** 2 + precision
        mean = np.linalg.solve(total, (design.T @ y / sigma[:, None] ** 2 + precision @ centre)[..., None])
        slopes = (mean + np.linalg.solve(np.linalg.cholesky(total).mT, random.normal(size=mean.shape)))[
            ..., 0
        ]
        rss = ((y - slopes @ design.T) ** 2).sum(axis=1)
        for _ in range(4):
            both = np.array([sigma, sigma * np.exp(random.normal(0, 0.4, chains))])
            density = (1 - len(y)) * np.log(both) - rss / (2 * both**2) - both / y.std(ddof=1)
            sigma = np.where(np.log(random.random(chains)) < density[1] - density[0], both[1], sigma)
        if sweep >= sweeps // 2:
            draws.append(np.column_stack([slopes, sigma]))
    return np.concatenate(draws)


@pytest.mark.parametrize("case", ["plain", "prior", "collinear", "wide"])
def test_against_a_sampler(case):
    random = np.random.default_rng(1)
    x = random.normal(2, 1, (5, 6) if case == "wide" else (14, 3))
    if case == "collinear":
        x[:, 2] = x[:, 0] - x[:, 1]
    y = x[:, 0] - 0.3 * x[:, 1] + random.normal(size=len(x))
    means, sds = np.zeros(x.shape[1]), 2.5 * y.std(ddof=1) / x.std(axis=0, ddof=1)
    if case == "prior":
        means[0], sds[0] = -1, 0.3
    data = {f"x{j}": values for j, values in enumerate(x.T)}
    fit = regfit.fit(data | {"y": y}, "y", bayes=True, prior=["x0=-1,0.3"] * (case == "prior"), level=0.9)
    draws = sample_posterior(x, y, means, sds)
    slopes, sigma = draws[:, :-1], draws[:, -1]
    spread = slopes.std(axis=0)
    close(column(fit, "prior_sd")[1:], sds)
    close(column(fit, "std_error"), spread, 0.015)
    for field, values in (
        ("estimate", slopes.mean(axis=0)),
        ("lower", np.quantile(slopes, 0.05, axis=0)),
        ("upper", np.quantile(slopes, 0.95, axis=0)),
    ):
        close(column(fit, field) / spread, values / spread, 0, 0.03)
    close(column(fit, "probability_positive"), (slopes > 0).mean(axis=0), 0, 0.01)
    close([fit.statistics.sigma, fit.statistics.sigma_upper], [sigma.mean(), np.quantile(sigma, 0.95)], 0.04)
    regfit.save(fit, "m.json")
    new = regfit.predict("m.json", at=dict.fromkeys(data, 3))
    readings = slopes @ np.append(1, np.full(x.shape[1], 3)) + sigma * random.normal(size=len(sigma))
    close(
        [new[key][0] for key in ("predicted", "lower", "upper")],
        [readings.mean(), *np.quantile(readings, [0.05, 0.95])],
        0,
        0.03 * readings.std(),
    )


def test_many_rows_swamp_the_prior():
    x, noise = np.random.default_rng(0).normal(size=(2, 400_000))
    data = {"x": x, "y": 2 * x + noise}
    for field in ("estimate", "std_error", "lower"):
        close(column(regfit.fit(data, "y", bayes=True), field), column(regfit.fit(data, "y"), field), 1e-4)


@pytest.mark.parametrize(
    "prior, error", [("x=1", regfit.UsageError), ("x=1,0", regfit.UsageError), ("z=1,2", regfit.DataError)]
)
def test_a_wrong_prior(prior, error):
    with pytest.raises(error, match="prior="):
        regfit.fit({"x": [1, 2, 3], "y": [1, 3, 2]}, "y", bayes=True, prior=prior)
