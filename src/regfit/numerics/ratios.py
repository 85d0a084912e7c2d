"""The interval of a ratio of two estimates."""

import numpy as np

from regfit.arrays import Array


def fieller(
    top: Array, bottom: Array, of_top: Array, of_bottom: Array, critical: Array | float
) -> tuple[Array, Array]:
    """Fieller's (1954): all r for which top − r × bottom is within `critical` standard errors of zero.

    `of_top` and `of_bottom` have a row for each ratio, whose length is that estimate's standard error.
    The ends are NaN where the bottom cannot be told from zero.
    """
    ratio = top / bottom
    # Taken about the ratio itself, so that a control set against itself has no width at all.
    of_gap, scale = of_top - ratio[:, None] * of_bottom, (critical / bottom) ** 2
    curvature = 1 - scale * (of_bottom**2).sum(axis=1)
    shift = -scale * (of_gap * of_bottom).sum(axis=1)
    reach = np.sqrt(shift**2 + curvature * scale * (of_gap**2).sum(axis=1))
    lower, upper = (
        np.where(curvature > 0, ratio + (shift + side * reach) / curvature, np.nan) for side in (-1, 1)
    )
    return lower, upper
