"""Work shared among threads comes back as `map` would give it."""

import threading

import pytest

from regfit.runtime import threads


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_results_and_errors_come_in_their_turn(workers, monkeypatch):
    monkeypatch.setattr(threads, "worker_count", lambda: workers)
    found, before = [], threading.active_count()
    with pytest.raises(ZeroDivisionError):
        found.extend(threads.ordered_map(lambda i: 60 // (30 - i), range(50)))
    assert found == [60 // (30 - i) for i in range(30)] and threading.active_count() == before


def test_only_a_few_items_are_in_flight():
    items = iter(range(1000))
    next(threads.ordered_map(str, items))
    assert next(items) <= threads.MAX_WORKERS + 3


def test_with_no_room_for_a_thread_the_work_is_still_done(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert list(threads.ordered_map(abs, range(-9, 0))) == list(range(9, 0, -1))
