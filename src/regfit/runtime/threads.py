"""Work on blocks with every core, and get the results in the blocks' order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from itertools import chain, islice
lazy from queue import Empty, SimpleQueue

MAX_WORKERS = 8  # each holds a block in memory, and past this the reading thread is the limit


def worker_count() -> int:
    return min(os.process_cpu_count() or 1, MAX_WORKERS)


class _Task[U]:
    """Work that runs once, on whichever thread takes it first."""

    def __init__(self, work: Callable[[], U]) -> None:
        self._work: Callable[[], U] | None = work
        self._error: BaseException | None = None
        self.unfinished = threading.Lock()
        self.unfinished.acquire()

    def run(self) -> None:
        work, self._work = self._work, None
        try:
            assert work is not None
            self._result = work()
        except Exception as error:  # it is raised in its turn
            self._error = error
        finally:
            self.unfinished.release()

    def result(self, waiting: SimpleQueue[_Task[U] | None]) -> U:
        """The thread that asks works too, so that no more threads run than there are cores."""
        with suppress(Empty):
            while self.unfinished.locked() and (task := waiting.get_nowait()):
                task.run()
        with self.unfinished:
            if self._error:
                raise self._error
            return self._result


def _serve[U](waiting: SimpleQueue[_Task[U] | None]) -> None:
    for task in iter(waiting.get, None):
        task.run()
        del task  # or its result would stay in memory during the wait


def ordered_map[T, U](work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, with a few items in flight. A single item starts no thread."""
    items = iter(items)
    ahead = deque(islice(items, 2))
    if len(ahead) < 2:
        yield from map(work, ahead)
        return
    waiting: SimpleQueue[_Task[U] | None] = SimpleQueue()
    helpers: list[threading.Thread] = []
    tasks: deque[_Task[U]] = deque()
    try:
        with suppress(RuntimeError):  # with no room for a thread, this one does the work
            for _ in range(worker_count() - 1):
                (helper := threading.Thread(target=_serve, args=[waiting], daemon=True)).start()
                helpers.append(helper)
        for item in chain((ahead.popleft() for _ in range(2)), items):
            # The context carries NumPy's error state into the helper.
            tasks.append(_Task(partial(copy_context().run, work, item)))
            waiting.put(tasks[-1])
            if len(tasks) > len(helpers) + 2:
                yield tasks.popleft().result(waiting)
        while tasks:
            yield tasks.popleft().result(waiting)
    finally:
        with suppress(Empty):
            while waiting.get_nowait():
                pass
        for _ in helpers:
            waiting.put(None)
        for helper in helpers:
            helper.join()
