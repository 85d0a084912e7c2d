"""One fit for each group."""

from collections.abc import Callable

from regfit.design.columns import Design
from regfit.design.formula import Formula
from regfit.errors import DataError
from regfit.models.grouped import Entry
from regfit.models.results import Fit
from regfit.passes.batches import solve_together
from regfit.passes.grouping import waves
from regfit.passes.replay import Replay
from regfit.runtime import progress

FEW_GROUPS = 20  # these are fitted singly, which always keeps every digit
MAX_BATCH_WIDTH = 60


def fit_groups(
    replay: Replay, formula: Formula, fit_one: Callable[[Replay], Fit], batch: tuple[Design, float] | None
) -> dict[str, Entry]:
    """`batch` is the design and level of a plain least-squares fit; its regular groups are solved
    together."""
    key = formula.labels["by"]
    names = replay.level_names(key)
    results: dict[int, Entry] = {}
    for wave in waves(replay, key):
        if batch and len(wave.groups) > 1 and len(names) > FEW_GROUPS and batch[0].width <= MAX_BATCH_WIDTH:
            for members, solved in solve_together(wave, formula, *batch):
                results.update({group: (solved, place) for place, group in enumerate(members)})
        for group in (group for group in wave.groups if group not in results):
            progress.report("Fitting groups", len(results) / len(names))
            try:
                results[group] = fit_one(wave.alone(group))
            except DataError as error:
                results[group] = str(error)
    return {name: results[group] for group, name in enumerate(names)}
