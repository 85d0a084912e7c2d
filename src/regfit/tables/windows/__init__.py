"""Windows: terms that sum up a joined table's days for each row's year.

`terms` reads them, `days` holds the daily values, and `table` joins each year's results to the rows.
"""
