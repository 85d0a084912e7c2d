"""Bytes in, typed blocks of columns with their line numbers out. Nothing here knows statistics.

`table` says what every table offers. Each room imports only those below it:

    sources   files, data frames and Parquet as tables
    scan      one text file's rows as blocks, by the plain reader or through pyarrow
    layout    the header, the table's end, and the summary rows within it
    text      bytes from a path or a pipe, unpacked and split into records and cells
    cells     what a cell means: a number, a level or a time
"""
