"""The `regfit` command, and how each kind of ending becomes an exit status."""

import gc
import io
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

import click

from regfit import __version__
from regfit.cli.fit import fit, select
from regfit.cli.output import ReaderGone, complain
from regfit.cli.predict import predict
from regfit.errors import RegfitError
from regfit.runtime.files import all_or_none

INTERRUPTED = 130
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@click.group(commands=[fit, select, predict], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="regfit %(version)s")
def regfit() -> None:
    """Regression on CSV files, in one line.

    \b
      regfit fit     blossom.csv --y bloom_doy --x temp_feb,temp_mar
      regfit select  blossom.csv --y bloom_doy --save model.json
      regfit predict model.json next_year.csv
    """


def _status() -> int:
    try:
        with all_or_none(), suppress(ReaderGone):
            regfit.main(prog_name="regfit", standalone_mode=False, windows_expand_args=False)
            sys.stdout.flush()
        return 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except RegfitError as error:
        complain("Error", str(error))
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        complain("Error", "interrupted.")
        return INTERRUPTED
    except SystemExit as ending:
        return int(ending.code or 0)
    except MemoryError:
        complain("Error", "out of memory. Use fewer columns, levels or groups.")
        return 1
    except OSError as error:
        complain("Error", f"cannot write the output: {error.strerror or error}.")
        return 1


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
    status = _status()
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)  # tearing down NumPy and pyarrow takes longer than a small fit
