"""Time each feature at a usual size and at ten times it, through the command and through Python."""

import argparse
import json
import shlex
import subprocess
import sys
import time

import numpy as np

from benchmarks.cases import REGFIT
from benchmarks.features import FEATURES
from benchmarks.timing import FOLDER, data_file, run

ONLY_FOR_THE_COMMAND = ("format", "output", "get")


def keywords(options):
    found = {}
    for name, _, value in (option.strip().partition(" ") for option in f" {options}".split(" --")[1:]):
        value = int(value) if value.isdigit() else float(value) if value[:2] == "0." else value or True
        name = name.replace("-", "_")
        found[name] = [*np.ravel(found[name]).tolist(), value] if name in found else value
    return {name: value for name, value in found.items() if name not in ONLY_FOR_THE_COMMAND}


def call_python(command, path, options):
    """Prints the seconds that the call takes on a data frame."""
    import polars

    import regfit

    function, frame = getattr(regfit, command), polars.read_csv(path, infer_schema_length=None)
    started = time.perf_counter()
    function(*(["model.json"] if command == "predict" else []), frame, **keywords(options))
    print(time.perf_counter() - started)


def measure(feature, times, patience):
    size = {key: value * (times if key in feature.grows else 1) for key, value in feature.size.items()}
    path, words = data_file({"kind": "experiment", **size}), []
    options = feature.options.replace("SECOND", f"{path}.second")
    if feature.model:
        fit = [REGFIT, "fit", path, *feature.model.replace("hidden", "dose").split(), "--save", "model.json"]
        subprocess.run(fit, cwd=FOLDER, capture_output=True, check=True)
        words = ["model.json"]
    if "hidden" in feature.model:  # --inverse solves for the predictor that the rows lack
        path = data_file({"kind": "experiment", **size, "without": "dose"})
    words = ["timeout", patience, REGFIT, feature.command, *words, path, *options.split()]
    result = run(f"cd {FOLDER}; {shlex.join(map(str, words))}", FOLDER / "0.out")
    call = json.dumps([feature.command, str(path), options])
    python = ["timeout", str(patience), sys.executable, "-m", "benchmarks.scaling", "--call", call]
    settings = {"cwd": FOLDER, "env": {"PYTHONPATH": str(FOLDER.parent), "PATH": "/usr/bin:/bin"}}
    seconds = result and subprocess.run(python, capture_output=True, **settings).stdout
    cells = [f"{result[0]:.2f} s, {result[1]:.0f} MB" if result else "FAILED"]
    return [*cells, f"{float(seconds):.2f} s" if seconds else "FAILED"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only features whose name holds one of these")
    parser.add_argument("--patience", type=int, default=30, help="seconds after which a run has failed")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.call:
        return call_python(*json.loads(arguments.call))
    print("| Feature; what grows | Command | Python | Ten times: command | Python |\n|---|---|---|---|---|")
    has_failed = False
    for feature in (each for each in FEATURES if any(name in each.name for name in arguments.names or [""])):
        cells = [cell for times in (1, 10) for cell in measure(feature, times, arguments.patience)]
        print("| " + " | ".join([feature.name, *cells]) + " |", flush=True)
        has_failed |= "FAILED" in cells
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
