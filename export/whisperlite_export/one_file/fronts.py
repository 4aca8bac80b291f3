"""What a one-file model is given, log-mel features or audio, and how much of it is recorded."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import numpy as np

from whisperlite.audio.features import HOP, N_FFT, N_FRAMES, N_SAMPLES, ROW_SAMPLES, ROW_SECONDS
from whisperlite.bundle.manifest import AUDIO_ROWS

from ..checkpoint.vocabulary import mel_filters
from ..graph.ir import Graph, Tensor
from ..whisper.dense import Dense

_STRIP = 80  # samples; it divides both the hop and the frame
_FLOOR = 1e-10
_SPEECH_RANGE = 2.0  # decades of power: speech stays within 20 dB of its peak


class Sound(NamedTuple):
    """A window's input. `rows` come before the padding, and `speech` is their seconds of speech."""

    source: Tensor
    rows: Tensor
    speech: Tensor


class Front(Protocol):
    """`source` has `rate` entries on axis 2 for each audio row, and `extra` more."""

    rate: int
    extra: int

    def features(self, g: Graph, part: Tensor) -> Tensor:
        """[1, n_mels, frames], of the first part of the source."""


def _recorded_rows(g: Graph, differences: Tensor) -> Tensor:
    """Past the last of [1, 1500] that is above 0."""
    numbers = np.arange(1, AUDIO_ROWS + 1, dtype=np.float32)[None]
    last = g.max(g.select(g.less(0.0, differences), numbers, 0.0), 1)
    return g.cast(g.reshape(last, 1), np.int32)


class FeatureFront:
    """Padding is whatever equals the final frame, so an app may fill it with any constant."""

    rate, extra = 2, 0

    def measure(self, g: Graph, given: Tensor) -> Sound:
        apart = g.max(g.unary("ABS", g.sub(given, g.slice(given, 2, N_FRAMES - 1, 1))), 1)
        differences, levels = (
            g.reshape(g.max(g.reshape(frames, AUDIO_ROWS, 2), 1), 1, AUDIO_ROWS)
            for frames in (apart, g.mul(g.max(given, 1), 4.0))
        )
        loud = g.cast(g.less(g.sub(g.max(levels, 1), _SPEECH_RANGE), levels), np.float32)
        seconds = g.mul(g.reshape(g.sum(loud, 1), 1), ROW_SECONDS)
        return Sound(given, _recorded_rows(g, differences), seconds)

    def features(self, g: Graph, part: Tensor) -> Tensor:
        return part


class AudioFront:
    """The spectrum is a strided convolution with the windowed DFT, of the part that is heard."""

    rate, extra = ROW_SAMPLES // _STRIP, (N_FFT - HOP) // _STRIP

    def __init__(self, n_mels: int) -> None:
        bins = N_FFT // 2 + 1
        waves = np.fft.rfft(np.diag(np.hanning(N_FFT + 1)[:-1])).T
        kernel = np.concatenate([waves.real, waves.imag]).reshape(2 * bins, 1, -1, _STRIP)
        self._spectrum = Dense(kernel, np.zeros(2 * bins), stride=HOP // _STRIP)
        self._bands = Dense(np.tile(mel_filters(n_mels), 2), np.zeros(n_mels))

    @staticmethod
    def recorded_rows(g: Graph, samples: Tensor) -> Tensor:
        """How many rows come before the zeros that pad `samples`."""
        peaks = g.max(g.unary("ABS", g.reshape(samples, AUDIO_ROWS, ROW_SAMPLES)), 1)
        return _recorded_rows(g, g.reshape(peaks, 1, AUDIO_ROWS))

    @staticmethod
    def source(g: Graph, samples: Tensor) -> Tensor:
        """30 s of samples, in the strips that `features` takes."""
        # Frames are centred, so each end is mirrored.
        half = N_FFT // 2
        flat = g.reshape(samples, N_SAMPLES)
        ends = np.arange(half, 0, -1), np.arange(N_SAMPLES - 2, N_SAMPLES - 2 - half + HOP, -1)
        before, after = (g.gather(flat, end) for end in ends)
        return g.reshape(g.concat([before, flat, after], 0), 1, 1, -1, _STRIP)

    def features(self, g: Graph, part: Tensor) -> Tensor:
        spectrum = self._spectrum(g, part)
        power = g.reshape(g.mul(spectrum, spectrum), 1, -1, spectrum.shape[3])
        mel = _decades(g, self._bands(g, power))
        floor = g.sub(g.max(g.max(mel, 2), 1), 8.0)
        return g.transpose(g.add(g.mul(g.binary("MAXIMUM", mel, floor), 0.25), 1.0), 0, 2, 1)


def _decades(g: Graph, power: Tensor) -> Tensor:
    return g.mul(g.unary("LOG", g.binary("MAXIMUM", power, _FLOOR)), 1 / math.log(10))
