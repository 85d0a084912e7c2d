import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tests run side by side

import pytest
from hypothesis import HealthCheck, settings

from regfit import limits

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes small inputs take the paths of large ones: many chunks, pyarrow, float64 sums, spilling."""

    def shrink(size=700):
        sizes = {"HEAD_BYTES": size, "CHUNK_BYTES": size, "BLOCK_CELLS": 600, "SLICE_CELLS": 2000}
        for name, value in (
            sizes
            | {"CROWDED_ROWS": 3, "MANY_GAPS": 1, "MANY_LEVELS": 1}
            | {"CHEAP_WORK": 0, "MEMORY_BUDGET": 2000, "WAVE_CELLS": 3000}
        ).items():
            monkeypatch.setattr(limits, name, value)

    return shrink
