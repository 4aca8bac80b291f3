"""The audio of one Wyoming request: samples for live captions, and a WAV file at its end."""

from __future__ import annotations

import asyncio
import struct
from typing import IO

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..audio.samples import HIGHEST_RATE, LOWEST_RATE, MAX_CHANNELS
from .limits import Limits, RefusalError
from .spool import AudioBudget, Spool

_WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_LEAST_SECONDS = 0.1  # of new audio: this has more samples than channels, so its axes are clear


class Format(msgspec.Struct, frozen=True):
    """Wyoming's samples are a WAV's: little-endian, and unsigned only in one byte."""

    rate: int
    width: int
    channels: int

    @property
    def frame(self) -> int:
        return self.width * self.channels


class RequestAudio:
    def __init__(self, form: Format, limits: Limits, budget: AudioBudget) -> None:
        self.form, self._limits = form, limits
        self.check(form)
        self._spool = Spool(budget)
        self._spool.append(bytes(_WAV_HEADER.size))
        self._taken = 0
        self._grown = asyncio.Event()

    @property
    def _frames(self) -> int:
        return (self._spool.size - _WAV_HEADER.size) // self.form.frame

    @property
    def seconds(self) -> float:
        return self._frames / self.form.rate

    def check(self, form: Format) -> None:
        usable = (
            1 <= form.channels <= MAX_CHANNELS
            and 1 <= form.width <= 4
            and LOWEST_RATE <= form.rate <= HIGHEST_RATE
        )
        if not usable or form != self.form:
            raise RefusalError(
                400, "invalid_audio",
                f"audio of rate {form.rate}, width {form.width} and {form.channels} channels "
                f"cannot be used; keep to one format, of {LOWEST_RATE} to {HIGHEST_RATE} Hz and "
                "1 to 4 bytes",
            )  # fmt: skip

    def append(self, pcm: bytes) -> None:
        self._spool.append(pcm)
        self._limits.check_length(self.seconds)
        self._grown.set()

    async def take(self, most_seconds: float) -> NDArray[np.int32]:
        """Waits for audio that has not been taken yet, and returns it as [samples, channels]."""
        form = self.form
        while self._frames - self._taken < _LEAST_SECONDS * form.rate:
            self._grown.clear()
            await self._grown.wait()
        count = min(self._frames - self._taken, round(most_seconds * form.rate))
        pcm = self._spool.read(_WAV_HEADER.size + self._taken * form.frame, count * form.frame)
        self._taken += count
        wide = np.zeros((count * form.channels, 4), np.uint8)
        wide[:, -form.width :] = np.frombuffer(pcm, np.uint8).reshape(-1, form.width)
        if form.width == 1:
            wide[:, -1] ^= 0x80
        return wide.view("<i4").reshape(count, form.channels)

    def wav(self) -> IO[bytes]:
        """Returns all the audio. The header is written in place, which saves a copy."""
        form, file = self.form, self._spool.file
        size = self._frames * form.frame
        file.truncate(_WAV_HEADER.size + size)
        file.seek(0)
        file.write(
            _WAV_HEADER.pack(
                b"RIFF", _WAV_HEADER.size - 8 + size, b"WAVEfmt ", 16, 1, form.channels,
                form.rate, form.rate * form.frame, form.frame, 8 * form.width, b"data", size,
            )
        )  # fmt: skip
        return file

    def close(self) -> None:
        self._spool.close()
