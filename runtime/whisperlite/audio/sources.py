"""The things that audio may be given as: naming them, opening them and reading them twice."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any, cast

import av
import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError, first_line

Audio = str | os.PathLike[str] | bytes | IO[bytes] | NDArray[Any]


def quotable(name: str) -> str:
    """The name with any bytes that are not Unicode escaped, for messages, JSON and logs."""
    return os.fsencode(name).decode(errors="backslashreplace")


def name_of(audio: Audio) -> str:
    """What messages call the audio."""
    if isinstance(audio, np.ndarray):
        return "the array"
    if isinstance(audio, str | os.PathLike):
        return quotable(os.fspath(audio))
    if isinstance(audio, bytes):
        return "the input"
    if hasattr(audio, "read") and not isinstance(audio, io.TextIOBase):
        return quotable(name) if isinstance(name := getattr(audio, "name", 0), str) else "the input"
    raise AudioError(
        f"cannot read audio from a {type(audio).__name__}; give a path, a file's bytes, a file "
        "opened in binary mode or a NumPy array"
    )


@contextmanager
def seekable_file(audio: str | os.PathLike[str] | bytes | IO[bytes]) -> Iterator[IO[bytes]]:
    """The audio as an open file. A pipe is copied to a temporary one, as MP4 has its index last."""
    audio = io.BytesIO(audio) if isinstance(audio, bytes) else audio
    with ExitStack() as stack:
        with named_errors(name_of(audio)):
            # Opened here, a path is never taken for a URL.
            file: IO[bytes] = (
                stack.enter_context(open(audio, "rb"))
                if isinstance(audio, str | os.PathLike)
                else audio
            )
            if not (hasattr(file, "seekable") and file.seekable()):
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
        yield file


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise AudioError(
            f"{name} is not audio, or is damaged or cut short ({first_line(error)}); "
            "give a whole audio or video file"
        ) from None
    except OSError as error:
        raise AudioError(f"cannot read {name}: {first_line(error)}; check the path") from None


@contextmanager
def rereadable(audio: Audio) -> Iterator[Callable[[], Audio]]:
    """Gives a function that opens the audio anew, even a pipe, for readers that run together."""
    if isinstance(audio, np.ndarray):
        yield lambda: audio
        return
    with seekable_file(audio) as file:
        first = _Cursor(file, name_of(audio), file.tell(), threading.Lock())
        yield lambda: cast(IO[bytes], replace(first))


@dataclass
class _Cursor:
    """A position of its own in a file that other cursors read too."""

    file: IO[bytes]
    name: str
    position: int
    lock: threading.Lock

    def read(self, size: int = -1) -> bytes:
        with self.lock:
            self.file.seek(self.position)
            data = self.file.read(size)
        self.position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self.lock:
            self.file.seek(self.position)
            self.position = self.file.seek(offset, whence)
        return self.position

    def tell(self) -> int:
        return self.position

    def seekable(self) -> bool:
        return True
