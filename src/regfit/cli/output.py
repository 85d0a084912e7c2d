"""Results to stdout; notices, errors and progress to stderr."""

import errno
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from regfit.errors import Notice, visible
from regfit.runtime import progress

QUIET_SECONDS = 0.5  # a shorter run shows no progress bar


class ReaderGone(Exception):
    """Whoever read the output has closed it, as `head` does. The run has succeeded."""


def is_windows() -> bool:
    return sys.platform == "win32"


def terminal_width() -> int | None:
    """Of stdout, or None if that is no terminal. Windows calls NUL a terminal, but gives it no size."""
    try:
        return os.get_terminal_size(sys.stdout.fileno()).columns if sys.stdout.isatty() else None
    except OSError:
        return None


def terminal() -> dict[str, Any]:
    """What renderers need to know of stdout."""
    width = int(columns) if (columns := os.environ.get("COLUMNS", "")).isdecimal() else None
    if (found_width := terminal_width()) is None:
        return {"width": width, "styled": False}
    styled = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return {"width": width or found_width or None, "styled": styled}


def emit(pieces: Iterable[bytes], is_data: bool) -> None:
    """Always UTF-8.

    Data keeps its cells as they were, except on a terminal, where they must not act as commands.
    """
    if is_data and terminal_width() is not None:
        pieces = ("\n".join(map(visible, piece.decode().split("\n"))).encode() for piece in pieces)
    try:
        # Buffered even under PYTHONUNBUFFERED, where a write may silently stop short.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
            stdout.writelines(pieces)
    except OSError as error:
        if error.errno == errno.EPIPE or (error.errno == errno.EINVAL and is_windows()):
            raise ReaderGone from error
        raise


def complain(kind: str, message: str) -> None:
    text = "\n".join(map(visible, f"{kind}: {message}".split("\n")))
    with suppress(OSError):
        sys.stderr.buffer.write(text.encode() + b"\n")
        sys.stderr.buffer.flush()


def notify(notices: Iterable[Notice]) -> None:
    for notice in notices:
        complain("Note", notice.message)


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[None]:
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    started = time.monotonic()
    bar: Any = None

    def show(task: str, fraction: float | None) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - started < QUIET_SECONDS:
                return
            columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
            bar = Progress(
                *columns,
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            bar.add_task("")
            bar.start()
        bar.tasks[0].total = None if fraction is None else 1.0
        bar.update(bar.task_ids[0], description=visible(task), completed=fraction or 0)

    token = progress.listener.set(show)
    try:
        yield
    finally:
        progress.listener.reset(token)
        if bar is not None:
            bar.stop()
