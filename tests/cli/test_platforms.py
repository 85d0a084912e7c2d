"""What Windows and macOS do differently, by simulation."""

import subprocess
import sys

import pytest
from support import AUXIN, CURVE

WINDOWS = """
import regfit.cli.output, click.core, types
regfit.cli.output.sys = types.SimpleNamespace(**vars(sys) | {"platform": "win32"})
click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
"""


def simulated(setup, *arguments, stdin=b""):
    script = f"import os, sys\n{setup}\nimport regfit.cli.main\nregfit.cli.main.run()"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], input=stdin, capture_output=True
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_windows_expands_wildcards_in_files_and_not_in_terms(write):
    for name in ("a.csv", "b.csv", "genotype_dose"):
        write(AUXIN.read_bytes(), name)
    _, out, err = simulated(WINDOWS, "fit", "*.csv", "--y", "elongation", "--x", "genotype*dose")
    assert "112 rows" in out and "genotype[tir1]:dose" in out, err


def test_nul_is_no_terminal():
    setup = """
import io
class Nul(io.TextIOWrapper):
    isatty = lambda self: True
sys.stdout = Nul(sys.stdout.buffer)
"""
    status, out, _ = simulated(setup, "fit", CURVE, "--y", "absorbance")
    assert status == 0 and "conc" in out and "\x1b" not in out


@pytest.mark.parametrize("platform, status", [(WINDOWS, 0), ("import regfit.cli.output", 1)])
def test_a_closed_pipe_on_windows(platform, status):
    setup = f"""{platform}
def closed(*_, **__):
    raise OSError(22, "Invalid argument")
regfit.cli.output.open = closed
"""
    assert simulated(setup, "fit", CURVE, "--y", "absorbance")[0] == status


def test_a_pipe_with_a_size():
    setup = """
def sized(real):
    return lambda *given, **named: os.stat_result((*real(*given, **named)[:6], 512, 0, 0, 0))
import numpy
os.fstat, os.path.getsize = sized(os.fstat), lambda path: 512
"""
    assert (
        "21 rows" in simulated(setup, "fit", "/dev/stdin", "--y", "absorbance", stdin=CURVE.read_bytes())[1]
    )
