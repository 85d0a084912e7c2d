"""Simulated files, made once, and the time and memory of one process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(".bench").resolve()


def data_file(spec):
    spec = {name: value for name, value in spec.items() if value != "clean"}
    path = FOLDER / ("-".join(f"{name}{value}" for name, value in spec.items()) + ".csv")
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        # In a process of its own, because a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-m", "benchmarks.generate", path, json.dumps(spec)], check=True)
    return path


def run(command, output):
    """Seconds and peak megabytes, or None if it failed."""
    with output.open("wb") as file:
        started = time.perf_counter()
        process = subprocess.Popen(command, shell=True, stdout=file, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    return None if status else (seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
