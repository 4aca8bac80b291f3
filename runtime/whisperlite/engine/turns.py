"""Stopping work, or letting other work pass, between two calls of a graph."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import CancelledError

_LONGEST_WAIT, _OWN_TURN = 1.0, 0.25  # seconds: so urgent work that never ends cannot stop the rest


class _Waits(threading.local):
    seconds = 0.0


_waits = _Waits()


def working_time() -> float:
    """Return the seconds on a clock that stands still while this thread waits for other work."""
    return time.perf_counter() - _waits.seconds


@contextmanager
def waiting() -> Iterator[None]:
    """Keep the time spent inside out of `working_time`."""
    began, before = time.perf_counter(), _waits.seconds
    try:
        yield
    finally:
        _waits.seconds = before + time.perf_counter() - began


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """Hold `lock`, and count the time that it takes to get it as waiting."""
    began = time.perf_counter()
    with lock:
        _waits.seconds += time.perf_counter() - began
        yield


class Yielding(threading.Event):
    """The `cancel` event of work that waits while `free` is clear."""

    def __init__(self, free: threading.Event) -> None:
        super().__init__()
        self._free, self._turn_ends = free, 0.0

    def give_way(self) -> None:
        if time.monotonic() > self._turn_ends and not self._free.wait(_LONGEST_WAIT):
            self._turn_ends = time.monotonic() + _OWN_TURN


def before_call(cancel: threading.Event | None) -> None:
    """Give way to urgent work, or stop if cancelled. It may wait, so no lock may be held."""
    if isinstance(cancel, Yielding):
        with waiting():
            cancel.give_way()
    stop_if_set(cancel)


def stop_if_set(cancel: threading.Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError("the work was cancelled; clear its `cancel` event to run it again")
