"""An output folder in which each file belongs to one recording, and no one's work is lost."""

from __future__ import annotations

import errno
import logging
import math
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, count
from pathlib import Path
from shutil import copy2

from ..audio.sources import named_errors, quotable
from ..bundle.atomic import write_file
from ..errors import DataError, OptionError, WhisperliteError, first_line
from ..writers import Layout
from .inputs import Input
from .ledger import Entry, Fingerprint, Ledger, Origin, Request, checksum, digest

_REMEDY = "give another --output-dir, or --overwrite to replace it"
# These options say what a text is of. The others only say how well it is done.
_SUBJECT = ("task", "audio_track", "channels", "speakers", "speaker_names", "commands")

_log = logging.getLogger("whisperlite")


class OutputError(DataError):
    """One input's output cannot be written."""


class DiskFullError(WhisperliteError):
    """No output can be written any more."""


class OutputFolder:
    """`layout` is recorded with the outputs that it shapes."""

    def __init__(
        self,
        path: Path,
        layout: Layout | None = None,
        *,
        overwrite: bool = False,
        skip_existing: bool = False,
    ) -> None:
        self.path, self.ledger, self._layout = path, Ledger(path), layout
        self._overwrite, self._skip_existing = overwrite, skip_existing
        self._digest = cache(digest)  # of recordings, which each of their outputs asks for

    def refuse_inputs(self, items: Iterable[Input], inputs: Iterable[str | Path]) -> None:
        """Raises an error if any output would replace an input, under whatever name."""
        given = {_inode(name): name for name in inputs if name != "-"}
        for output in (self.path / name for item in items for name in item.outputs.values()):
            if (inode := _inode(output)) and inode in given:
                raise OptionError(
                    f"the output {output} would replace the input {given[inode]}; give another "
                    "--output-dir or --format"
                )

    def refuse_unwritable(self, items: Iterable[Input]) -> None:
        """Raises an error if a folder cannot be made or written, and leaves nothing behind."""
        for folder in {(self.path / name).parent for i in items for name in i.outputs.values()}:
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

    def origin(self, item: Input, request: Request, start: float, end: float | None) -> Origin:
        """What the outputs of a recording will be made from. Take it before that is read."""
        with named_errors(quotable(item.source)):
            recording = None if item.is_pipe else self.ledger.fingerprint(item.source)
        return Origin(recording, item.base, True, start, end, request)

    def to_write(self, item: Input, origin: Origin) -> list[str]:
        """The formats that are to be written. Raises `OutputError` if one of them must not be."""
        return [format for format in item.outputs if self._is_wanted(item, format, origin)]

    def save(self, item: Input, origin: Origin, texts: Mapping[str, str]) -> None:
        """Writes the text of each format, even after one could not be written."""
        if (recording := origin.recording) and not recording.sha256:
            try:
                recording = replace(recording, sha256=self._digest(item.source, recording.size))
            except OSError:  # it has gone since it was read
                recording = None
        origin, problems = replace(origin, recording=recording), []
        for format, text in texts.items():
            try:
                if self._is_wanted(item, format, origin):  # another run may have come between
                    self._write(self.path / item.outputs[format], text, self._for(format, origin))
            except OutputError as error:
                problems.append(str(error))
        if problems:
            raise OutputError(". ".join(problems))

    def _for(self, format: str, origin: Origin) -> Origin:
        layout = self._layout.describe(format) if self._layout else None
        return replace(origin, request=origin.request and replace(origin.request, layout=layout))

    def _is_wanted(self, item: Input, format: str, origin: Origin) -> bool:
        path, source, new = (
            self.path / item.outputs[format],
            quotable(item.source),
            origin.recording,
        )
        if os.path.isdir(path):
            raise OutputError(f"{path} is a folder; move it, or give another --output-dir")
        sha256, entry = self._found(path)
        if not sha256:
            return True
        old = entry and entry.origin.recording
        if self._skip_existing and new and not old:
            _log.warning("kept %s, although no record says that it comes from %s", path, source)
            return False
        if not entry:
            objection = f"{path} exists, and no record says what it was made from"
        elif old and new and not self._continues(old, new, item.source):
            owner = quotable(os.path.normpath(os.path.join(self.path, old.path)))
            objection = f"{path} belongs to {owner}, not to {source}"
            if old.path == new.path:
                objection = f"{path} was made before {source} was changed or replaced"
        elif self._skip_existing and _answers(entry.origin, self._for(format, origin)):
            return False
        elif self._skip_existing and entry.sha256 != sha256:
            objection = f"{path} has been edited, but is not what is now asked of {source}"
        else:
            return True
        if not self._overwrite:
            raise OutputError(f"{objection}; {_REMEDY}")
        return True

    def _found(self, path: Path) -> tuple[str | None, Entry | None]:
        """The checksum of what is at the path, if anything is, and the ledger's entry for it."""
        if not (os.path.isfile(path) and (size := path.stat().st_size)):
            return None, None
        try:
            sha256 = digest(path, size)
        except OSError as error:
            raise OutputError(
                f"cannot read {path}: {first_line(error)}; check the rights"
            ) from None
        return sha256, self.ledger.entry(path, sha256)

    def _continues(self, old: Fingerprint, new: Fingerprint, source: str) -> bool:
        """Whether `new` is the recording `old`, which may have grown since."""
        if old.sha256 == new.sha256 or replace(old, sha256="") == new:
            return True
        with named_errors(quotable(source)):
            return new.size >= old.size and self._digest(source, old.size) == old.sha256

    def _write(self, path: Path, text: str, origin: Origin) -> None:
        (before, entry), sha256, note = self._found(path), checksum(text), ""
        is_repeat = entry and entry.sha256 == before and _is_repeat(entry.origin, origin)
        try:
            if before not in (None, sha256) and not (is_repeat or self._overwrite):
                note = f"; the file that was there is now {_back_up(path)}"
            self.ledger.add(path, sha256, origin)  # first, so that no output is ever unrecorded
            write_file(path, text.encode(errors="replace"))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFullError(
                    f"cannot write {path}: {error.strerror}; free some space, and run this again"
                ) from None
            cause = f"{error.strerror} for {error.filename}" if error.filename else error.strerror
            raise OutputError(f"cannot write {path}: {cause}; check the path and rights") from None
        _log.info("wrote %s%s", path, note)


def _answers(old: Origin, new: Origin) -> bool:
    """Whether an output of the same recording is all that `new` asks for."""
    if not (old.recording and new.recording and new.request):
        return False
    covers = old.start <= new.start and (old.end or math.inf) >= (new.end or math.inf)
    if not (covers and old.complete and old.recording.size == new.recording.size):
        return False
    if old.request and old.request.command == new.request.command:
        return old.request == new.request
    # A text that was aligned or rendered may hold corrections, so it is better than a new one.
    options = old.request.options if old.request else {}
    return all(options.get(name) == new.request.options.get(name) for name in _SUBJECT)


def _is_repeat(old: Origin, new: Origin) -> bool:
    """Whether both are the same request for the same input."""
    if (old.request, old.start, old.end) != (new.request, new.start, new.end):
        return False
    if old.recording and new.recording:
        return old.recording.sha256 == new.recording.sha256
    return bool(new.request and new.request.command == "render")  # its text is its whole input


def _back_up(path: Path) -> Path:
    names = chain([f"{path.name}.bak"], (f"{path.name}.{number}.bak" for number in count(2)))
    free = next(name for name in map(path.with_name, names) if not os.path.lexists(name))
    try:
        return Path(copy2(path, free))
    except BaseException:
        free.unlink(missing_ok=True)
        raise


def _inode(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None
