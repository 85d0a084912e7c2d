"""Work on blocks with every core, and get the results in the blocks' order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

MAX_WORKERS = 8  # each holds a block in memory, and past this the reading thread is the limit


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


def ordered_map(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, with a few items in flight. A single item starts no thread."""
    items = iter(items)
    ahead = deque(islice(items, 2))
    if len(ahead) < 2:
        yield from map(work, ahead)
        return

    from concurrent.futures import Future, ThreadPoolExecutor

    workers = worker_count()
    pool = ThreadPoolExecutor(workers)
    running: deque[Future[U]] = deque()
    try:
        for item in chain((ahead.popleft() for _ in range(2)), items):
            # The context carries NumPy's error state into the worker.
            running.append(pool.submit(copy_context().run, work, item))
            if len(running) > workers + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
