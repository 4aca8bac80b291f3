"""Frames and arrays of any rate and sample format, as float32 at 16 kHz."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError
from .mixing import Block, mix

SAMPLE_RATE = 16000
LOWEST_RATE, HIGHEST_RATE = 1000, 768000

Samples = NDArray[np.float32]

MAX_CHANNELS = 64
_LOUDEST = 100  # 40 dB over full scale: no mix clips so far, but integers stored as floats do


class Resampler:
    """Converts consecutive pieces of one signal, whose format may change between pieces."""

    def __init__(self) -> None:
        self._format: tuple[str, str, int] | None = None
        self._resampler = av.AudioResampler()
        self._names: tuple[str, ...] = ()

    def frame(self, frame: av.AudioFrame) -> Iterator[Block]:
        if (form := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._format:
            yield from self.drain()
            # With threads of its own, a forked child that collects it would wait for them forever.
            self._resampler = av.AudioResampler("flt", None, SAMPLE_RATE, threads=1)
            names = tuple(channel.name for channel in frame.layout.channels)
            self._format, self._names = form, () if "NONE" in names else names
        frame.pts = None
        yield from map(self._block, self._resampler.resample(frame))

    def drain(self) -> Iterator[Block]:
        """What the filter still holds. The next frame then starts afresh."""
        if self._format:
            self._format = None
            yield from map(self._block, self._resampler.resample(None))

    def array(self, samples: Samples, rate: int) -> Iterator[Samples]:
        """As `frame`, for mono samples."""
        if rate == SAMPLE_RATE:
            yield samples
        elif samples.size:
            yield from map(mix, self.frame(as_frame(samples[:, None], rate)))

    def flush(self) -> Iterator[Samples]:
        """As `drain`, for mono samples."""
        return map(mix, self.drain())

    def _block(self, frame: av.AudioFrame) -> Block:
        return Block(frame.to_ndarray().reshape(frame.samples, -1), self._names)  # type: ignore[arg-type]


def mono_samples(array: NDArray[Any]) -> Samples:
    """An array of any accepted shape and type as mono float32, at its own rate."""
    return mix(Block(checked(as_floats(by_channel(array)), "the array")))


def by_channel(array: NDArray[Any]) -> NDArray[Any]:
    """A view of [samples], [samples, channels] or [channels, samples] as [samples, channels]."""
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        raise AudioError(
            f"the array is {array.dtype} with shape {array.shape}; give integer or float samples "
            "as [samples] or [samples, channels]"
        )
    if array.dtype.kind != "f" and array.itemsize == 8:
        raise AudioError(f"{array.dtype} has no usual audio scale; convert to int16 or float")
    if array.ndim == 1 or not array.size:
        return array.reshape(array.size, 1)
    if min(array.shape) > MAX_CHANNELS:
        raise AudioError(f"an array of shape {array.shape} has too many channels to be audio")
    return array.T if array.shape[0] <= array.shape[1] else array


def as_floats(array: NDArray[Any]) -> Samples:
    """A float32 copy, with integers scaled to ±1."""
    samples = array.astype(np.float32)
    if array.dtype.kind == "f":
        return samples
    half = 2.0 ** (8 * array.itemsize - 1)
    return samples / np.float32(half) - np.float32(array.dtype.kind == "u")


def as_frame(channels: Samples, rate: int) -> av.AudioFrame:
    """[samples, channels] as a frame whose channels have no names."""
    interleaved = np.ascontiguousarray(channels).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, "flt", f"{channels.shape[1]} channels")
    frame.sample_rate = rate
    return frame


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
