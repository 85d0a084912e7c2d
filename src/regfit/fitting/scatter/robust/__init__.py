"""Sandwich errors, for --robust and --cluster. `by_level` gives them beside an eliminated factor."""
