import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tests run side by side

import pytest
from hypothesis import HealthCheck, settings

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
        for name, value in {
            "table.source.HEAD_BYTES": size,
            "table.reader.HEAD_BYTES": size,
            "table.reader.CHUNK_BYTES": size,
            "table.memory.BLOCK_CELLS": 1,
            "numerics.accumulate.CHEAP_WORK": 0,
            "passes.replay.MEMORY_BUDGET": 2000,
            "passes.replay.BLOCK_CELLS": 1,
            "passes.summarise.BLOCK_CELLS": 100,
            "passes.grouping.WAVE_CELLS": 3000,
        }.items():
            monkeypatch.setattr(f"regfit.{name}", value)

    return shrink
