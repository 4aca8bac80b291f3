"""Samples to the encoder's hidden states."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..audio.features import HOP, N_FRAMES, ROW_SAMPLES, LogMel
from ..audio.samples import Samples
from ..bundle import Manifest, pooling
from .gpu import GpuFile
from .interpreter import GraphFile


@dataclass(frozen=True)
class EncodedAudio:
    hidden: NDArray[np.float32]  # [rows, n_state]
    bias: NDArray[np.float32]  # [rows]


class Encoder:
    def __init__(
        self, file: GraphFile | GpuFile, manifest: Manifest, log_mel: LogMel, lock: threading.Lock
    ) -> None:
        self.log_mel = log_mel
        self._lock = lock
        self._pooling = manifest.pooling
        self._static = manifest.windows
        names = [window.signature("encode") for window in self._static] or ["encode"]
        self._graphs = [file.signature(name) for name in names]
        self.max_samples = HOP * (self._static[-1].frames if self._static else N_FRAMES)
        for graph, window in zip(self._graphs, self._static, strict=False):
            graph.expect(hidden=(1, len(window.row_sizes), manifest.dims.n_state))
        if not self._static:
            self._positions = file.signature("positions").run()["positions"]
        # The stock encoder is the full window without a pass over the scores for a bias of zeros.
        has_stock = "serving_default" in file.signature_names and not self._static
        self._stock = file.signature("serving_default") if has_stock else None

    def rows(self, samples: Samples, fit: bool) -> int:
        return len(self._plan(samples, fit)[1])

    def _plan(self, samples: Samples, fit: bool) -> tuple[int, NDArray[np.int64]]:
        """Which graph to run, and the size of each of its rows."""
        needed = len(samples) if fit else self.max_samples
        for index, window in enumerate(self._static):
            if window.frames * HOP >= needed:
                return index, np.array(window.row_sizes)
        return 0, pooling.row_sizes(math.ceil(needed / ROW_SAMPLES), self._pooling)

    def __call__(self, samples: Samples, fit: bool) -> EncodedAudio:
        index, sizes = self._plan(samples, fit)
        bias = pooling.attention_bias(sizes, self._pooling)
        graph = self._graphs[index]
        if self._static:
            inputs = {"input_features": self.log_mel(samples, self._static[index].frames)[None]}
        elif self._stock and len(sizes) == len(self._positions):
            graph, inputs = self._stock, {"input_features": self.log_mel(samples)[None]}
        else:
            # Padding frames are all alike, so each pooled row needs only two of them.
            inputs = {
                "input_features": self.log_mel(samples, 2 * len(sizes))[None],
                "row_positions": pooling.pool(self._positions, sizes),
                "audio_bias": bias,
            }
        with self._lock:
            return EncodedAudio(graph.run(**inputs)["hidden"][0].copy(), bias)
