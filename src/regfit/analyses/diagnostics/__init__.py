"""Checks on a fit: `checks` computes them, and `findings` says what they mean."""
