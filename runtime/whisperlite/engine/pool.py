"""The one pool of workers that runs a model, and its queue of tasks.

Threads that share one graph wait for each other at every op, and stand idle while Python runs. So
each worker has its own copy of the graphs. XNNPACK's results do not depend on its thread count, so
it makes no difference to the text where a task runs.
"""

from __future__ import annotations

import heapq
import itertools
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..errors import BundleError, CancelledError

G = TypeVar("G")  # a copy of a model's graphs
T = TypeVar("T")

# A worker has a thread for every so many bytes of the model. That bounds the copies' memory for
# each core, and a larger model has long ops, which threads share well.
_BYTES_A_THREAD = 150_000_000
_MOST_WORKERS = 8  # an eighth of a worker's time is in Python, which runs on one core at a time
_NICENESS = 7  # Linux then gives an urgent task five sixths of a core that the two compete for


def worker_count(threads: int, files: Sequence[Path]) -> int:
    size = sum(file.stat().st_size for file in files)
    return min(max(1, threads // math.ceil(size / _BYTES_A_THREAD)), _MOST_WORKERS)


class Task(Future[T]):
    """Work for the pool. Once it is `abandoned`, it stops before its next call of a graph."""

    def __init__(
        self, work: Callable[[Any], T], priority: int, cancel: threading.Event | None, alone: bool
    ) -> None:
        super().__init__()
        self.work, self.priority, self.cancel_event, self.alone = work, priority, cancel, alone
        self.abandoned = False


@dataclass(eq=False)
class _Worker:
    threads: int
    graphs: Any = None  # loaded on first use
    is_busy: bool = False
    priority: int = 0  # of its task
    thread: threading.Thread | None = None  # which runs that


class Pool(Generic[G]):
    """Runs tasks by priority, and in order among equals. `load` makes a copy of the graphs.

    A task that is alone at its priority runs on one more copy, which has all the threads, while
    less urgent ones pause. Threads live only while there is work, so a pool needs no closing.
    `files` are those that `load` reads.
    """

    def __init__(
        self, load: Callable[[int], G], files: Sequence[Path], threads: int, workers: int
    ) -> None:
        self.threads, self.size = threads, workers
        self._load, self._files = load, {file.absolute(): _version(file) for file in files}
        self._workers = [_Worker((threads + index) // workers) for index in range(workers)]
        self._whole = self._workers[0] if workers == 1 else _Worker(threads)
        self._queue: list[tuple[int, int, Task[Any]]] = []
        self._order = itertools.count()
        self._lock, self._loading = threading.Condition(), threading.Lock()

    def submit(
        self,
        work: Callable[[G], T],
        priority: int = 0,
        cancel: threading.Event | None = None,
        alone: bool = False,
    ) -> Task[T]:
        """`alone` says that the caller has no other work that could run beside this."""
        with self._lock:
            task = Task(work, priority, cancel, alone and self._goes_first(priority))
            heapq.heappush(self._queue, (-priority, next(self._order), task))
        self._wake()
        return task

    def run(
        self, work: Callable[[G], T], priority: int = 0, cancel: threading.Event | None = None
    ) -> T:
        """Submit a caller's only task, and wait for it."""
        task = self.submit(work, priority, cancel, alone=True)
        try:
            return task.result()
        finally:
            task.abandoned = True

    def _goes_first(self, priority: int) -> bool:
        running = (worker.priority for worker in (self._whole, *self._workers) if worker.is_busy)
        waiting = (task.priority for _, _, task in self._queue[:1])
        return all(other < priority for other in (*running, *waiting))

    def _wake(self) -> None:
        threading.Thread(target=self._serve, name="whisperlite-worker", daemon=False).start()

    def _serve(self) -> None:
        while taken := self._take():
            worker, entry = taken
            if self._queue:
                self._wake()  # another worker may be free too
            settle: Callable[[], None] | None
            try:
                settle = self._perform_apart(entry[2], worker) if self._prepare(worker) else None
            except BaseException as error:
                settle = partial(entry[2].set_exception, error)
            with self._lock:  # before the caller wakes, so that its next task finds the pool idle
                worker.is_busy = False
                self._lock.notify_all()
                if settle is None:
                    heapq.heappush(self._queue, entry)
            if settle:
                settle()

    def _take(self) -> tuple[_Worker, tuple[int, int, Task[Any]]] | None:
        with self._lock:
            if self._whole.is_busy or not self._queue:
                return None
            entry = heapq.heappop(self._queue)
            task, free = entry[2], [worker for worker in self._workers if not worker.is_busy]
            if task.alone and self._goes_first(task.priority):
                free = [self._whole]
                for other in self._workers:
                    _yield_core(other.thread)
            if not free:
                heapq.heappush(self._queue, entry)
                return None
            free[0].is_busy, free[0].priority = True, task.priority
            return free[0], entry

    def _prepare(self, worker: _Worker) -> bool:
        """Load a worker's graphs. If their files were replaced, a loaded copy does all the work."""
        if worker.graphs is not None:
            return True
        with self._loading:
            loaded = [other for other in (*self._workers, self._whole) if other.graphs is not None]
            if any(_version(file) != version for file, version in self._files.items()):
                if not loaded:
                    raise BundleError("the model has changed since it was loaded; load it again")
                with self._lock:
                    self._whole, self._workers = loaded[0], loaded[:1]
                return False
            # It comes back, and then stays, if a task is alone again.
            if loaded == [self._whole] and not self._whole.is_busy:
                self._whole.graphs = None
            worker.graphs = self._load(worker.threads)
            return True

    def _perform_apart(self, task: Task[T], worker: _Worker) -> Callable[[], None]:
        """In a thread of its own, as one that has yielded its core cannot take that back."""
        done = []
        worker.thread = threading.Thread(
            target=lambda: done.append(self._perform(task, worker)), name="whisperlite-worker"
        )
        worker.thread.start()
        worker.thread.join()
        return done[0]

    def _perform(self, task: Task[T], worker: _Worker) -> Callable[[], None]:
        """Do the work, and return what gives its caller the result."""
        outer, _running.task = _running.task, (self, worker, task)
        try:
            checkpoint()
            return partial(task.set_result, task.work(worker.graphs))
        except BaseException as error:
            return partial(task.set_exception, error)
        finally:
            _running.task = outer
            del task.work  # and with it the audio

    def _give_way(self, worker: _Worker, priority: int) -> None:
        """Wait for a more urgent task that runs alone, and do those that wait, on these graphs."""
        whole = self._whole
        if whole.is_busy and worker is not whole:
            began = time.perf_counter()
            with self._lock:
                self._lock.wait_for(lambda: not (whole.is_busy and whole.priority > priority))
            _running.lent_seconds += time.perf_counter() - began
        while self._queue:
            with self._lock:
                if not self._queue or self._queue[0][2].priority <= priority:
                    return
                _, _, urgent = heapq.heappop(self._queue)
            began, before = time.perf_counter(), _running.lent_seconds
            self._perform(urgent, worker)()
            _running.lent_seconds = before + time.perf_counter() - began


def _yield_core(thread: threading.Thread | None) -> None:
    """A call of a graph cannot be paused, but on Linux its thread can be given less of a core."""
    if sys.platform == "linux" and thread and thread.is_alive() and thread.native_id:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, thread.native_id, os.nice(0) + _NICENESS)


def _version(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


class _Running(threading.local):
    task: tuple[Pool[Any], _Worker, Task[Any]] | None = None
    lent_seconds = 0.0


_running = _Running()


def checkpoint() -> None:
    """Call this before a graph. More urgent tasks run first, and a cancelled one stops here."""
    if _running.task:
        pool, worker, task = _running.task
        pool._give_way(worker, task.priority)
        if task.abandoned:
            raise CancelledError("nobody waits for this work any more")
        stop_if_set(task.cancel_event)


def stop_if_set(cancel: threading.Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError("the work was cancelled; clear its `cancel` event to run it again")


def working_time() -> float:
    """Return the seconds on a clock that stands still while this task gives way to others."""
    return time.perf_counter() - _running.lent_seconds
