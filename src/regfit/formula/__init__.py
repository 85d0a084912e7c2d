"""Terms: from what the user wrote, and a table's columns, to blocks of the model matrix.

parser, terms, expressions   the grammar and what it builds
request, conditions          a call's options as a formula and row filters
rows, roles                  the values that a formula needs
design                       the model's columns: factor coding, centring and the way back
"""
