"""Building a bundle beside its destination, so that it appears whole or not at all."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """An empty folder, which takes the destination's place if nothing is raised.

    Raises filelock's `Timeout` if another process is building the same destination.
    """
    destination = destination.resolve()
    work = destination.with_name(f".{destination.name}.partial")
    new, old = work / "new", work / "old"
    work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work / "lock")
    lock.acquire(timeout=0)

    def clean() -> None:
        if old.exists() and not destination.exists():  # stopped between the two renames
            old.rename(destination)
        for folder in (new, old):
            shutil.rmtree(folder, ignore_errors=True)

    try:
        clean()  # after a process that was killed
        new.mkdir()
        yield new
        if destination.exists():
            destination.rename(old)
        new.rename(destination)
    finally:
        clean()
        lock.release()
        shutil.rmtree(work, ignore_errors=True)
