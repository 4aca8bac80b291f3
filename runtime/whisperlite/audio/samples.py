"""Frames and arrays of any rate and layout, as 16 kHz mono float32."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError

SAMPLE_RATE = 16000
LOWEST_RATE, HIGHEST_RATE = 1000, 768000

Samples = NDArray[np.float32]

MAX_CHANNELS = 64
_LOUDEST = 100  # 40 dB over full scale: no mix clips so far, but integers stored as floats do
_CANCELLED = 0.05  # of the loudest channel's energy; two unrelated channels keep 0.25 or more


class Downmix:
    """The mean of the channels, or the loudest one where the mean would cancel the sound."""

    def __init__(self) -> None:
        self._energies: NDArray[np.float64] = np.zeros(1)  # so far: the mean's, then each channel's

    def __call__(self, channels: Samples) -> Samples:
        """Of [samples, channels]. FFmpeg's own float downmix is 3 dB louder than the channels."""
        count = channels.shape[1]
        if count == 1:
            return channels[:, 0]
        mean: Samples = channels.mean(axis=1)
        if len(self._energies) != count + 1:
            self._energies = np.zeros(count + 1)
        self._energies += [np.square(mean).sum(), *np.einsum("sc,sc->c", channels, channels)]
        loudest = int(self._energies[1:].argmax())
        least = _CANCELLED * (2 / count) ** 2 * self._energies[1 + loudest]
        return np.ascontiguousarray(channels[:, loudest]) if self._energies[0] < least else mean


class Resampler:
    """Converts consecutive pieces of one signal, whose format may change between pieces."""

    def __init__(self) -> None:
        self._format: tuple[str, str, int] | None = None
        self._resampler = av.AudioResampler()
        self._downmix = Downmix()

    def frame(self, frame: av.AudioFrame) -> Iterator[Samples]:
        if (form := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._format:
            yield from self.flush()
            # With threads of its own, a forked child that collects it would wait for them forever.
            self._format, self._resampler = (
                form,
                av.AudioResampler("flt", None, SAMPLE_RATE, threads=1),
            )
        frame.pts = None
        yield from map(self._mono, self._resampler.resample(frame))

    def array(self, samples: Samples, rate: int) -> Iterator[Samples]:
        if rate == SAMPLE_RATE:
            yield samples
        elif samples.size:
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate = rate
            yield from self.frame(frame)

    def flush(self) -> Iterator[Samples]:
        if self._format:
            self._format = None
            yield from map(self._mono, self._resampler.resample(None))

    def _mono(self, frame: av.AudioFrame) -> Samples:
        return self._downmix(frame.to_ndarray().reshape(frame.samples, -1))  # type: ignore[arg-type]


def mono_samples(array: NDArray[Any]) -> Samples:
    """[samples], [samples, channels] or [channels, samples] as mono, integers scaled to ±1."""
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        raise AudioError(
            f"the array is {array.dtype} with shape {array.shape}; give integer or float samples "
            "as [samples] or [samples, channels]"
        )
    samples = array.astype(np.float32)
    if array.dtype.kind != "f":
        half = 2.0 ** (8 * array.itemsize - 1)
        if array.itemsize == 8:
            raise AudioError(f"{array.dtype} has no usual audio scale; convert to int16 or float")
        samples = samples / np.float32(half) - np.float32(array.dtype.kind == "u")
    checked(samples, "the array")
    if samples.ndim == 1 or not samples.size:
        return samples.ravel()
    if min(samples.shape) > MAX_CHANNELS:
        raise AudioError(f"an array of shape {array.shape} has too many channels to be audio")
    return Downmix()(samples.T if samples.shape[0] <= samples.shape[1] else samples)


def checked(samples: Samples, name: str) -> Samples:
    peak = np.abs(samples).max(initial=0)
    if not np.isfinite(peak):
        raise AudioError(f"{name} holds NaN or infinite samples; repair the audio")
    if peak > _LOUDEST:
        raise AudioError(
            f"{name} has float samples up to {peak:.0f}, but their range is -1 to 1; if they are "
            "at int16 scale, divide them by 32768"
        )
    return samples


def check_rate(rate: int, name: str) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise AudioError(
            f"{name} has a sample rate of {rate} Hz; give {LOWEST_RATE} to {HIGHEST_RATE} Hz"
        )
