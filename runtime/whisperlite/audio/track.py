"""One audio track of a file, as a player would play it: on the container's clock."""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Iterator
from types import SimpleNamespace
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from ..errors import AudioError
from .samples import SAMPLE_RATE, Resampler, Samples, check_rate

_JITTER = 0.1  # seconds by which a frame may miss its time: FFmpeg's own async threshold
_JUMP = 10  # seconds past which a broadcast's clock was reset, as FFmpeg takes it
_LONGEST_GAP = 6 * 3600  # where a file declares no length, a later timestamp is a wrong one
_SHORTFALL = 0.5  # seconds that a whole file may lack of its declared length
_UNTIMED = ("mp3", "aac")  # bare frames: their times are counted, and their length may be a guess
_TAG = re.compile(rb"ID3[\x02-\x04]\x00|^TAG|APETAGEX|LYRICSBEGIN")
_NO_LENGTH = 0x7FFF0000  # a WAV written to a pipe declares this or more, or 0
_CHUNK_NAME = re.compile(rb"\0?(LIST|[iI][dD]3|TAG|cue |bext|iXML|JUNK|_PMX|smpl|RIFF)")


class Track:
    """Iterate for its samples. `damage` and `notes` then say what was wrong with the file."""

    def __init__(self, file: IO[bytes], name: str, number: int | None) -> None:
        self.notes: list[str] = []
        self.damage: str | None = None
        self.expected_seconds: float | None = None
        self._file, self._name, self._number = file, name, number
        self._seconds = 0.0  # given out so far, before resampling
        self._broken: list[float] = []  # where packets could not be decoded
        self._packet_bytes = 0

    def __iter__(self) -> Generator[Samples, None, None]:
        file, options = self._file, {"protocol_whitelist": "none"}  # a playlist opens nothing else
        header = _wav_header(file)
        if header == "stale":
            options["ignore_length"] = "1"
            self.notes.append(
                f"{self._name} has a stale header, which declares less audio than the file holds; "
                "all of it was read"
            )
        # FFmpeg takes the suffix as a hint, and PyAV fails on a file's own name if not UTF-8.
        source = SimpleNamespace(name=self._name, read=file.read, seek=file.seek, tell=file.tell)
        with av.open(source, "r", options=options, metadata_errors="ignore") as container:
            stream = self._choose(container)
            self.expected_seconds = None if header == "stale" else _duration(container, stream)
            yield from self._play(container, stream)
            if header == "whole":
                self._assess(container, stream)

    @property
    def damage_so_far(self) -> str | None:
        """For a reader that stops before the end."""
        if not self._broken:
            return None
        return f"{self._name} is damaged at {self._broken[0]:.1f} s; copy the file again"

    def _choose(self, container: InputContainer) -> av.AudioStream:
        streams = container.streams.audio
        if not streams:
            raise AudioError(f"{self._name} has no audio stream; give a file with sound")
        if self._number is None:
            default = av.stream.Disposition.default
            return next((s for s in streams if s.disposition & default), streams[0])
        if self._number >= len(streams):
            raise AudioError(
                f"{self._name} has no audio track {self._number}; choose 0 to {len(streams) - 1}"
            )
        return streams[self._number]

    def _play(self, container: InputContainer, stream: av.AudioStream) -> Iterator[Samples]:
        resampler, origin = Resampler(), (container.start_time or 0) / av.time_base
        longest_gap = (container.duration or 0) / av.time_base or _LONGEST_GAP
        if av.format.Flags.ts_discont in av.format.Flags(container.format.flags):
            longest_gap = _JUMP
        for frame, unheard in self._frames(container, stream):
            check_rate(frame.sample_rate, self._name)
            origin -= unheard
            late = 0.0 if frame.time is None else frame.time - origin - self._seconds
            if late < -_JITTER or late > longest_gap + unheard:
                origin += late
            elif late > _JITTER or unheard:
                yield from resampler.flush()
                yield from _silence(late)
                self._seconds += late
            self._seconds += frame.samples / frame.sample_rate
            yield from resampler.frame(frame)
        yield from resampler.flush()

    def _frames(
        self, container: InputContainer, stream: av.AudioStream
    ) -> Iterator[tuple[av.AudioFrame, float]]:
        """Each frame, and the seconds of damage before it that its timestamp leaves out."""
        if stream.codec_context is None:
            raise AudioError(
                f"{self._name} has audio in a codec that FFmpeg cannot decode; convert it"
            )
        stream.codec_context.thread_count = 1
        untimed, junk, decoded = container.format.name in _UNTIMED, 0, 0
        try:
            for packet in container.demux(stream):
                self._packet_bytes += packet.size
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    if not untimed:
                        self._broken.append(self._seconds)
                    elif self._seconds and not _TAG.search(bytes(packet)):
                        junk += packet.size
                    continue
                if packet.is_corrupt:
                    self._broken.append(self._seconds)
                for frame in frames:
                    # Junk with no audio after it is only a trailer.
                    unheard = junk * self._seconds / decoded if junk else 0.0
                    if junk:
                        self._broken.append(self._seconds)
                    junk = 0
                    yield frame, unheard
                decoded += packet.size
        except av.FFmpegError:
            if not self._seconds:
                raise
            self._broken.append(self._seconds)

    def _assess(self, container: InputContainer, stream: av.AudioStream) -> None:
        expected = self.expected_seconds or 0.0
        short = self._seconds < expected - _SHORTFALL
        if container.format.name in _UNTIMED:  # so bytes must be missing too
            short &= 8 * self._packet_bytes < 0.97 * expected * (stream.bit_rate or 0)
        if short or self._broken:
            total = f" of {expected:.1f} s" if short else ""
            place = f" at {self._broken[0]:.1f} s" if self._broken else ""
            self.damage = (
                f"{self._name} is cut short or damaged{place}: {self._seconds:.1f} s{total} could "
                "be decoded and was kept; copy the file again for the rest"
            )


def _silence(seconds: float) -> Iterator[Samples]:
    count, block = round(seconds * SAMPLE_RATE), 10 * SAMPLE_RATE
    for start in range(0, count, block):
        yield np.zeros(min(block, count - start), np.float32)


def _wav_header(file: IO[bytes]) -> str:
    """ "endless" for a WAV that declares no length, "stale" for too little, and else "whole"."""
    start, head = file.tell(), file.read(1 << 16)
    size, at = file.seek(0, os.SEEK_END) - start, 12
    state = "whole"
    while head[:4] == b"RIFF" and head[8:12] == b"WAVE" and at + 8 <= len(head):
        name, length = head[at : at + 4], int.from_bytes(head[at + 4 : at + 8], "little")
        at += 8 + length + length % 2
        if name != b"data":
            continue
        declared = int.from_bytes(head[4:8], "little") + 8
        file.seek(start + min(at, size))
        if not 0 < length < _NO_LENGTH:
            state = "endless"
        elif size - max(at, declared) > 1024 and not _CHUNK_NAME.match(file.read(5)):
            state = "stale"
        break
    file.seek(start)
    return state


def _duration(container: InputContainer, stream: av.AudioStream) -> float | None:
    """Where the track should end. A container's length may be that of its video."""
    alone = len(container.streams) == 1
    if container.format.name.startswith("matroska") and not alone:
        tag = re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", ""))
        end = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) if tag else None
        return end and end - (container.start_time or 0) / av.time_base
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if not (container.duration and alone):
        return None
    counts_from_zero = container.format.name.startswith("matroska")
    return (container.duration - (container.start_time or 0) * counts_from_zero) / av.time_base
