"""The textbook's scatter: one σ, or for counts the family's own variance, and independent rows."""

from collections.abc import Iterator

import numpy as np

from regfit.fitting.parts import Family, Scatter, Setting, Spread
from regfit.formula.request import Formula
from regfit.inference.covariance import Covariance
from regfit.inference.estimates import too_few_rows
from regfit.inference.residuals import Solved
from regfit.sample.sample import Sample
lazy from regfit.fitting.together import Scatters, Solutions


class Equal(Scatter):
    name: str = "equal"

    def needs_rows(self, formula: Formula) -> bool:
        return False

    def is_plain(self, sample: Sample) -> bool:
        return True

    def takes_batches(self, sample: Sample) -> bool:
        return True

    def together(self, solutions: Solutions[Family]) -> Iterator[Scatters]:
        if known_sigma := solutions.family.known_sigma:
            covariance = Covariance(known_sigma, np.inf)
        else:
            covariance = Covariance(np.sqrt(solutions.factor.rss / solutions.df), solutions.df)
        yield Scatters(solutions, self.name, covariance, lambda _, account: account, is_plain=True)

    def estimate(self, setting: Setting, solved: Solved, previous: Spread | None) -> Spread:
        if solved.known_sigma:
            return _OfFamily(solved, Covariance(solved.known_sigma, np.inf))
        if (df := int(solved.n) - solved.rank) < 1 and setting.is_restricted and solved.linear:
            raise too_few_rows(int(solved.n), solved.linear[0].design)
        return (_OfFamily if setting.weight_slopes else _OneSigma)(solved, Covariance(solved.sigma, df))


class _OneSigma(Spread):
    unasked = ("scatter", "groups")


class _OfFamily(Spread):
    unasked = ("dispersion", "groups")
