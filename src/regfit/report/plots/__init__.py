"""Plots: `scatter` makes the panel of any fit, and `picture` and `braille` draw panels."""
