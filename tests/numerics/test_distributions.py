"""Tails and quantiles against SciPy."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from support import close

from regfit.numerics.distributions import (
    chi_squared_tail,
    critical_value,
    critical_values,
    f_tail,
    two_sided_p,
)

DEGREES = [1, 2, 3, 7, 30, 99, 101, 1e4, 5e7]


@pytest.mark.parametrize("one_by_one", [False, True])
def test_t_and_f(one_by_one):
    cases = np.array(list(product([0, 1e-9, 0.3, 1, 1.7, 3, 12, 900, 1e12], [1, 2, 9, 500], DEGREES)))
    got = [f_tail(*case) for case in cases] if one_by_one else f_tail(*cases.T)
    close(got, stats.f.sf(*cases.T), 2e-7, 1e-290)
    close(two_sided_p(cases[:, 0], cases[:, 2]), 2 * stats.t.sf(cases[:, 0], cases[:, 2]), 2e-7, 1e-290)


def test_chi_squared():
    for statistic, df in product([1e-9, 0.5, 4, 90, 1200], [1, 2, 3, 10, 101, 1000]):
        close(chi_squared_tail(statistic, df), stats.chi2.sf(statistic, df), 1e-10)


def test_quantiles():
    for level, df in product([0.01, 0.5, 0.95, 0.999999], [*DEGREES, np.inf]):
        close(critical_value(level, df), stats.t.isf((1 - level) / 2, df), 1e-8)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_critical_values_for_very_many_df(level):
    df = np.append(np.geomspace(0.6, 1e7, 500), np.inf)
    close(critical_values(level, df), stats.t.isf((1 - level) / 2, df), 1e-9)
