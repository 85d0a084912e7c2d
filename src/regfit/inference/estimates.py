"""Coefficients in the user's units, with their tests and intervals: shared by every unpenalised fit."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, Notice, TooLittleData, counted, listing, quoted
from regfit.formula.design import Design
from regfit.inference.covariance import Covariance
from regfit.numerics.cholesky import Cholesky
from regfit.numerics.distributions import two_sided_p
from regfit.numerics.double import DD
from regfit.results.document import Section
from regfit.results.fit import Fit
from regfit.results.table import Column, ResultTable
from regfit.sample.moments import ColumnSums, Solvable

KEYS = ("estimate", "std_error", "statistic", "p_value", "lower", "upper")
TERM = Column("term", "term", "text")


class Estimates(NamedTuple):
    """For a batch of groups, every array has a leading axis with an entry a group."""

    names: list[str]
    values: Array  # (p,) as reported; NaN for a collinear column
    contrasts: Array  # (p, k): each value in the covariance's coordinates
    parameters: Array  # (p,) as the predictor holds them
    parameter_contrasts: Array  # (p, k)
    covariance: Covariance
    is_log: Any = False  # (p,): it must be positive, so its interval is formed on the log scale
    is_open: Any = None  # (p, 2): the data set it no lower, or upper, limit

    def table(self, level: float, with_df: bool = False) -> ResultTable:
        values = self.values
        covariance = self.covariance
        df = self.covariance.df(self.contrasts)
        errors = np.where(
            np.isnan(values + df), np.nan, np.linalg.norm(covariance.spread(self.contrasts), axis=-1)
        )
        statistics = values / np.where((errors > 0) & covariance.has_tests, errors, np.nan)
        ends = [
            np.where(self.is_log, values * np.exp(margin / values), values + margin)
            for margin in covariance.margins(self.contrasts, errors, df, level)
        ]
        if self.is_open is not None:
            ends = [np.where(self.is_open[..., side], np.nan, end) for side, end in enumerate(ends)]
        columns = [
            Column("estimate", "estimate", "resolved"),
            Column("std_error", "SE"),
            *([Column("df", "df", "df")] if covariance.has_separate_df else []),
            Column("statistic", test_name(covariance), "fixed"),
            Column("p_value", "p", "p"),
            *interval_columns(level),
        ]
        found = dict(zip(KEYS, (values, errors, statistics, two_sided_p(statistics, df), *ends), strict=True))
        names = self.names * (values.size // max(len(self.names), 1))
        return coefficient_table(
            names, columns, **found, **({"df": df} if covariance.has_separate_df or with_df else {})
        )

    def combined(self, names: list[str], values: Array, gradients: Array) -> Estimates:
        """Functions of these estimates, given their (k, p) gradients."""
        is_open = (
            None
            if self.is_open is None
            else np.column_stack([(gradients != 0) @ self.is_open.any(axis=1)] * 2)
        )
        return self._replace(
            names=names, values=values, contrasts=gradients @ self.contrasts, is_log=False, is_open=is_open
        )

    def with_logs(self) -> Estimates:
        """With the logarithm of each that must be positive."""
        slopes = np.where(self.is_log, 1 / np.nan_to_num(self.values, nan=1.0), 1.0)
        return self.combined(
            self.names, np.where(self.is_log, np.log(self.values), self.values), np.diag(slopes)
        )

    def differences(self, names: Sequence[str]) -> tuple[Array, Array]:
        """The values and contrasts of each of those estimates less the first."""
        first, *others = map(self.names.index, names)
        return self.values[others] - self.values[first], self.contrasts[others] - self.contrasts[first]

    def predictor_fields(self, table: ResultTable) -> dict[str, Any]:
        """Of one fit. Predictions use the least of the coefficients' df."""
        covariance, contrasts = self.covariance, self.parameter_contrasts
        df = float(np.fmin.reduce(np.array(table.data.get("df", []), float), initial=covariance.residual_df))
        blind = (
            None if covariance.blind is None else contrasts @ covariance.blind.T * (covariance.sigma or 1.0)
        )
        return {
            "estimates": table.lists["estimate"],
            "parameters": self.parameters,
            "root": covariance.spread(contrasts),
            "df": df if np.isfinite(df) else None,
            "blind": blind,
        }


def interval_columns(level: float, prefix: str = "", style: str = "resolved") -> list[Column]:
    return [Column(prefix + end, f"{100 * level:g}% {end}", style) for end in ("lower", "upper")]


def coefficient_table(names: Sequence[str], columns: Sequence[Column], **values: Array) -> ResultTable:
    """With all the usual keys, whether they apply or not."""
    usual = dict.fromkeys(KEYS, np.full(len(names), np.nan))
    return ResultTable(
        {"term": names, **usual, **{key: column.ravel() for key, column in values.items()}}, [TERM, *columns]
    )


def tell_derived(fit: Fit, digits: int | None) -> Iterator[Section]:
    if fit.derived:
        yield [fit.derived.shown_as(Column("term", "derived", "text"), *fit.derived.columns[1:]).grid(digits)]


def test_name(covariance: Covariance) -> str:
    return "z" if np.isinf(covariance.residual_df).all() else "t"


def estimate(moments: Solvable, factor: Cholesky, slopes: DD, covariance: Covariance) -> Estimates:
    """`slopes` are in the working basis."""
    design, slopes = moments.design, slopes.map(np.copy)
    slopes[..., :1] += moments.origin[..., -1:]  # zero without an intercept
    hi = np.concatenate([slopes.hi[..., None], factor.root.hi], axis=-1)
    lo = np.concatenate([slopes.lo[..., None], factor.root.lo], axis=-1)
    raw = moments.to_raw(DD(hi, lo))
    if design.shifts and factor.aliased.ndim == 1 and factor.aliased.any():
        # Undoing a shift can give a collinear column a share; hand it on to those that it repeats.
        relations = design.to_raw(DD(factor.relations[:, factor.aliased])).hi
        raw -= relations @ np.linalg.solve(relations[factor.aliased], raw[factor.aliased])
    values = np.where(factor.aliased, np.nan, raw[..., 0])
    contrasts, of_parameters = covariance.contrasts(raw[..., 1:], factor.root.hi)
    return Estimates(design.names, values, contrasts, slopes.hi, of_parameters, covariance)


def factor_of(moments: Solvable) -> Cholesky:
    """For least squares, or an error if the rows cannot support the model."""
    design, n = moments.design, int(moments.n)
    if n <= design.numeric_coefficients:
        raise too_few_rows(n, design)
    moments.check_response_varies()
    factor = moments.factorise()
    if factor.aliased.any() or not factor.rss:
        moments.check_weights()
    if n <= factor.rank:
        raise too_few_rows(n, design)
    return factor


def relations_of(factor: Cholesky) -> Array | None:
    return factor.relations[:, factor.aliased] if factor.aliased.any() else None


def errors_of(covariance: Covariance) -> dict[str, Any]:
    """For a fit's `method`."""
    return {"standard_errors": covariance.name, "clusters": covariance.clusters}


def baselines(moments: ColumnSums) -> dict[str, Any]:
    """For a fit's `method`."""
    design, factors = moments.design, moments.formula.factors
    keys = dict.fromkeys(key for coded in design.coded for key, skip in coded.skips.items() if skip)
    return {"baselines": {factors[key].name: design.levels[key][0] for key in keys} or None}


def too_few_rows(n: int, design: Design) -> DataError:
    return TooLittleData(
        f"too few rows: {counted(n, 'row')} cannot give {counted(len(design.names), 'coefficient')} and "
        "their errors. Use more rows or fewer terms, or --ridge, --lasso or --bayes."
    )


def unseen_notices(covariance: Covariance, cluster: str | None, table: ResultTable) -> list[Notice]:
    if covariance.blind is None and not covariance.omission:
        return []
    unseen = [row.term for row in table if row.estimate is not None and row.std_error is None]
    if covariance.omission and (covariance.blind is None or not cluster):
        return [Notice("no_variance", covariance.omission)]
    unit = f"a single cluster of {quoted(cluster)}" if cluster else "a single row"
    message = (
        f"No standard error or test for {listing(unseen, 6)}: each rests on {unit}, "
        f"so nothing shows how much it would vary from one {'cluster' if cluster else 'row'} to another."
    )
    return [Notice("no_variance", message)] if unseen else []


def collinearity_notices(moments: Solvable, factor: Cholesky) -> list[Notice]:
    if not factor.aliased.any():
        return []
    names, sizes = moments.design.names, np.sqrt(moments.squares[moments.design.fitted])
    findings = []
    for j in np.flatnonzero(factor.aliased):
        shares = np.abs(factor.relations[:j, j]) * sizes[:j]
        involved = [
            names[i] for i in np.flatnonzero(shares > 1e-6 * sizes[j]) if i >= moments.design.intercept
        ]
        nature = f"a combination of {listing(involved, 6)}" if involved else "constant"
        findings.append(f"{quoted(names[j])} is {nature}")
    message = f"Collinear, so without an estimate: {'; '.join(findings[:8])}"
    message += f"; and {len(findings) - 8:,} more" if len(findings) > 8 else ""
    return [Notice("collinear", f"{message}. Drop one of them, or use --ridge to keep all.")]
