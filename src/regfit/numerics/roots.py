"""Find many bracketed roots at once."""

from collections.abc import Callable

import numpy as np

from regfit.arrays import Array


def find_roots(
    function: Callable[[Array, Array], Array], a: Array, b: Array, precision: float = 1e-13
) -> Array:
    """Where each problem's function crosses zero between `a` and `b` (the Illinois method).

    `function(x, which)` gives the values of the problems numbered `which` at `x`.
    """
    which = np.arange(len(a))
    at_a, at_b = function(a, which), function(b, which)
    roots = np.where(np.abs(at_a) < np.abs(at_b), a, b)
    tolerance = precision * np.abs(b - a) + 4e-16 * np.abs(roots)
    unsolved = np.sign(at_a) * np.sign(at_b) < 0
    for _ in range(200):
        which, a, b, at_a, at_b = (values[unsolved] for values in (which, a, b, at_a, at_b))
        if not len(which):
            break
        x = b - at_b * (b - a) / (at_b - at_a)
        x = np.where(np.isfinite(at_a - at_b), x, (a + b) / 2)
        at_x = function(x, which)
        crossed = np.sign(at_x) != np.sign(at_b)
        a, at_a = np.where(crossed, b, a), np.where(crossed, at_b, at_a / 2)
        b, at_b = x, at_x
        roots[which] = x
        unsolved = (at_x != 0) & (np.abs(b - a) > tolerance[which])
    return roots
