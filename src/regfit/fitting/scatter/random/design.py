"""What an experiment repeats within each level of a random factor, and what can therefore vary with it."""

from collections.abc import Iterator, Sequence

import numpy as np

from regfit.fitting.parts import MayVary
from regfit.fitting.scatter.random.groups import cells_of
from regfit.formula.expressions import Expr
from regfit.formula.rows import Label
from regfit.sample.cells import Cells
from regfit.sample.sample import Sample


def units_within(sample: Sample, label: Label, known: Sequence[Label]) -> Iterator[Label]:
    """Such as run:treatment, where a treatment has several rows in each run. Those are then subsamples, and
    its effect is judged by how it varies from run to run."""
    replay, formula = sample.rows, sample.formula
    if not formula.factors:
        return

    def count(*keys: str) -> int:
        return Cells(replay, list(dict.fromkeys(keys))).count

    size = cells_of(replay, label).count
    within = [key for key in formula.factors if count(*label.parts, key) > size]
    if not within or count(*label.parts, *within) >= sample.n:
        return
    known = list(known)
    for term in formula.terms:
        unit = Label.of([*label.parts, *(factor.key for factor in term.factors if factor.key in within)])
        size = count(*unit.parts)
        if not any(
            cells_of(replay, other).count == size == count(*other.parts, *unit.parts) for other in known
        ):
            known.append(unit)
            yield unit


def varying_within(sample: Sample, label: Label, candidates: Sequence[MayVary]) -> list[MayVary]:
    """Those whose predictor takes enough values in at least half of the levels."""
    cells = cells_of(sample.rows, label)
    most = {each.along: each.least_values for each in sorted(candidates, key=lambda each: each.least_values)}
    usual = {along: _usual_values(sample, cells, along, limit) for along, limit in most.items()}
    return [each for each in candidates if usual[each.along] >= each.least_values]


def _usual_values(sample: Sample, cells: Cells, along: Expr, limit: int) -> int:
    """How many half of the levels have, counting up to 2 or 3."""
    lows = np.full(cells.count, np.inf)
    highs = np.full(cells.count, -np.inf)
    has_third = np.zeros(cells.count, bool)
    for rows in sample.rows.stored():
        np.minimum.at(lows, levels := cells.of(rows), rows.of(along))
        np.maximum.at(highs, levels, rows.of(along))
    for rows in sample.rows.stored() if limit > 2 else ():
        levels, values = cells.of(rows), rows.of(along)
        has_third[levels[(values > lows[levels]) & (values < highs[levels])]] = True
    return 1 + sum(2 * int(has.sum()) >= cells.count for has in (highs > lows, has_third))
