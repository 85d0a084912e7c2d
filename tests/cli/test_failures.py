"""Wrong calls and bad luck: a clear outcome, no traceback, and nothing lost."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import BLOSSOM, COMMAND, CURVE, run

import regfit

OLD = '{"format": "regfit-model"}'
FIT = ("fit", CURVE, "--y", "absorbance")


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--ridge 1 --robust hc3", "--robust cannot be used with --ridge"),
        ("--bayes --family poisson", "--family cannot be used with --bayes"),
        ("--elastic-net 1", "--l1-ratio"),
        ("--ridge -1", "--ridge must be"),
        ("--lasso nan", "--lasso must be"),
        ("--level 95", "0.95"),
        ("--seed 1", "--seed needs"),
        ("--family poisson --link probit", "--link probit"),
        ("--trials conc", "--family binomial"),
        ("--format json --digits 3", "--digits"),
        ("--verbatim", "--format csv"),
        ("--plot p.gif", ".png"),
        ("--plot - --format csv", "--plot -"),
        ("--y conc", "--y takes one value"),
        ("--where conc", "--where"),
        ("--sheet 1", "workbook"),
        ("--encoding base64", "--encoding"),
        ("--date-format %d", "doy()"),
    ],
)
def test_a_wrong_call_exits_2(flags, words):
    done = run(*FIT, *flags.split(), status=2)
    assert words in done.err and not done.out


def test_the_api_refuses_what_the_command_does():
    for options in ({"top": 3}, {"method": "all-subsets", "family": "poisson"}, {"by": "year"}, {"folds": 1}):
        with pytest.raises(regfit.UsageError):
            regfit.select(BLOSSOM, "bloom_doy", **options)


def test_faults_in_files_exit_1():
    assert "No such file" in run("fit", "absent.csv", "--y", "y", status=1).err
    assert "folder does not exist" in run(*FIT, "--save", "absent/m.json", status=1).err
    assert "not a usable regfit model" in run("predict", CURVE, "--at", "conc=1", status=1).err
    assert "too few rows" in run("fit", "-", "--y", "y", stdin=b"x,y\n1,2\n2,3\n", status=1).err


def test_the_input_is_never_overwritten(write):
    name = write(CURVE.read_bytes())
    os.symlink(name, "link")
    run("fit", name, "--y", "absorbance", "--save", "link", status=2)
    with open(name) as file:
        assert (
            subprocess.run([*COMMAND, "fit", "-", "--y", "absorbance", "--save", name], stdin=file).returncode
            == 2
        )
    assert Path(name).read_bytes() == CURVE.read_bytes()


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_failed_save_leaves_the_old_model_and_nothing_else(write):
    write(OLD, "m.json")
    run("fit", CURVE, "--y", "nope", "--save", "m.json", status=1)
    assert (
        "cannot write m.json" in run(*FIT, "--save", "m.json", preexec_fn=limit_files_to(100), status=1).err
    )
    assert os.listdir() == ["m.json"] and Path("m.json").read_text() == OLD


def test_a_kill_while_saving_leaves_the_old_model(write):
    write(OLD, "m.json")
    script = "import os, regfit; os.fsync = lambda _: os.kill(os.getpid(), 9); "
    script += f"regfit.fit({str(CURVE)!r}, 'absorbance', save='m.json')"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert Path("m.json").read_text() == OLD


def test_saving_keeps_links_and_permissions(write):
    os.chmod(write(OLD, "m.json"), 0o600)
    os.symlink("m.json", "link")
    run(*FIT, "--save", "link")
    assert os.path.islink("link") and os.stat("m.json").st_mode & 0o777 == 0o600 and regfit.load("m.json")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
def test_a_full_disk(small_blocks, monkeypatch):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, *FIT], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "Error: cannot write the output: No space left on device.\n")
    small_blocks()
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: Path("/dev/full").open("wb", 0))  # noqa: SIM115
    with pytest.raises(regfit.DataError, match="TMPDIR"):
        regfit.fit(BLOSSOM, "bloom_doy", robust="hc3")


def test_a_closed_pipe_ends_quietly(write):
    regfit.fit(CURVE, "absorbance", save="m.json")
    command = [*COMMAND, "predict", "m.json", write("conc\n" + "100.5\n" * 900_000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"conc,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_ctrl_c():
    command = [*COMMAND, "fit", "-", "--y", "y", "--save", "m.json"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"x,y\n" + b"1,2\n3,5\n" * 1_000_000)  # returns only once most has been read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read().strip(), process.wait()) == (b"Error: interrupted.", 130)
    assert os.listdir() == []


def test_limits_are_refused(monkeypatch):
    wide = {f"x{j}": [1.0, 2.0] for j in range(5001)}
    with pytest.raises(regfit.DataError, match="5,000"):
        regfit.fit(wide, "x0")
    rows = range(6000)
    data = {"y": np.sin(rows), "across": np.mod(rows, 100), "within": np.divide(rows, 100).astype(int)}
    data["id"] = data["within"] // 2
    monkeypatch.setattr("regfit.limits.MAX_CELLS", 30 * 20**2)
    with pytest.raises(regfit.DataError, match="memory budget"):
        regfit.fit(data, "y", "factor(across)", by="id")
    lines = regfit.render(regfit.fit(data, "y", "factor(within)", by="id")).splitlines()
    assert len(lines) > 90 and max(map(len, lines)) < 100  # not a column for each group's own levels


@pytest.mark.parametrize(
    "arguments, unwanted", [(("fit", "--help"), "numpy rich"), (FIT, "pyarrow matplotlib pandas scipy")]
)
def test_imports_are_late(arguments, unwanted):
    imported = {
        line.split("|")[-1].strip()
        for line in run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).err.splitlines()
    }
    assert "click" in imported and not imported & set(unwanted.split())
