"""A model's predictors, stacked where they are alike, so that thousands of groups cost no loop."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from regfit import limits
from regfit.arrays import Array
from regfit.errors import listing, quoted
from regfit.formula.rows import Rows
from regfit.model.predictor import Model, Predictor


class Stack:
    def __init__(self, members: Sequence[Predictor]) -> None:
        self.first, *others = members
        self._all = self.first.stacked_with(others) if others else None
        self.cells_per_row = self.first.cells_per_row ** (2 if others else 1)  # each row gets its own root

    def at(self, places: Array) -> Predictor:
        """One predictor for rows that belong to these members."""
        return self._all.take(places) if self._all else self.first


class Stacks:
    def __init__(self, model: Model) -> None:
        self._formula, self._groups = model.formula, list(model.predictors)
        alike: dict[Hashable, list[Predictor]] = {}
        places = []
        for group, predictor in model.predictors.items():
            members = alike.setdefault(key := predictor.stack_key or group, [])
            places.append((key, len(members)))
            members.append(predictor)
        numbers = {key: number for number, key in enumerate(alike)}
        self._stacks = list(map(Stack, alike.values()))
        self._stack_of, self._place_of = np.array([(numbers[key], place) for key, place in places]).T

    def batches(self, rows: Rows, complete: Array) -> Iterator[tuple[Stack, Array, Array]]:
        """The complete rows in batches: a stack, the rows' numbers, and each row's place in the stack."""
        groups = np.zeros(rows.size, np.intp)
        if by := self._formula.labels.get("by"):
            groups = rows.level_index(by, self._groups)
            _refuse_unseen(rows, by, groups < 0, self._groups)
            complete = complete & (groups >= 0)
        for key in self._formula.factors:
            complete = complete & (rows.codes_of(key) >= 0)
        numbers = np.flatnonzero(complete)
        numbers = numbers[self._stack_of[groups[numbers]].argsort(kind="stable")]
        cuts = np.flatnonzero(np.diff(self._stack_of[groups[numbers]])) + 1
        for members in filter(len, np.split(numbers, cuts)):
            stack = self._stacks[self._stack_of[groups[members[0]]]]
            for key, levels in stack.first.levels.items():
                member_rows = rows.take(members)
                _refuse_unseen(member_rows, key, member_rows.level_index(key, levels) < 0, levels)
            size = max(limits.SLICE_CELLS // stack.cells_per_row, 1)
            for some in np.array_split(members, -(-len(members) // size)):
                yield stack, some, self._place_of[groups[some]]


def _refuse_unseen(rows: Rows, key: str, is_unknown: Array, levels: Sequence[str]) -> None:
    if (unseen := is_unknown & (rows.codes_of(key) >= 0)).any():
        name = rows.schema.labels[key].names[rows.codes_of(key)[unseen.argmax()]]
        rows.refuse(
            unseen,
            f"the model was not fitted on level {quoted(name)} of {quoted(key)}. It knows {listing(levels)}.",
        )
