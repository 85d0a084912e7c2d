"""The process: its threads, memory and streams, set up before the program is imported."""

import gc
import io
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def run() -> NoReturn:
    # regfit's own threads use the cores. BLAS threads would fight them, and make the last digit
    # depend on how many there are.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # Blocks come and go at one size. One allocator, which has once seen a large block freed, reuses
    # their memory instead of returning it to the system each time.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    bytes(24 << 20)
    threading.stack_size(2 << 20)  # under a cap on address space, each counts in full
    gc.set_threshold(500_000)  # sooner it would only walk the imports: blocks are freed by their counts
    for name in ("stdin", "stdout", "stderr"):  # Python leaves None for one that the shell closed
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):  # --help has characters that a console's code page lacks
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # As an exception, so that files which were being written are cleared away
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    from regfit.cli.program import exit_status  # only now, so that the settings above hold for its imports

    status = exit_status()
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)  # tearing down NumPy and pyarrow takes longer than a small fit
