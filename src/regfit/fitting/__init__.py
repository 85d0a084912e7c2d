"""Fitting. A model is a mean, a family and a scatter, which know nothing of each other.

    parts                   what each of the three must supply
    mean, family, scatter   the parts themselves
    core, loop, path        fit them together, by one descent for one model or for many
    regression              puts a call's three parts together, and makes a fit of what the core finds
    together, batches       the solutions and the results of small groups that are fitted at once
    selection, windows      choosing among terms, curves or windows of days
    penalised, bayes        other estimators of a linear mean, which work from its moments alone

A folder's `__init__` declares its options and settings without NumPy, so that --help is quick.
"""
