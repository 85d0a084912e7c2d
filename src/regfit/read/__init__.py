"""Bytes in, typed blocks of columns with their line numbers out. Nothing here knows statistics.

A file is a sequence of blocks of rows. The table starts at the header that holds the names asked
for, and runs on for as long as its blocks have one shape. A file passes through these in order:

    containers, workbook, source   bytes from a path or a pipe, unpacked, and their encoding
    syntax                         chunks of whole records, and a record's cells
    header, names, shape, layout   from the first rows: the separator, the columns, and what a row is like
    body, remainder                which rows are the table's, and what stands below it
    vocabulary, summaries          totals and means among those rows
    spans, arrow                   the same cells, faster, where the chunk is regular
    fields, time_field             cells as numbers, levels or times, by the rules in cells and dates

`reader` and `parser` drive them for one file. `files` joins several into a `base.Table`, and `memory` makes
one of a data frame, whose own types `frames` keeps.
"""
