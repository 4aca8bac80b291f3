"""The folder that `export` writes, which must hold nothing of the user's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from whisperlite.bundle import MANIFEST
from whisperlite.bundle.staging import staged

from .errors import ExportError
from .writer import SAVED_MODEL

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
def replacing(destination: Path, overwrite: bool) -> Iterator[Path]:
    """A folder to build in, which takes the destination's place if that is still allowed."""
    try:
        with staged(destination) as folder:
            check_destination(destination, overwrite)  # a killed export's bundle may be back
            yield folder
            check_destination(destination, overwrite)
    except Timeout:
        raise ExportError(f"another export is writing {destination}; wait for it") from None
