"""Any audio as 16 kHz mono float32, a block at a time."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, groupby, islice
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError, OptionError
from ..text.times import format_time
from .bleed import without_bleed
from .mixing import Block, mix, pick
from .samples import (
    SAMPLE_RATE,
    Resampler,
    Samples,
    as_floats,
    as_frame,
    by_channel,
    check_rate,
    checked,
)
from .sources import Audio as Audio
from .sources import name_of, named_errors, seekable_file
from .sources import quotable as quotable
from .track import Track
from .voices import VoiceFinder

if TYPE_CHECKING:
    from ..options import Options

# Blocks begin at multiples of this, so that `start` cannot change how one of them is mixed.
_BLOCK = 4 * SAMPLE_RATE


class Reader:
    """Iterate for blocks of the samples from `start` to `end`, in seconds.

    `channel` picks one, from 1; without it they are mixed. `damage` then says if some of the file
    was lost, and where, and `notes` has any other warnings. `name` is for messages.
    """

    def __init__(
        self,
        audio: Audio,
        sample_rate: int = SAMPLE_RATE,
        track: int | None = None,
        start: float = 0.0,
        end: float | None = None,
        channel: int | None = None,
    ) -> None:
        self.first = round(start * SAMPLE_RATE)
        self._end = sys.maxsize if end is None else round(end * SAMPLE_RATE)
        self.expected_seconds: float | None = None
        self.seconds = 0.0
        self.channel_count = 0  # known from the first block on
        self.damage: str | None = None
        self.notes: list[str] = []
        self._audio, self._rate, self._track, self._channel = audio, sample_rate, track, channel
        self._voices: VoiceFinder | None = None
        self._mutes_bleed = False
        self._source = name_of(audio)
        self.name = f"channel {channel} of {self._source}" if channel else self._source

    @classmethod
    def from_options(cls, audio: Audio, options: Options, mutes_bleed: bool = False) -> Reader:
        """The reader for what `options` select. It notes when it mixes different voices.

        With `mutes_bleed`, a channel is silent where it only hears the speakers of the others.
        """
        channels = options.channels
        if channels == "separate":
            raise OptionError("only transcription keeps channels separate; give a channel's number")
        channel = None if channels is None or channels == "mix" else channels
        start, end = float(options.start), None if options.end is None else float(options.end)
        reader = cls(audio, options.sample_rate, options.audio_track, start, end, channel)
        reader._voices = VoiceFinder() if channels is None else None
        reader._mutes_bleed = mutes_bleed
        return reader

    def __iter__(self) -> Generator[Samples, None, None]:
        audio, count = self._audio, 0
        blocks = self._array(audio) if isinstance(audio, np.ndarray) else self._file(audio)
        with named_errors(self._source), closing(blocks):
            for position, block in blocks:
                count = position + len(block.samples)
                self.seconds = min(count, self._end) / SAMPLE_RATE
                if count > self.first:
                    wanted = slice(max(0, self.first - position), self._end - position)
                    self._look_for_voices(checked(block.samples, self._source)[wanted])
                    if (samples := self._mono(block)[wanted]).size:
                        yield samples
                if count >= self._end:
                    return
        if not count:
            raise AudioError(f"{self._source} is empty: it holds no samples; check the recording")
        if count <= self.first:
            cause = self.damage or f"{self._source} lasts {format_time(self.seconds)}"
            raise AudioError(f"start is {format_time(self.first / SAMPLE_RATE)}, but {cause}")

    def head(self, size: int) -> Samples:
        """At least the first `size` samples, or all if there are fewer. The rest is not read."""
        with closing(iter(self)) as blocks:
            return fill(next(blocks, np.empty(0, np.float32)), blocks, size)

    def refuse_damage(self) -> None:
        """Raises the damage as an error, for a caller that has no use for part of a file."""
        if self.damage:
            raise AudioError(self.damage.replace(" and was kept", ""))

    def _mono(self, block: Block) -> Samples:
        if self._channel is None:
            return mix(block)
        if self._channel > self.channel_count:
            choice = f"choose 1 to {self.channel_count}" if self.channel_count > 1 else "it is mono"
            raise AudioError(f"{self._source} has no channel {self._channel}; {choice}")
        if self._mutes_bleed and max(2, self._channel) <= block.samples.shape[1]:
            return without_bleed(block.samples, self._channel - 1)
        return pick(block, self._channel)

    def _look_for_voices(self, channels: Samples) -> None:
        if self._voices is None:
            return
        self._voices.add(channels)
        if self._voices.found_several:
            self._voices = None
            self.notes.append(
                f"{self._source} has different voices on its channels, and mixing them garbles "
                "speech that overlaps; set channels to separate, or to one channel's number"
            )

    def _array(self, array: NDArray[Any]) -> Generator[tuple[int, Block], None, None]:
        check_rate(self._rate, self._source)
        channels = by_channel(array)
        self.expected_seconds, self.channel_count = len(channels) / self._rate, channels.shape[1]
        yield from _regrouped(_resampled(channels, self._rate), 0)

    def _file(
        self, audio: str | os.PathLike[str] | bytes | IO[bytes]
    ) -> Generator[tuple[int, Block], None, None]:
        with ExitStack() as stack:
            file = stack.enter_context(seekable_file(audio))
            if not file.read(1):
                return
            file.seek(-1, os.SEEK_CUR)
            start = (self.first - self.first % _BLOCK) / SAMPLE_RATE
            track = Track(file, self._source, self._track, start)
            pieces = stack.enter_context(closing(iter(track)))
            # PyAV swallows a KeyboardInterrupt that is raised while it reads. Python raises them
            # in the main thread only, so another one does the reading.
            worker = stack.enter_context(ThreadPoolExecutor(1))
            worker.submit(int).result()  # one interrupted while it starts would not be waited for
            opening = worker.submit(list, islice(pieces, 1)).result()
            self.channel_count = track.channel_count
            self.notes += track.notes
            blocks = _regrouped(chain(opening, pieces), track.skipped)
            while block := worker.submit(next, blocks, None).result():
                self.expected_seconds, self.damage = track.expected_seconds, track.damage_so_far
                yield block
            self.damage = track.damage


def _resampled(channels: NDArray[Any], rate: int) -> Iterator[Block]:
    """An array of [samples, channels] at 16 kHz, in pieces."""
    resampler = Resampler()
    for start in range(0, len(channels), _BLOCK):
        piece = checked(as_floats(channels[start : start + _BLOCK]), "the array")
        yield from [Block(piece)] if rate == SAMPLE_RATE else resampler.frame(as_frame(piece, rate))
    yield from resampler.drain()


def _regrouped(pieces: Iterable[Block], position: int) -> Iterator[tuple[int, Block]]:
    """Each block with its first sample's index. One also ends where the channels change."""
    for (names, _), run in groupby(pieces, lambda piece: (piece.names, piece.samples.shape[1])):
        parts, start = list[Samples](), position
        for samples, _ in run:
            while len(samples) >= (room := _BLOCK - position % _BLOCK):
                yield start, Block(np.concatenate([*parts, samples[:room]]), names)
                parts, samples = [], samples[room:]
                start = position = position + room
            parts.append(samples)
            position += len(samples)
        if position > start:
            yield start, Block(np.concatenate(parts), names)


def read_audio(
    audio: Audio, sample_rate: int = SAMPLE_RATE, *, audio_track: int | None = None
) -> Samples:
    """A whole recording as 16 kHz mono float32. A file that is cut short is an error."""
    reader = Reader(audio, sample_rate, audio_track)
    samples = np.concatenate(list(reader))
    reader.refuse_damage()
    return samples


def fill(buffer: Samples, blocks: Iterator[Samples], size: int) -> Samples:
    """`buffer`, extended to at least `size` samples or to the end of the audio."""
    parts, length = [buffer], len(buffer)
    while length < size and (block := next(blocks, None)) is not None:
        parts.append(block)
        length += len(block)
    return np.concatenate(parts)
