"""A run writes all of its files, or none."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import COMMAND, CURVE, run

import regfit

FIT = ("fit", CURVE, "--y", "absorbance", "--save", "m.json", "--plot", "p.svg")


def test_a_run_that_fails_late_changes_nothing():
    Path("p.svg").write_text("old")
    run(*FIT, "--get", "nonesuch", status=2)
    with open("/dev/full", "wb") as full:
        assert subprocess.run([*COMMAND, *map(str, FIT)], stdout=full, stderr=subprocess.PIPE).returncode == 1
    assert os.listdir() == ["p.svg"] and Path("p.svg").read_text() == "old"


@pytest.mark.parametrize("before", [[], ["p.svg"]])
def test_a_file_that_refuses_puts_the_others_back(monkeypatch, before):
    def replace(source, target, replace=os.replace):
        if target.endswith("m.json"):
            raise PermissionError(13, "it is open elsewhere")
        replace(source, target)

    for name in before:
        Path(name).write_text("old")
    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(regfit.DataError, match="open elsewhere"):
        regfit.fit(CURVE, "absorbance", save="m.json", plot="p.svg")
    assert os.listdir() == before and all(Path(name).read_text() == "old" for name in before)


def test_a_reader_that_has_gone_is_a_success():
    reading, writing = os.pipe()
    os.close(reading)
    assert subprocess.run([*COMMAND, *map(str, FIT)], stdout=writing).returncode == 0
    os.close(writing)
    assert sorted(os.listdir()) == ["m.json", "p.svg"]


def test_being_terminated_leaves_nothing_behind():
    regfit.fit(CURVE, "absorbance", save="m.json")
    with subprocess.Popen([*COMMAND, "predict", "m.json", "-o", "out.csv"], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"conc\n" + b"1.5\n" * 100_000)
        process.stdin.flush()
        while len(os.listdir()) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert os.listdir() == ["m.json"]


@pytest.mark.parametrize("encoding", ["cp932", "cp1252"])
def test_help_on_any_console(encoding):
    assert "|b|₁" in run("fit", "--help", env={"PYTHONIOENCODING": encoding}).out
