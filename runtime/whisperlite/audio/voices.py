"""Noticing that a file's channels hold different voices, as those of a phone call do."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..speech.silero import CHUNK, CONTEXT, Memory, Silero
from .samples import Samples

_ALONE = 10**0.5  # a channel that is 10 dB over every other one has the sound to itself
_ECHO = 1  # chunks by which one sound may come earlier or later on another channel
_WORD = 6  # chunks of voice that a channel must have to itself in one block: 0.2 s
_VOICED = 0.5  # Silero's own threshold
_USUAL_LEVEL = 0.1  # Silero misses faint speech, so the loudest chunk is brought to this
_SILENT = 1e-3  # 60 dB under full scale


class VoiceFinder:
    """Takes blocks of a few seconds, and finds the channels that have a voice of their own.

    Ordinary stereo is ruled out by its levels alone, so the voice detector seldom runs.
    """

    def __init__(self) -> None:
        self._voiced: set[int] = set()
        self._peaks: Samples = np.empty((0, 1), np.float32)  # each channel's highest level so far

    @property
    def found_several(self) -> bool:
        return len(self._voiced) > 1

    def add(self, channels: Samples) -> None:
        """`channels` is [samples, channels] at 16 kHz."""
        chunks, count = len(channels) // CHUNK, channels.shape[1]
        if count == 1 or chunks < _WORD or self.found_several:
            return
        cut = channels[: chunks * CHUNK].reshape(chunks, CHUNK, count)
        levels = np.sqrt(np.einsum("tsc,tsc->ct", cut, cut) / CHUNK)
        if len(self._peaks) != count:
            self._peaks = np.full((count, 1), _SILENT, np.float32)
        self._peaks = np.maximum(self._peaks, levels.max(axis=1, keepdims=True))
        for channel in {*range(count)} - self._voiced:
            # The second test finds the far end of a call, which may be much the quieter.
            alone = _stands_out(levels, channel) | _stands_out(levels / self._peaks, channel)
            alone &= levels[channel] > _SILENT
            if alone.sum() < _WORD:
                continue
            gain = _USUAL_LEVEL / levels[channel].max()
            if (alone & (_voice_probabilities(cut[:, :, channel], gain) > _VOICED)).sum() >= _WORD:
                self._voiced.add(channel)


def _stands_out(levels: Samples, channel: int) -> NDArray[np.bool_]:
    """The chunks in which a channel is far louder than all the others are around then."""
    others = np.pad(np.delete(levels, channel, axis=0).max(axis=0), _ECHO, "edge")
    nearby = sliding_window_view(others, 2 * _ECHO + 1).max(axis=1)
    return np.asarray(levels[channel] > _ALONE * nearby)


def _voice_probabilities(chunks: Samples, gain: float) -> Samples:
    samples, gains = np.pad(chunks.ravel(), (CONTEXT, 0)), np.full(len(chunks), gain, np.float32)
    return _silero().advance(samples, gains, Memory.empty(2 * len(chunks)))[0]


@cache
def _silero() -> Silero:
    return Silero()
