"""The audio that has arrived and is still needed, with its speech map."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from .. import thresholds as th
from ..audio.samples import SAMPLE_RATE, Samples
from .silero import CONTEXT, Memory, Silero
from .speech_map import FRAME, Floats, SpeechMap, Stretch, to_samples

_RUMBLE = 64  # samples; taking their mean away filters out what lies under about 100 Hz


@cache
def _silero() -> Silero:
    return Silero()


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The `audio` of a `window`, with the speech map around it. `is_last` means none follows."""

    window: Stretch
    audio: Samples
    speech: SpeechMap
    is_last: bool

    def samples(self, stretch: Stretch) -> Samples:
        return self.audio[stretch.start - self.window.start : stretch.end - self.window.start]


class Timeline:
    """Maps each frame once, as it arrives. The map does not depend on how the audio is chunked.

    `start` is the place of the first sample on the recording's clock.
    """

    def __init__(self, start: int = 0) -> None:
        nothing = np.empty(0, np.float32)
        self.speech = SpeechMap(start, nothing, nothing)
        self._samples: Samples = nothing
        self._context = np.zeros(CONTEXT, np.float32)
        self._memory = Memory.empty(to_samples(th.DETECTOR_MEMORY) // FRAME)
        self._gain = SlidingGain()

    @classmethod
    def of(cls, samples: Samples) -> Timeline:
        timeline = cls()
        timeline.extend(samples)
        return timeline

    @property
    def extent(self) -> Stretch:
        return Stretch(self.speech.start, self.speech.start + len(self._samples))

    def samples(self, stretch: Stretch) -> Samples:
        return self._samples[stretch.start - self.speech.start : stretch.end - self.speech.start]

    def excerpt(self, window: Stretch) -> Excerpt:
        """Return a part that later audio does not change, so that any thread may use it."""
        return Excerpt(window, self.samples(window), self.speech, window.end == self.extent.end)

    def extend(self, samples: Samples) -> None:
        old, audio = self.speech, np.concatenate([self._samples, samples])
        new = audio[len(old.voice) * FRAME : len(audio) // FRAME * FRAME]
        if new.size:
            levels = _levels(new)
            voice, self._memory = _silero().advance(
                np.concatenate([self._context, new]), self._gain(levels), self._memory
            )
            self._context = new[-CONTEXT:]
            self.speech = SpeechMap(
                old.start, np.concatenate([old.voice, voice]), np.concatenate([old.level, levels])
            )
        self._samples = audio

    def forget(self, before: int) -> None:
        """Drop what lies before that sample, so that memory stays flat."""
        old = self.speech
        count = max(0, before - old.start) // FRAME
        self.speech = SpeechMap(old.start + count * FRAME, old.voice[count:], old.level[count:])
        self._samples = self._samples[count * FRAME :]


class SlidingGain:
    """Raises faint audio to the detector's usual level, from the frames so far alone.

    The gain falls at once for a loud sound and then recovers, so that a quiet voice after one is
    found. Nothing is turned down.
    """

    def __init__(self) -> None:
        self._recent = [0.0, 0.0]
        self._peak = th.SILENT

    def __call__(self, levels: Floats) -> Floats:
        decay, gains = 10 ** (-th.GAIN_RELEASE / 20 * FRAME / SAMPLE_RATE), []
        for level in levels.tolist():
            held = min(level, *self._recent)  # a click is not held
            self._recent = [self._recent[1], level]
            self._peak = max(held, self._peak * decay, th.SILENT)
            gains.append(th.DETECTOR_LEVEL / max(level, self._peak))
        return np.maximum(np.array(gains, np.float32), 1)


def _levels(samples: Samples) -> Floats:
    """Return each frame's RMS, without what is too low for a voice: an offset, wind or a bump."""
    blocks = samples.reshape(-1, _RUMBLE)
    means = np.einsum("bs->b", blocks) / _RUMBLE
    frames = (blocks - means[:, None]).reshape(-1, FRAME)
    return np.asarray(np.sqrt(np.einsum("fs,fs->f", frames, frames) / FRAME))
