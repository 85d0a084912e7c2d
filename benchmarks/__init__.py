"""Whole-process timings of regfit beside its peers. Run `make bench`."""
