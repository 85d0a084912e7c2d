"""--by: one fit for each group."""

import numpy as np

from regfit import limits
from regfit.api.call import Call
from regfit.arrays import Array
from regfit.errors import DataError, Notice, TooLittleData, UsageError, counted, quoted
from regfit.formula.parser import name_of
from regfit.results.fit import Fit
from regfit.results.grouped import Batch, GroupedFit, Groups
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
    alone: dict[int, Fit | str] = {}
    batches: list[tuple[Array, Batch]] = []
    after = call.after_fitting() if len(names) > limits.FEW_GROUPS else None
    refusals = {} if "frequency" in sample.formula.roles else fitter.refusals(widest)
    for wave in waves(sample.rows, key):
        first, is_left = wave.groups.start, wave.sizes > max(refusals, default=0)
        alone |= {first + i: refusals[int(wave.sizes[i])] for i in np.flatnonzero(~is_left).tolist()}
        if after and len(wave.groups) > 1:
            for members, batch in fitter.fit_together(sample, wave, after):
                batches.append((members, batch))
                is_left[members - first] = False
        for group in (first + np.flatnonzero(is_left)).tolist():
            progress.report("Fitting groups", group / len(names))
            try:
                alone[group] = call.analysed(fitter.fit(Sample(sample.formula, wave.alone(group))))
            except DataError as error:
                alone[group] = str(error)
    groups = Groups(names, alone, batches, intake.dropped_by_group)
    if len(failures := groups.failures()) == len(groups):
        name, why = next(iter(failures.items()))
        raise TooLittleData(f"no group could be fitted. In {quoted(name)}: {why}")
    notice = Notice("groups_failed", f"{counted(len(failures), 'group')} could not be fitted.")
    headings = [name_of(part, intake.table.columns) for part in key.parts]
    levels = {heading: intake.levels_in("by", i) for i, heading in enumerate(headings) if len(headings) > 1}
    return GroupedFit(", ".join(headings), groups, [notice] if failures else [], levels=levels)
