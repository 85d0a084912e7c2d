"""Terms: from what the user wrote, and a table's columns, to blocks of the model matrix.

parser, terms, expressions   the grammar and what it builds
formula, conditions          a call's options as terms and row filters
rows, roles, intake          the values that a formula needs, from the rows that it can use
columns                      the model's columns: factor coding, centring and the way back
"""
