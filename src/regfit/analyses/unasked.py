"""The checks that every small fit gets unasked. A clear failure has one notice, with the option that mends
it.

A fit's scatter says which of them it should pass. Where a check tries several things, its alarm is shared
among them, so that about one sound fit in a hundred fails it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import Notice, quoted, stated_p
from regfit.formula.rows import Lines, Rows
from regfit.inference.fitted import Finding, Fitted
from regfit.inference.residuals import Residuals, Solved
from regfit.numerics.distributions import chi_squared_tail, f_tail
from regfit.sample.unused_labels import UnusedLabels
lazy from regfit.analyses.lack_of_fit import Settings, fingerprints, notice_of
lazy from regfit.inference.level_variances import level_variances
lazy from regfit.sample.cells import Cells


class _Suspicion(NamedTuple):
    p_value: float
    message: str  # with {} for the p-value


def check(fitted: Fitted, unused: UnusedLabels, has_diagnostics: bool) -> Finding:
    rows, solved, checks = fitted.sample.few_rows, fitted.solved, fitted.unasked
    if rows is None or solved is None or not solved.rss or solved.n < solved.rank + 2:
        return Finding()
    notices = _overdispersion(solved) if "dispersion" in checks else []
    if solved.rank > limits.CHECKED_COLUMNS or solved.eliminated or "frequency" in solved.formula.roles:
        return Finding(notices=notices)
    residuals = solved.residuals(rows)
    if "scatter" in checks and not has_diagnostics:
        notices += _clearest("uneven_scatter", list(_uneven_scatter(fitted, solved, residuals)))
    if "shape" in checks and solved.linear and not has_diagnostics:
        settings = Settings()
        settings.add(
            fingerprints(rows, solved.formula),
            residuals.weights * np.array([np.ones(rows.size), residuals.values]),
        )
        notices += notice_of(settings.test(solved.rss, solved.n, solved.rank))
    if "groups" in checks:
        notices += _clearest("grouped_rows", list(_groups(fitted, solved, rows, residuals, unused)))
    return Finding(notices=notices)


def _clearest(code: str, suspicions: list[_Suspicion]) -> list[Notice]:
    p_value, message = min(suspicions, default=(1.0, ""))
    if not (p_value := p_value * max(len(suspicions), 1)) < limits.UNASKED_ALARM:
        return []
    return [Notice(code, message.replace("{}", stated_p(p_value), 1))]


def _overdispersion(solved: Solved) -> list[Notice]:
    df = int(solved.n) - solved.rank
    if (
        not solved.known_sigma
        or solved.rss < 1.5 * df
        or chi_squared_tail(solved.rss, df) >= limits.UNASKED_ALARM
    ):
        return []
    message = (
        f"The counts vary {solved.rss / df:.3g} times as much as this family allows, so the errors are too "
        "small. Use --scatter extra."
    )
    return [Notice("overdispersion", message)]


def _uneven_scatter(fitted: Fitted, solved: Solved, residuals: Residuals) -> Iterator[_Suspicion]:
    """Bartlett's test for each factor, and Glejser's (1969) for a trend with the fitted values."""
    doubt = "so the errors and intervals are doubtful"
    for key, factor in solved.formula.factors.items():
        replay = fitted.sample.rows
        p_value = level_variances(replay, solved, Cells(replay, [key])).bartlett_p_value()
        name = _as_typed(factor.name)
        yield _Suspicion(
            p_value,
            f"The scatter differs ({{}}) between the levels of {name}, {doubt}. Add --scatter {name}.",
        )
    if not solved.formula.leaves:
        return
    sizes = np.abs(solved.standardised(residuals, solved.coordinates(residuals)[1]))
    sizes, means = sizes[np.isfinite(sizes)], residuals.fitted[np.isfinite(sizes)]
    if (df := min(len(sizes) - 2, solved.n - solved.rank)) < 4 or not np.ptp(means) > 0:
        return
    scores = np.sqrt(sizes)  # these are nearly normal
    scores, centred = scores - scores.mean(), means - means.mean()
    slope = centred @ scores / (centred @ centred)
    statistic = slope**2 * (centred @ centred) / (((scores - slope * centred) ** 2).sum() / df)
    p_value = float(f_tail(statistic, 1, df)) if statistic > 6 else 1.0
    if slope * means.mean() > 0:
        yield _Suspicion(p_value, f"The scatter grows with the mean ({{}}), {doubt}. Add --scatter mean.")
    else:
        advice = "Add --weights, or --scatter with a factor whose levels scatter differently."
        yield _Suspicion(p_value, f"The scatter shrinks as the mean grows ({{}}), {doubt}. {advice}")


def _groups(
    fitted: Fitted, solved: Solved, rows: Rows, residuals: Residuals, unused: UnusedLabels
) -> Iterator[_Suspicion]:
    labels = unused.levels(rows.lines) if unused.columns else {}
    are_stacked = len(set(rows.lines.tolist())) < rows.size
    if not labels and not are_stacked:
        return
    columns, tried = np.vstack([residuals.matrix.times(solved.root[:, solved.live]), residuals.values]), set()
    cells = Cells(fitted.sample.rows, list(solved.formula.factors)).of(rows) if solved.formula.factors else 0
    for name, levels in (labels | ({Lines.KEY: rows.lines} if are_stacked else {})).items():
        message = _grouped_message(name, has_two_levels=bool(np.ptp(levels) == 1))
        # Plates are often numbered afresh within each treatment.
        for combined in (levels, levels * rows.size + cells):
            numbers: dict[int, int] = {}
            groups = np.array([numbers.setdefault(code, len(numbers)) for code in combined.tolist()])
            if (
                groups.tobytes() not in tried
                and (p_value := _of_levels(columns, residuals.weights, groups)) is not None
            ):
                yield _Suspicion(p_value, message)
            tried.add(groups.tobytes())


def _as_typed(name: str) -> str:
    return name if name.isidentifier() else quoted(name)


def _grouped_message(name: str, has_two_levels: bool) -> str:
    typed = _as_typed(name)
    if name == Lines.KEY:
        subject, advice = "Readings from one line of the file", f"Add --random {typed}."
    else:
        subject = f"Rows that share a level of {typed}"
        advice = f"Add --random {typed}. If it is a treatment, add it to --x instead."
        if has_two_levels:  # so few show no variance
            advice = f"Add --x {typed}."
    fault = f"{subject} are alike, and the model does not allow for that."
    return f"The rows are not independent ({{}}). {fault} {advice}"


def _of_levels(columns: Array, weights: Array, groups: Array) -> float | None:
    """The F test of a mean for each group, beside the model's columns. The last column is the residual."""
    totals = np.bincount(groups, weights)
    if not 1 < len(totals) < len(groups):
        return None
    means = np.array([np.bincount(groups, weights * column) for column in columns]) / totals
    within = (columns - means[:, groups]) * np.sqrt(weights)
    gram, rss = within @ within.T, float(weights @ columns[-1] ** 2)
    sizes, axes = np.linalg.eigh(gram[:-1, :-1])
    kept = sizes > 1e-9
    left = gram[-1, -1] - ((gram[-1, :-1] @ axes[:, kept]) ** 2 / sizes[kept]).sum()
    rank = len(totals) + int(kept.sum())
    df, residual_df = rank - (len(columns) - 1), len(groups) - rank
    if df < 1 or residual_df < 1:
        return None
    statistic = (rss - left) / df / max(left / residual_df, 1e-300)
    return float(f_tail(min(statistic, 1e30), df, residual_df)) if statistic > 1 else 1.0
