"""The cache of bundles that were made from a name."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ..bundle import open_bundle
from ..bundle.folder import cache_folder
from ..errors import BundleError

_SOURCE = "source"
_FINAL = "final"  # the version of what comes from the Hub, which is not asked again


def models_folder() -> Path:
    return cache_folder() / "models"


@dataclass(frozen=True)
class Entry:
    """Holds the name of its source, and a bundle for that source's latest version."""

    folder: Path

    @classmethod
    def of(cls, place: Path | str) -> Entry:
        return cls(models_folder() / _digest(_source(place)))

    @property
    def source(self) -> str:
        return os.fsdecode((self.folder / _SOURCE).read_bytes())

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())

    @property
    def lock(self) -> FileLock:
        return FileLock(self.folder.with_suffix(".lock"))

    def remove(self) -> None:
        with self.lock:
            shutil.rmtree(self.folder)


def entries() -> list[Entry]:
    found = (Entry(file.parent) for file in models_folder().glob(f"*/{_SOURCE}"))
    return sorted(found, key=lambda entry: entry.source)


def get(place: Path | str, make: Callable[[Path], None]) -> Path:
    """`make` fills an empty folder with the bundle. Of processes that ask at once, one makes it."""
    entry = Entry.of(place)
    bundle = entry.folder / (_version(place) if isinstance(place, Path) else _FINAL)
    if _is_whole(bundle):  # with no lock, so that a read-only cache works
        return bundle
    models_folder().mkdir(parents=True, exist_ok=True)
    with entry.lock:
        if _is_whole(bundle):
            return bundle
        shutil.rmtree(entry.folder, ignore_errors=True)  # outdated, damaged or left half made
        partial = entry.folder / "partial"
        partial.mkdir(parents=True)
        (entry.folder / _SOURCE).write_bytes(os.fsencode(_source(place)))
        try:
            make(partial)
            partial.rename(bundle)
        except BaseException:
            shutil.rmtree(entry.folder, ignore_errors=True)
            raise
    return bundle


def _is_whole(bundle: Path) -> bool:
    with suppress(BundleError):
        return bool(open_bundle(bundle))
    return False


def _source(place: Path | str) -> str:
    return str(place.resolve()) if isinstance(place, Path) else place


def _version(path: Path) -> str:
    """Changes when a checkpoint is saved again, but not when audio or a log is put beside it."""
    kinds = ".json", ".safetensors", ".bin"
    files = [path] if path.is_file() else [f for f in path.iterdir() if f.suffix in kinds]
    stamps = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
    return _digest(ascii(sorted(stamps)))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
