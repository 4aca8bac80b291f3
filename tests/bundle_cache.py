"""Exported bundles, kept on disk for every test worker, test run and working copy.

An entry's key covers everything that went into it, so a change to the exporter makes new entries.
Tests get copies, and so cannot damage an entry or lose one to eviction.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from filelock import FileLock, Timeout

# Read now, as the tests then point XDG_CACHE_HOME at an empty folder.
_USER_CACHE = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
FOLDER = Path(os.environ.get("WHISPERLITE_TEST_CACHE") or Path(_USER_CACHE, "whisperlite-tests"))
MOST_BYTES = 8e9  # the bundles of one default run and one slow run take about half of this

_LIBRARIES = "ai-edge-litert", "ai-edge-quantizer", "numpy", "tensorflow", "transformers"


def fingerprint(*paths):
    """A hash of these files and folders, and of the versions of the libraries that export."""
    digest = hashlib.sha256()
    for path in paths:
        for file in [path] if path.is_file() else sorted(path.rglob("*")):
            if file.is_file() and file.suffix != ".pyc":
                digest.update(os.fsencode(file.relative_to(path.parent)) + file.read_bytes())
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            digest.update(metadata.version(library).encode())
    return digest.hexdigest()


def copy_of(key, make, destination):
    """Fills `destination` from the entry for `key`. If there is none, `make(folder)` writes it."""
    entry = FOLDER / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    FOLDER.mkdir(parents=True, exist_ok=True)
    with _lock(entry):
        is_new = not (entry / "whole").exists()
        if is_new:
            shutil.rmtree(entry, ignore_errors=True)  # left by a run that was killed
            make(entry / "partial")
            (entry / "partial").rename(entry / "whole")
        os.utime(entry)
        shutil.copytree(entry / "whole", destination, dirs_exist_ok=True)
    if is_new:
        _evict()
    return destination


def _lock(entry, timeout=-1):
    """Entries share 256 lock files, which therefore never need deleting."""
    return FileLock(FOLDER / f"{entry.name[:2]}.lock", timeout=timeout)


def _evict():
    """Removes the least recently used entries beyond MOST_BYTES."""
    total = 0
    with FileLock(FOLDER / "evict.lock"), suppress(FileNotFoundError):  # a folder being renamed
        entries = [entry for entry in FOLDER.iterdir() if entry.is_dir()]
        for entry in sorted(entries, key=os.path.getmtime, reverse=True):
            total += sum(file.stat().st_size for file in entry.rglob("*"))
            if total > MOST_BYTES:
                with suppress(Timeout), _lock(entry, timeout=0):
                    shutil.rmtree(entry)
