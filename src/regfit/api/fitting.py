"""`fit` and `select`."""

from typing import Any, overload

import numpy as np

from regfit.api.call import Call
from regfit.api.inputs import Data
from regfit.catalogue import checked
from regfit.formula.parser import parse_terms
from regfit.formula.terms import Term
from regfit.options import Texts, as_list
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.settings import Search, Variables
lazy from regfit.api.groups import fit_groups
lazy from regfit.fitting.regression import Regression
lazy from regfit.fitting.windows.choice import select_windows


@overload
def fit(data: Data, y: Texts, x: Texts | None = None, *, by: str, **options: Any) -> GroupedFit: ...
@overload
def fit(data: Data, y: Texts, x: Texts | None = None, **options: Any) -> Fit: ...
@np.errstate(all="ignore")  # NaN and infinity are looked for where they matter
def fit(data: Data, y: Texts, x: Texts | None = None, **options: Any) -> Fit | GroupedFit:
    """Fit `y` on the terms `x`, or on every other numeric column.

    `data` is a path, a list of paths, or a mapping of columns such as a data frame. The options
    are the flags of `regfit fit`, with underscores. With `by` or several responses the result
    is a `GroupedFit`.
    """
    call = Call(data, y, as_list(x), checked(options, "fit"), is_search=False)
    with call.explaining_losses():
        if "by" not in call.sample.formula.labels:
            return call.finish_one(call.fitter.fit(call.sample))
        grouped = fit_groups(call)
        if call.responses:
            headings = call.intake.levels_in("by", 0)
            grouped.groups.responses = {group: call.responses.label(name) for group, name in headings.items()}
            formula = call.sample.formula
            (value,) = Term((formula.response,)).keys
            grouped = grouped._replace(responses=(formula.labels["by"].parts[0], value))
        return call.finish(grouped)


@np.errstate(all="ignore")
def select(data: Data, y: Texts, x: Texts | None = None, **options: Any) -> Fit:
    """Choose among the terms `x` and fit the chosen model. The search is in the result's `selection`."""
    call = Call(data, y, as_list(x), checked(options, "select"), is_search=True)
    kept = [
        term for text in call.given.settings(Variables).keep for term in parse_terms(text, call.table.columns)
    ]
    assert isinstance(call.fitter, Regression)  # select has no option that chooses another estimator
    with call.explaining_losses():
        if call.spans:
            return call.finish_one(select_windows(call.fitter, call.sample, kept, call.spans, call.given))
        return call.finish_one(call.fitter.select(call.sample, kept, call.given.settings(Search)))
