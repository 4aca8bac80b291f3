"""What an audio-input model carries from one piece to the next, and from call to call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whisperlite.bundle import SpecialTokens

from ..errors import ExportError
from ..graph.values import Value, joined
from ..whisper.choice import FREE
from ..whisper.layers import Layers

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


def hotword_tokens(layers: Layers, hotwords: Sequence[str]) -> list[int]:
    """The terms as the runtime writes them before the earlier text."""
    terms = ", ".join(" ".join(term.split()) for term in hotwords if term.strip())
    tokens = layers.checkpoint.vocabulary.encode(" " + terms) if terms else []
    most = (layers.manifest.dims.n_text_ctx // 2 - 1) // 2
    if len(tokens) > most:
        raise ExportError(
            f"the hotwords have {len(tokens)} tokens, and a model takes {most}; give fewer"
        )
    return tokens
