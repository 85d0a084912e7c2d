"""--relative: the setting of some of a model's columns that counts as its control."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regfit.errors import DataError, UsageError, listing, quoted
from regfit.formula.conditions import split_condition
from regfit.formula.expressions import Expr
from regfit.formula.parser import parse_label, parse_value
from regfit.formula.request import Formula
from regfit.formula.rows import Rows, Schema
from regfit.formula.scanner import plain_signs
from regfit.read.cells.columns import Columns
from regfit.read.cells.values import number_level, to_level, to_number


class Control(NamedTuple):
    text: str
    levels: dict[str, str]  # by a factor's key
    values: dict[Expr, float]  # by a numeric column's leaf

    def of(self, rows: Rows, formula: Formula) -> Rows:
        """The same rows at this setting."""
        schema = Schema(None, formula.predictors, rows.schema.labels.values())
        leaves = [
            np.full(rows.size, self.values[leaf]) if leaf in self.values else rows.of(leaf)
            for leaf in schema.leaves
        ]
        codes = rows.codes.copy()
        for key, level in self.levels.items():
            codes[schema.label_slots[key]] = schema.labels[key].code(level)
        return schema.rows(np.reshape(leaves, (len(leaves), rows.size)), codes, rows.lines)


def level_named(text: str, names: Sequence[str], option: str) -> str:
    given = to_level(text)
    value = to_number(given, ".")
    spellings = (
        given,
        ", ".join(map(str.strip, given.split(","))),
        "" if value is None else number_level(value),
    )
    if (found := next((spelling for spelling in spellings if spelling in names), None)) is None:
        raise DataError(f"{option} {quoted(given)} is none of the levels: {listing(map(quoted, names))}.")
    return found


def split_setting(text: str) -> tuple[str, str]:
    if "=" not in plain_signs(text)[1:-1] or (parts := split_condition(text))[1] not in ("=", "=="):
        raise UsageError(f"--relative {quoted(text)} must be a column and its control, as in dose=0.")
    return parts[0], parts[2]


def control_of(
    texts: Sequence[str], formula: Formula, levels: Mapping[str, Sequence[str]], columns: Columns
) -> Control:
    control = Control(", ".join(texts), {}, {})
    for name, value in map(split_setting, texts):
        key = parse_label(name, columns).parts[0]
        reads = (
            {key} if key in columns else {leaf.args[0] for leaf in parse_value(name, columns).base.leaves()}
        )
        leaves = [leaf for leaf in formula.leaves if leaf.args[0] in reads]
        if key in levels:
            control.levels[key] = level_named(value, levels[key], f"--relative {name}:")
        elif len(leaves) != 1 or (key not in columns and parse_value(name, columns).base.op != leaves[0].op):
            raise UsageError(
                f"--relative: {quoted(name)} is not a factor or a numeric column of the model. Add it to "
                "--x, or to --compare after a bar, as in 'genotype|dose'."
            )
        elif (number := to_number(value, ".")) is None:
            raise UsageError(
                f"--relative: {quoted(name)} is a number in the model, and {quoted(value)} is not."
            )
        else:
            control.values[leaves[0]] = number
    return control
