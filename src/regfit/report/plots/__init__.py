"""Plots: `choice` picks the panels that suit a fit, and `picture` and `braille` draw them."""
