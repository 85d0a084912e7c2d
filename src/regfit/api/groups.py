"""--by: one fit for each group."""

import numpy as np

from regfit import limits
from regfit.api.call import Call
from regfit.errors import DataError, Notice, TooLittleData, UsageError, counted, quoted
from regfit.formula.parser import name_of
from regfit.results.grouped import Entry, GroupedFit, Groups
from regfit.runtime import progress
from regfit.sample.grouping import waves
from regfit.sample.moments import check_budget
from regfit.sample.sample import Sample
from regfit.settings import Folding


def fit_groups(call: Call) -> GroupedFit:
    sample, intake, fitter = call.sample, call.intake, call.fitter
    key = sample.formula.labels["by"]
    for factor_key in sample.formula.factors.keys() & key.parts:
        raise UsageError(
            f"{quoted(factor_key)} cannot be both --by and a term: it is constant within each group."
        )
    names = sample.rows.level_names(key)
    widest = sample.widest_group()
    check_budget(len(names) * (call.given.settings(Folding).folds or 1), widest.width, "groups")
    results: dict[int, Entry] = {}
    after = call.after_fitting() if len(names) > limits.FEW_GROUPS else None
    refusals = {} if "frequency" in sample.formula.roles else fitter.refusals(widest)
    for wave in waves(sample.rows, key):
        for i in np.flatnonzero(wave.sizes <= max(refusals, default=0)).tolist():
            results[wave.groups[i]] = refusals[int(wave.sizes[i])]
        if after and len(wave.groups) > 1:
            for members, batch in fitter.fit_together(sample, wave, after):
                results.update({group: (batch, place) for place, group in enumerate(members)})
        for group in (group for group in wave.groups if group not in results):
            progress.report("Fitting groups", len(results) / len(names))
            try:
                results[group] = call.alone(Sample(sample.formula, wave.alone(group)))
            except DataError as error:
                results[group] = str(error)
    groups = Groups({name: results[group] for group, name in enumerate(names)}, intake.dropped_by_group)
    if len(failures := groups.failures()) == len(groups):
        name, why = next(iter(failures.items()))
        raise TooLittleData(f"no group could be fitted. In {quoted(name)}: {why}")
    notice = Notice("groups_failed", f"{counted(len(failures), 'group')} could not be fitted.")
    headings = [name_of(part, intake.table.columns) for part in key.parts]
    levels = {heading: intake.levels_in("by", i) for i, heading in enumerate(headings) if len(headings) > 1}
    return GroupedFit(", ".join(headings), groups, [notice] if failures else [], levels=levels)
