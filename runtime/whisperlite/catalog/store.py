"""The cache of bundles that were made from a name.

Each source has a folder for each device. The bundle in it is named for the version of the source
and, if it was exported here, for the version of the exporter.
"""

from __future__ import annotations

import functools
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import util
from pathlib import Path

from filelock import FileLock

from ..bundle import MANIFEST, Bundle, Manifest, open_bundle, read_manifest
from ..bundle.folder import cache_folder
from ..errors import BundleError, first_line
from .names import is_zip

_SOURCE = "source"
_FINAL = "final"  # the version of what comes from the Hub, which is not asked again
_PARTIAL = "partial"
_FORMAT_PACKAGE = Path(__file__).parents[1] / "bundle"
# The files that an export reads. A Trainer writes its logs and its optimizer's state among them.
_CHECKPOINT_FILES = (
    "config.json", "generation_config.json", "adapter_config.json", "*.index*.json",
    "tokenizer.json", "vocab.json", "merges.txt", "added_tokens.json",
    "*.safetensors", "pytorch_model*.bin", "adapter_model.bin",
)  # fmt: skip


def models_folder() -> Path:
    return cache_folder() / "models"


@dataclass(frozen=True)
class Entry:
    """One source's folder, which holds the source's name and its bundle."""

    folder: Path

    @classmethod
    def of(cls, place: Path | str, device: str = "cpu") -> Entry:
        suffix = "" if device == "cpu" else f"-{device}"
        return cls(models_folder() / (_digest(_source(place)) + suffix))

    @property
    def device(self) -> str:
        return self.folder.name.partition("-")[2] or "cpu"

    @property
    def source(self) -> str:
        return os.fsdecode((self.folder / _SOURCE).read_bytes())

    @property
    def is_finished(self) -> bool:
        return any(file.parent.name != _PARTIAL for file in self.folder.glob(f"*/{MANIFEST}"))

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())

    @property
    def lock(self) -> FileLock:
        return FileLock(self.folder.with_suffix(".lock"))

    def remove(self) -> None:
        with self.lock:
            if self.folder.exists():  # an export that fails removes its own
                shutil.rmtree(self.folder)


def entries(finished: bool = True) -> list[Entry]:
    """The entries that hold a bundle, or the others: those being made, or left by a killed run."""
    found = (Entry(file.parent) for file in models_folder().glob(f"*/{_SOURCE}"))
    chosen = (entry for entry in found if entry.is_finished == finished)
    return sorted(chosen, key=lambda entry: (entry.source, entry.device))


def get(place: Path | str, device: str, make: Callable[[Path, Manifest | None], None]) -> Path:
    """The folder of the source's bundle. Of processes that ask at once, one makes it.

    `make` fills an empty folder. It also gets the manifest of the bundle that another version of
    the exporter made, if there is one. That bundle is used for as long as `make` fails.
    """
    entry, version = Entry.of(place, device), _source_version(place)
    if current := _current(entry, place, version):  # with no lock, so that a read-only cache works
        return current
    older = _older(entry, place, version)
    try:
        models_folder().mkdir(parents=True, exist_ok=True)
        with entry.lock:
            manifest = older.manifest if older else None
            return _current(entry, place, version) or _renew(
                entry, place, version, lambda folder: make(folder, manifest)
            )
    except (BundleError, OSError) as error:
        if older is None:
            raise
        logging.getLogger("whisperlite").warning(
            "using an earlier export of %s, as it cannot be exported again now (%s)",
            place,
            first_line(error).partition(";")[0],
        )
        return older.path


def _renew(entry: Entry, place: Path | str, version: str, make: Callable[[Path], None]) -> Path:
    """Makes the bundle, and only then removes the entry's others."""
    partial = entry.folder / _PARTIAL
    shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
    partial.mkdir(parents=True)
    try:
        (entry.folder / _SOURCE).write_bytes(os.fsencode(_source(place)))
        make(partial)
        name = _name(place, version, read_manifest(partial))
        for other in set(entry.folder.glob("*/")) - {partial}:
            shutil.rmtree(other, ignore_errors=True)
        return partial.rename(entry.folder / name)
    except BaseException:
        shutil.rmtree(partial if entry.is_finished else entry.folder, ignore_errors=True)
        raise


def _name(place: Path | str, version: str, manifest: Manifest) -> str:
    """What a bundle's folder is called if it is up to date."""
    exported = not is_zip(place) if isinstance(place, Path) else manifest.checkpoint == place
    return f"{version}-{exporter_version()}" if exported else version


def _current(entry: Entry, place: Path | str, version: str) -> Path | None:
    bundles = _whole(entry.folder.glob(f"{version}*"))
    return next((b.path for b in bundles if b.path.name == _name(place, version, b.manifest)), None)


def _older(entry: Entry, place: Path | str, version: str) -> Bundle | None:
    """A bundle of this version of the source, whichever exporter made it."""
    folders = list(entry.folder.glob(f"{version}*"))
    if isinstance(place, Path) and place.is_dir():  # the first caches counted more of its files
        folders.append(entry.folder / _stamp(_matching(place, "*.json", "*.safetensors", "*.bin")))
    return next(_whole(folders), None)


def _whole(folders: Iterable[Path]) -> Iterator[Bundle]:
    for folder in folders:
        with suppress(BundleError):
            yield open_bundle(folder)


@functools.cache
def exporter_version() -> str:
    """A hash of the release's number and of the exporter's code, which is not imported for it.

    So a fix reaches the cache even between two installs from git that have the same number.
    """
    from .. import __version__

    digest, exporter = hashlib.sha256(__version__.encode()), util.find_spec("whisperlite_export")
    packages = [*((exporter and exporter.submodule_search_locations) or ()), _FORMAT_PACKAGE]
    for package in packages:
        for file in sorted(Path(package).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:8]


def _source(place: Path | str) -> str:
    return str(place.resolve()) if isinstance(place, Path) else place


def _source_version(place: Path | str) -> str:
    """Changes when a checkpoint is saved again, but not when audio or a log is put beside it."""
    if not isinstance(place, Path):
        return _FINAL
    if place.is_file():
        return _stamp([place])
    files = _matching(place, *_CHECKPOINT_FILES)
    with suppress(OSError, ValueError, KeyError, TypeError):  # an adapter may have a local base
        base = json.loads((place / "adapter_config.json").read_bytes())["base_model_name_or_path"]
        files |= _matching(Path(os.path.expanduser(base)), *_CHECKPOINT_FILES) if base else set()
    return _stamp(files)


def _matching(folder: Path, *patterns: str) -> set[Path]:
    return {file for pattern in patterns for file in folder.glob(pattern) if file.is_file()}


def _stamp(files: Iterable[Path]) -> str:
    return _digest(ascii(sorted((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files)))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
