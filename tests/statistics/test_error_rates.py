"""Agreeing with a formula does not make it the right formula."""

import pytest
from designs import DESIGNS, error_rates

REPEATS = 300
# Three standard errors above 5%. These are known to run higher, as docs/methods.md says.
LIMITS = {"hc3": 0.125, "hac": 0.15, "3, 10 and 10": 0.145, "control of 24": 0.115}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_true_null_is_seldom_rejected(name):
    limit = next((limit for option, limit in LIMITS.items() if option in name), 0.088)
    rates = error_rates(name, REPEATS)
    assert max(rates.values()) <= limit and max(rates.values()) > 0.005, rates
