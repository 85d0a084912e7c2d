"""Which rows are the table. It starts at the header that holds the names asked for, and runs on for as long
as its blocks have one shape.

    header, names, shape, first_rows   the separator, the columns, and what a row is like
    body, remainder                    which rows are the table's, and what stands below it
    vocabulary, tally, summaries       totals and means among those rows
    grids                              a plate's grids, where a file holds those and no such table
"""
