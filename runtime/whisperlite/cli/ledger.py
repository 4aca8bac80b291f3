"""The record, kept in an output folder, of the recording that each file there was made from."""

from __future__ import annotations

import hashlib
import json
import os
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from ..engine.turns import stop_if_set

NAME = ".whisperlite.jsonl"
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Fingerprint:
    """A recording. `path` is relative to the output folder, so that the two can move together."""

    path: str
    size: int
    modified: int  # in nanoseconds
    sha256: str


@dataclass(frozen=True)
class Origin:
    """What an output was made from. A pipe has no `recording`.

    `base` is the output's name without its suffix, if the recording was given by name.
    """

    recording: Fingerprint | None = None
    base: str | None = None
    complete: bool = True
    start: float = 0.0
    end: float | None = None


@dataclass(frozen=True)
class Entry:
    """`sha256` is that of the output as it was written, or None if it was found there."""

    output: str
    sha256: str | None
    origin: Origin


class Ledger:
    """One line of JSON for each output that is written; the last line about a file counts.

    Lines are only ever appended, so several runs can share a folder.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._entries = folder, dict[str, Entry]()
        with suppress(FileNotFoundError, NotADirectoryError), (folder / NAME).open("rb") as lines:
            for line in lines:
                with suppress(ValueError, msgspec.ValidationError):  # a line that was cut short
                    entry = msgspec.convert(json.loads(line), Entry)
                    self._entries[entry.output] = entry
        origins = (entry.origin for entry in self._entries.values())
        self._bases = {o.recording.path: o.base for o in origins if o.recording and o.base}

    def entry(self, path: Path) -> Entry | None:
        return self._entries.get(self._key(path))

    def base_of(self, recording: str) -> str | None:
        """The name that an earlier run gave to this file's outputs."""
        return self._bases.get(self.relative(recording))

    def add(self, path: Path, sha256: str | None, origin: Origin) -> None:
        entry = Entry(self._key(path), sha256, origin)
        if self._entries.get(entry.output) != entry:
            self._entries[entry.output] = entry
            with (self._folder / NAME).open("ab", buffering=0) as file:
                file.write(b"\n" + json.dumps(asdict(entry)).encode())

    def fingerprint(self, recording: str, cancel: threading.Event | None = None) -> Fingerprint:
        status = os.stat(recording)
        sha256 = digest(recording, status.st_size, cancel)
        return Fingerprint(self.relative(recording), status.st_size, status.st_mtime_ns, sha256)

    def relative(self, recording: str) -> str:
        return _relative(os.path.realpath(recording), os.path.realpath(self._folder))

    def _key(self, path: Path) -> str:
        return _relative(str(path), str(self._folder))


def digest(path: str | Path, size: int, cancel: threading.Event | None = None) -> str:
    """The SHA-256 of a file's first `size` bytes."""
    sha256 = hashlib.sha256()
    with open(path, "rb") as file:
        for start in range(0, size, _CHUNK):
            stop_if_set(cancel)
            sha256.update(file.read(min(_CHUNK, size - start)))
    return sha256.hexdigest()


def _relative(path: str, folder: str) -> str:
    with suppress(ValueError):  # on Windows, another drive
        path = os.path.relpath(path, folder)
    return Path(path).as_posix()
