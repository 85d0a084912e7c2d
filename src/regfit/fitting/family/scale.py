"""A link between the model's scale and the mean response."""

from typing import Any

import numpy as np
lazy import msgspec

from regfit.arrays import Array
from regfit.fitting.family import LINKS_OF
from regfit.fitting.family.distributions import DISTRIBUTIONS, Distribution
from regfit.fitting.family.links import LINKS, Link
from regfit.formula.request import Formula
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.formula.terms import Factor
from regfit.model.scale import Scale
lazy from regfit.model.saved import require


class LinkScale(Scale):
    has_normal_errors = False

    def __init__(self, formula: Formula, family: str, link: str, outcomes: list[str] | None) -> None:
        """Of a text response's two `outcomes`, the second is modelled."""
        super().__init__(formula)
        self.family_name, self.link_name, self.outcomes = family, link, outcomes
        self.ratio_name, self.is_proportion = self.distribution.ratio_name, self.distribution.is_yes_or_no

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.family_name]

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def label(self) -> str:
        response = self.formula.response
        if trials := self.formula.roles.get("trials"):
            return f"{response.label} / {trials.label}"
        if self.outcomes and isinstance(response, Factor):
            return f"P({response.name} = {self.outcomes[1]})"
        return response.label

    @property
    def left_side(self) -> str:
        return self.label if self.link_name == "identity" else f"{self.link_name}({self.label})"

    def to_mean(self, values: Array) -> Array:
        return np.asarray(self.link.inverse(values))

    to_measured_units = to_mean

    @property
    def measured_label(self) -> str:
        return self.label

    @property
    def log_unit(self) -> float | None:
        return 1.0 if self.link.gives_ratios else None

    def measured_units_slope(self, values: Array) -> Array:
        return np.asarray(self.link.slope(values, self.to_mean(values)))

    @property
    def is_logarithmic(self) -> bool:
        return self.link_name == "log"

    def amounts(self, values: Array) -> tuple[Array, Array]:
        return self.to_mean(values), self.measured_units_slope(values)

    def observed_amounts(self, rows: Rows) -> Array:
        """As they would be at no offset."""
        offsets = role_or(rows, self.formula, "offset", 0.0)
        return self.observed(rows) * np.exp(-offsets) if self.is_logarithmic else self.observed(rows)

    @property
    def amounts_label(self) -> str:
        return self.label

    def from_readings(self, rows: Rows, readings: Array) -> Array:
        if self.distribution.is_yes_or_no:
            is_wrong = (readings < 0) | (readings > 1)
            rows.refuse(is_wrong, "--inverse needs a proportion, such as 0.5, not {}.", readings)
        return np.where(np.isnan(readings), np.nan, np.nan_to_num(self.link.forward(readings), nan=np.inf))

    def observed(self, rows: Rows, in_measured_units: bool = False) -> Array:
        response = self.formula.response
        if isinstance(response, Factor):
            position = rows.level_index(response.key, self.outcomes or ())
            return np.where(position < 0, np.nan, position)
        values, trials = response.base.evaluate(rows.of), self.formula.roles.get("trials")
        return np.asarray(values / trials.base.evaluate(rows.of) if trials else values)

    def saved(self) -> dict[str, Any]:
        return {"family": self.family_name, "link": self.link_name, "outcomes": self.outcomes}


def restored_scale(formula: Formula, saved: dict[str, Any]) -> LinkScale:
    """From a model file's top level."""
    require(saved["link"] in (*LINKS_OF[saved["family"]], "identity"), "its link does not suit its family")
    outcomes = msgspec.convert(saved["outcomes"], tuple[str, str] | None)
    return LinkScale(formula, saved["family"], saved["link"], outcomes and list(outcomes))
