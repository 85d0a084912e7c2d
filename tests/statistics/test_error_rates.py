"""Agreeing with a formula does not make it the right formula."""

import pytest
from designs import DESIGNS, error_rates

REPEATS = 300
FEWER_REPEATS = {
    "`windows()`": 120,
    "`--random`, 4PL": 40,
    "`--random`, Poisson": 120,
    "`--random`, binomial": 120,
}  # for slow fits
# These are known to run above 5%, as docs/methods.md says.
RATES = {"hc3": 0.08, "hac": 0.1, "3, 10 and 10": 0.095, "`--compare`": 0.07}


def setting(table, name, usual):
    return next((value for words, value in table.items() if words in name), usual)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_true_null_is_seldom_rejected(name):
    """Within three standard errors of its rate."""
    repeats, rate = setting(FEWER_REPEATS, name, REPEATS), setting(RATES, name, 0.05)
    worst = max(error_rates(name, repeats).values())
    assert worst <= rate + 3 * (rate * (1 - rate) / repeats) ** 0.5
    assert worst > 0.005 or repeats < REPEATS
