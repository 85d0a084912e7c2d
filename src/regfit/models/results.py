"""What a fit found. Field names are the keys of the JSON output; None means "does not apply"."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from regfit.errors import Notice
from regfit.models.model import Model
from regfit.numerics.double import Array

Number = float | None


class Coefficient(NamedTuple):
    term: str
    estimate: Number
    std_error: Number = None
    statistic: Number = None
    p_value: Number = None
    lower: Number = None
    upper: Number = None
    # Only with the options that give them:
    df: Number = None
    vif: Number = None
    ratio: Number = None
    ratio_lower: Number = None
    ratio_upper: Number = None
    probability_positive: Number = None
    prior_mean: Number = None
    prior_sd: Number = None


class Statistics(NamedTuple):
    r: Number = None
    r_squared: Number = None
    adj_r_squared: Number = None
    sigma: Number = None
    f_statistic: Number = None
    f_p_value: Number = None
    df_residual: int | None = None
    log_likelihood: Number = None
    aic: Number = None
    bic: Number = None
    f_df: tuple[int, float] | None = None
    # Only with the options that give them:
    deviance: Number = None
    null_deviance: Number = None
    dispersion: Number = None
    sigma_lower: Number = None
    sigma_upper: Number = None


class Method(NamedTuple):
    name: str  # "least squares", "ridge", "lasso", "elastic net", "bayes", or a family
    level: Number = None
    test: str | None = None  # "t" or "z"
    link: str | None = None
    modelled_level: str | None = None
    standard_errors: str | None = None  # "hc0" to "hc3", "hac", "cluster" or "cluster hc1"
    clusters: int | None = None
    sigma_prior_mean: Number = None
    baselines: dict[str, str] | None = None


class AnovaRow(NamedTuple):
    term: str
    df: int
    sum_of_squares: Number
    f_statistic: Number
    p_value: Number
    chi_squared: Number = None
    df_denominator: Number = None


class Variation(NamedTuple):
    source: str
    df: int
    sum_of_squares: float


class Test(NamedTuple):
    statistic: Number
    p_value: Number
    df: int
    df_denominator: int | None = None


class Influence(NamedTuple):
    line: int
    cooks_distance: Number
    leverage: float
    file: str | None = None


class Diagnostics(NamedTuple):
    durbin_watson: Number = None
    press: Number = None
    breusch_pagan: Test | None = None
    lack_of_fit: Test | None = None
    reset: Test | None = None
    influential: list[Influence] = []  # noqa: RUF012
    influential_count: int = 0
    findings: list[str] = []  # noqa: RUF012


class PathPoint(NamedTuple):
    lambda_: float
    cv_error: Number
    cv_std_error: Number
    nonzero: int


class Entry(NamedTuple):
    term: str
    lambda_: float


class Penalty(NamedTuple):
    lambda_: float
    l1_ratio: float
    cv_error: Number
    standardized: bool
    chosen_by: str | None
    folds: int | None
    entry_order: list[Entry]
    path: list[PathPoint]


class Step(NamedTuple):
    action: str
    term: str | None
    value: float


class Subset(NamedTuple):
    terms: list[str]
    value: float


class Chosen(NamedTuple):
    term: str
    share: float


class Validation(NamedTuple):
    folds: int
    cv_error: float
    r_squared: float
    chosen: list[Chosen]


class Selection(NamedTuple):
    method: str
    criterion: str
    selected: list[str]
    value: float
    proven_optimal: bool
    trace: list[Step]
    best: list[Subset]
    gap: Number = None  # the most by which an unseen model could be better
    each_size: list[Subset] | None = None
    cross_validation: Validation | None = None


class Fit(NamedTuple):
    response: str
    n: int
    rows_dropped: int
    method: Method
    coefficients: list[Coefficient]
    statistics: Statistics
    notices: list[Notice]
    model: Model
    anova: list[AnovaRow] | None = None
    variation: list[Variation] | None = None
    diagnostics: Diagnostics | None = None
    penalty: Penalty | None = None
    selection: Selection | None = None
    drawing: str | None = None  # the plot as text, for plot="-"

    @property
    def estimates(self) -> dict[str, Number]:
        return {row.term: row.estimate for row in self.coefficients}

    def noting(self, *notices: Notice) -> "Fit":
        return self._replace(notices=[*self.notices, *notices])

    def __repr__(self) -> str:
        return f"<Fit of {self.response}, n={self.n}: {self.estimates}>"


def plain(values: Any) -> Any:
    """Python floats, in lists if there are several, with None for whatever is not finite."""
    values = np.asarray(values, float)
    finite = np.isfinite(values)
    if not finite.all():
        values = values.astype(object)
        values[~finite] = None
    return values.tolist()


def coefficient_table(names: Sequence[str], **columns: Array) -> list[Coefficient]:
    fields = [
        plain(columns[name].ravel()) if name in columns else repeat(None) for name in Coefficient._fields[1:]
    ]
    return list(map(Coefficient._make, zip(names, *fields, strict=False)))
