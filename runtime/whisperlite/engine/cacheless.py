"""A decoder converted from ONNX, which reads the whole sequence on every call."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..bundle import Manifest
from ..errors import OptionError
from .encoder import EncodedAudio
from .interpreter import GraphFile
from .pool import checkpoint
from .state import Branch, Floats, WindowState

NO_ATTENTION = (
    "a decoder converted from ONNX gives no attention, which word timestamps and live captions "
    "need; export from the checkpoint"
)


class CachelessDecoder:
    def __init__(self, file: GraphFile, manifest: Manifest) -> None:
        self._step = file.signature("decode")
        self._length = manifest.dims.n_text_ctx
        self._step.expect(tokens=(1, self._length), logits=(1, None, manifest.dims.n_vocab))

    def open(self, audio: EncodedAudio) -> WindowState:
        return _CachelessState(self, audio)

    def run(self, audio: EncodedAudio, branch: Branch) -> Floats:
        count = len(branch.tokens)
        rows = np.arange(count - branch.last, count, dtype=np.int32)
        # Attention is causal, so the padding is not seen.
        tokens = np.zeros((1, self._length), self._step.dtype("tokens"))
        tokens[0, :count] = branch.tokens
        checkpoint()
        self._step.run(tokens=tokens, hidden=audio.hidden[None], rows=rows)
        return np.array(self._step["logits"][0])


class _CachelessState(WindowState):
    def __init__(self, decoder: CachelessDecoder, audio: EncodedAudio) -> None:
        super().__init__(audio)
        self._decoder = decoder

    def score(self, branches: Sequence[Branch]) -> Floats:
        return np.concatenate([self._decoder.run(self.audio, branch) for branch in branches])

    def alignment(self, tokens: Sequence[int], rows: int, first: int = 0) -> Floats:
        raise OptionError(NO_ATTENTION)
