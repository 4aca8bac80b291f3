"""The cache of bundles that were made from a name.

Each source has a folder for each device. A bundle in it is named for the version of the source
and, if it was exported here, for the version of the exporter. So installs can share the cache.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import util
from pathlib import Path

from filelock import FileLock

from ..bundle import MANIFEST, Bundle, Manifest, open_bundle
from ..bundle.folder import cache_folder
from ..bundle.staging import staged
from ..errors import BundleError
from .names import is_zip

_SOURCE = "source"
_FINAL = "final"  # the version of what comes from the Hub, which is not asked again
_RUNTIME = Path(__file__).parents[1]
# The files that an export reads. A Trainer writes its logs and its optimizer's state among them.
_CHECKPOINT_FILES = (
    "config.json", "generation_config.json", "adapter_config.json", "*.index*.json",
    "tokenizer.json", "vocab.json", "merges.txt", "added_tokens.json",
    "*.safetensors", "pytorch_model*.bin", "adapter_model.bin", "*coder_model.onnx",
)  # fmt: skip


def models_folder() -> Path:
    return cache_folder() / "models"


@dataclass(frozen=True)
class Entry:
    """One source's folder, which holds the source's name and its bundles."""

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
        return any(self.folder.glob(f"*/{MANIFEST}"))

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

    def prune(self) -> int:
        """Removes other exporters' bundles, if this one has made its own. Returns how many."""
        with self.lock:
            folders = list(self.folder.glob("*/"))
            others = [folder for folder in folders if _exporter_of(folder) != exporter_version()]
            if len(others) == len(folders):
                return 0
            for folder in others:
                shutil.rmtree(folder)
        return len(others)


def entries(finished: bool = True) -> list[Entry]:
    """The entries that hold a bundle, or the others: those being made, or left by a killed run."""
    found = (Entry(file.parent) for file in models_folder().glob(f"*/{_SOURCE}"))
    chosen = (entry for entry in found if entry.is_finished == finished)
    return sorted(chosen, key=lambda entry: (entry.source, entry.device))


@dataclass(frozen=True)
class Slot:
    """Where this install keeps the bundle of a source, as that source is now."""

    place: Path | str
    entry: Entry
    version: str

    @classmethod
    def of(cls, place: Path | str, device: str = "cpu") -> Slot:
        return cls(place, Entry.of(place, device), _source_version(place))

    def current(self) -> Bundle | None:
        """The bundle that this install would make. It takes no lock, so a read-only cache works."""
        for bundle in _whole([self.folder(exported=True), self.folder(exported=False)]):
            if bundle.path == self.folder(self.exports(bundle.manifest)):
                return bundle
        return None

    def latest(self) -> Bundle | None:
        """The bundle that was made last, by whichever exporter."""
        folders = self.entry.folder.glob(f"{self.version}*")
        return next(_whole(sorted(folders, key=os.path.getmtime, reverse=True)), None)

    def exports(self, manifest: Manifest) -> bool:
        """Whether such a bundle is an export of the source, rather than a copy of it."""
        if isinstance(self.place, Path):
            return not is_zip(self.place)
        return manifest.checkpoint == self.place

    @contextmanager
    def filling(self, exported: bool) -> Iterator[Path]:
        """An empty folder for the bundle. The caller holds the entry's lock.

        The new bundle replaces this exporter's bundles of earlier versions of the source. Those of
        other exporters stay, as another install may be using them.
        """
        entry, destination = self.entry, self.folder(exported)
        entry.folder.mkdir(exist_ok=True)
        try:
            (entry.folder / _SOURCE).write_bytes(os.fsencode(_source(self.place)))
            for left in entry.folder.glob(".*/"):  # by a process that was killed
                shutil.rmtree(left, ignore_errors=True)
            with staged(destination) as folder:
                yield folder
        finally:
            if not entry.is_finished:
                shutil.rmtree(entry.folder, ignore_errors=True)
        for other in entry.folder.glob("*/"):
            if other != destination and _exporter_of(other) == _exporter_of(destination):
                shutil.rmtree(other, ignore_errors=True)

    def folder(self, exported: bool) -> Path:
        name = f"{self.version}-{exporter_version()}" if exported else self.version
        return self.entry.folder / name


def _exporter_of(folder: Path) -> str:
    return folder.name.partition("-")[2]


def _whole(folders: Iterable[Path]) -> Iterator[Bundle]:
    for folder in folders:
        with suppress(BundleError):
            yield open_bundle(folder)


@functools.cache
def exporter_version() -> str:
    """A hash of the code that decides an exported file, which is not imported for it.

    So a fix reaches the cache even between two installs from git that have the same number.
    """
    digest, exporter = hashlib.sha256(), util.find_spec("whisperlite_export")
    packages = [*((exporter and exporter.submodule_search_locations) or ()), _RUNTIME / "bundle"]
    files = [file for package in packages for file in sorted(Path(package).rglob("*.py"))]
    for file in (*files, _RUNTIME / "audio" / "features.py"):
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
