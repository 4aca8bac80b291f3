"""The model's own opinion on whether a sound is speech, for when the detector is not sure."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .. import thresholds as th
from ..bundle import SpecialTokens
from ..decoding.scores import logsumexp
from ..engine.state import WindowState
from ..text.tokenizer import Tokenizer

# Whisper learned from subtitles, which describe a sound as "(barks)" or "[Music]". Decoding
# suppresses these marks, and then it invents words. The sign for a song may well precede words.
_DESCRIPTION_MARKS = {b"(", b"[", b"*", b"((", b"[["}


@dataclass(frozen=True)
class Opinion:
    """`odds` are those of describing the sound, against the likeliest first word."""

    odds: float
    knows_the_language: bool

    @property
    def describes(self) -> bool:
        return self.odds > 1

    @property
    def is_surely_sound(self) -> bool:
        return self.odds >= th.CLEAR_ODDS


class SpeechCheck:
    def __init__(self, ids: SpecialTokens, tokenizer: Tokenizer) -> None:
        self._ids = ids
        self._marks = [t for t in ids.suppress if tokenizer.piece(t).strip() in _DESCRIPTION_MARKS]

    def opinion(self, state: WindowState, language: str) -> Opinion:
        """Return how the model would begin, with no earlier text to lead it on."""
        ids = self._ids
        prompt = ids.start(language, "transcribe", timestamps=False)
        at_start, first_word = state.keep([ids.sot], prompt)
        description = logsumexp(first_word[self._marks]) if self._marks else -math.inf
        first_word[[*ids.suppress, *ids.begin_suppress]] = -math.inf
        odds = math.exp(description - float(first_word[: ids.eot].max()))
        languages = at_start[list(ids.languages.values()) or [0]]
        likeliest = math.exp(float(languages.max()) - logsumexp(languages))
        return Opinion(odds, likeliest > th.CONVINCED)
