"""The usable rows of a table, and what can be summed from them."""
