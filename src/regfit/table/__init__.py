"""Bytes in, typed blocks of columns with their line numbers out. Nothing here knows statistics.

A file passes through these modules in order:

    source, workbook   bytes from a path, a pipe, gzip or xlsx, and their encoding
    header, layout     the separator, the header and each column's type, from the first rows
    syntax             pieces of whole records, and a record's cells
    margins, totals    the rows that are not data: comments, totals, footnotes
    arrow              the same cells, faster, where pyarrow must agree
    fields, date_field a column's cells as numbers, levels or days, by the rules in cells and dates

`reader` drives them for one file. `files` joins several into a `base.Table`, and `memory` makes
one of a mapping of columns.
"""
