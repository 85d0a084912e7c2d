"""A saved or fresh model applied to new rows, forward and in reverse."""
