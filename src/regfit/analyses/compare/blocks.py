"""Beside a comparison, a column that only numbers things is a factor, as blocks 1 to 5 are."""

from collections.abc import Callable

import numpy as np

from regfit import limits
from regfit.errors import Notice, quoted
from regfit.formula.expressions import Expr
from regfit.formula.rows import Computed
from regfit.formula.terms import Factor, Term
from regfit.sample.sample import Sample


def with_numbered_factors(
    sample: Sample, is_a_number: Callable[[Term], bool], notices: list[Notice]
) -> Sample:
    formula, replay = sample.formula, sample.rows
    for term in formula.terms:
        part, *others = term.parts
        if (
            others
            or isinstance(part, Factor)
            or (part.base.op, part.power) != ("column", 1)
            or is_a_number(term)
        ):
            continue
        column = sample.columns.find(part.base.args[0])
        is_alone = all(column.key not in other.keys for other in formula.terms if other != term)
        if part.label == column.name and is_alone and (count := _numbered(sample, part.base)):
            if column.key not in replay.schema.labels:
                replay = replay.with_label(Computed(column.key, part))
            swap = {term: Term((Factor(f"factor({column.name})", column.name, column.key),))}
            terms, *rivals = (
                tuple(swap.get(each, each) for each in model) for model in (formula.terms, *formula.rivals)
            )
            formula = formula._replace(terms=terms, rivals=tuple(rivals))
            message = (
                f"{quoted(column.name)} only numbers its rows' groups, 1 to {count}, so it was taken as a "
                f"factor. If it is an amount, write I({column.name}) for its slope."
            )
            notices.append(Notice("numbered_factor", message))
    return Sample(formula, replay)


def _numbered(sample: Sample, column: Expr) -> int:
    """k, if its values are 1, 2, … k and each is repeated. Two levels fit alike either way."""
    counts = np.zeros(limits.MAX_LEVELS + 1, int)
    for rows in sample.rows.stored():
        values = rows.of(column)
        if values.min() < 1 or values.max() > limits.MAX_LEVELS or (values % 1).any():
            return 0
        counts += np.bincount(values.astype(int), minlength=len(counts))
    last = int(np.flatnonzero(counts)[-1])
    return last if last > 2 and counts[1 : last + 1].min() > 1 else 0
