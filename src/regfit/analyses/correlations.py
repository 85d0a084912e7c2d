"""--show correlations: Pearson's r of each pair of the model's numeric columns, with Fisher's z interval."""

import numpy as np

from regfit import limits
from regfit.analyses import NoSettings
from regfit.arrays import Array
from regfit.errors import DataError, UsageError
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.formula.terms import Numeric
from regfit.inference.estimates import interval_columns
from regfit.inference.fitted import Finding, Fitted, Refit
from regfit.numerics.distributions import critical_values, two_sided_p
from regfit.results.table import Column, ResultTable


def run(fitted: Fitted, refit: Refit, settings: NoSettings) -> Finding:
    formula, replay, level = fitted.model.formula, fitted.sample.rows, fitted.model.level
    # A power of a column that is there itself, as in poly(), says nothing new.
    by_base = {part.base: part for part in sorted(formula.predictors, key=lambda part: -part.power)}
    parts = [by_base[base] for base in dict.fromkeys(part.base for part in formula.predictors)]
    has_response = isinstance(formula.response, Numeric)
    names = [fitted.model.scale.label] * has_response + [part.label for part in parts]
    if len(names) < 2:
        raise UsageError("--show correlations needs two numeric columns or more in --y and --x.")
    if len(names) > limits.MAX_CORRELATED:
        raise DataError(
            f"--show correlations takes at most {limits.MAX_CORRELATED:,} columns, and there are "
            f"{len(names):,}."
        )

    def values(rows: Rows) -> Array:
        return np.array(
            [fitted.model.scale.observed(rows)] * has_response
            + [rows.of(part.base) ** part.power for part in parts]
        )

    def products(rows: Rows) -> Array:
        shifted = np.vstack([np.ones(rows.size), values(rows) - origin])
        return np.asarray(shifted * role_or(rows, formula, "frequency", 1.0) @ shifted.T)

    # Any origin near the data keeps the digits.
    origin = np.median(values(next(replay.stored())), axis=1, keepdims=True)
    gram = sum(replay.map(products, len(names) + 1), np.zeros((len(names) + 1,) * 2))
    n, squares = gram[0, 0], gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
    first, second = np.triu_indices(len(names), 1)
    sizes = np.sqrt(np.diag(squares))
    r = np.clip(squares[first, second] / (sizes[first] * sizes[second]), -1, 1)
    margin = critical_values(level, np.inf) / np.sqrt(n - 3) if n > 3 else np.nan
    data = {
        "term": [names[i] for i in first],
        "versus": [names[i] for i in second],
        "n": np.full(len(r), round(n)),
        "r": r,
        "lower": np.tanh(np.arctanh(r) - margin),
        "upper": np.tanh(np.arctanh(r) + margin),
        "p_value": two_sided_p(r * np.sqrt((n - 2) / (1 - r**2)), np.full(len(r), n - 2)),
    }
    columns = (
        Column("term", "term", "text"),
        Column("versus", "versus", "text"),
        Column("n", "n", "count"),
        Column("r", "r", "near_one"),
        *interval_columns(level, style="near_one"),
        Column("p_value", "p", "p"),
    )
    return Finding({"correlations": ResultTable(data, columns, "Pearson's correlations")})
