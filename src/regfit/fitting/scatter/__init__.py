"""The scatter: how rows vary about the mean, and together.

choice, default   the scatter that a call asks for, and the one that the data do
equal             one σ, and independent rows
by_level, by_mean, serial   patterns of noise, which share `noise` and `patterns`
extra             overdispersed counts
robust            errors from the residuals themselves
random            random effects
reml, charts, satterthwaite   the estimation of variances, and the df that follow
"""

from typing import NamedTuple

from regfit.options import Option

OPTIONS = (
    Option(
        "--scatter FACTOR",
        "How the rows scatter: a factor (an SD for each level), mean (it grows with the mean), serial (runs "
        "in time), extra (overdispersed counts) or equal. Default: chosen for the question.",
        conflicts=("robust", "cluster"),
        asks_for="parts",
    ),
    Option(
        "--random FACTOR",
        "Rows come in groups, such as plates, plants or runs; the design decides what varies. block/plot "
        "nests. To say what varies: '1|plate', 'day|plant' or 'ec50,top|run'.",
        repeats=True,
        conflicts=("method=all-subsets", "criterion=cp", "robust", "cluster"),
        asks_for="parts",
    ),
    Option(
        "--robust KIND",
        "In large samples: sandwich standard errors (hc3; also hc0, hc1, hc2), or Newey-West ones (hac).",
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
KEYS = "random of correlation scatter standard_errors clusters"


class ScatterSettings(NamedTuple):
    random: tuple[str, ...] = ()
    robust: str | None = None
    cluster: str | None = None
    scatter: str | None = None
    frequency: str | None = None


class Question(NamedTuple):
    """What the call will conclude, which a default must be safe for."""

    compare: str | None = None
    calibration: bool = False
    curve: tuple[str, ...] = ()
