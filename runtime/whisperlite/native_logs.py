"""Keeping the banners of TFLite and TensorFlow off the terminal."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def native_logs_to(file: BinaryIO, descriptor: int = 2) -> Iterator[None]:
    """Point a descriptor at `file`. The libraries write there directly, and have no switch."""
    with _lock:
        saved = os.dup(descriptor)  # if it was closed, `file` has taken its number
        os.dup2(file.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)


@contextmanager
def quiet_native_logs() -> Iterator[None]:
    with _lock, open(os.devnull, "wb") as null, native_logs_to(null):
        yield
