"""One audio track of a file, as a player would play it: on the container's clock."""

from __future__ import annotations

import math
import re
from collections.abc import Generator, Iterator
from itertools import chain
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from ..errors import AudioError
from ..text.times import format_time
from .mixing import Block
from .samples import SAMPLE_RATE, Resampler, check_rate
from .seeking import UNTIMED, CannotSeekError, can_seek, samples_between, skip_to
from .wav import header_state

_JITTER = 0.1  # seconds by which a frame may miss its time: FFmpeg's own async threshold
_JUMP = 10  # seconds past which a broadcast's clock was reset, as FFmpeg takes it
_LONGEST_GAP = 6 * 3600  # where a file declares no length, a later timestamp is a wrong one
_SHORTFALL = 0.5  # seconds that a whole file may lack of its declared length
_WARM_UP = 1.0  # seconds that a decoder gets after a seek, as each frame builds on earlier ones
_TAG = re.compile(rb"ID3[\x02-\x04]\x00|^TAG|APETAGEX|LYRICSBEGIN")
_AMR_PAUSE = 6  # bytes at most in the frames that AMR sends in place of silence
_AMR_FRAMES = 50  # a second
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)


class _Frame(NamedTuple):
    """`unheard` is the seconds of damage just before it that its timestamp leaves out."""

    audio: av.AudioFrame
    follows_damage: bool = False
    unheard: float = 0.0


class Track:
    """Iterate for its channels at 16 kHz. `damage` and `notes` then say what was wrong.

    Where the container allows it, most of the audio before `start` seconds is left out. `skipped`
    counts those samples, and is set before the first block.
    """

    def __init__(self, file: IO[bytes], name: str, number: int | None, start: float = 0) -> None:
        self.notes: list[str] = []
        self.damage: str | None = None
        self.expected_seconds: float | None = None
        self.channel_count = 0
        self._file, self._name, self._number, self._start = file, name, number, start
        self._rewind()

    def _rewind(self) -> None:
        self.skipped = 0
        self._seconds = 0.0  # the time of the next sample, before resampling
        self._broken: list[float] = []  # where packets could not be decoded
        self._packet_bytes = self._sound_bytes = 0  # of all packets, and of the undamaged ones

    def __iter__(self) -> Generator[Block, None, None]:
        position = self._file.tell()
        try:
            yield from self._read(seeks=self._start > 2 * _WARM_UP)
        except CannotSeekError:  # raised before the first block
            self._file.seek(position)
            self._rewind()
            yield from self._read(seeks=False)

    @property
    def damage_so_far(self) -> str | None:
        """The damage in what was read, for a reader that stops before the end."""
        if not self._broken:
            return None
        return f"{self._name} is damaged at {format_time(self._broken[0])}; copy the file again"

    def _read(self, seeks: bool) -> Iterator[Block]:
        file, options = self._file, {"protocol_whitelist": "none"}  # a playlist opens nothing else
        header = header_state(file)
        if header == "stale":
            options["ignore_length"] = "1"
            self.notes = [
                f"{self._name} has a stale header, which declares less audio than the file holds; "
                "all of it was read"
            ]
        # FFmpeg takes the suffix as a hint, and PyAV fails on a file's own name if not UTF-8.
        source = SimpleNamespace(name=self._name, read=file.read, seek=file.seek, tell=file.tell)
        with av.open(source, "r", options=options, **_ANY_TAGS) as container:
            stream = self._choose(container)
            if stream.codec_context is None:
                raise AudioError(
                    f"{self._name} has audio in a codec that FFmpeg cannot decode; convert it"
                )
            stream.codec_context.thread_count = 1
            self.channel_count = stream.codec_context.layout.nb_channels
            self.expected_seconds = None if header == "stale" else _duration(container, stream)
            origin, frames = (
                (container.start_time or 0) / av.time_base,
                self._frames(container, stream),
            )
            if seeks and can_seek(container):
                origin, frames = self._seek(container, stream, origin)
            yield from self._play(container, origin, frames)
            if header == "whole":
                self._assess(container, stream)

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

    def _seek(
        self, container: InputContainer, stream: av.AudioStream, origin: float
    ) -> tuple[float, Iterator[_Frame]]:
        """The timestamp of time 0, and the frames from shortly before `start`.

        The clock and the resampler's grid are those that reading from the beginning would have
        reached, so both are worked out from the track's first frame.
        """
        first = _next_frame(self._frames(container, stream))
        late = (first.time or 0) - origin
        begins = late if late > _JITTER else 0.0
        origin += late - begins
        try:
            size = skip_to(container, stream, origin + self._start - _WARM_UP)
        except av.FFmpegError:
            raise CannotSeekError from None
        self._packet_bytes += size
        self._sound_bytes += size
        frames = self._frames(container, stream)
        _next_frame(frames)  # the first timestamp after a seek is a guess in some formats
        frame = _next_frame(frames)
        rate, count = frame.sample_rate, samples_between(first, frame)
        if self._broken or count <= 0 or begins + count / rate > self._start - _WARM_UP / 4:
            raise CannotSeekError
        spare = count % (rate // math.gcd(rate, SAMPLE_RATE))  # past a sample that both rates share
        self.skipped = round(begins * SAMPLE_RATE) + (count - spare) * SAMPLE_RATE // rate
        self._seconds = begins + (count - spare) / rate
        padding = [_silent_frame(frame.format.name, frame.layout, rate, spare)] if spare else []
        return origin, chain(map(_Frame, [*padding, frame]), frames)

    def _play(
        self, container: InputContainer, origin: float, frames: Iterator[_Frame]
    ) -> Iterator[Block]:
        """The frames' samples, with silence for the gaps between their timestamps."""
        resampler = Resampler()
        longest_gap = (container.duration or 0) / av.time_base or _LONGEST_GAP
        if av.format.Flags.ts_discont in av.format.Flags(container.format.flags):
            longest_gap = _JUMP
        for frame, follows_damage, unheard in frames:
            check_rate(frame.sample_rate, self._name)
            origin -= unheard
            late = 0.0 if frame.time is None else frame.time - origin - self._seconds
            if late < -_JITTER or late > longest_gap + unheard:
                origin += late
            elif late > (0 if follows_damage else _JITTER):
                yield from resampler.drain()
                yield from _silence(late)
                self._seconds += late
            self._seconds += frame.samples / frame.sample_rate
            yield from resampler.frame(frame)
        yield from resampler.drain()

    def _frames(self, container: InputContainer, stream: av.AudioStream) -> Iterator[_Frame]:
        """The frames from the container's position on. A packet that fails is left out."""
        untimed, junk = container.format.name in UNTIMED, 0
        is_amr = stream.codec_context.name.startswith("amr")
        failure: av.FFmpegError | None = None  # since the last frame
        try:
            for packet in container.demux(stream):
                self._packet_bytes += packet.size
                if is_amr and 0 < packet.size <= _AMR_PAUSE:  # FFmpeg's decoder refuses these
                    rate = stream.codec_context.sample_rate
                    yield _Frame(_silent_frame("fltp", "mono", rate, rate // _AMR_FRAMES))
                    continue
                try:
                    frames = packet.decode()
                except av.FFmpegError as error:
                    failure = error
                    if not untimed:
                        self._broken.append(self._seconds)
                    elif self._seconds and not _TAG.search(bytes(packet)):
                        junk += packet.size
                    continue
                if packet.is_corrupt:
                    self._broken.append(self._seconds)
                unheard = junk * self._seconds / self._sound_bytes if junk else 0.0
                self._sound_bytes += packet.size
                for frame in frames:
                    if junk:  # junk with no audio after it is only a trailer
                        self._broken.append(self._seconds)
                    yield _Frame(frame, bool(junk or (failure and not untimed)), unheard)
                    junk, unheard, failure = 0, 0.0, None
        except av.FFmpegError as error:
            failure = error
            self._broken.append(self._seconds)
        if failure and not self._seconds:
            raise failure

    def _assess(self, container: InputContainer, stream: av.AudioStream) -> None:
        """Sets `damage` once the whole file has been read."""
        expected = self.expected_seconds or 0.0
        short = self._seconds < expected - _SHORTFALL
        if container.format.name in UNTIMED:  # the length may be a guess, so bytes must lack too
            short &= 8 * self._packet_bytes < 0.97 * expected * (stream.codec_context.bit_rate or 0)
        if short or self._broken:
            total = f" of {format_time(math.ceil(expected))}" if short else ""
            place = f" at {format_time(self._broken[0])}" if self._broken else ""
            self.damage = (
                f"{self._name} is cut short or damaged{place}: {format_time(self._seconds)}{total} "
                "could be decoded and was kept; copy the file again for the rest"
            )


def _next_frame(frames: Iterator[_Frame]) -> av.AudioFrame:
    try:
        return next(frames).audio
    except (StopIteration, av.FFmpegError):
        raise CannotSeekError from None


def _silent_frame(form: str, layout: av.AudioLayout | str, rate: int, count: int) -> av.AudioFrame:
    frame = av.AudioFrame(form, layout, count)
    frame.sample_rate = rate
    for plane in frame.planes:
        plane.update(bytes(plane.buffer_size))
    return frame


def _silence(seconds: float) -> Iterator[Block]:
    count, block = round(seconds * SAMPLE_RATE), 10 * SAMPLE_RATE
    for start in range(0, count, block):
        yield Block(np.zeros((min(block, count - start), 1), np.float32))


def _duration(container: InputContainer, stream: av.AudioStream) -> float | None:
    """Where the track should end. A container's length may be that of its video."""
    if container.format.name.startswith("amr"):  # FFmpeg's guess from the first frames' sizes
        return None
    alone = len(container.streams) == 1
    if container.format.name.startswith("matroska") and not alone:
        tag = re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", ""))
        end = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) if tag else None
        return end and end - (container.start_time or 0) / av.time_base
    if stream.duration and stream.time_base:
        return stream.duration * float(stream.time_base)
    if not (container.duration and alone):
        return None
    counts_from_zero = container.format.name.startswith("matroska")
    return (container.duration - (container.start_time or 0) * counts_from_zero) / av.time_base
