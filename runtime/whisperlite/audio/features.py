"""Whisper's log-mel features."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .samples import Samples

N_FFT = 400
HOP = 160
N_FRAMES = 3000
N_SAMPLES = N_FRAMES * HOP
ROW_SAMPLES = 2 * HOP  # the encoder halves the frame rate
ROW_SECONDS = 0.02

_BLOCK = 256  # frames whose spectra fit in the CPU's cache


class LogMel:
    def __init__(self, filters: NDArray[np.float32]) -> None:
        # The filters are sparse. Summing their few taps also avoids BLAS, whose idle threads
        # would spin on the cores that the interpreter needs next.
        taps = filters != 0
        taps[:, 0] = True  # so that no band is empty
        bands, self._bins = np.nonzero(taps)
        self._weights = filters[taps]
        self._band_starts = np.flatnonzero(np.diff(bands, prepend=-1))
        self._hann = np.hanning(N_FFT + 1)[:-1]

    def __call__(self, samples: Samples, frames: int = N_FRAMES) -> NDArray[np.float32]:
        """[n_mels, frames]: the first frames of `samples` padded with silence to 30 s."""
        padded = np.zeros(min(len(samples) + 2 * N_FFT, N_SAMPLES), np.float32)
        padded[: len(samples)] = samples
        windows = sliding_window_view(np.pad(padded, N_FFT // 2, "reflect"), N_FFT)[::HOP][:-1]
        mel = np.zeros((len(self._band_starts), max(frames, len(windows))), np.float32)
        for start in range(0, len(windows), _BLOCK):
            spectrum = np.fft.rfft(windows[start : start + _BLOCK] * self._hann)
            power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32)
            bands = np.add.reduceat(power[:, self._bins] * self._weights, self._band_starts, axis=1)
            mel[:, start : start + len(bands)] = bands.T
        log = np.log10(np.maximum(mel, 1e-10))
        features: NDArray[np.float32] = (np.maximum(log[:, :frames], log.max() - 8) + 4) / 4
        return features
