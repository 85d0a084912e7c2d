"""The family: how a response is distributed about its mean.

A new one is an entry in LINKS_OF and a class in `distributions`.
"""

from typing import NamedTuple

from regfit.options import Option

LINKS_OF = {  # a family's default comes first
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log", "identity", "sqrt"),
    "negative-binomial": ("log", "identity", "sqrt"),
    "gamma": ("log", "inverse", "identity"),
}
OPTIONS = (
    Option(
        "--family NAME",
        f"One of {', '.join(LINKS_OF)}.",
        choices=tuple(LINKS_OF),
        conflicts=("method=all-subsets", "criterion=cp"),
        asks_for="parts",
    ),
    Option(
        "--link NAME",
        "logit, probit, cloglog; log, identity, sqrt, inverse. Default: logit for binomial, or else log.",
        choices=tuple(dict.fromkeys(link for links in LINKS_OF.values() for link in links)),
        needs=("family",),
        conflicts=("curve",),
    ),
    Option("--trials TERM", "The total that a binomial count is out of.", needs=("family=binomial",)),
    Option(
        "--offset TERM",
        "A term with its coefficient fixed at 1, such as log(area).",
        needs=("family",),
        conflicts=("curve",),
    ),
)
KEYS = "link modelled_level ratio ratio_lower ratio_upper deviance null_deviance dispersion theta"


class FamilySettings(NamedTuple):
    family: str | None = None
    link: str | None = None
    trials: str | None = None
