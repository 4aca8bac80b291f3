"""A window's state: a value that its caller holds, and asks for logits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .encoder import EncodedAudio

Floats = NDArray[np.float32]


class Branch(NamedTuple):
    """A sequence, whose `last` tokens' logits are wanted.

    Its tokens from position `mask_from` on attend only to `audio_rows`, if those are given.
    """

    tokens: Sequence[int]
    last: int = 1
    mask_from: int = 0
    audio_rows: range | None = None


class WindowState(ABC):
    """One window's encoded audio, with all that the decoder has computed from it.

    States of one decoder do not disturb each other.
    """

    def __init__(self, audio: EncodedAudio) -> None:
        self.audio = audio
        self._kept: dict[tuple[int, ...], Floats] = {}

    @abstractmethod
    def score(self, branches: Sequence[Branch]) -> Floats:
        """[wanted tokens of all branches, n_vocab]: what follows each of them."""

    @abstractmethod
    def alignment(self, tokens: Sequence[int], rows: int, first: int = 0) -> Floats:
        """[alignment heads, tokens from `first` on, rows]: scores on the first audio rows."""

    def logits(self, sequences: Sequence[Sequence[int]], last: int = 1) -> Floats:
        """[sequences, last, n_vocab]: what follows each of every sequence's last tokens."""
        if len(sequences) == last == 1 and (key := tuple(sequences[0])) in self._kept:
            return self._kept[key][None, None].copy()
        branches = [Branch(tokens, last) for tokens in sequences]
        return self.score(branches).reshape(len(sequences), last, -1)

    def keep(self, *prompts: Sequence[int]) -> Floats:
        """[prompts, n_vocab], which `logits` then gives again without running the head."""
        if new := [tuple(prompt) for prompt in prompts if tuple(prompt) not in self._kept]:
            self._kept.update(zip(new, self.score([Branch(p) for p in new]), strict=True))
        return np.array([self._kept[tuple(prompt)] for prompt in prompts])


class Decoder(Protocol):
    def open(self, audio: EncodedAudio) -> WindowState: ...
