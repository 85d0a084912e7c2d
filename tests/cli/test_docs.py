"""The docs' commands run, and the docs cover every option and key."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import manual
import pytest
from cases import COMMANDS, arguments
from combinations import combinations
from support import ROOT, SAMPLES, run, run_here

from regfit.cli.program import regfit as command_line
from regfit.options import OPTIONAL_KEYS

PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.fixture
def shell():
    os.symlink(SAMPLES, "sample_data")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "80",
    }

    def shell(script):
        done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
        assert done.returncode == 0 and done.stdout, done.stderr
        return done.stdout

    return shell


def test_the_readmes_commands(shell):
    assert "extrapolated" in shell("\n".join(blocks("README.md", "sh")))


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_outputs_and_figures_are_real(page):
    """`make docs` writes them again."""
    assert manual.with_real_outputs(page.read_text(), Path.cwd()) == page.read_text()
    for name in re.findall(r"figures/(\w+\.svg)", page.read_text()):
        drawn, shown = (
            re.findall(">([^<]+)</text>", path.read_text()) for path in (Path(name), manual.FIGURES / name)
        )
        assert drawn and sorted(drawn) == sorted(shown)


def test_the_makefile_recipe(shell):
    Path("Makefile").write_text(blocks("tutorial.md", "make")[0])
    shell("make")
    assert "Mar 24" in Path("forecast.csv").read_text() and "tabular" in Path("window.tex").read_text()
    assert Path("window.pdf").stat().st_size and Path("trend.txt").read_text().startswith("-0.")


def test_the_python_example(shell):
    Path("example.py").write_text(blocks("python.md", "python")[0])
    assert "temp_mar" in shell("python example.py")


def test_the_examples_that_end_each_help(shell):
    examples = [run(name, "--help").out.split("Examples:\n")[1] for name in ("fit", "select", "predict")]
    assert "replicates" in shell("".join(examples))


def test_completion(shell):
    assert "--robust" in shell(
        "_REGFIT_COMPLETE=bash_complete COMP_WORDS='regfit fit --rob' COMP_CWORD=2 regfit"
    )


def test_every_option_is_documented():
    text = PAGES["commands.md"] + PAGES["input.md"] + PAGES["output.md"]
    flags = {
        option.usage.split()[0] for command in command_line.commands.values() for option in command.options
    }
    assert len(flags) > 60
    assert [flag for flag in flags if not re.search(f"`{flag}[ `]", text)] == []


def keys_in(node):
    if isinstance(node, dict):
        yield from node
        node = [value for key, value in node.items() if key != "baselines"]
    for item in node if isinstance(node, list) else ():
        yield from keys_in(item)


def test_every_json_key_is_documented():
    keys = {
        key
        for name in COMMANDS
        for key in keys_in(json.loads(run_here(*arguments(name), "--format", "json")))
    }
    assert [key for key in keys | OPTIONAL_KEYS if f"`{key}`" not in PAGES["output.md"]] == []


def test_the_tables_of_combinations_are_current():
    assert combinations() in PAGES["commands.md"]
