"""Muting a microphone where all that it hears is a person at another one.

Level alone cannot tell: the quiet end of a call may talk over the loud one. But bleed is the other
channel's sound, only fainter, so that channel predicts its spectrum. A second voice has energy at
times and pitches where the first has none.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .samples import Samples

_STEP = 256  # samples between spectra, which are twice as long
_BINS = 4  # of a spectrum in each band: 125 Hz
_LOUDER = 2.0  # in power; a channel that is 3 dB louder is nearer to the speaker
_MARGIN = 4.0  # in power; a room makes bleed differ by 6 dB from its prediction
_ECHO = 0.6  # of a sound's power is left a step later, where 60 dB take 0.45 s to die away
_AROUND = 16  # steps on either side that decide together: 0.25 s, about a syllable
_UNEXPLAINED = 0.3  # of a channel's sound; with more, it has one of its own
_CHANCE = 0.4  # of the time; a second voice that talks throughout seems to be bleed for less
_FLOOR = 10  # the percentile of a band's power that is taken for steady noise

Powers = NDArray[np.float64]  # [steps, bands]


def without_bleed(channels: Samples, index: int) -> Samples:
    """Return one of a few seconds of [samples, channels], silent where it holds only bleed.

    The loudest channel is never muted, so every sound stays on at least one.
    """
    powers = [_powers(channel) for channel in channels.T]
    own = powers.pop(index)
    level = _smoothed(own.sum(axis=1))
    predicted, is_quieter = np.zeros_like(own), np.zeros(len(own), bool)
    for other in powers:
        is_louder = _smoothed(other.sum(axis=1)) > _LOUDER * level
        if is_louder.any():
            predicted += _bleed(own, other, is_louder)
            is_quieter |= is_louder
    noise = np.percentile(own, _FLOOR, axis=0)
    # Amplitudes are summed, and not powers, so that one band in which a room rings decides nothing.
    unexplained = np.sqrt(np.maximum(0, own - _MARGIN * (predicted + noise))).sum(axis=1)
    is_own = _smoothed(unexplained) > _UNEXPLAINED * _smoothed(np.sqrt(own).sum(axis=1))
    is_bleed = is_quieter & ~is_own
    if is_bleed.sum() <= _CHANCE * is_quieter.sum():
        return np.ascontiguousarray(channels[:, index])
    gains = np.interp(np.arange(len(channels)) / _STEP, np.arange(len(own)), ~is_bleed)
    return channels[:, index] * gains.astype(np.float32)


def _bleed(own: Powers, other: Powers, is_louder: NDArray[np.bool_]) -> Powers:
    """Return the power that `other` and its echo account for, from each band's usual ratio."""
    echoed = other.copy()
    for step in range(1, len(echoed)):
        echoed[step] = np.maximum(echoed[step], _ECHO * echoed[step - 1])
    source, heard = echoed[is_louder], own[is_louder]
    ratios = np.where(source >= np.median(source, axis=0), heard / (source + 1e-20), np.nan)
    return np.asarray(echoed * np.nanmedian(ratios, axis=0))


def _powers(samples: Samples) -> Powers:
    frames = sliding_window_view(np.pad(samples, _STEP), 2 * _STEP)[::_STEP]
    spectra = np.abs(np.fft.rfft(frames * np.hanning(2 * _STEP))[:, 1:]) ** 2
    return np.asarray(spectra.reshape(len(frames), -1, _BINS).sum(axis=2))


def _smoothed(values: Powers) -> Powers:
    return np.convolve(np.pad(values, _AROUND), np.ones(2 * _AROUND + 1), "valid")
