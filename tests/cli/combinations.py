"""The tables of docs/commands.md that say which options combine. Run this file to write them again."""

import re
from pathlib import Path

from regfit.catalogue import options_of
from regfit.fitting.estimators import ESTIMATORS
from regfit.options import flag


def written(features, joint=", "):
    return joint.join(re.sub(r"^--.*", r"`\g<0>`", flag(feature)) for feature in features)


def combinations():
    options = options_of("fit") | options_of("select") | options_of("predict") | options_of("fit")
    lines = ["| This | Cannot be used with |", "|---|---|"]
    for kind in (kind for kind in ESTIMATORS if kind.chosen_by):
        refused = [name for name, each in options.items() if each.asks_for not in ("", *kind.offers)]
        lines += [f"| {written(kind.chosen_by)} | {written(refused)} |"] if refused else []
    choosers = [name for kind in ESTIMATORS for name in kind.chosen_by]
    others = {name: each for name, each in options.items() if name not in choosers}
    lines += [
        f"| {written([name])} | {written(each.conflicts)} |"
        for name, each in others.items()
        if each.conflicts
    ]
    lines += ["", "| This | Needs |", "|---|---|"]
    lines += [
        f"| {written([name])} | {written(each.needs, ' or ')} |"
        for name, each in options.items()
        if each.needs
    ]
    return f"Only one of these can be given: {written(choosers)}.\n\n" + "\n".join(lines) + "\n"


if __name__ == "__main__":
    page = Path(__file__).parents[2] / "docs" / "commands.md"
    page.write_text(page.read_text().partition("Only one of these")[0] + combinations())
