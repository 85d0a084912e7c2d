"""Bayesian linear regression."""

from regfit.kinds.kind import Kind
from regfit.options import Option

KIND = Kind(
    "bayes",
    title="Bayes",
    options=(
        Option("--bayes", "Posterior means, SDs and credible intervals."),
        Option(
            "--prior TERM=MEAN,SD", "A slope's normal prior. May be repeated.", repeats=True, needs=("bayes",)
        ),
    ),
    chosen_by=("bayes",),
    offers=("terms", "intervals"),
    keys="probability_positive prior_mean prior_sd sigma_lower sigma_upper sigma_prior_mean",
)
