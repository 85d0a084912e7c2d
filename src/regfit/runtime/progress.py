"""Long loops say how far they are; the command line decides whether to show it."""

from collections.abc import Callable
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]

listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def report(task: str, fraction: float | None = None) -> None:
    if show := listener.get():
        show(task, fraction)
