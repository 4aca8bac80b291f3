"""The length of an upload, measured from its audio, as a header may give none or a wrong one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import IO

import av

from ..audio.reader import Reader
from ..audio.samples import SAMPLE_RATE

_PACKETS_A_REPORT = 100


def decoded_seconds(file: IO[bytes], most: float) -> float:
    """Returns the length, or some value over `most`. No more than that is decoded."""
    file.seek(0)
    samples = Reader(file).head(round(most * SAMPLE_RATE) + 1)
    file.seek(0)
    return len(samples) / SAMPLE_RATE


def packet_seconds(file: IO[bytes], progress: Callable[[float], None]) -> float:
    """Returns the total duration of the packets, which is far quicker to get than by decoding.

    It is a lower bound: it leaves out gaps and whatever follows damage, and takes the shortest of
    several tracks. `progress` gets the total so far, and may raise to stop.
    """
    source = SimpleNamespace(name="upload", read=file.read, seek=file.seek, tell=file.tell)
    options = {"protocol_whitelist": "none"}  # a playlist opens nothing else
    tracks: dict[int, float] = {}
    with (
        suppress(av.FFmpegError),
        av.open(source, "r", options=options, metadata_errors="ignore") as container,
    ):
        tracks = dict.fromkeys((stream.index for stream in container.streams.audio), 0.0)
        for count, packet in enumerate(container.demux(container.streams.audio)):
            if packet.duration and (base := packet.time_base):
                tracks[packet.stream_index] += packet.duration * base.numerator / base.denominator
            if count % _PACKETS_A_REPORT == 0:
                progress(min(tracks.values()))
    file.seek(0)
    progress(seconds := min(tracks.values(), default=0.0))
    return seconds
