"""Choosing among terms: stepwise for any model that can be scored, and exactly for least squares."""
