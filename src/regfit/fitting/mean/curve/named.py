"""The named curves. Each is a formula in x, a first guess and the values derived from it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array


class Axis(NamedTuple):
    """Where x lies, with an entry for each group. Its methods give trial values, a row for each."""

    values: Array  # (n, groups), in order

    def places(self, count: int, beyond: float = 0.0) -> Array:
        low, high = self.values[0], self.values[-1]
        return np.linspace(low - beyond * (high - low), high + beyond * (high - low), count)

    def among(self, most: int) -> Array:
        """At the values themselves and between them, however unevenly they are spread."""
        both = np.vstack([self.values, (self.values[1:] + self.values[:-1]) / 2])
        both = np.sort(both, axis=0)[1:-1]
        return np.asarray(both[np.linspace(0, len(both) - 1, min(len(both), most)).astype(int)])

    def doses(self, count: int) -> Array:
        least = np.where(self.values > 0, self.values, np.inf).min(axis=0)
        return np.exp(np.linspace(np.log(least / 3), np.log(self.values[-1] * 3), count))

    def per_span(self, *multiples: float) -> Array:
        return np.outer(multiples, 1 / (self.values[-1] - self.values[0]))

    def plain(self, *values: float) -> Array:
        return np.outer(values, np.ones(self.values.shape[1]))


def _signed(*sizes: float) -> list[float]:
    return [*(-size for size in reversed(sizes)), *sizes]


class Derived(NamedTuple):
    name: str
    formula: str
    is_positive: bool = True  # it has no value where it would not be
    is_root: bool = False  # it is the last dose x at which the formula falls through zero


class Named(NamedTuple):
    title: str
    formula: str
    parameters: str
    guess: Callable[[Axis], dict[str, Array]]  # for each that is not linear; all combinations are tried
    positive: str = ""
    derived: tuple[Derived, ...] = ()
    places: str = ""  # the values that are places on the x axis
    needs_doses: bool = False  # x must not be negative
    starts_at_origin: bool = False  # so a figure shows it
    ordered: tuple[str, str] | None = None  # the first may not exceed the second
    instead: str = "another --curve"  # what to try where it misses the data
    at_zero: dict[str, str] = {}  # noqa: RUF012  # a parameter at x = 0, from its value at x = x0


_RATES = _signed(0.1, 0.5, 1.5, 3, 6, 12, 25, 50, 120)


def _growth_guess(x: Axis) -> dict[str, Array]:
    return {"rate": x.per_span(*_RATES), "midpoint": np.sort(np.vstack([x.places(13, 0.5), x.among(12)]), 0)}


_ABOVE_A_BLANK = "--curve growth, which allows for a blank, as raw OD has"
_HORMESIS = "bottom+(top-bottom+boost*x)/(1+(x/c)^hill)"
NAMED = {
    "4pl": Named(
        "Four-parameter logistic",
        "bottom+(top-bottom)/(1+(ec50/x)^hill)",
        "bottom top ec50 hill",
        lambda x: {"ec50": x.doses(25), "hill": x.plain(*_signed(0.4, 0.8, 1.4, 2.5, 5, 15))},
        "ec50",
        (Derived("ec10", "ec50/9^(1/abs(hill))"), Derived("ec90", "ec50*9^(1/abs(hill))")),
        "ec50",
        needs_doses=True,
        ordered=("bottom", "top"),
        instead="--curve 5pl if it is lopsided, or --curve hormesis if low doses stimulate",
    ),
    "5pl": Named(
        "Five-parameter logistic",
        "bottom+(top-bottom)/(1+(c/x)^hill)^asymmetry",
        "bottom top c hill asymmetry",
        lambda x: {
            "c": x.doses(19),
            "hill": x.plain(*_signed(0.5, 1, 2, 5)),
            "asymmetry": x.plain(0.2, 0.5, 1, 3),
        },
        "c asymmetry",
        (Derived("ec50", "c/(2^(1/asymmetry)-1)^(1/hill)"),),
        "ec50",
        needs_doses=True,
        ordered=("bottom", "top"),
    ),
    "hormesis": Named(
        "Brain-Cousens hormesis",
        _HORMESIS,
        "bottom top boost c hill",
        lambda x: {"c": x.doses(25), "hill": x.plain(0.5, 1.05, 1.3, 1.7, 2.5, 4, 8)},
        "c hill",
        (
            Derived("peak_dose", "boost*(1+(c/x)^hill)-(top-bottom+boost*x)*hill/x", is_root=True),
            Derived("peak", _HORMESIS.replace("x", "peak_dose"), is_positive=False),
            Derived("ec50", f"({_HORMESIS}-(top+bottom)/2)/(top-bottom)", is_root=True),
        ),
        "ec50 peak_dose",
        needs_doses=True,
    ),
    "michaelis-menten": Named(
        "Michaelis-Menten",
        "vmax*x/(km+x)",
        "vmax km",
        lambda x: {"km": x.doses(25)},
        "km",
        places="km",
        needs_doses=True,
        starts_at_origin=True,
        instead="--curve 4pl, which allows for a background and for cooperativity",
    ),
    "exponential": Named(
        "Exponential",
        "plateau+(start-plateau)*exp(-rate*x)",
        "plateau start rate",
        lambda x: {"rate": x.per_span(*_RATES, 400, 2000)},
        derived=(Derived("half_life", "log(2)/rate"), Derived("doubling_time", "-log(2)/rate")),
        at_zero={"start": "plateau+(start-plateau)*exp(rate*x0)"},
    ),
    "logistic": Named(
        "Logistic growth",
        "capacity/(1+exp(-rate*(x-midpoint)))",
        "capacity rate midpoint",
        _growth_guess,
        derived=(Derived("doubling_time", "log(2)/rate"),),
        places="midpoint",
        instead=_ABOVE_A_BLANK,
    ),
    "growth": Named(
        "Four-parameter logistic growth",
        "baseline+(capacity-baseline)/(1+exp(-rate*(x-midpoint)))",
        "baseline capacity rate midpoint",
        _growth_guess,
        derived=(
            Derived("doubling_time", "log(2)/rate"),
            Derived("max_slope", "(capacity-baseline)*rate/4", is_positive=False),
            # Where the steepest tangent leaves the baseline
            Derived("lag", "midpoint-2/rate", is_positive=False),
        ),
        places="midpoint",
        ordered=("baseline", "capacity"),
    ),
    "gompertz": Named(
        "Gompertz growth",
        "capacity*exp(-exp(-rate*(x-midpoint)))",
        "capacity rate midpoint",
        _growth_guess,
        places="midpoint",
        instead=_ABOVE_A_BLANK,
    ),
    "peak": Named(
        "Gaussian peak",
        "base+height*exp(-(x-centre)^2/(2*width^2))",
        "base height centre width",
        lambda x: {"centre": x.among(80), "width": 1 / x.per_span(1, 2.5, 6, 15, 40, 100, 250)},
        "width",
        places="centre",
    ),
    "broken-line": Named(
        "Broken line",
        "intercept+slope*x+change*max(x-break,0)",
        "intercept slope change break",
        lambda x: {"break": x.among(400)},
        derived=(Derived("slope_after", "slope+change", is_positive=False),),
        places="break",
    ),
}
