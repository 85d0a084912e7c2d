"""Reshaping. Each module takes a `Table` and gives a `Table`, which still streams its rows."""
