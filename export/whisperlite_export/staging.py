"""Building a bundle beside its destination, so that it appears whole or not at all."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from whisperlite.bundle import MANIFEST

from .errors import ExportError

SAVED_MODEL = "saved_model"
_OURS = re.compile(
    rf"(manifest|tokenizer)\.json|filters_vocab_\w+\.bin|(en|de)coder\.tflite|"
    rf"whisperlite-.*\.tflite|{SAVED_MODEL}|\.DS_Store"
)


def check_destination(destination: Path, overwrite: bool) -> None:
    if destination.is_file():
        raise ExportError(f"{destination} is a file; give a folder for the bundle")
    place = destination.resolve()
    if os.path.ismount(place) or Path.cwd().is_relative_to(place):
        kind = "a mount point" if os.path.ismount(place) else "the working directory"
        raise ExportError(
            f"{destination} is {kind}, which a finished bundle cannot replace; give a folder in "
            f"it, such as {destination / 'model'}"
        )
    names = sorted(path.name for path in destination.iterdir()) if destination.is_dir() else []
    foreign = [name for name in names if not _OURS.fullmatch(name)]
    if foreign or (names and MANIFEST not in names):
        raise ExportError(
            f"{destination} holds {(foreign or names)[0]}, which is not part of a bundle; give a "
            "new or empty folder"
        )
    if names and not overwrite:
        raise ExportError(f"{destination} already holds a bundle; add --overwrite to replace it")


@contextmanager
def staged(destination: Path, overwrite: bool) -> Iterator[Path]:
    """A folder to build in, which takes the destination's place if nothing is raised."""
    destination = destination.resolve()
    work = destination.with_name(f".{destination.name}.partial")
    new, old = work / "new", work / "old"
    work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(work / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise ExportError(f"another export is writing {destination}; wait for it") from None

    def clean() -> None:
        if old.exists() and not destination.exists():  # stopped between the two renames
            old.rename(destination)
        for folder in (new, old):
            shutil.rmtree(folder, ignore_errors=True)

    try:
        clean()  # after an export that was killed
        check_destination(destination, overwrite)
        new.mkdir()
        yield new
        check_destination(destination, overwrite)
        if destination.exists():
            destination.rename(old)
        new.rename(destination)
    finally:
        clean()
        lock.release()
        shutil.rmtree(work, ignore_errors=True)
