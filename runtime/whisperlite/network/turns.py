"""Stopping work, or letting other work pass, between two calls of a graph."""

from __future__ import annotations

import threading
import time

from ..errors import CancelledError

_LONGEST_WAIT, _OWN_TURN = 1.0, 0.25  # seconds: so urgent work that never ends cannot stop the rest


class Yielding(threading.Event):
    """The `cancel` event of work that waits while `free` is clear."""

    def __init__(self, free: threading.Event) -> None:
        super().__init__()
        self._free, self._turn_ends = free, 0.0

    def give_way(self) -> None:
        if time.monotonic() > self._turn_ends and not self._free.wait(_LONGEST_WAIT):
            self._turn_ends = time.monotonic() + _OWN_TURN


def before_call(cancel: threading.Event | None) -> None:
    """It may wait, so no lock may be held."""
    if isinstance(cancel, Yielding):
        cancel.give_way()
    stop_if_set(cancel)


def stop_if_set(cancel: threading.Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError("the work was cancelled; clear its `cancel` event to run it again")
