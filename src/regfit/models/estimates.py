"""Coefficients in the user's units, with their tests and intervals: shared by every unpenalised fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regfit.design.columns import Design
from regfit.errors import DataError, Notice, TooLittleData, counted, listing, quoted
from regfit.models.covariance import Sandwich
from regfit.models.results import Coefficient, Method
from regfit.models.summary import Summary
from regfit.numerics.distributions import critical_values, two_sided_p
from regfit.numerics.double import DD, Array
from regfit.numerics.factor import Factor


class Estimates(NamedTuple):
    slopes: Array  # in the working basis, with the response's origin in the intercept
    raw: Array  # NaN for a collinear column
    raw_root: Array


def estimate(summary: Summary, factor: Factor, slopes: DD) -> Estimates:
    slopes = slopes.map(np.copy)
    slopes[..., :1] += summary.origin[..., -1:]  # zero without an intercept
    both = DD(
        *(
            np.concatenate([a[..., None], b], axis=-1)
            for a, b in ((slopes.hi, factor.root.hi), (slopes.lo, factor.root.lo))
        )
    )
    raw = summary.design.to_raw(both, summary.origin).hi
    if summary.design.shifts and factor.aliased.ndim == 1 and factor.aliased.any():
        # Undoing a shift can give a collinear column a share; hand it on to those that it repeats.
        relations = summary.design.to_raw(DD(factor.relations[:, factor.aliased])).hi
        raw -= relations @ np.linalg.solve(relations[factor.aliased], raw[factor.aliased])
    return Estimates(slopes.hi, np.where(factor.aliased, np.nan, raw[..., 0]), raw[..., 1:])


def spread_out(root: Array, scale: Array | float, sandwich: Sandwich | None) -> Array:
    """A root of the covariance, from a root of the inverse cross-product."""
    return np.asarray(root @ sandwich.spread if sandwich else root * np.asarray(scale)[..., None, None])


def wald_columns(values: Array, root: Array, df: Array | float, level: float) -> dict[str, Array]:
    """The coefficient table's numbers, by field. `df` is NaN for a coefficient whose variance is unknown."""
    errors = np.where(np.isnan(values + df), np.nan, np.sqrt((root**2).sum(axis=-1)))
    statistics = values / np.where(errors > 0, errors, np.nan)
    margins = errors * critical_values(level, df)
    return {
        "estimate": values,
        "std_error": errors,
        "statistic": statistics,
        "p_value": two_sided_p(statistics, df),
        "lower": values - margins,
        "upper": values + margins,
    }


def own_df(sandwich: Sandwich, raw_root: Array) -> tuple[Array, dict[str, Array], float]:
    """Each coefficient's df, as a column too if they differ, and the one that predictions use."""
    df = sandwich.df(raw_root)
    least = float(np.fmin.reduce(df, initial=sandwich.residual_df))
    return df, {"df": df} if sandwich.rotated else {}, least


def unseen_notices(sandwich: Sandwich | None, summary: Summary, rows: Sequence[Coefficient]) -> list[Notice]:
    unseen = [row.term for row in rows if row.estimate is not None and row.std_error is None]
    if not sandwich or not unseen:
        return []
    key = summary.formula.labels.get("cluster")
    unit = f"a single cluster of {quoted(key)}" if key else "a single row"
    message = (
        f"No standard error or test for {listing(unseen, 6)}: each rests on {unit}, "
        f"so nothing shows how much it would vary from one {'cluster' if key else 'row'} to another."
    )
    return [Notice("no_variance", message)]


def describe(name: str, summary: Summary, level: float | None, sandwich: Sandwich | None = None) -> Method:
    design, factors = summary.design, summary.formula.factors
    keys = dict.fromkeys(key for coded in design.coded for key, skip in coded.skips.items() if skip)
    baselines = {factors[key].name: design.levels[key][0] for key in keys}
    kind, clusters = (sandwich.kind, sandwich.clusters) if sandwich else (None, None)
    return Method(name, level, standard_errors=kind, clusters=clusters, baselines=baselines or None)


def too_few_rows(n: int, design: Design) -> DataError:
    return TooLittleData(
        f"too few rows: {counted(n, 'row')} cannot give {counted(len(design.names), 'coefficient')} and "
        "their errors. Use more rows or fewer terms, or --ridge, --lasso or --bayes."
    )


def relations_of(factor: Factor) -> Array | None:
    return factor.relations[:, factor.aliased] if factor.aliased.any() else None


def collinearity_notices(summary: Summary, factor: Factor) -> list[Notice]:
    names, sizes = summary.design.names, np.sqrt(np.diag(summary.problem()[0].hi)[:-1])
    findings = []
    for j in np.flatnonzero(factor.aliased):
        shares = np.abs(factor.relations[:j, j]) * sizes[:j]
        involved = [
            names[i] for i in np.flatnonzero(shares > 1e-6 * sizes[j]) if i >= summary.design.intercept
        ]
        findings.append(
            f"{quoted(names[j])} is "
            + (f"a combination of {listing(involved, 6)}" if involved else "constant")
        )
    if not findings:
        return []
    message = f"Collinear, so without an estimate: {'; '.join(findings[:8])}"
    message += f"; and {len(findings) - 8:,} more" if len(findings) > 8 else ""
    return [Notice("collinear", f"{message}. Drop one of them, or use --ridge to keep all.")]
