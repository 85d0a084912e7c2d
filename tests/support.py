"""What the tests share: the real command, seeded data and comparisons."""

import csv
import io
import json
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
AUXIN, BLOSSOM, CURVE, ROOTING = (
    SAMPLES / f"{name}.csv" for name in ("auxin", "cherry_blossom", "standard_curve", "rooting")
)
COMMAND = [sys.executable, "-m", "regfit"]


def run(*arguments, stdin=b"", status=0, env=None, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    environment |= {"PYTHONWARNINGS": "default::DeprecationWarning"} | (env or {})
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, env=environment, **settings
    )
    done.out, done.err = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.err and "Warning" not in done.err, done.err
    assert done.returncode == status, done.err
    return done


def run_here(*arguments):
    """What the command prints, without the cost of a new process."""
    from regfit.cli import program

    with (
        tempfile.TemporaryFile("w+") as file,
        redirect_stdout(file),
        mock.patch.dict(os.environ, COLUMNS="100"),
    ):
        program.regfit.main(list(map(str, arguments)), standalone_mode=False)
        file.seek(0)
        return file.buffer.read().decode()


def run_json(*arguments, **settings):
    return json.loads(run(*arguments, "--format", "json", **settings).out)


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def lab_data(seed=0, n=120):
    """Numeric predictors, factors, weights and a response for each family."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "a": random.normal(5, 2, n),
            "b": random.uniform(1, 4, n),
            "c": random.normal(size=n),
            "g": random.choice(["ctl", "high", "low"], n),
            "h": random.choice(["F", "M"], n),
            "site": random.integers(1, 13, n),
            "w": random.uniform(0.5, 3, n),
            "f": random.integers(1, 4, n),
        }
    )
    signal = 0.3 * (data.a - 5) - 0.4 * (data.b - 2) + 0.6 * (data.g == "high")
    data["y"] = 10 + 2 * signal + random.normal(size=n) * data.b / 2
    data["hit"] = random.binomial(1, 1 / (1 + np.exp(-signal)))
    data["of_ten"] = random.binomial(10, 1 / (1 + np.exp(-signal)))
    data["events"] = random.poisson(np.exp(1 + signal / 2) * data.w)
    data["mass"] = random.gamma(5, np.exp(signal / 3) / 5)
    return data


def column(fit, field):
    return np.array([getattr(row, field) for row in fit.coefficients], float)


def close(got, want, rtol=1e-9, atol=0.0):
    np.testing.assert_allclose(np.asarray(got, float), np.asarray(want, float), rtol=rtol, atol=atol)


def same_fit(got, want, rtol=1e-10):
    assert (got.n, list(got.estimates)) == (want.n, list(want.estimates))
    for field in ("estimate", "std_error", "lower"):
        close(column(got, field), column(want, field), rtol)


def codes(result):
    return [notice.code for notice in result.notices]
