"""Sealing a bundle's folder, and opening it with its files checked."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..errors import BundleError, first_line
from . import format_1
from .manifest import FORMAT, MANIFEST, MANIFEST_ENTRY, VOCABULARY_ENTRY, FileRecord, Manifest
from .vocabulary import parse_vocabulary

AGAIN = "copy or export the bundle again"


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @property
    def size(self) -> int:
        return sum(record.bytes for record in self.manifest.files.values())

    @property
    def graph_files(self) -> list[Path]:
        return [self.path / name for name in self.manifest.files if name.endswith(".tflite")]

    def read_vocabulary(self) -> tuple[NDArray[np.float32], list[bytes]]:
        """The mel filters [n_mels, 201] and the bytes of each text token."""
        manifest = self.manifest
        filters, pieces = parse_vocabulary(self._vocabulary_bytes())
        if (len(filters), len(pieces)) != (manifest.dims.n_mels, manifest.tokens.eot):
            raise _damaged(self.path / MANIFEST, "n_mels or eot is not the vocabulary file's")
        return filters, pieces

    def _vocabulary_bytes(self) -> bytes:
        return (self.path / self.manifest.vocabulary_file).read_bytes()


@dataclass(frozen=True)
class LoneFile(Bundle):
    """An audio file away from its folder. Its metadata stands in for the other files."""

    vocabulary: bytes = field(repr=False)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @property
    def graph_files(self) -> list[Path]:
        return [self.path]

    def _vocabulary_bytes(self) -> bytes:
        return self.vocabulary


@dataclass(frozen=True)
class _Version:
    format: Annotated[int, msgspec.Meta(ge=1)]


def write_manifest(folder: Path, manifest: Manifest) -> Bundle:
    """Seal a folder: record the size and checksum of every file in it."""
    files = {
        file.name: FileRecord(file.stat().st_size, _sha256(file))
        for file in sorted(folder.iterdir())
        if file.is_file() and file.name != MANIFEST
    }
    manifest = replace(manifest, files=files)
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in asdict(manifest).items()]
    (folder / MANIFEST).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    return Bundle(folder, manifest)


def read_manifest(folder: Path) -> Manifest:
    """Any format comes back with today's fields; `format` says which was stored."""
    if not (folder / MANIFEST).is_file():
        raise BundleError(
            f"{folder} is not a bundle: {'no ' + MANIFEST if folder.exists() else 'no such folder'}"
            "; make one with `whisperlite export CHECKPOINT -o DIR`"
        )
    return _parse(folder / MANIFEST, None)


def _parse(source: Path, embedded: bytes | None) -> Manifest:
    try:
        raw = json.loads(source.read_bytes() if embedded is None else embedded)
        stored = msgspec.convert(raw, _Version).format
        if stored > FORMAT:
            raise BundleError(
                f"{source} has bundle format {stored}, newer than format {FORMAT} which this "
                "release reads; upgrade whisperlite"
            )
        manifest = msgspec.convert(format_1.lift(raw) if stored == 1 else raw, Manifest)
        manifest.check()
        if embedded is None:
            manifest.check_files()
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise _damaged(source, first_line(error)) from None
    return manifest


def _damaged(source: Path, cause: str) -> BundleError:
    return BundleError(f"{source} is damaged ({cause}); {AGAIN}")


def open_bundle(path: str | os.PathLike[str], recheck: bool = False) -> Bundle:
    """Checksums are computed when a file is new or has changed, and always with `recheck`."""
    folder = Path(path).expanduser()
    if folder.is_file():
        return _open_lone_file(folder)
    manifest = read_manifest(folder)
    for name, record in manifest.files.items():
        file = folder / name
        if not os.path.isfile(file):
            raise BundleError(f"the bundle is damaged: {file} is missing; {AGAIN}")
        if (size := file.stat().st_size) != record.bytes:
            raise BundleError(f"{file} is damaged: {size} bytes, not {record.bytes}; {AGAIN}")
        stamp = _stamp(file, record.sha256)
        if recheck or not os.path.exists(stamp):
            if _sha256(file) != record.sha256:
                raise BundleError(f"{file} is damaged: its checksum is wrong; {AGAIN}")
            with contextlib.suppress(OSError):  # a read-only device checks on every load
                stamp.parent.mkdir(parents=True, exist_ok=True)
                stamp.touch()
    return Bundle(folder, manifest)


def _open_lone_file(path: Path) -> LoneFile:
    from .contents import read_metadata  # it needs LiteRT's schema, which tflite-runtime lacks

    entries = read_metadata(path)
    if not {MANIFEST_ENTRY, VOCABULARY_ENTRY} <= entries.keys():
        raise BundleError(
            f"{path} does not describe itself, as only a file from `--input audio` does; give its "
            "bundle's folder"
        )
    return LoneFile(path, _parse(path, entries[MANIFEST_ENTRY]), entries[VOCABULARY_ENTRY])


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "whisperlite")


def _stamp(file: Path, checksum: str) -> Path:
    """An empty file whose name says that this very file once had this checksum."""
    status = file.stat()
    identity = f"{checksum!a} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
    return cache_folder() / hashlib.sha256(identity.encode()).hexdigest()[:32]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
