"""What cells mean: one by one in `values` and `dates`, and a column at a time in the fields."""
