"""Samples to the encoder's hidden states."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..audio.features import HOP, N_FRAMES, ROW_SAMPLES, LogMel
from ..audio.samples import Samples
from ..bundle import Manifest, pooling
from .gpu import GpuFile
from .interpreter import GraphFile
from .pool import checkpoint


@dataclass(frozen=True)
class EncodedAudio:
    hidden: NDArray[np.float32]  # [rows, n_state]
    bias: NDArray[np.float32]  # [rows]
    sizes: NDArray[np.int64] | None = None  # [rows]: for how many of the full window's each stands

    @property
    def row_edges(self) -> NDArray[np.int64]:
        """Where each row starts among the full window's rows, and where the last ends."""
        sizes = np.ones(len(self.bias), np.int64) if self.sizes is None else self.sizes
        return np.concatenate([[0], sizes.cumsum()])


def max_samples(manifest: Manifest) -> int:
    return HOP * (manifest.windows[-1].frames if manifest.windows else N_FRAMES)


class Encoder:
    def __init__(self, file: GraphFile | GpuFile, manifest: Manifest, log_mel: LogMel) -> None:
        self.log_mel = log_mel
        self._pooling = manifest.pooling
        self._static = manifest.windows
        names = [window.signature("encode") for window in self._static] or ["encode"]
        self._graphs = [file.signature(name) for name in names]
        self.max_samples = max_samples(manifest)
        for graph, window in zip(self._graphs, self._static, strict=False):
            graph.expect(hidden=(1, len(window.row_sizes), manifest.dims.n_state))
        if not self._static:
            self._positions = file.signature("positions").run()["positions"]

    def rows(self, samples: Samples, fit: bool) -> int:
        return len(self._plan(samples, fit)[1])

    def _plan(self, samples: Samples, fit: bool) -> tuple[int, NDArray[np.int64]]:
        """Which graph to run, and the size of each of its rows."""
        needed = len(samples) if fit else self.max_samples
        for index, window in enumerate(self._static):
            if window.frames * HOP >= needed:
                return index, np.array(window.row_sizes)
        return 0, pooling.row_sizes(math.ceil(needed / ROW_SAMPLES), self._pooling)

    def __call__(self, samples: Samples, fit: bool, pauses: Sequence[range] = ()) -> EncodedAudio:
        """An elastic graph also pools `pauses`, which are ranges of rows."""
        index, sizes = self._plan(samples, fit)
        kept = np.arange(len(sizes))
        if not self._static:
            sizes, kept = pooling.with_pauses_pooled(sizes, pauses, self._pooling)
        bias = pooling.attention_bias(sizes, self._pooling)
        graph = self._graphs[index]
        if self._static:
            inputs = {"input_features": self.log_mel(samples, self._static[index].frames)[None]}
        else:
            # Frames of padding or a pause are all alike, so a pooled row needs only two of them.
            frames = np.stack([2 * kept, 2 * kept + 1], axis=1).ravel()
            inputs = {
                "input_features": self.log_mel(samples, frames[-1] + 1).take(frames, 1)[None],
                "row_positions": pooling.pool(self._positions, sizes, self._pooling),
                "audio_bias": bias,
            }
        checkpoint()
        return EncodedAudio(graph.run(**inputs)["hidden"][0].copy(), bias, sizes)
