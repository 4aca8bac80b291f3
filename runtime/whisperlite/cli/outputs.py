"""An output folder in which each file belongs to one recording, and no one's work is lost."""

from __future__ import annotations

import hashlib
import math
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain, count
from pathlib import Path
from shutil import copy2

from ..audio.sources import named_errors, quotable
from ..bundle.atomic import write_file
from ..documents.likeness import holds_text
from ..errors import DataError, OptionError, first_line
from . import report
from .batch import Job
from .ledger import Entry, Fingerprint, Ledger, Origin, digest

_REMEDY = "give another --output-dir, or --overwrite to replace it"


class OutputError(DataError):
    """A file is in the way of an output."""


class Standing(Enum):
    """What is at an output's path, as seen from the recording that is to be written there."""

    FREE = auto()
    FINISHED = auto()
    PARTIAL = auto()  # made from a part of this recording, or from a damaged copy of it
    FOREIGN = auto()  # made from another recording
    UNKNOWN = auto()  # only its text can tell


@dataclass(frozen=True)
class Existing:
    """An output's path as it was found. `version` changes whenever the file does."""

    path: Path
    standing: Standing
    entry: Entry | None
    version: tuple[int, int] | None

    @property
    def may_be_edited(self) -> bool:
        if self.standing is Standing.FREE:
            return False
        return not self.entry or self.entry.sha256 != digest(self.path, self.path.stat().st_size)


Outputs = dict[str, Existing]  # by format


class OutputFolder:
    """`start` and `end` are the part of each recording that is asked for."""

    def __init__(
        self,
        path: Path,
        *,
        overwrite: bool,
        skip_existing: bool = False,
        start: float = 0.0,
        end: float | None = None,
    ) -> None:
        self.path, self.ledger = path, Ledger(path)
        self._overwrite, self._skip_existing = overwrite, skip_existing
        self._asked = Origin(start=start, end=end)

    def refuse_inputs(self, jobs: Iterable[Job], inputs: Iterable[str | Path]) -> None:
        """Raises an error if any output would replace an input, under whatever name."""
        given = {_inode(name): name for name in inputs if name != "-"}
        for output in (self.path / name for job in jobs for name in job.outputs.values()):
            if (inode := _inode(output)) and inode in given:
                raise OptionError(
                    f"the output {output} would replace the input {given[inode]}; give another "
                    "--output-dir or --format"
                )

    def refuse_unwritable(self, outputs: Iterable[Outputs]) -> None:
        """Raises an error if a folder cannot be made or written, and leaves nothing behind."""
        for folder in {found.path.parent for some in outputs for found in some.values()}:
            nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            if not nearest.is_dir():
                raise OptionError(
                    f"{nearest} exists and is not a folder; give another --output-dir"
                )
            try:
                tempfile.TemporaryFile(dir=nearest).close()
            except OSError as error:
                raise OptionError(
                    f"cannot write in {nearest}: {first_line(error)}; give another --output-dir"
                ) from None

    def inspect(self, job: Job, is_recording: bool = True) -> Outputs:
        """What stands at each of the job's outputs, as far as the ledger can tell."""
        outputs, standings = {}, dict[Origin, Standing]()
        for format, name in job.outputs.items():
            path = self.path / name
            if os.path.isdir(path):
                raise OutputError(f"{path} is a folder; move it, or give another --output-dir")
            entry, version, standing = self.ledger.entry(path), _version(path), Standing.UNKNOWN
            if version and entry and is_recording and job.source != "-":
                if entry.origin not in standings:
                    standings[entry.origin] = self._standing(entry.origin, job.source)
                standing = standings[entry.origin]
            if not version or (standing is Standing.UNKNOWN and not path.stat().st_size):
                standing = Standing.FREE
            outputs[format] = Existing(path, standing, entry, version)
        return outputs

    def needs_text(self, outputs: Outputs) -> bool:
        """Whether `to_write` must know what the recording says."""
        standings = {found.standing for found in outputs.values()}
        if self._overwrite:
            return self._skip_existing and Standing.UNKNOWN in standings
        return Standing.UNKNOWN in standings and Standing.FOREIGN not in standings

    def to_write(self, job: Job, outputs: Outputs, text: str | None = None) -> Outputs:
        """The outputs that are to be written. Raises `OutputError` if one of them must not be.

        `text` is how the recording begins. An unknown file that has this text is its output.
        """
        if text is not None:
            outputs = {format: self._recognized(found, text) for format, found in outputs.items()}
        for found in sorted(outputs.values(), key=lambda found: found.standing.value):
            if not self._overwrite and (objection := self._objection(found, quotable(job.source))):
                raise OutputError(f"{objection}; {_REMEDY}")
        return {
            format: found
            for format, found in outputs.items()
            if not (self._skip_existing and found.standing is Standing.FINISHED)
        }

    def origin(self, job: Job, recording: Fingerprint | None, complete: bool = True) -> Origin:
        return replace(self._asked, recording=recording, base=job.base, complete=complete)

    def adopt(self, outputs: Iterable[Existing], origin: Origin) -> None:
        """Records files that were recognized by their text, so that it is done only once."""
        with suppress(OSError):  # a folder that is only read
            for found in outputs:
                if found.standing is Standing.UNKNOWN:
                    self.ledger.add(found.path, None, origin)

    def save(self, outputs: Outputs, text_in: Callable[[str], str], origin: Origin) -> bool:
        """Writes each format, even after one could not be written. Returns whether all were."""
        written = [self._write(found, text_in(format), origin) for format, found in outputs.items()]
        return all(written)

    def _standing(self, origin: Origin, source: str) -> Standing:
        old = origin.recording
        if old is None:
            return Standing.UNKNOWN
        with named_errors(quotable(source)):
            status, same_path = os.stat(source), old.path == self.ledger.relative(source)
            if not os.path.isfile(source):
                return Standing.UNKNOWN
            untouched = same_path and (status.st_size, status.st_mtime_ns) == (
                old.size,
                old.modified,
            )
            begins_alike = untouched or (
                status.st_size >= old.size and digest(source, old.size) == old.sha256
            )
        if not begins_alike:  # at one path, it may be a new recording or only new tags
            return Standing.UNKNOWN if same_path else Standing.FOREIGN
        asked = self._asked
        covers = origin.start <= asked.start and (origin.end or math.inf) >= (asked.end or math.inf)
        whole = status.st_size == old.size and origin.complete and covers
        return Standing.FINISHED if whole else Standing.PARTIAL

    def _recognized(self, found: Existing, text: str) -> Existing:
        if found.standing is not Standing.UNKNOWN or not holds_text(found.path, text):
            return found
        has_changed = found.entry and found.entry.origin.recording
        return replace(found, standing=Standing.PARTIAL if has_changed else Standing.FINISHED)

    def _objection(self, found: Existing, source: str) -> str | None:
        owner = found.entry and found.entry.origin.recording
        if found.standing is Standing.FOREIGN and owner:
            path = quotable(os.path.normpath(os.path.join(self.path, owner.path)))
            return f"{found.path} belongs to {path}, not to {source}"
        if found.standing is Standing.UNKNOWN:
            return f"{found.path} exists, and does not seem to come from what {source} holds now"
        if found.standing is Standing.PARTIAL and self._skip_existing and found.may_be_edited:
            return f"{found.path} has been edited, but may lack part of {source}"
        return None

    def _write(self, found: Existing, text: str, origin: Origin) -> bool:
        path, data, note = found.path, text.encode(errors="replace"), ""
        if _version(path) != found.version and not self._overwrite:
            report(f"{path} was written by something else meanwhile; {_REMEDY}")
            return False
        try:
            if not self._overwrite and found.may_be_edited and path.read_bytes() != data:
                note = f"; the file that was there is now {_back_up(path)}"
            write_file(path, data)
            self.ledger.add(path, hashlib.sha256(data).hexdigest(), origin)
        except OSError as error:  # such as a name that its suffix makes too long
            report(f"cannot write {path}: {error.strerror}; check the path, rights and space")
            return False
        report(f"wrote {path}{note}")
        return True


def _back_up(path: Path) -> Path:
    names = chain([f"{path.name}.bak"], (f"{path.name}.{number}.bak" for number in count(2)))
    free = next(name for name in map(path.with_name, names) if not os.path.lexists(name))
    return Path(copy2(path, free))


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _inode(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None
