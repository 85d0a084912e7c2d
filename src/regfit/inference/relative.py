"""Fitted values in per cent of a control's, with the error of both."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.control import Control
from regfit.formula.rows import Rows
from regfit.model.predictor import Model
from regfit.model.scale import Scale
from regfit.numerics.ratios import fieller


class Amounts(NamedTuple):
    values: Array
    errors: Array  # a row for each, in any one basis

    @staticmethod
    def of(values: Array, errors: Array, scale: Scale) -> Amounts:
        """From the model's scale."""
        amounts, slopes = scale.amounts(values)
        return Amounts(amounts, errors * slopes[:, None])


class Shares(NamedTuple):
    """Each value over its control's."""

    values: Array
    of_value: Array  # the value's error, over the control
    of_control: Array  # the control's, over itself
    are_logarithms: bool  # then the model's own differences are the logarithms of shares, and exact

    @staticmethod
    def of(values: Amounts, controls: Amounts, are_logarithms: bool) -> Shares:
        size = controls.values[:, None]
        return Shares(
            values.values / controls.values, values.errors / size, controls.errors / size, are_logarithms
        )

    def take(self, which: slice) -> Shares:
        return Shares(self.values[which], self.of_value[which], self.of_control[which], self.are_logarithms)

    @property
    def errors(self) -> Array:
        """By the delta method."""
        errors = self.of_value - self.values[:, None] * self.of_control
        is_rounding = np.abs(errors).max(axis=1, initial=0) <= 1e-9 * np.abs(self.of_value).max(
            axis=1, initial=0
        )
        return np.where(is_rounding[:, None], 0.0, errors)

    def interval(self, spread: Callable[[Array], Array], critical: Array) -> tuple[Array, Array]:
        """`spread` turns errors into rows whose lengths are standard errors."""
        if not self.are_logarithms:
            ones = np.ones(len(self.values))
            return fieller(self.values, ones, spread(self.of_value), spread(self.of_control), critical)
        reach = np.exp(critical * np.linalg.norm(spread(self.errors), axis=1) / self.values)
        return self.values / reach, self.values * reach


def observed_shares(rows: Rows, model: Model, control: Control) -> Array:
    """Each row's response over the value that is fitted for its control."""
    controls = model.scale.amounts(model.predictor.mean(control.of(rows, model.formula)))[0]
    return np.asarray(model.scale.observed_amounts(rows) / controls)
