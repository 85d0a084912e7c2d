"""Whether a fit's largest factor is eliminated, or gets columns like any other."""

from collections.abc import Callable

import numpy as np

from regfit import limits
from regfit.errors import DataError, quoted
from regfit.inference.fitted import Fitted
from regfit.options import Options, flag
from regfit.sample.sample import Sample

_COMBINE_LEVELS = ("compare", "estimate")


def fit_either_way(sample: Sample, options: Options, fit: Callable[[Sample], Fitted]) -> Fitted:
    """Up to the usual limit of levels, the factor is eliminated only where every coefficient keeps its
    error."""
    most = max((np.count_nonzero(sample.rows.counts(key)) for key in sample.formula.factors), default=0)
    least = limits.LARGE_FACTOR
    if most > least // 10 and (cluster := sample.formula.labels.get("cluster")):
        from regfit.inference.sandwich import cluster_work

        if (
            cluster_work(sample.rows.counts(cluster), int(most), "robust" not in options)
            > limits.COSTLY_CLUSTERS
        ):
            least //= 10
    if most <= least:
        return fit(sample)
    from regfit.sample.large_factor import LargeFactor, NotEliminable

    if (large := LargeFactor.of(sample.design(may_be_wide=True), least)) is None:
        return fit(sample)
    has_choice = len(large.levels) <= limits.MAX_LEVELS
    obstacles = [flag(name) for name in _COMBINE_LEVELS if name in options]
    if has_choice and (obstacles or options.get("robust") == "hac"):
        return fit(sample)
    if obstacles:
        raise DataError(
            f"{quoted(large.key)} has {len(large.levels):,} levels, and {obstacles[0]} takes at most "
            f"{limits.MAX_LEVELS:,}. --random {quoted(large.key)} in its place has no such limit."
        )
    try:
        return fit(sample.eliminating(large))
    except NotEliminable:
        if not has_choice:
            raise
        return fit(sample)
