"""windows(): the days whose mean best explains a yearly response, or none.

`series` reduces the rows to one for each year's weather, `search` scores every window on those, and
`choice` fits the best and tells of it.
"""
