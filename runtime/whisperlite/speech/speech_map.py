"""Where a recording has a voice, some other sound, or a pause."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import thresholds as th
from ..audio.samples import SAMPLE_RATE
from .silero import CHUNK

Floats = NDArray[np.float32]

FRAME = CHUNK  # samples


def to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def _frames(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE / FRAME)


class Stretch(NamedTuple):
    """Part of a recording, in samples from the recording's start."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def seconds(self) -> float:
        return self.length / SAMPLE_RATE

    @property
    def times(self) -> tuple[float, float]:
        return round(self.start / SAMPLE_RATE, 3), round(self.end / SAMPLE_RATE, 3)

    def widened(self, seconds: float) -> Stretch:
        """Return it with that much added at each end. A negative time narrows it."""
        return Stretch(self.start - to_samples(seconds), self.end + to_samples(seconds))

    def within(self, other: Stretch) -> Stretch:
        """Return its part inside `other`, which has no length if they do not meet."""
        start, end = (min(max(sample, other.start), other.end) for sample in self)
        return Stretch(start, max(start, end))

    def without(self, parts: Iterable[Stretch]) -> list[Stretch]:
        """Return what is left of it when `parts`, which are in order, are taken out."""
        left, start = [], self.start
        for part in parts:
            left.append(Stretch(start, min(part.start, self.end)))
            start = max(start, part.end)
        return [stretch for stretch in (*left, Stretch(start, self.end)) if stretch.length > 0]


@dataclass(frozen=True, eq=False)
class SpeechMap:
    """The probability of a voice, and the level, of each 32 ms frame from sample `start` on.

    It is a value, which `Timeline` computes once. Every answer is on the recording's clock.
    """

    start: int
    voice: Floats
    level: Floats

    @property
    def extent(self) -> Stretch:
        return Stretch(self.start, self.start + len(self.voice) * FRAME)

    def voices(self, within: Stretch) -> list[Stretch]:
        """Return the stretches of voice, cut to `within`."""
        frames = self._slice(within)
        possible = frames.start + np.flatnonzero(self.voice[frames] >= th.POSSIBLE)
        runs = np.split(possible, np.flatnonzero(np.diff(possible) > _frames(th.BREATH)) + 1)
        return [
            Stretch(*(self.start + int(i) * FRAME for i in (run[0], run[-1] + 1))).within(within)
            for run in runs
            if (self.voice[run] >= th.LIKELY).sum() >= 2
        ]

    def voice_at(self, samples: NDArray[np.int64]) -> Floats:
        """Return the probability of a voice just after each sample, as the detector lags."""
        frames = (samples - self.start) // FRAME + 1
        return self.voice.take(frames, mode="clip") if self.voice.size else np.zeros(1, np.float32)

    def voiced_seconds(self, within: Stretch) -> float:
        """Return for how long a voice is likely."""
        return int((self.voice[self._slice(within)] >= th.LIKELY).sum()) * FRAME / SAMPLE_RATE

    def clear_seconds(self, within: Stretch) -> float:
        """Return for how long a voice is beyond doubt, which music and noise seldom reach."""
        return int((self.voice[self._slice(within)] >= th.CLEAR).sum()) * FRAME / SAMPLE_RATE

    def phrases(self, within: Stretch) -> list[Stretch]:
        """Return the voices that are clear for long enough to be no bark, sneeze or note."""
        return [voice for voice in self.voices(within) if self.clear_seconds(voice) >= th.SURE]

    def is_long_sound(self, within: Stretch, least: float) -> bool:
        """Return whether it has seconds of sound that is no voice, above the level `least`."""
        frames = self._slice(within)
        is_loud = (self.level[frames] > least) & (self.voice[frames] < th.POSSIBLE)
        return int(is_loud.sum()) >= _frames(th.LONG_SOUND) and self.has_sound(within)

    def voice_probability(self, within: Stretch) -> float:
        """Return the highest that lasts for two frames, as a single one is a click."""
        voice = self.voice[self._slice(within)]
        return float(np.minimum(voice[1:], voice[:-1]).max(initial=0))

    def loudness(self, within: Stretch) -> float:
        """Return the highest level that is held for a syllable, or for a shorter lone word."""
        loudest = np.sort(self.level[self._slice(within)])[-_frames(th.SYLLABLE) :]
        held = loudest[loudest > th.SILENT]
        return float(held[0]) if held.size else 0.0

    def has_sound(self, within: Stretch) -> bool:
        """Return whether it holds more than silence or steady noise."""
        return self.loudness(within) > th.STEADY * self._floor(within)

    def pauses(self, within: Stretch) -> list[Stretch]:
        """Return the stretches that have no voice, and are far quieter than the speech.

        The detector misses song and some whispers, so its word alone does not make a pause.
        """
        frames = self._slice(within)
        speech = max(map(self.loudness, self.voices(within)), default=self.loudness(within))
        quiet = min(max(th.STEADY * self._floor(within), th.FAINT * speech), th.LOUD * speech)
        is_quiet = (self.voice[frames] < th.UNVOICED) & (self.level[frames] <= quiet)
        edges = np.flatnonzero(np.diff(is_quiet, prepend=False, append=False))
        samples = self.start + (frames.start + edges) * FRAME
        samples[edges == 0], samples[edges == len(is_quiet)] = within
        return [Stretch(*pair).within(within) for pair in samples.reshape(-1, 2).tolist()]

    def quietest(self, within: Stretch) -> int:
        """Return the middle of the quietest syllable's length, which is a good place to cut."""
        frames, width = self._slice(within), _frames(th.SYLLABLE)
        energy = np.square(self.level[frames])
        if len(energy) < width:
            return (within.start + within.end) // 2
        best = int(np.convolve(energy, np.ones(width), "valid").argmin())
        return self.start + int(frames.start + best + width // 2) * FRAME

    def best_cut(self, within: Stretch) -> int:
        """Return the quietest place in the longest gap between voices, or failing that in all."""
        gaps = within.without(self.voices(within))
        return self.quietest(max(gaps, key=lambda gap: (gap.length, gap.start), default=within))

    def _floor(self, within: Stretch) -> float:
        levels = self.level[self._slice(within)]
        audible = np.sort(levels[levels > th.SILENT])
        return float(audible[audible.size // 10]) if audible.size else 0.0

    def _slice(self, within: Stretch) -> slice:
        first, end = (max(0, (sample - self.start + FRAME // 2) // FRAME) for sample in within)
        return slice(first, end)
