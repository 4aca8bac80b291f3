"""Noticing that a file's channels hold different voices, as those of a phone call do."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..speech.silero import CHUNK, CONTEXT, Memory, Silero

if TYPE_CHECKING:
    from .samples import Samples

_ALONE = 10**0.5  # a channel that is 10 dB over every other one has the sound to itself
_ECHO = 1  # chunks by which one sound may come earlier or later on another channel
_WORD = 6  # chunks of voice that a channel must have to itself in one block: 0.2 s
_ENOUGH = 30  # chunks that the detector needs to be sure that there is no voice: 1 s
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
        cut, levels = _in_chunks(channels)
        if len(self._peaks) != count:
            self._peaks = np.full((count, 1), _SILENT, np.float32)
        self._peaks = np.maximum(self._peaks, levels.max(axis=1, keepdims=True))
        for channel in {*range(count)} - self._voiced:
            # The second test finds the far end of a call, which may be much the quieter.
            alone = _stands_out(levels, channel) | _stands_out(levels / self._peaks, channel)
            if _has_word(cut[:, :, channel], levels[channel], alone):
                self._voiced.add(channel)


def has_voice(samples: Samples, over: Samples | None = None) -> bool:
    """Whether a channel has a voice, and one far louder than the channel `over` is then.

    In a block that is too short to tell, as a live one is, any such sound is taken for a voice.
    """
    other = np.zeros_like(samples) if over is None else over
    if len(samples) < _ENOUGH * CHUNK:
        return bool(np.linalg.norm(samples) > _ALONE * np.linalg.norm(other))
    cut, levels = _in_chunks(np.stack([samples, other], axis=1))
    return _has_word(cut[:, :, 0], levels[0], _stands_out(levels, 0))


def _in_chunks(channels: Samples) -> tuple[Samples, Samples]:
    """The samples as [chunks, samples, channels], and their levels as [channels, chunks]."""
    cut = channels[: len(channels) // CHUNK * CHUNK].reshape(-1, CHUNK, channels.shape[1])
    return cut, np.sqrt(np.einsum("tsc,tsc->ct", cut, cut) / CHUNK)


def _has_word(chunks: Samples, levels: Samples, among: NDArray[np.bool_]) -> bool:
    among = among & (levels > _SILENT)
    if among.sum() < _WORD:
        return False
    voiced = _voice_probabilities(chunks, _USUAL_LEVEL / levels.max()) > _VOICED
    return bool((among & voiced).sum() >= _WORD)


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
