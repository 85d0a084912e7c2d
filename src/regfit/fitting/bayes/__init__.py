"""Bayesian linear regression."""

from typing import NamedTuple

from regfit.options import Option

OPTIONS = (
    Option("--bayes", "Posterior means, SDs and credible intervals."),
    Option(
        "--prior TERM=MEAN,SD", "A slope's normal prior. May be repeated.", repeats=True, needs=("bayes",)
    ),
)
KEYS = "probability_positive prior_mean prior_sd sigma_lower sigma_upper sigma_prior_mean"


class BayesSettings(NamedTuple):
    prior: tuple[str, ...] = ()
