"""The record, kept in an output folder, of what each file there was made from and with."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import msgspec

from ..hub.names import as_repository
from ..options import Options

NAME = ".whisperlite.jsonl"
_CHUNK = 1 << 20
_NOT_RECORDED = {"start", "end", "draft_text", "draft_length"}  # `Origin` has the first two
_PRIVATE = {"prompt", "hotwords", "speaker_names"}  # users' words, recorded only as a checksum


@dataclass(frozen=True)
class Fingerprint:
    """A recording. `path` is relative to the output folder, so that the two can move together."""

    path: str
    size: int
    modified: int  # in nanoseconds
    sha256: str  # empty until the recording has been read


@dataclass(frozen=True)
class Request:
    """What an output was made with.

    `options` are those that differ from their defaults. `text` is the checksum of what was aligned
    or rendered. `layout` has the settings of the output's format.
    """

    command: str
    model: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    text: str | None = None
    layout: str | None = None

    @classmethod
    def of(
        cls, command: str, model: str, options: Mapping[str, Any], text: str | None = None
    ) -> Request:
        """The request with the model's full name, and only the options that change the result."""
        defaults = {option.name: option.default for option in fields(Options)}
        chosen = {
            name: checksum(str(value)) if name in _PRIVATE else str(value)
            for name, value in options.items()
            if value != defaults.get(name) and name not in _NOT_RECORDED
        }
        model = os.path.realpath(model) if os.path.exists(model) else as_repository(model)
        return cls(command, model, chosen, text and checksum(text))


@dataclass(frozen=True)
class Origin:
    """What an output was made from and with. A pipe has no `recording`.

    `base` is the output's name without its suffix, if the recording was given by name. Older
    ledgers have no `request`.
    """

    recording: Fingerprint | None = None
    base: str | None = None
    complete: bool = True
    start: float = 0.0
    end: float | None = None
    request: Request | None = None


@dataclass(frozen=True)
class Entry:
    """`sha256` is that of the output as it was written, if that is known."""

    output: str
    sha256: str | None
    origin: Origin


class Ledger:
    """One line of JSON for each output, which is added just before the output is written.

    Lines are only ever appended, so several runs can share a folder.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._position = folder, 0
        self._entries: dict[str, list[Entry]] = {}
        self._bases: dict[str, str] = {}
        self._read_on()

    def entry(self, path: Path, sha256: str) -> Entry | None:
        """The last entry for this file with this content or, if it was edited, with any."""
        self._read_on()
        entries = self._entries.get(self._key(path), [])
        return max(reversed(entries), key=lambda entry: entry.sha256 == sha256, default=None)

    def base_of(self, recording: str) -> str | None:
        """The name that an earlier run gave to this file's outputs."""
        return self._bases.get(self._relative(recording))

    def add(self, path: Path, sha256: str, origin: Origin) -> None:
        line = json.dumps(asdict(Entry(self._key(path), sha256, origin)))
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / NAME).open("ab") as file:
            file.write(f"\n{line}\n".encode())  # the line before it may have been cut short

    def fingerprint(self, recording: str) -> Fingerprint:
        status = os.stat(recording)
        return Fingerprint(self._relative(recording), status.st_size, status.st_mtime_ns, "")

    def _read_on(self) -> None:
        """Takes in the lines that any run has added since the last call."""
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            (self._folder / NAME).open("rb") as lines,
        ):
            lines.seek(self._position)
            for line in lines:
                self._position += len(line) * line.endswith(b"\n")
                with suppress(ValueError, msgspec.ValidationError):  # empty, or cut short
                    entry = msgspec.convert(json.loads(line), Entry)
                    self._entries.setdefault(entry.output, []).append(entry)
                    if entry.origin.recording and entry.origin.base:
                        self._bases[entry.origin.recording.path] = entry.origin.base

    def _relative(self, recording: str) -> str:
        return _relative(os.path.realpath(recording), os.path.realpath(self._folder))

    def _key(self, path: Path) -> str:
        return _relative(str(path), str(self._folder))


def checksum(text: str) -> str:
    """The SHA-256 of the text as a file would hold it."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def digest(path: str | Path, size: int) -> str:
    """The SHA-256 of a file's first `size` bytes."""
    sha256 = hashlib.sha256()
    with open(path, "rb") as file:
        for start in range(0, size, _CHUNK):
            sha256.update(file.read(min(_CHUNK, size - start)))
    return sha256.hexdigest()


def _relative(path: str, folder: str) -> str:
    with suppress(ValueError):  # on Windows, another drive
        path = os.path.relpath(path, folder)
    return Path(path).as_posix()
