"""Keeping the banners of TFLite and TensorFlow off the terminal."""

from __future__ import annotations

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

_lock = threading.RLock()
_INTERPRETER_BANNER = re.compile(
    rb"(INFO: Created TensorFlow Lite|WARNING: Attempting to use a delegate that only) .*\n"
)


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


@contextmanager
def quiet_interpreter() -> Iterator[None]:
    """Drop the interpreter's banners, and pass on whatever other threads write meanwhile."""
    with _lock, ExitStack() as stack:
        if threading.active_count() == 1:
            stack.enter_context(quiet_native_logs())
        else:
            with suppress(OSError):  # with no temporary folder, the banners show
                held = stack.enter_context(tempfile.TemporaryFile("a+b"))
                stack.callback(_pass_on, held)
                stack.enter_context(native_logs_to(held))
        yield


def _pass_on(held: BinaryIO) -> None:
    held.seek(0)
    with suppress(OSError), open(2, "wb", closefd=False) as standard_error:
        standard_error.write(_INTERPRETER_BANNER.sub(b"", held.read()))
