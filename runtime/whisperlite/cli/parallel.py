"""Several jobs at once, which print and write exactly as if they had run one after another."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

Action = Callable[[], object]
Emit = Callable[[Action], object]
Task = Callable[[Emit], None]

_AHEAD = 4  # jobs for each worker that may be begun past one that is still running


def run_in_order(tasks: Iterable[Task], workers: int, cancel: threading.Event) -> None:
    """Runs the tasks on `workers` threads.

    A task passes whatever it prints or writes to its argument, as a function. Those run in the
    calling thread, in the tasks' order, and so do their log messages. The first unfinished task's
    run without delay. On an error or Ctrl-C, `cancel` is set for the tasks to see.
    """
    if workers == 1:
        for task in tasks:
            task(lambda action: action())
        return
    logger, current = logging.getLogger("whisperlite"), threading.local()

    def defer(record: logging.LogRecord) -> bool:
        if emit := getattr(current, "emit", None):
            emit(partial(logger.handle, record))
        return not emit

    def work(task: Task, actions: SimpleQueue[Action | None]) -> None:
        current.emit = actions.put
        try:
            task(actions.put)
        finally:
            actions.put(None)

    def finish_first() -> None:
        future, actions = begun.popleft()
        while action := actions.get():
            action()
        future.result()

    begun: deque[tuple[Future[None], SimpleQueue[Action | None]]] = deque()
    pool = ThreadPoolExecutor(workers)
    logger.addFilter(defer)
    try:
        for task in tasks:
            if len(begun) >= _AHEAD * workers:
                finish_first()
            actions: SimpleQueue[Action | None] = SimpleQueue()
            begun.append((pool.submit(work, task, actions), actions))
        while begun:
            finish_first()
    except BaseException:
        cancel.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        logger.removeFilter(defer)
