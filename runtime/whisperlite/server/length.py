"""The length of an upload, whose header may give none or a wrong one."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import IO

from ..audio.reader import Reader
from ..audio.samples import SAMPLE_RATE
from ..errors import AudioError


def likely_seconds(file: IO[bytes], most: float) -> float:
    """Returns the length if it is up to `most`, and else a guess that costs no more decoding."""
    file.seek(0)
    reader = Reader(file)
    seconds = len(reader.head(round(most * SAMPLE_RATE) + 1)) / SAMPLE_RATE
    if seconds <= most:
        return seconds
    if reader.expected_seconds and reader.expected_seconds > most:
        return reader.expected_seconds
    read = file.tell() / 2  # FFmpeg reads ahead, so only about half of that was decoded
    return seconds * file.seek(0, os.SEEK_END) / max(read, 1)


def measured_seconds(file: IO[bytes], most: float) -> float:
    """Returns the length, or some value over `most`. It seeks there if it can, and else decodes."""
    file.seek(0)
    reader = Reader(file, start=most)
    with suppress(AudioError):  # the audio ends before that
        reader.head(1)
    return reader.seconds
