"""--relative: each mean in per cent of its own control, and the ratios of those."""

import numpy as np

from regfit.analyses.compare.layout import Layout
from regfit.analyses.compare.means import adjusted_means
from regfit.analyses.compare.pairs import adjusted, pairs_of
from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.formula.control import Control
from regfit.inference.estimates import Estimates
from regfit.inference.fitted import Fitted
from regfit.inference.relative import Amounts, Shares
from regfit.numerics.ratios import fieller
from regfit.results.table import ResultTable


def amounts_at(fitted: Fitted, layout: Layout, setting: Control | None) -> Amounts:
    """Of each block's levels. The errors are contrasts."""
    assert fitted.estimates is not None
    found = adjusted_means(fitted, layout.keys, at=setting)
    return Amounts.of(
        found.values, found.gradients @ fitted.estimates.parameter_contrasts, fitted.model.scale
    )


def shares_of(fitted: Fitted, layout: Layout) -> Shares:
    """Of all the layout's means."""
    assert layout.relative is not None
    control = layout.relative
    settings: list[Control | None] = [
        control._replace(levels={}, values=control.values | {layout.leaf: value})
        for value in layout.values
        if layout.leaf
    ]
    parts = [
        (amounts_at(fitted, layout, at), amounts_at(fitted, layout, control)) for at in settings or [None]
    ]
    values, controls = (
        Amounts._make(map(np.concatenate, zip(*side, strict=True))) for side in zip(*parts, strict=True)
    )
    if np.isnan(controls.values).all() or (controls.values == 0).any():
        raise DataError(
            f"--relative {quoted(control.text)}: the model has no value there that a per cent can be "
            "taken of."
        )
    return Shares.of(values, controls, fitted.model.scale.is_logarithmic)


def _as_estimates(values: Array, contrasts: Array, like: Estimates) -> Estimates:
    return like._replace(
        names=[""] * len(values), values=values, contrasts=contrasts, is_log=False, is_open=None
    )


def _critical(table: ResultTable) -> Array:
    """How many standard errors its intervals reach."""
    return np.asarray((table.data["upper"] - table.data["lower"]) / (2 * table.data["std_error"]))


def per_cents(shares: Shares, like: Estimates, level: float) -> dict[str, Array]:
    """A control's own is 100, without an error."""
    table = _as_estimates(shares.values, shares.errors, like).table(level, with_df=True)
    lower, upper = shares.interval(like.covariance.spread, _critical(table))
    errors = np.where(shares.errors.any(axis=1), table.data["std_error"], np.nan)
    found = {
        "estimate": shares.values,
        "std_error": errors,
        "df": table.data["df"] + 0 * errors,
        "lower": lower,
        "upper": upper,
    }
    return {key: values if key == "df" else 100 * values for key, values in found.items()}


def ratios(
    shares: Shares, names: list[str], control: int | None, like: Estimates, level: float
) -> ResultTable:
    """Of each pair's shares. A control that the two have in common cancels, and leaves the usual test."""
    earlier, later = pairs_of(len(names), control)
    top, bottom = shares.values[later], shares.values[earlier]
    # Half of the two controls' disagreement goes to each side, so that the test is the same either way round.
    half = (shares.of_control[later] - shares.of_control[earlier]) / 2
    of_top = shares.of_value[later] - top[:, None] * half
    of_bottom = shares.of_value[earlier] + bottom[:, None] * half
    of_log, spread = of_top / top[:, None] - of_bottom / bottom[:, None], like.covariance.spread
    gaps, contrasts = (
        (np.log(top / bottom), of_log) if shares.are_logarithms else (top - bottom, of_top - of_bottom)
    )
    varies = np.asarray(shares.errors.any(axis=1))
    can_differ = varies[later] | varies[earlier]  # two controls are both 100
    contrasts = np.where(can_differ[:, None], contrasts, 0.0)
    table = adjusted(_as_estimates(gaps, contrasts, like), names, control, level)
    if shares.are_logarithms:
        lower, upper = np.exp(table.data["lower"]), np.exp(table.data["upper"])
    else:
        lower, upper = fieller(top, bottom, spread(of_top), spread(of_bottom), _critical(table))
    errors = np.linalg.norm(spread(of_top - (top / bottom)[:, None] * of_bottom), axis=1) / np.abs(bottom)
    return table.plus(
        estimate=top / bottom,
        std_error=np.where(contrasts.any(axis=1), errors, np.nan),
        lower=lower,
        upper=upper,
    )


def relative_heights(fitted: Fitted, layout: Layout, places: list[int]) -> ResultTable:
    """The ratios of a curve's parameter that is in the response's units. A plateau that is the control has
    none."""
    estimates = fitted.estimates
    assert estimates is not None
    heights = Amounts(estimates.values[places], estimates.contrasts[places])
    shares = Shares.of(heights, amounts_at(fitted, layout, layout.relative), False)
    table = ratios(shares, layout.names, layout.control, estimates, fitted.model.level)
    if estimates.is_open is not None and estimates.is_open[places].any():  # the data set it no limit
        table = table.plus(
            **dict.fromkeys(("statistic", "p_value", "lower", "upper"), np.full(len(table), np.nan))
        )
    return table if shares.errors.any() else table.take([])
