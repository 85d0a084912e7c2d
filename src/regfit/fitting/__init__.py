"""Fitting. A model is a mean, a family and a scatter, which know nothing of each other.

    parts        what each of the three must supply
    core, loop   fits them together
    regression   puts a call's three parts together, and makes a fit of what the core finds
    mean, family, scatter
    selection    choosing among terms or curves
    penalised, bayes   other estimators of a linear mean, which work from its moments alone

A folder's `__init__` declares its options and settings without NumPy, so that --help is quick.
"""
