"""Any audio as 16 kHz mono float32, a block at a time."""

from __future__ import annotations

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import IO, Any

import av
import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError, first_line
from .samples import SAMPLE_RATE, Resampler, Samples, check_rate, checked, mono_samples
from .track import Track

Audio = str | os.PathLike[str] | IO[bytes] | NDArray[Any]

_ARRAY_BLOCK = 1 << 19
_FILE_BLOCK = 4 * SAMPLE_RATE


class Reader:
    """Iterate for blocks of the samples from `start` to `end`, in seconds.

    `damage` then says if some of the file was lost, and where.
    """

    def __init__(
        self,
        audio: Audio,
        sample_rate: int = SAMPLE_RATE,
        track: int | None = None,
        start: float = 0.0,
        end: float | None = None,
    ) -> None:
        self.first = round(start * SAMPLE_RATE)
        self._end = sys.maxsize if end is None else round(end * SAMPLE_RATE)
        self.expected_seconds: float | None = None
        self.seconds = 0.0
        self.damage: str | None = None
        self.notes: list[str] = []
        self._audio, self._rate, self._track = audio, sample_rate, track
        if isinstance(audio, np.ndarray):
            self.name = "the array"
        elif isinstance(audio, str | os.PathLike):
            self.name = os.fspath(audio)
        elif hasattr(audio, "read") and not isinstance(audio, io.TextIOBase):
            self.name = name if isinstance(name := getattr(audio, "name", 0), str) else "the input"
        else:
            raise AudioError(
                f"cannot read audio from a {type(audio).__name__}; give a path, a file opened in "
                "binary mode or a NumPy array"
            )
        self.name = quotable(self.name)

    def __iter__(self) -> Generator[Samples, None, None]:
        audio, count = self._audio, 0
        blocks = self._array(audio) if isinstance(audio, np.ndarray) else self._file(audio)
        try:
            with closing(blocks):
                for block in blocks:
                    wanted = block[max(0, self.first - count) : self._end - count]
                    count += len(block)
                    self.seconds = min(count, self._end) / SAMPLE_RATE
                    if wanted.size:
                        yield wanted
                    if count >= self._end:
                        return
        except av.FFmpegError as error:
            raise AudioError(
                f"{self.name} is not audio, or is damaged or cut short ({first_line(error)}); "
                "give a whole audio or video file"
            ) from None
        except OSError as error:
            raise AudioError(
                f"cannot read {self.name}: {first_line(error)}; check the path"
            ) from None
        if not count:
            raise AudioError(f"{self.name} is empty: it holds no samples; check the recording")
        if count <= self.first:
            cause = self.damage or f"{self.name} lasts {self.seconds:.1f} s"
            raise AudioError(f"start is {self.first / SAMPLE_RATE:g} s, but {cause}")

    def head(self, size: int) -> Samples:
        """At least the first `size` samples, or all if there are fewer. The rest is not read."""
        with closing(iter(self)) as blocks:
            return fill(next(blocks), blocks, size)

    def refuse_damage(self) -> None:
        """For a caller that has no use for part of a file."""
        if self.damage:
            raise AudioError(self.damage.replace(" and was kept", ""))

    def _array(self, array: NDArray[Any]) -> Generator[Samples, None, None]:
        check_rate(self._rate, self.name)
        samples, resampler = mono_samples(array), Resampler()
        self.expected_seconds = len(samples) / self._rate
        for start in range(0, len(samples), _ARRAY_BLOCK):
            yield from resampler.array(samples[start : start + _ARRAY_BLOCK], self._rate)
        yield from resampler.flush()

    def _file(self, audio: str | os.PathLike[str] | IO[bytes]) -> Generator[Samples, None, None]:
        with ExitStack() as stack:
            # Opened here, a path is never taken for a URL.
            file: IO[bytes] = (
                stack.enter_context(open(audio, "rb"))
                if isinstance(audio, str | os.PathLike)
                else audio
            )
            if not (hasattr(file, "seekable") and file.seekable()):  # MP4 has its index last
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
            if not file.read(1):
                return
            file.seek(-1, os.SEEK_CUR)
            track = Track(file, self.name, self._track)
            frames = stack.enter_context(closing(iter(track)))
            # PyAV swallows a KeyboardInterrupt that is raised while it reads. Python raises them
            # in the main thread only, so another one does the reading.
            worker = stack.enter_context(ThreadPoolExecutor(1))
            worker.submit(int).result()  # one interrupted while it starts would not be waited for
            nothing = np.empty(0, np.float32)
            while (block := worker.submit(fill, nothing, frames, _FILE_BLOCK).result()).size:
                self.expected_seconds, self.damage = track.expected_seconds, track.damage_so_far
                yield checked(block, self.name)
            self.damage, self.notes = track.damage, track.notes


def read_audio(
    audio: Audio, sample_rate: int = SAMPLE_RATE, *, audio_track: int | None = None
) -> Samples:
    """A whole recording as 16 kHz mono float32. A file that is cut short is an error."""
    reader = Reader(audio, sample_rate, audio_track)
    samples = np.concatenate(list(reader))
    reader.refuse_damage()
    return samples


def quotable(name: str) -> str:
    """A path need not be Unicode, and messages, JSON and logs take nothing else."""
    return os.fsencode(name).decode(errors="backslashreplace")


def fill(buffer: Samples, blocks: Iterator[Samples], size: int) -> Samples:
    """`buffer`, extended to at least `size` samples or to the end of the audio."""
    parts, length = [buffer], len(buffer)
    while length < size and (block := next(blocks, None)) is not None:
        parts.append(block)
        length += len(block)
    return np.concatenate(parts)
