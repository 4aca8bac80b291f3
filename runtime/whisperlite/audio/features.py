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
# In products this small, BLAS keeps to one thread. Its others would spin on XNNPACK's cores.
_BLAS_ROWS = 8


class LogMel:
    def __init__(self, filters: NDArray[np.float32]) -> None:
        self._filters = np.ascontiguousarray(filters.T)
        self._hann = np.hanning(N_FFT + 1)[:-1]

    def __call__(self, samples: Samples, frames: int = N_FRAMES) -> NDArray[np.float32]:
        """[n_mels, frames]: the first frames of `samples` padded with silence to 30 s."""
        padded = np.zeros(min(len(samples) + 2 * N_FFT, N_SAMPLES), np.float32)
        padded[: len(samples)] = samples
        windows = sliding_window_view(np.pad(padded, N_FFT // 2, "reflect"), N_FFT)[::HOP][:-1]
        bins, bands = self._filters.shape
        mel = np.zeros((max(frames, len(windows)), bands), np.float32)
        for start in range(0, len(windows), _BLOCK):
            spectrum = np.fft.rfft(windows[start : start + _BLOCK] * self._hann)
            count = len(spectrum)
            power = np.zeros((count + -count % _BLAS_ROWS, bins), np.float32)
            power[:count] = np.square(np.abs(spectrum.astype(np.complex64)))
            filtered = power.reshape(-1, _BLAS_ROWS, bins) @ self._filters
            mel[start : start + count] = filtered.reshape(-1, bands)[:count]
        log = np.log10(np.maximum(mel.T, 1e-10, order="C"))
        features: NDArray[np.float32] = (np.maximum(log[:, :frames], log.max() - 8) + 4) / 4
        return features
