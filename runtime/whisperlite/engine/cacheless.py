"""A decoder converted from ONNX, which reads the whole sequence on every call."""

from __future__ import annotations

import threading
from collections.abc import Sequence

import numpy as np

from ..bundle import Manifest
from ..errors import OptionError
from .encoder import EncodedAudio
from .interpreter import GraphFile
from .state import Branch, Floats, WindowState
from .turns import stop_if_set

NO_ATTENTION = (
    "a decoder converted from ONNX gives no attention, which word timestamps and live captions "
    "need; export from the checkpoint"
)


class CachelessDecoder:
    def __init__(self, file: GraphFile, manifest: Manifest, lock: threading.Lock) -> None:
        self._step, self._lock = file.signature("decode"), lock
        self._length = manifest.dims.n_text_ctx
        self._step.expect(tokens=(1, self._length), logits=(1, None, manifest.dims.n_vocab))

    def open(self, audio: EncodedAudio, cancel: threading.Event | None = None) -> WindowState:
        return _CachelessState(self, audio, cancel)

    def run(self, audio: EncodedAudio, branch: Branch) -> Floats:
        count = len(branch.tokens)
        rows = np.arange(count - branch.last, count, dtype=np.int32)
        with self._lock:
            # Attention is causal, so the padding is not seen.
            tokens = np.zeros((1, self._length), self._step.dtype("tokens"))
            tokens[0, :count] = branch.tokens
            self._step.run(tokens=tokens, hidden=audio.hidden[None], rows=rows)
            return np.array(self._step["logits"][0])


class _CachelessState(WindowState):
    def __init__(
        self, decoder: CachelessDecoder, audio: EncodedAudio, cancel: threading.Event | None
    ) -> None:
        super().__init__(audio, cancel)
        self._decoder = decoder

    def score(self, branches: Sequence[Branch]) -> Floats:
        logits = []
        for branch in branches:
            stop_if_set(self.cancel)
            logits.append(self._decoder.run(self.audio, branch))
        return np.concatenate(logits)

    def alignment(self, tokens: Sequence[int], rows: int, first: int = 0) -> Floats:
        raise OptionError(NO_ATTENTION)
