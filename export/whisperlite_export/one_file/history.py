"""What an audio-input model carries from one piece to the next, and the prompt made of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whisperlite.bundle import SpecialTokens

from ..errors import ExportError
from ..graph.values import Value, joined
from ..whisper.choice import FREE
from ..whisper.layers import Layers
from .locales import SCRIPTS

# The decoder reads the earlier text again for every piece, and copies its cache on every step.
# This is about two sentences.
EARLIER_TOKENS = 48
STATE_SIZE = 2 + EARLIER_TOKENS


class History(NamedTuple):
    """`language` is a token once that is sure, and FREE before. `earlier` has `said` tokens."""

    language: Value
    said: Value
    earlier: Value

    @classmethod
    def unpack(cls, ids: SpecialTokens, state: Value) -> History:
        """From a client's state tensor. Zeros are the start of a recording."""
        numbers = state.reshape(STATE_SIZE).cast(np.int32).at_least(0)
        numbers = numbers.at_most(ids.timestamp_begin)
        language = numbers[0].equals(0).where(FREE, numbers[0])
        return cls(language, numbers[1].at_most(EARLIER_TOKENS), numbers[np.arange(2, STATE_SIZE)])

    def pack(self) -> Value:
        numbers = joined(self.language.at_least(0), self.said, self.earlier)
        return numbers.cast(np.float32).reshape(1, STATE_SIZE)

    def extended(self, text: Value, count: Value) -> History:
        """With the first `count` tokens of `text` added, and the oldest dropped to make room."""
        both = self.earlier.padded(0, len(text)).replaced(self.said, text)
        total = self.said + count
        latest = (total - EARLIER_TOKENS).at_least(0) + np.arange(EARLIER_TOKENS)
        return History(self.language, total.at_most(EARLIER_TOKENS), both[latest])


class Prompts:
    """The tokens before start-of-transcript: hotwords, a script's sentence, and earlier text."""

    def __init__(self, layers: Layers, hotwords: Sequence[str]) -> None:
        self._start = layers.manifest.tokens.sot_prev
        self._hotwords = _hotword_tokens(layers, hotwords)
        encode, untrained = layers.checkpoint.vocabulary.encode, layers.manifest.untrained
        scripts = [encode(" " + s) if s and "context" not in untrained else [] for s in SCRIPTS]
        self._lengths = np.array([len(script) for script in scripts])
        self._scripts = np.array([[*s, *[0] * (EARLIER_TOKENS - len(s))] for s in scripts])

    def leads(self, history: History) -> Value:
        """Whether there are hotwords or earlier text, either of which can lead the model astray."""
        return history.said + len(self._hotwords) > 0

    def context(self, history: History, script: Value, led: Value) -> tuple[Value, Value, Value]:
        """The tokens, how many are in use, and how many of those hold for any language.

        Unless `led`, there is only the script's sentence. That takes the room of the oldest text.
        """
        g, places = script.g, np.arange(EARLIER_TOKENS)
        fixed = Value.of(g, np.array([self._start, *self._hotwords]))
        length = Value.of(g, self._lengths)[script]
        oldest = history.said + length - EARLIER_TOKENS
        tokens = joined(fixed, Value.of(g, self._scripts)[script].reshape(-1), history.earlier)
        keep = joined(
            led | (np.arange(len(fixed)) == 0),
            length > places,
            led & (oldest <= places) & (history.said > places),
        )
        count = (keep.count() > 1).where(keep.count(), 0)
        context = tokens.selected(keep, 0)[np.arange(len(fixed) + EARLIER_TOKENS)]
        return context, count, count.at_most(len(fixed) if self._hotwords else 0)


def _hotword_tokens(layers: Layers, hotwords: Sequence[str]) -> list[int]:
    """The terms as the runtime writes them before the earlier text."""
    terms = ", ".join(" ".join(term.split()) for term in hotwords if term.strip())
    tokens = layers.checkpoint.vocabulary.encode(" " + terms) if terms else []
    most = (layers.manifest.dims.n_text_ctx // 2 - 1) // 2
    if len(tokens) > most:
        raise ExportError(
            f"the hotwords have {len(tokens)} tokens, and a model takes {most}; give fewer"
        )
    return tokens
