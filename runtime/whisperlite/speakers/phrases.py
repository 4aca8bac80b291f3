"""A recording as phrases: up to 3 s of one voice each, with an embedding of that voice.

The segmentation model alone misses many changes of speaker, most of all between like voices. So
each of its voices is also cut at its pauses, and every part is judged by its own embedding. No
audio is embedded twice, which is most of the cost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..audio.features import HOP
from ..audio.samples import SAMPLE_RATE, Samples
from ..results import Segment
from .models import CHUNK, Floats, SpeakerModels

FRAME_RATE = SAMPLE_RATE // HOP

# All in frames of 10 ms.
_CHUNK = CHUNK // HOP
_SEAM = 200  # a chunk ends at the quietest moment of its last 2 s
_CONTEXT = 100  # that the segmentation hears before a chunk's own audio
_PAUSE = 25  # longer than the closure of a consonant
_BRIEFEST = 20  # of a voice that is worth an embedding
_SHORT = 70  # no cut leaves less: an embedding of under 0.7 s says little
_LONG = 300  # a longer stretch may well hold a change of speaker

# The segmentation bridges pauses, and a room's tone would pass for another speaker. In read speech,
# such a part is about 40 dB under the rest of its voice.
_SILENT = 3 * np.log(10)  # 30 dB, in log energy
_LOUD = 80  # the percentile of loudness that is compared

Frames = NDArray[np.intp]


class Chunk(NamedTuple):
    """`samples` begin at frame `first` of the audio. `own` are the frames of them to describe."""

    samples: Samples
    first: int
    own: slice


class Phrase(NamedTuple):
    """`spans` are (start, end) in frames, and include speech over others. `seconds` is the time
    that the voice had to itself, which `embedding` describes. Phrases of one `chunk` have the same
    `voice` if the segmentation took them for one person."""

    spans: list[tuple[int, int]]
    seconds: float
    embedding: Floats
    chunk: int
    voice: int


class Chunker:
    """Takes 16 kHz blocks of any size, and gives chunks. It holds 10 s of audio between calls."""

    def __init__(self, first_sample: int = 0) -> None:
        self._samples: Samples = np.empty(0, np.float32)
        self._first = first_sample // HOP  # the frame at which `_samples` begin
        self._done = 0  # frames of them that an earlier chunk has described

    def feed(self, block: Samples) -> list[Chunk]:
        self._samples, chunks = np.concatenate([self._samples, block]), []
        while len(self._samples) > CHUNK:
            samples = self._samples[:CHUNK].copy()
            end = _CHUNK - _SEAM + int(_loudness(samples)[-_SEAM:].argmin())
            chunks.append(Chunk(samples, self._first, slice(self._done, end)))
            step, self._done = end - _CONTEXT, _CONTEXT
            self._samples, self._first = self._samples[step * HOP :], self._first + step
        return chunks

    def finish(self) -> list[Chunk]:
        end = len(self._samples) // HOP
        return [Chunk(self._samples, self._first, slice(self._done, end))] * (end > self._done)


def phrases_in(
    chunk: Chunk, models: SpeakerModels, before_call: Callable[[], None] = lambda: None
) -> list[Phrase]:
    """Return a chunk's phrases. `before_call` runs before each embedding, and may raise."""
    peak = np.abs(chunk.samples).max()
    if not peak:
        return []
    samples = chunk.samples / peak  # the filter banks have a floor, which quiet speech would meet
    voices = np.zeros((len(samples) // HOP, 3), bool)
    voices[chunk.own] = models.voices(samples)[chunk.own]
    if not voices.any():
        return []
    banks, loudness, phrases = models.filter_banks(samples), _loudness(samples), []
    for voice, speaks in enumerate(voices.T):
        alone = np.flatnonzero(speaks & (voices.sum(axis=1) == 1))
        if len(alone) < _BRIEFEST:
            continue
        floor, spoken = np.percentile(loudness[alone], _LOUD) - _SILENT, np.flatnonzero(speaks)
        parts = [p for p in _cut(alone, loudness) if np.percentile(loudness[p], _LOUD) > floor]
        shares = np.split(spoken, np.searchsorted(spoken, [part[0] for part in parts[1:]]))
        for part, share in zip(parts, shares, strict=False):
            before_call()
            spans, embedding = _spans(chunk.first + share), models.embedding(banks[part])
            phrases.append(Phrase(spans, len(part) / FRAME_RATE, embedding, chunk.first, voice))
    return phrases


def with_words(phrases: Sequence[Phrase], segments: Sequence[Segment]) -> list[Phrase]:
    """Return the phrases in which a word was written, so that music or laughter is no speaker."""
    times = np.array([(w.start, w.end) for s in segments for w in s.words]).reshape(-1, 2)
    starts, ends = np.sort(times.T) * FRAME_RATE
    return [
        phrase
        for phrase in phrases
        if starts.searchsorted(phrase.spans[-1][1]) > ends.searchsorted(phrase.spans[0][0])
    ]


def _cut(frames: Frames, loudness: Floats) -> Iterator[Frames]:
    """Yield the frames in parts, cut at pauses, and a long part also where it is quietest."""
    places = np.arange(_SHORT, len(frames) - _SHORT + 1)
    gaps = frames[places] - frames[places - 1] - 1
    if gaps.max(initial=0) >= _PAUSE:
        place = places[gaps.argmax()]
    elif len(frames) > _LONG:
        place = places[loudness[frames[places]].argmin()]
    else:
        yield frames
        return
    yield from _cut(frames[:place], loudness)
    yield from _cut(frames[place:], loudness)


def _loudness(samples: Samples) -> Floats:
    """Return the mean log energy over the length of a pause, around each frame."""
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    energies = np.log(np.einsum("fs,fs->f", frames, frames) + 1e-6)
    padded = np.pad(energies, _PAUSE // 2, "edge")
    return np.convolve(padded, np.full(_PAUSE, 1 / _PAUSE, np.float32), "valid")


def _spans(frames: Frames) -> list[tuple[int, int]]:
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs]
