"""The pool's order and its copies, with a list in place of a model's graphs."""

import os
import sys
import threading
from concurrent.futures import wait

import pytest

from whisperlite import BundleError, CancelledError
from whisperlite.engine.pool import Pool, checkpoint, worker_count

PATIENCE = 30  # seconds, after which a test has hung


def pool_of(threads, workers, files=()):
    """Each copy of the graphs is its number of threads. Also returns those that were loaded."""
    loaded = []
    return Pool(lambda count: loaded.append(count) or count, files, threads, workers), loaded


def occupy(pool, work=lambda: None, **settings):
    """Returns a task that has started, and the event that lets it go on to `work`."""
    started, go_on = threading.Event(), threading.Event()
    task = pool.submit(lambda _: (started.set(), go_on.wait(PATIENCE), work()), **settings)
    assert started.wait(PATIENCE)
    return task, go_on


@pytest.mark.parametrize(
    ("megabytes", "threads", "workers"),
    [(82, 1, 1), (82, 2, 2), (82, 6, 6), (82, 64, 8), (257, 2, 1), (257, 8, 4), (838, 8, 1)],
)
def test_a_larger_model_keeps_fewer_copies(tmp_path, megabytes, threads, workers):
    with (tmp_path / "model").open("wb") as file:
        file.truncate(megabytes * 10**6)
    assert worker_count(threads, [tmp_path / "model"]) == workers


def test_a_lone_task_gets_all_threads_and_others_share_them():
    pool, loaded = pool_of(5, 3)
    assert pool.run(lambda threads: threads) == 5
    together = threading.Barrier(3, timeout=PATIENCE)
    tasks = [pool.submit(lambda threads: (together.wait(), threads)[1]) for _ in range(3)]
    assert sorted(task.result() for task in tasks) == [1, 2, 2]
    assert [pool.run(lambda threads: threads) for _ in range(2)] == [5, 5]
    assert sorted(loaded) == [1, 2, 2, 5, 5]


def test_waiting_tasks_run_by_priority_and_then_in_order():
    (pool, _), order = pool_of(1, 1), []
    _, go_on = occupy(pool)
    priorities = {"a": 0, "b": 2, "c": 0, "d": -1, "e": 2}
    tasks = [pool.submit(lambda _, n=n: order.append(n), p) for n, p in priorities.items()]
    go_on.set()
    wait(tasks, PATIENCE)
    assert "".join(order) == "beacd"


def test_an_urgent_task_runs_between_two_calls_of_a_running_one():
    (pool, _), order = pool_of(1, 1), []
    running, go_on = occupy(pool, lambda: (checkpoint(), order.append("running")))
    equal = pool.submit(lambda _: order.append("equal"))
    urgent = pool.submit(lambda _: (order.append("urgent"), 1 / 0), priority=1)
    go_on.set()
    wait([running, equal], PATIENCE)
    assert order == ["urgent", "running", "equal"]
    assert isinstance(urgent.exception(), ZeroDivisionError)
    assert running.exception() is None


def test_an_urgent_task_that_is_alone_starts_at_once_and_the_others_pause():
    (pool, _), order = pool_of(2, 2), []
    usual = pool.run(lambda _: os.nice(0))
    slow = [occupy(pool, lambda: (checkpoint(), order.append(os.nice(0)))) for _ in range(2)]
    urgent, go_on = occupy(pool, lambda: order.append("urgent"), priority=1, alone=True)
    for _, may_go_on in slow:
        may_go_on.set()
    assert not wait([task for task, _ in slow], 0.2).done
    go_on.set()
    wait([urgent, *(task for task, _ in slow)], PATIENCE)
    assert order == ["urgent", *[min(usual + 7, 19) if sys.platform == "linux" else usual] * 2]
    assert pool.submit(lambda _: os.nice(0)).result(PATIENCE) == usual


def test_cancelled_and_abandoned_tasks_stop_and_the_pool_goes_on():
    (pool, _), cancel, done = pool_of(1, 1), threading.Event(), []
    running, go_on = occupy(pool, lambda: (checkpoint(), done.append(1)), cancel=cancel)
    waiting = pool.submit(done.append)
    waiting.abandoned = True
    cancel.set()
    go_on.set()
    assert all(isinstance(t.exception(PATIENCE), CancelledError) for t in (running, waiting))
    assert (done, pool.run(lambda threads: threads)) == ([], 1)


def test_no_copy_is_loaded_from_files_that_were_replaced(tmp_path):
    (file := tmp_path / "model").write_text("old")
    (pool, loaded), (unloaded, _) = pool_of(2, 2, [file]), pool_of(2, 2, [file])
    pool.run(lambda _: None)
    file.write_text("newer")
    tasks = [pool.submit(lambda threads: threads) for _ in range(4)]
    assert ([task.result(PATIENCE) for task in tasks], loaded) == ([2] * 4, [2])
    with pytest.raises(BundleError, match="has changed"):
        unloaded.run(lambda _: None)
