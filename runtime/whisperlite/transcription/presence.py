"""The model's own opinion on whether a sound is speech, for when the detector is not sure."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..audio.activity import Survey, Voice
from ..bundle import SpecialTokens
from ..decoding.scores import logsumexp
from ..network.state import WindowState
from ..results import Scores
from ..text.tokenizer import Tokenizer

# Whisper learned from subtitles, which describe a sound as "(barks)" or "[Music]". Decoding
# suppresses these marks, and then it invents words. The sign for a song may well precede words.
_DESCRIPTION_MARKS = {b"(", b"[", b"*", b"((", b"[["}
# Whisper's own tests of a text, at their published values: the options of the same name decide
# retries, and a user who changes those has not asked for barks to be written down.
LEAST_LOGPROB, _MOST_COMPRESSION = -1.0, 2.4
# The marks together are set against one word of many, so lower odds do not yet rule words out.
_CLEAR_ODDS = 4


@dataclass(frozen=True)
class Opinion:
    no_speech: float
    description_odds: float  # of describing the sound, against its likeliest first word
    knows_the_language: bool

    @property
    def describes(self) -> bool:
        return self.description_odds > 1

    def rules_out(self, survey: Survey) -> bool:
        """Before any text is decoded."""
        if survey.voice is Voice.NONE:
            return self.describes or self.no_speech > 0.5
        worth_a_try = self.knows_the_language and self.description_odds < _CLEAR_ODDS
        return self._outvotes(survey) and not worth_a_try

    def rejects(self, survey: Survey, scores: Scores) -> bool:
        """The less the detector heard, the more is asked of the model's text."""
        if survey.voice is Voice.SURE:
            return self.describes and is_doubtful(scores)
        if survey.voice is Voice.SOME and not self._outvotes(survey):
            return scores.compression_ratio > _MOST_COMPRESSION
        return is_doubtful(scores)

    def _outvotes(self, survey: Survey) -> bool:
        """Where the model hears a sound and the detector a voice, the surer one wins."""
        detector_wins = self.knows_the_language and survey.odds > self.description_odds
        return self.describes and not detector_wins


def is_doubtful(scores: Scores) -> bool:
    return scores.avg_logprob < LEAST_LOGPROB or scores.compression_ratio > _MOST_COMPRESSION


class Judge:
    def __init__(self, ids: SpecialTokens, tokenizer: Tokenizer) -> None:
        self._ids = ids
        self._marks = [t for t in ids.suppress if tokenizer.piece(t).strip() in _DESCRIPTION_MARKS]

    def opinion(self, state: WindowState, language: str) -> Opinion:
        """Asked with no earlier text, which would lead it on."""
        ids = self._ids
        prompt = ids.start(language, "transcribe", timestamps=False)
        at_start, first_word = state.keep([ids.sot], prompt)
        no_speech = math.exp(float(at_start[ids.no_speech]) - logsumexp(at_start))
        description = logsumexp(first_word[self._marks]) if self._marks else -math.inf
        first_word[[*ids.suppress, *ids.begin_suppress]] = -math.inf
        odds = math.exp(description - float(first_word[: ids.eot].max()))
        languages = at_start[list(ids.languages.values()) or [0]]
        likeliest = math.exp(float(languages.max()) - logsumexp(languages))
        return Opinion(no_speech, odds, likeliest > 0.5)
