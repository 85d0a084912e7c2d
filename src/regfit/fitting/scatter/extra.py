"""Counts that vary more than their family says: Wedderburn's (1974) quasi-likelihood."""

from collections.abc import Iterator, Sequence

import numpy as np

from regfit.errors import TooLittleData
from regfit.fitting.parts import Family, Fitting, Mean, Scatter, Setting, Spread
from regfit.fitting.scatter.equal import Equal
from regfit.fitting.scatter.table import with_scatter_table
from regfit.inference.covariance import Covariance
from regfit.inference.residuals import Solved
from regfit.results.fit import Account
from regfit.sample.sample import Sample
lazy from regfit.fitting.together import Scatters, Solutions


class Extra(Scatter):
    name = "extra"

    def __init__(self, reason: str = "", is_only_for_tests: bool = False) -> None:
        """`is_only_for_tests` is for a family that has fitted a dispersion of its own, and has yet to allow
        for the error in that."""
        self._is_only_for_tests, self._least_dispersion = is_only_for_tests, float(is_only_for_tests)
        self._reason = reason

    def estimate(self, setting: Setting, solved: Solved, previous: Spread | None) -> Spread:
        if (df := int(solved.n) - solved.rank - setting.idle_df) < 1:
            raise TooLittleData("too few rows: --scatter extra needs replicates, to show how much they vary.")
        dispersion = max(solved.rss / df, self._least_dispersion)
        sigma = float(np.sqrt(dispersion))
        return _Dispersed(solved._replace(known_sigma=sigma), Covariance(sigma, df), self._reason)

    def takes_batches(self, sample: Sample) -> bool:
        return True

    def together(self, solutions: Solutions[Family]) -> Iterator[Scatters]:
        yield dispersed_together(solutions, [self._reason] * len(solutions.groups), self._least_dispersion)

    def for_search(self, fullest: Mean, fit: Fitting) -> tuple[Scatter, float]:
        return Equal(), 1.0 if self._is_only_for_tests else float(fit(self).spread.covariance.sigma ** 2)


class _Dispersed(Spread):
    unasked = ("groups",)

    def __init__(self, solved: Solved, covariance: Covariance, reason: str) -> None:
        super().__init__(solved, covariance)
        self._reason = reason

    def amended(self, account: Account) -> Account:
        return _amended(account, float(self.covariance.sigma**2), self._reason)


def dispersed_together(solutions: Solutions[Family], reasons: Sequence[str], least: float = 0.0) -> Scatters:
    dispersions = np.maximum(solutions.factor.rss / solutions.df, least)

    def amended(place: int, account: Account) -> Account:
        return _amended(account, float(dispersions[place]), reasons[place])

    return Scatters(solutions, "extra", Covariance(np.sqrt(dispersions), solutions.df), amended)


def _amended(account: Account, dispersion: float, reason: str) -> Account:
    account = account._replace(
        statistics={**account.statistics, "dispersion": dispersion},
        phrases=(*account.phrases, "dispersion = {dispersion:number}"),
        allowance=f"Errors allow for overdispersion (quasi-likelihood, with t and F tests){reason}.",
    )
    return with_scatter_table(account, {"dispersion": dispersion}, is_told=False)
