"""A scatter that is not modelled at all: the estimates stay, and the residuals themselves give their
errors."""

import numpy as np

from regfit import limits
from regfit.errors import TooLittleData
from regfit.fitting.parts import Fitting, Mean, Scatter, Setting, Spread
from regfit.fitting.scatter.equal import Equal
from regfit.fitting.scatter.robust.sandwich import cluster_work, sandwich
from regfit.inference.residuals import Solved
from regfit.sample.sample import Sample
lazy from regfit.fitting.scatter.robust.by_level import by_level


class Robust(Scatter):
    def __init__(self, kind: str | None) -> None:
        """`kind` is that of --robust. The formula has any clusters."""
        self._kind = kind

    def estimate(self, setting: Setting, solved: Solved, previous: Spread | None) -> Spread:
        if solved.n <= solved.rank:
            raise TooLittleData("too few rows: --robust and --cluster need more rows than coefficients.")
        if solved.eliminated:
            return Spread(solved, by_level(setting.sample.rows, solved, solved.eliminated, self._kind))
        return Spread(solved, sandwich(setting.sample.rows, solved, self._kind))

    def has_plain_likelihood(self, sample: Sample) -> bool:
        return True

    def for_search(self, fullest: Mean, fit: Fitting) -> tuple[Scatter, float]:
        return Equal(), 1.0

    def needs_every_column(self, sample: Sample, key: str) -> bool:
        """Wherever elimination would have to leave out a test that the limits allow."""
        replay, cluster = sample.rows, sample.formula.labels.get("cluster")
        if (levels := int(np.count_nonzero(replay.counts(key)))) > limits.MAX_LEVELS:
            return False
        if not cluster:
            return self._kind == "hac"
        sizes, is_cr2 = replay.counts(cluster), not self._kind
        has_joint_test = np.count_nonzero(sizes) >= levels
        # A level that lies within one cluster has no test in any case.
        if replay.most_levels(cluster, within=key) == 1 or not (is_cr2 or has_joint_test):
            return False
        return cluster_work(sizes, levels + len(sample.formula.terms), is_cr2) <= limits.MAX_CLUSTER_WORK
