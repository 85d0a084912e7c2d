"""The scatter: how rows vary about the mean, and together.

choice     the scatter that a call asks for
equal      one σ, and independent rows
robust     errors from the residuals themselves
random     random effects
reml, charts, satterthwaite   the estimation of variances, and the df that follow
"""

from typing import NamedTuple

from regfit.options import Option

OPTIONS = (
    Option(
        "--random FACTOR",
        "A random intercept for each level. Repeat it for crossed factors; block/plot nests, "
        "and trt:plate is one factor made of two.",
        repeats=True,
        conflicts=("method=all-subsets", "criterion=cp", "robust", "cluster"),
        asks_for="parts",
    ),
    Option(
        "--robust KIND",
        "Standard errors for uneven scatter (hc3; also hc0, hc1, hc2) or for a time series (hac).",
        choices=("hc0", "hc1", "hc2", "hc3", "hac"),
        asks_for="parts",
    ),
    Option(
        "--cluster COLUMN",
        "Standard errors for rows that come in groups, such as plates.",
        conflicts=("robust=hc0", "robust=hc2", "robust=hc3", "robust=hac"),
        asks_for="parts",
    ),
)
KEYS = "random standard_errors clusters"


class ScatterSettings(NamedTuple):
    random: tuple[str, ...] = ()
    robust: str | None = None
    cluster: str | None = None
