"""Every kind of fit in every format. `pytest --snapshot-update` writes the expected text again."""

import re

import pytest
from cases import COMMANDS, arguments
from support import SAMPLES, run_here

LONG_NUMBER = re.compile(r"-?\d+\.\d{7,}(?:e-?\d+)?")
LONG_OUTPUT = 250


@pytest.mark.parametrize("format", ["table", "json", "csv", "markdown", "latex"])
@pytest.mark.parametrize("name", COMMANDS)
def test_output(name, format, snapshot):
    text = run_here(*arguments(name), "--format", format).replace(str(SAMPLES), SAMPLES.name)
    # The last digits differ from one processor to another.
    text = LONG_NUMBER.sub(lambda number: f"{float(number[0]):.5g}", text)
    lines = (
        re.sub(r"\n {6,}|\n +(?=[}\]])", " ", text).splitlines() if format == "json" else text.splitlines()
    )
    assert "\n".join(line[:2000] for line in lines[:LONG_OUTPUT]) == snapshot
